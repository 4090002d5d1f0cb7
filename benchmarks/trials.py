"""Whether trials that are said to help do so on other images, and whether random columns fool them.

    python benchmarks/trials.py [--metadata photographs.csv] [--probe DATASET]...

The runs are those of real_causes.py, which set a fifth of the training images aside. Each trial
that is said to help is kept with `combine`, and that run is scored there by scikit-learn. Point
AOC_RUNS_DIR at a folder with no other runs. DermaMNIST's training images have no metadata, so its
columns can be scored only with the table that shipped/combined.py writes.
"""

import argparse
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from real_causes import BUDGETS, seed_runs
from sklearn.metrics import average_precision_score

import aoc_app
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.columns import Columns
from aoc_app.analysis.failures.trials.probe import Probe
from aoc_app.analysis.failures.trials.results import Tried, try_all
from aoc_app.data.dataset import Dataset
from aoc_app.inference.splits import split_logits
from aoc_app.metrics import log_odds
from aoc_app.runs.creating.folds import out_of_fold_rows
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import Run

RANDOM_COLUMNS = 20  # for each run


def set_aside(run: Run, metadata: pd.DataFrame | None) -> Dataset:
    """With the training images that the run never saw in place of its test split."""
    data = run.dataset()
    rows = out_of_fold_rows(run.record, data)
    table = None if metadata is None else metadata.iloc[rows].reset_index(drop=True)
    return Dataset(
        replace(data.info, checksum=f"{data.info.checksum} set aside", official=False),
        {"test": data.labels["train"][rows]},
        lambda _: data["train"].images[rows],
        lambda _: table,
    )


def precisions(run: Run, aside: Dataset) -> np.ndarray:
    scores, labels = log_odds(split_logits(run, aside, "test")), aside.labels["test"]
    return np.array([average_precision_score(labels == c, s) for c, s in enumerate(scores.T)])


def confirmed(run: Run, probe: bool, metadata: pd.DataFrame | None) -> list[dict[str, object]]:
    """Every trial and class, with the gain on the images set aside where it was said to help."""
    data, aside, rows = run.dataset(), set_aside(run, metadata), []
    if probe:
        Probe.propose(Bench(run, data, []))[0].ready(None).found()
    # The shipped runs were trained on the images that are set aside.
    runs = [other for other in list_runs().runs if not other.shipped]
    tried, before, gains = try_all(Bench(run, data, runs), 600), precisions(run, aside), {}
    for one in (one for c in range(len(before)) for one in tried.results(c)):
        change = one.outcome.change
        if not change or change.regions_from or (change.columns and metadata is None):
            continue
        if one.helps and change not in gains:
            folder = tempfile.mkdtemp()
            made = aoc_app.combine(run, change.members, **change.options, out=Path(folder, "kept"))
            gains[change] = precisions(made, aside) - before
            shutil.rmtree(folder)
        there = gains[change][one.c] if one.helps else np.nan
        rows.append({"kind": one.trial.kind, "helps": one.helps, "said": one.gain.value})
        rows[-1] |= {"dataset": data.info.name, "class": one.c, "there": there}
    return rows


def fooled(run: Run, seed: int) -> list[bool]:
    """Each column is the only trial, so that no other widens its interval."""
    data, random, said = run.dataset(), np.random.default_rng(seed), []
    for kinds in np.resize([0, 2, 5, 30], RANDOM_COLUMNS):
        tables = {
            split: pd.DataFrame({"luck": random.normal(size=len(labels))})
            if not kinds
            else pd.DataFrame({"luck": random.integers(kinds, size=len(labels))}).astype(str)
            for split, labels in data.labels.items()
        }
        bench = Bench(run, replace(data, read_table=tables.get), [])
        tried = Tried(bench, {trial: trial.compute(None) for trial in Columns.propose(bench)}, [])
        said += [one.helps for c in range(len(run.class_names)) for one in tried.results(c)]
    return said


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--metadata", help="The table of DermaMNIST's photographs.")
    parser.add_argument("--probe", action="append", default=[], choices=list(BUDGETS))
    asked, rows, random = parser.parse_args(), [], []
    for dataset in BUDGETS:
        metadata = None
        if asked.metadata and dataset == "dermamnist":
            metadata = pd.read_csv(asked.metadata).query("split == 'train'").sort_values("file")
        for seed, run in enumerate(seed_runs(dataset)):
            rows += confirmed(run, dataset in asked.probe, metadata)
            random += fooled(run, seed)
    table = pd.DataFrame(rows).assign(gains=lambda table: table["there"] > 0)
    counts = {
        "tried": ("helps", "size"),
        "said_to_help": ("helps", "sum"),
        "gain": ("gains", "sum"),
    }
    print(table.groupby(["dataset", "kind"]).agg(**counts).to_string())
    print((helps := table[table["helps"]]).round(3).to_string(index=False))
    print(
        f"Of {len(table)} trials, {len(helps)} are said to help, and {helps['gains'].sum()} gain."
    )
    print(f"Their mean gain: {helps['said'].mean():.3f} said, {helps['there'].mean():.3f} there.")
    print(f"Of {len(random)} trials of random columns, {sum(random)} are said to help.")


if __name__ == "__main__":
    main()
