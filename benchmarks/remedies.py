"""Compares the remedies on DermaMNIST's validation images that share no lesion with training.

    python benchmarks/remedies.py FOLDER [--epochs 30] [--start-from RUN]

It trains whatever FOLDER lacks, so it can be interrupted. The test split is never scored.
"""

import argparse
from pathlib import Path

import numpy as np

from aoc_app import load_dataset, load_run
from aoc_app.core.devices import tune_process
from aoc_app.core.settings.recipes import REMEDIES
from aoc_app.data.groups import shared_groups
from aoc_app.inference.splits import split_logits
from aoc_app.metrics import score
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.run import Run
from aoc_app.training.loop import train
from aoc_app.training.process_group import join_process_group

SEEDS = (0, 1, 2)
COLUMNS = {"recall": "Macro recall", "accuracy": "Accuracy", "f1": "Macro F1", "auc": "AUC"}


def trained(folder: Path, remedy: str, seed: int, epochs: int, start: str | None) -> Run:
    out, rate = folder / f"{remedy}-{seed}", 1e-3 if start else None
    if remedy == "class-layer":
        start = start or str(folder / f"none-{seed}")
    if not out.exists():
        settings = {"epochs": epochs, "learning_rate": rate, "remedy": remedy, "start_from": start}
        create_run(
            Request("dermamnist", seed=seed, skip_test=True, optimizer="adamw", **settings), out
        )
    if not load_run(out).record.finished:
        with join_process_group("auto") as group:
            train(load_run(out).folder, group)
    return load_run(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=30)
    parser.add_argument("--start-from", help="go on from this run, at a rate of 0.001")
    options = parser.parse_args()
    tune_process()
    data = load_dataset("dermamnist")
    leaked, _ = shared_groups(data, "val")
    labels = np.delete(data.labels["val"], leaked)
    print(f"{len(labels)} images, by class: {np.bincount(labels).tolist()}\n")
    print("| Remedy |", " | ".join(COLUMNS.values()), "|\n|---|---|---|---|---|")
    for remedy in REMEDIES:
        runs = [
            trained(options.folder, remedy, seed, options.epochs, options.start_from)
            for seed in SEEDS
        ]
        logits = [np.delete(split_logits(run, data, "val"), leaked, 0) for run in runs]
        scores = [score(each, labels, data.info.class_names, official=False) for each in logits]
        columns = ([found[name] for found in scores] for name in COLUMNS)
        cells = [f"{np.mean(values):.3f} ± {np.std(values, ddof=1):.3f}" for values in columns]
        print(f"| `{remedy}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
