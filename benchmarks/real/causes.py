"""Whether the diagnosis holds on real data: over seeds, and with a class cut to a few images.

python benchmarks/real/causes.py [seeds] [rare]

It trains what is missing into the runs folder, so a second call only diagnoses. Point
AOC_RUNS_DIR at an empty folder, since other runs on the same data are consulted.
"""

import argparse
from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd

import aoc_app
from aoc_app.analysis.failures.diagnosis import GOAL, diagnose_class, observe
from aoc_app.core.paths import runs_dir
from aoc_app.runs.record import holds_run
from aoc_app.runs.run import Run

# Epochs over seeds, epochs with a rare class, and the batch size. The rest is `tuned`.
BUDGETS = {"breastmnist": (60, 30, 32), "pneumoniamnist": (8, 3, 96), "dermamnist": (15, 4, 96)}
SEEDS = 3
# The class that is cut, and the training images that it keeps.
CUTS = {
    "breastmnist": [(c, count) for c in (0, 1) for count in (10, 20, 30, 40)],
    "pneumoniamnist": [(c, count) for c in (0, 1) for count in (10, 20, 30, 40)],
    "dermamnist": [(0, 10), (1, 20), (2, 30), (3, 15), (4, 40), (5, 40), (6, 10), (6, 25)],
}


def _trained(dataset: str, name: str, **flags: object) -> Run:
    if holds_run(out := runs_dir() / dataset / name):
        return run if (run := aoc_app.load_run(out)).record.finished else aoc_app.train(resume=run)
    flags |= {"batch_size": BUDGETS[dataset][2], "learning_rate": 4e-3, "skip_test": True}
    return aoc_app.train(dataset, "small-cnn", out=out, progress=False, **flags)


def seed_runs(dataset: str) -> list[Run]:
    """Each leaves out the same fifth of the training images, with groups kept together."""
    flags = {"epochs": BUDGETS[dataset][0], "folds": 5, "fold": 1}
    return [_trained(dataset, f"small-cnn-seed-{s}", seed=s, **flags) for s in range(SEEDS)]


def rare_runs(dataset: str) -> list[Run]:
    counts, runs = np.bincount(aoc_app.load_dataset(dataset).labels["train"]), []
    for seed, (c, kept) in enumerate(CUTS[dataset]):
        flags = {"thin": {c: kept / counts[c]}, "epochs": BUDGETS[dataset][1], "seed": seed}
        runs.append(_trained(dataset, f"small-cnn-class-{c}-cut-to-{kept}", **flags))
    return runs


def _diagnoses(run: Run, alone: bool) -> list:
    seen = observe(run, run.dataset())
    seen = replace(seen, others=()) if alone else seen
    return [diagnose_class(seen, c) for c in range(len(seen.names))]


def over_seeds(alone: bool) -> None:
    """A class counts if it fails in two seeds or more. Where it meets the goal it has no cause."""
    rows = []
    for dataset in BUDGETS:
        for seeds in zip(*(_diagnoses(run, alone) for run in seed_runs(dataset)), strict=True):
            first = [
                next((c.cause for c in one.causes if c.cause != "threshold"), "none")
                for one in seeds
                if one.recall.value < GOAL
            ]
            if first:
                rows.append((dataset, seeds[0].name[:24], len(first), first, len(set(first)) == 1))
    table = pd.DataFrame(rows, columns=["dataset", "class", "fails in", "first cause", "same"])
    counted = table[table["fails in"] > 1]
    print(table.to_string(index=False))
    print(f"The same first cause in the data: {counted['same'].sum()} of {len(counted)} classes")


def with_a_rare_class(alone: bool) -> None:
    accused, too_few, first = [], 0, Counter()
    for dataset, cuts in CUTS.items():
        for (c, _), run in zip(cuts, rare_runs(dataset), strict=True):
            named = [[cause.cause for cause in one.causes] for one in _diagnoses(run, alone)]
            accused += [run.name] * any("labels" in causes for causes in named)
            too_few += "few-examples" in named[c]
            first[named[c][0] if named[c] else "none"] += 1
    print(f"`labels` is named for some class in {len(accused)} of {first.total()} runs", *accused)
    print(f"The cut class has `few-examples` in {too_few}. Its first cause: {dict(first)}")


def main() -> None:
    measures = {"seeds": over_seeds, "rare": with_a_rare_class}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measures", nargs="*", default=list(measures))
    for name in parser.parse_args().measures:
        for alone in (True, False):
            print("\nEach run by itself" if alone else "\nWith the other runs on its data")
            measures[name](alone)


if __name__ == "__main__":
    main()
