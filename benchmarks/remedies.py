"""Compares the remedies on DermaMNIST's validation images that share no lesion with training.

    python benchmarks/remedies.py FOLDER [--epochs 4]

It trains whatever FOLDER lacks, so it can be interrupted. The test split is never scored.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import numpy as np

from aoc_app import load_dataset, load_run
from aoc_app.core.settings import REMEDIES
from aoc_app.data.groups import shared_groups
from aoc_app.inference.splits import split_logits
from aoc_app.metrics import score
from aoc_app.runs.run import Run

SEEDS = (0, 1, 2)
COLUMNS = {"recall": "Macro recall", "accuracy": "Accuracy", "f1": "Macro F1", "auc": "AUC"}


def trained(folder: Path, remedy: str, seed: int, epochs: int) -> Run:
    out = folder / f"{remedy}-{seed}"
    flags = ["--dataset=dermamnist", "--skip-test", f"--remedy={remedy}", f"--seed={seed}"]
    if remedy == "class-layer":
        flags, epochs = [*flags, f"--start-from={folder / f'none-{seed}'}"], max(epochs // 4, 1)
    if not out.exists() or not load_run(out).record.finished:
        flags = (
            [f"--resume={out}"] if out.exists() else [*flags, f"--epochs={epochs}", f"--out={out}"]
        )
        subprocess.run(
            [sys.executable, "-m", "aoc_app", "train", *flags], check=True, stdout=sys.stderr
        )
    return load_run(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=4)
    options = parser.parse_args()
    data = load_dataset("dermamnist")
    leaked, _ = shared_groups(data, "val")
    labels = np.delete(data.labels["val"], leaked)
    print(f"{len(labels)} images, by class: {np.bincount(labels).tolist()}\n")
    print("| Remedy |", " | ".join(COLUMNS.values()), "|\n|---|---|---|---|---|")
    for remedy in REMEDIES:
        runs = [trained(options.folder, remedy, seed, options.epochs) for seed in SEEDS]
        logits = [np.delete(split_logits(run, data, "val"), leaked, 0) for run in runs]
        scores = [score(each, labels, data.info.class_names, official=False) for each in logits]
        columns = ([found[name] for found in scores] for name in COLUMNS)
        cells = [f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}" for values in columns]
        print(f"| `{remedy}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
