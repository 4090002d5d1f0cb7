"""Makes checkpoints/dermamnist/aoc-caps-combined, and prints what each step adds on validation.

    python benchmarks/shipped/combined.py PHOTOGRAPHS.zip ROWS.csv FOLDER [--ship]

The zip holds HAM10000's `images/<image_id>.jpg` and `HAM10000_metadata.csv`. The table gives each
DermaMNIST row's `split`, `index` and `image_id`. The photographs are unpacked into FOLDER. Only
`--ship` scores the whole run on the test split. It takes about 15 minutes of one core, and needs
timm.
"""

import shutil
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import log_softmax, softmax
from sklearn.metrics import average_precision_score

import aoc_app
from aoc_app.core.devices import tune_process
from aoc_app.core.paths import shipped_dir
from aoc_app.data.dataset import Dataset
from aoc_app.inference.columns import fit_columns
from aoc_app.inference.members import class_order, member_logits
from aoc_app.inference.splits import score_split
from aoc_app.runs.creating.probes import BACKBONE
from aoc_app.runs.record import write_record
from aoc_app.runs.run import Run

COLUMNS, SIDE = ["age", "sex", "localization"], 112
NETWORK = "dermamnist/aoc-caps-tuned"
EXTRA_INPUTS = (
    f"HAM10000's photographs at {SIDE} pixels",
    "the metadata age, sex and localization",
)
NOTE = (
    "It combines aoc-caps-tuned, averaged over turns and mirror images, with a linear probe of "
    "DINOv2-small, which was pretrained on other images. The photographs were reduced copies."
)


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


def make(photographs: Dataset) -> tuple[Run, Run, Run]:
    """The probe, the network over its views, and the whole run.

    The metadata is that of the first member's data. DermaMNIST has none for its training rows, so
    the probe leads. The official split has some lesions on both sides, and is kept as it is."""
    probe = aoc_app.train(
        photographs, BACKBONE, recipe="linear", input_size=SIDE, keep_leaked=True, skip_test=True
    )
    assert isinstance(probe, Run)
    viewed = aoc_app.combine(NETWORK, views=True)
    return probe, viewed, aoc_app.combine(probe, viewed, column=COLUMNS, keep_leaked=True)


def ablation(probe: Run, viewed: Run, whole: Run) -> pd.DataFrame:
    """On validation, each step alone and then all of them."""
    network, photographs = aoc_app.load_run(NETWORK), probe.dataset()
    derma, names = network.dataset(), network.class_names

    def of(run: Run) -> np.ndarray:
        return log_softmax(member_logits(run, derma, "val"), 1)

    metadata = fit_columns(probe, photographs, COLUMNS).on_split(photographs, "val")
    metadata = metadata[:, class_order(probe, names)]
    steps = {
        "as it is": of(network),
        "over turns and mirror images": of(viewed),
        "with the metadata": of(network) + metadata,
        "the probe alone": of(probe),
        "the mean with the probe": (of(network) + of(probe)) / 2,
        "those three together": of(whole),
    }
    rows = {}
    for step, logits in steps.items():
        scores = score_split(network, derma, "val", logits)
        rows[step] = {name: scores[name] for name in ("accuracy", "f1", "auc")}
        for c in map(names.index, ("melanoma", "dermatofibroma")):
            truth, probability = derma.labels["val"] == c, softmax(logits, 1)[:, c]
            rows[step][f"AP of {names[c]}"] = average_precision_score(truth, probability)
        rows[step]["f1 without leaked"] = scores["without_leaked"]["f1"]
    return pd.DataFrame(rows).T


def ship(whole: Run) -> Run:
    derma = aoc_app.load_dataset("dermamnist")
    logits = {f"{s}_logits": member_logits(whole, derma, s) for s in ("val", "test")}
    out = shipped_dir() / "dermamnist" / "aoc-caps-combined"
    shutil.rmtree(out, ignore_errors=True)
    run = aoc_app.import_predictions(logits, derma, out, values="logits", note=NOTE)
    imported = replace(run.record.imported, extra_inputs=EXTRA_INPUTS, metadata=tuple(COLUMNS))
    write_record(out, replace(run.record, imported=imported))
    return run


if __name__ == "__main__":
    tune_process()
    table = write_table(*sys.argv[1:3], Path(sys.argv[3]))
    runs = make(aoc_app.load_dataset(table, SIDE, group_column="lesion_id"))
    print(ablation(*runs).round(3).to_string())
    if "--ship" in sys.argv:
        for split, scores in ship(runs[-1]).metrics().items():
            for which, found in (("all", scores), ("without leaked", scores["without_leaked"])):
                print(split, which, {k: round(found[k], 3) for k in ("accuracy", "f1", "auc")})
