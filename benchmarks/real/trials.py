"""Whether trials that are said to help do so on other images, and whether random columns fool them.

    python benchmarks/real/trials.py [--photographs photographs.csv] [--probe DATASET]...

The runs are those of causes.py, which set a fifth of the training images aside. Each trial
that is said to help is kept with `combine`, and that run is scored there by scikit-learn. Point
AOC_RUNS_DIR at a folder with no other runs. `--probe` trains a probe at the runs' size.
The table that shipped/combined.py writes gives DermaMNIST a probe on the originals, and its
training images the metadata that a column is scored with.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from causes import BUDGETS, seed_runs
from sklearn.metrics import average_precision_score

import aoc_app
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.columns import Columns
from aoc_app.analysis.failures.trials.other_runs import OtherRun
from aoc_app.analysis.failures.trials.probe import Probe
from aoc_app.analysis.failures.trials.results import Tried, try_all
from aoc_app.core.paths import runs_dir
from aoc_app.data.dataset import Dataset
from aoc_app.data.rows import Rows
from aoc_app.inference.members import class_order
from aoc_app.inference.splits import split_logits
from aoc_app.metrics import log_odds
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.folds import out_of_fold_rows
from aoc_app.runs.creating.probes import BACKBONE
from aoc_app.runs.creating.request import Request
from aoc_app.runs.listing import list_runs
from aoc_app.runs.record import holds_run, write_record
from aoc_app.runs.run import Run

RANDOM_COLUMNS = 20  # for each run


def precisions(run: Run, data: Dataset, rows: Rows) -> np.ndarray:
    scores, labels = log_odds(split_logits(run, data, "train")[rows]), data.labels["train"][rows]
    return np.array([average_precision_score(labels == c, s) for c, s in enumerate(scores.T)])


def probe_of_photographs(table: str, like: Run) -> Run:
    """It sets the same rows aside as `like`."""
    if not holds_run(out := runs_dir() / "photographs" / "probe-of-a-fold"):
        source = aoc_app.load_dataset(table, 112, group_column="lesion_id").info.source
        request = Request(
            source, BACKBONE, "linear", input_size=112, keep_leaked=True, skip_test=True
        )
        record = create_run(request, out).record
        counts = tuple(
            like.record.train_counts[c] for c in class_order(like, record.data.class_names)
        )
        write_record(out, replace(record, fold=like.record.fold, train_counts=counts))
    run = aoc_app.load_run(out)
    return run if run.record.finished else aoc_app.train(resume=run, progress=False)


def confirmed(run: Run, probe: bool, photographs: str | None) -> list[dict[str, object]]:
    """Every trial and class, with the gain on the images set aside where it was said to help."""
    data, gains, rows = run.dataset(), {}, []
    aside = out_of_fold_rows(run.record, data)
    if probe:
        Probe.propose(Bench(run, data, []))[0].ready(None).found()
    # Any other run was trained on the images that are set aside.
    bench = Bench(
        run, data, [one for one in list_runs().runs if one.record.fold == run.record.fold]
    )
    tried, before = try_all(bench, 600), precisions(run, data, aside)
    if photographs:
        trial = OtherRun(bench, probe_of_photographs(photographs, run))
        tried.found[trial] = trial.found()
        facts = pd.read_csv(photographs).query("split == 'train'").sort_values("file")
        data = replace(data, read_table=lambda _: facts.reset_index(drop=True))
    for one in (one for c in range(len(before)) for one in tried.results(c)):
        change = one.outcome.change
        if not change or change.regions_from or (change.columns and not photographs):
            continue
        if one.helps and change not in gains:
            with tempfile.TemporaryDirectory() as folder:
                options = change.options | {"out": Path(folder, "kept")}
                made = aoc_app.combine(run, change.members, **options)
                gains[change] = precisions(made, data, aside) - before
        kind = "probe" if "probe" in one.outcome.words else one.trial.kind
        rows.append({"dataset": data.info.name, "kind": kind, "class": one.c, "helps": one.helps})
        rows[-1] |= {"said": one.gain.value, "there": gains[change][one.c] if one.helps else np.nan}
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
    parser.add_argument("--photographs", help="The table of DermaMNIST's photographs.")
    parser.add_argument("--probe", action="append", default=[], choices=list(BUDGETS))
    asked, rows, random = parser.parse_args(), [], []
    for dataset in BUDGETS:
        photographs = asked.photographs if dataset == "dermamnist" else None
        for seed, run in enumerate(seed_runs(dataset)):
            rows += confirmed(run, dataset in asked.probe, photographs)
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
