"""What each trial did for a class, the best first."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aoc_app.analysis.failures.trials import plan
from aoc_app.analysis.failures.trials.base import Outcome, Trial
from aoc_app.analysis.failures.trials.bench import Bench, can_fold
from aoc_app.analysis.failures.trials.gain import (
    WORTH_HAVING,
    Gain,
    average_precision,
    corrected,
    gain_of,
)
from aoc_app.analysis.scores.estimates import Estimate
from aoc_app.analysis.scores.intervals import three_columns
from aoc_app.core.errors import UserError
from aoc_app.core.files import as_builtins
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import class_number
from aoc_app.data.dataset import Dataset
from aoc_app.inference.cache import Arrays
from aoc_app.metrics import Crossings, crossings, log_odds
from aoc_app.runs.anonymous import short_name
from aoc_app.runs.collection.questions import marked_positive
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import Run, load_run

PAGE_WAITS, COMMAND_WAITS = 15, 120  # seconds, for all the trials that run at once
NO_TRIAL = (
    "No quick trial applies. They need another run on this data, metadata, or a model whose images "
    "may be mirrored or turned."
)


@dataclass(frozen=True, eq=False)
class Result:
    trial: Trial
    outcome: Outcome
    c: int
    images: int  # of the class
    before: float  # its average precision
    alone: Gain  # as if it were the only trial
    gain: Estimate
    others: dict[int, float]  # the change in each other class's
    crossings: Crossings | None  # how many more there are

    @property
    def helps(self) -> bool:
        return self.gain.low > 0

    @property
    def unsure(self) -> bool:
        """Whether more images might show a gain that is worth having."""
        return not self.helps and min(self.gain.high, 1 - self.before) >= WORTH_HAVING

    @property
    def verdict(self) -> str:
        if self.helps:
            return f"It helps: {self.trial.tells}."
        if not self.images:
            return "The class has no held-out image."
        if self.gain.high < 0:
            return "It lowers the score."
        if self.unsure:
            promise = "Promising, but " if self.alone.estimate().low > 0 else ""
            return f"{promise}{self.images:,} image{'s' * (self.images > 1)} cannot tell."
        return "It gains little or nothing."

    @property
    def others_mean(self) -> float:
        return float(np.mean(list(self.others.values()))) if self.others else math.nan

    @property
    def others_worst(self) -> float:
        return min(self.others.values(), default=math.nan)

    def as_json(self) -> dict[str, Any]:
        """An estimate is a list: the value, and its interval's two ends."""
        bench, change = self.trial.bench, self.outcome.change
        names = bench.run.class_names
        return as_builtins(
            {
                "trial": self.outcome.words,
                "kind": self.trial.kind,
                "class": names[self.c],
                "gain": self.gain,
                "helps": self.helps,
                "command": change.command(bench) if change else "",
                "verdict": self.verdict,
                "warning": self.outcome.warning,
                "images": self.images,
                "average_precision": self.before,
                "others": {names[c]: change for c, change in self.others.items()},
                "added_mistakes": self.crossings and self.crossings._asdict(),
                "cost": self.outcome.cost,
                "confirm": self.outcome.confirm,
            }
        )


def _judge(trial: Trial, outcome: Outcome, c: int, positive: Sequence[int]) -> Result:
    """By itself, on the images that it has logits for."""
    held = trial.bench.held
    logits = held.logits if outcome.before is None else outcome.before, outcome.logits
    rows = np.flatnonzero(~np.isnan(np.hstack(logits)).any(1))
    _, labels, groups = held.of_rows(rows)
    before, after = (log_odds(each[rows]) for each in logits)
    others = {
        k: average_precision(after[:, k], labels == k)
        - average_precision(before[:, k], labels == k)
        for k in np.unique(labels[labels != c]).tolist()
    }
    added, own = None, labels == c
    if positive:
        old, new = (crossings(labels, each[rows].argmax(1), positive) for each in logits)
        added = Crossings(new.missed - old.missed, new.false_alarms - old.false_alarms)
    gain = gain_of(before[:, c], after[:, c], own, groups)
    precision = average_precision(before[:, c], own)
    return Result(
        trial, outcome, c, int(own.sum()), precision, gain, gain.estimate(), others, added
    )


def results_table(results: Sequence[Result]) -> pd.DataFrame:
    rows = [
        {"trial": one.outcome.words, "images": one.images}
        | three_columns("gain", one.gain)
        | {"others_mean_change": one.others_mean, "others_worst_change": one.others_worst}
        | {f"added_{k}": n for k, n in (one.crossings._asdict() if one.crossings else {}).items()}
        | {"cost": one.outcome.cost, "verdict": one.verdict}
        for one in results
    ]
    return pd.DataFrame(rows).round(3)


class Untried(NamedTuple):
    trial: Trial
    obstacle: str  # empty where it only waits to be asked for

    def __str__(self) -> str:
        return f"{self.trial.words}. {self.obstacle or f'It takes {self.trial.time}.'}"


