"""Makes checkpoints/dermamnist/aoc-caps-combined, and prints what each step adds on validation.

    python benchmarks/shipped/combined.py PHOTOGRAPHS.zip ROWS.csv FOLDER [--ship]

The zip holds HAM10000's `images/<image_id>.jpg` and `HAM10000_metadata.csv`. The table gives each
DermaMNIST row's `split`, `index` and `image_id`. The photographs are unpacked into FOLDER. Only
`--ship` scores the test split. It takes about 15 minutes of one core, and needs timm.
"""

import zipfile
from pathlib import Path

import pandas as pd

import aoc_app

COLUMNS = ["age", "sex", "localization"]


def write_table(photographs: str, rows_file: str, folder: Path) -> Path:
    """The photographs under DermaMNIST's split and class names, and named so that they keep its
    order of rows."""
    derma, table = aoc_app.load_dataset("dermamnist"), folder / "photographs.csv"
    if table.exists():
        return table
    (folder / "images").mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(photographs) as archive:
        facts = pd.read_csv(archive.open("HAM10000_metadata.csv"))
        rows = pd.read_csv(rows_file).merge(facts, on="image_id")
        places = list(zip(rows["split"], rows["index"], strict=True))
        rows["file"] = [f"images/{split}-{index:04}.jpg" for split, index in places]
        rows["label"] = [derma.info.class_names[derma.labels[s][index]] for s, index in places]
        for file, image_id in zip(rows["file"], rows["image_id"], strict=True):
            (folder / file).write_bytes(archive.read(f"images/{image_id}.jpg"))
    rows[["file", "label", "split", "lesion_id", *COLUMNS]].to_csv(table, index=False)
    return table
