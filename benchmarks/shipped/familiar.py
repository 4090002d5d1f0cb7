"""Stores what the shipped runs' training images are like, and measures the test of `unfamiliar`.

python benchmarks/shipped/familiar.py
"""

import numpy as np
import pandas as pd
from PIL import Image

import aoc_app
from aoc_app.core.paths import shipped_dir
from aoc_app.data.formats.images import squeeze
from aoc_app.inference.familiar import familiar_files, familiar_in

SHIPPED = "dermamnist", "pneumoniamnist"
DATASETS = *SHIPPED, "breastmnist", "phantoms"


def made_up(count: int = 200) -> dict[str, np.ndarray]:
    random = np.random.default_rng(0)
    blank = random.integers(0, 256, (count, 1, 1, 3)) + np.zeros((28, 28, 1))
    slope = random.normal(0, 1.5, (count, 1, 1, 1)) * np.arange(-14, 14)[:, None]
    pictures = {
        "blank": blank,
        "grainy": blank + random.normal(0, 3, blank.shape),
        "gradient": blank + slope,
        "noise": random.integers(0, 256, blank.shape),
    }
    return {name: values.clip(0, 255).astype(np.uint8) for name, values in pictures.items()}


def main() -> None:
    datasets = {name: aoc_app.load_dataset(name) for name in DATASETS}
    for name in SHIPPED:
        for file, content in familiar_files(datasets[name]).items():
            (shipped_dir() / f"{name}_{file}").write_bytes(content)
    shown = {name: dataset["test"].images for name, dataset in datasets.items()} | made_up()
    shares = {}
    for name, dataset in datasets.items():
        familiar, channels = familiar_in(dataset), dataset.info.channels
        for kind, images in shown.items():
            read = np.stack([squeeze(Image.fromarray(x.squeeze()), channels, 28) for x in images])
            shares[name, kind] = familiar.unfamiliar(read).mean()
    print("The share called unfamiliar: a row for each training set, a column for what is shown.")
    print(pd.Series(shares).unstack(sort=False).to_string(float_format="{:.3f}".format))


if __name__ == "__main__":
    main()