@dataclass(frozen=True, eq=False)
class Tried:
    """A run's trials, as far as they have got."""

    bench: Bench
    found: dict[Trial, Arrays]
    untried: list[Untried]

    def results(self, c: int, positive: Sequence[int] = ()) -> list[Result]:
        """For class `c`, with intervals that allow for their number."""
        results = [
            _judge(trial, outcome, c, positive)
            for trial, found in self.found.items()
            for outcome in trial.outcomes(found, c)
        ]
        gains = corrected([one.alone for one in results])
        results = [replace(one, gain=gain) for one, gain in zip(results, gains, strict=True)]
        return sorted(results, key=lambda one: -np.nan_to_num(one.gain.value))

    def advice(self, results: Sequence[Result]) -> list[str]:
        """What a reader of these results must know before keeping one."""
        run = self.bench.run
        said = list(dict.fromkeys(filter(None, (one.outcome.warning for one in results))))
        if any(one.helps and one.outcome.confirm for one in results):
            said.append(
                "Keep a column only if it was known before the diagnosis. One that was recorded "
                "afterwards gives the answer away."
            )
        if any(one.unsure for one in results) and not self.bench.folds:
            folds = "train it with --folds 5 too, and its training images will count"
            more = folds if can_fold(run) else "it takes more validation images of the class"
            said.append(f"Where the images cannot tell, {more}.")
        return said


def _due(trials: list[Trial], seconds: float | None) -> Iterator[Trial]:
    """Those that fit in the time, and those that are kept. The kept ones use up their time too,
    or each visit would run a few more."""
    for trial in trials:
        if seconds is None:
            yield trial
        elif not trial.trains and trial.seconds <= seconds:
            seconds -= trial.seconds
            yield trial
        elif trial.file.exists():
            yield trial


def try_all(bench: Bench, seconds: float | None, report: ProgressCallback | None = None) -> Tried:
    """Runs what takes so many `seconds` in all, or with None, everything."""
    trials, found = plan(bench), {}
    obstacles = {trial: trial.lacks for trial in trials}
    due = list(_due([t for t in trials if not obstacles[t] or t.file.exists()], seconds))
    total, done = sum(trial.seconds for trial in due) or 1, 0.0
    for trial, own in [(trial, trial.seconds) for trial in due]:

        def progress(share: float, done: float = done, own: float = own) -> None:
            if report:
                report((done + share * own) / total)

        try:
            ready = trial.ready(progress)
            found[ready] = ready.found(progress)
            del obstacles[trial]
        except UserError as error:  # as of a damaged run, which must not stop the other trials
            obstacles[trial] = str(error)
        done += own
    return Tried(bench, found, [Untried(*pair) for pair in obstacles.items()])


def try_classes(
    run: Run | str | Path,
    class_name: str | int | None = None,
    slow: bool = False,
    keep_leaked: bool = False,
    report: ProgressCallback | None = None,
) -> tuple[Tried, dict[str, list[Result]]]:
    run = run if isinstance(run, Run) else load_run(run)
    run = run.keeping_leaked(keep_leaked or run.keep_leaked)
    names = run.class_names
    classes = range(len(names)) if class_name is None else [class_number(str(class_name), names)]
    bench = Bench(run, run.dataset(), list_runs().runs, report)
    tried = try_all(bench, None if slow else COMMAND_WAITS, report)
    positive = marked_positive(run.record.data)
    return tried, {names[c]: tried.results(c, positive) for c in classes}


class Trials(list[dict[str, Any]]):
    """What `aoc-caps trials --json` prints. `untried` says what was left, and why."""

    def __init__(self, tried: Tried, results: dict[str, list[Result]]) -> None:
        super().__init__(one.as_json() for each in results.values() for one in each)
        self.untried = [str(one) for one in tried.untried]


def trials(
    run: Run | str | Path,
    class_name: str | int | None = None,
    *,
    slow: bool = False,
    keep_leaked: bool = False,
    report: ProgressCallback | None = None,
) -> Trials:
    """For each class, or for one, what each remedy gains in average precision, the best first.
    It never looks at the test split. `slow` also runs those that take minutes or train a probe."""
    return Trials(*try_classes(run, class_name, slow, keep_leaked, report))


def report_tables(run: Run, dataset: Dataset, classes: Sequence[int]) -> list[pd.DataFrame]:
    """Each class's quick trials and kept ones, with no path in them."""
    tried = try_all(Bench(run, dataset, runs := list_runs().runs), PAGE_WAITS)
    positive = marked_positive(run.record.data)
    tables = [results_table(tried.results(c, positive)).round(2) for c in classes]
    for table in tables:
        for name in sorted((one.name for one in runs), key=len, reverse=True) if len(table) else ():
            table["trial"] = table["trial"].str.replace(name, short_name(name))
    return tables
