"""Why a class fails: the causes that the evidence shows, the likeliest first."""

import math
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from aoc_app.analysis.failures.causes import find_causes
from aoc_app.analysis.failures.causes.base import Case, Cause
from aoc_app.analysis.failures.observations import Observations, Sample, pixel_probe
from aoc_app.analysis.failures.other_runs import second_opinions
from aoc_app.analysis.failures.suspected_labels import suspected_labels
from aoc_app.analysis.regions.shortcuts import shortcuts_of
from aoc_app.analysis.scores.estimates import Estimate
from aoc_app.analysis.scores.intervals import text_of
from aoc_app.core.arrays import Logits
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.files import as_builtins
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import class_number
from aoc_app.data.dataset import Dataset, training_rows
from aoc_app.data.rows import Rows
from aoc_app.inference.splits import cached, check_classes, split_logits
from aoc_app.runs.collection.related import folds_of
from aoc_app.runs.creating.folds import out_of_fold_rows
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.scored import scored_images
from aoc_app.runs.trained_on import trained_rows

GOAL = 0.8  # the recall below which a class fails, unless the user sets another
_MOST_RUN = 400  # training images of each class that a model is run on


@dataclass(frozen=True)
class Diagnosis:
    name: str
    images: int  # held out
    recall: Estimate
    precision: Estimate
    causes: list[Cause]
    missing: list[str]  # the kinds of evidence that the run lacks
    goal: float
    recall_without_leaked: Estimate | None = None  # on validation, where leaked images count
    others: tuple[str, ...] = ()  # the other runs that were consulted
    misses: int = 0  # on validation
    shared_misses: tuple[int, ...] = ()  # validation images that every one of them misses too

    @property
    def shared(self) -> str:
        if not (self.others and self.misses and self.causes):
            return ""
        who = "the other run" if len(self.others) == 1 else f"all {len(self.others)} other runs"
        count = f"{len(self.shared_misses):,} of its {self.misses:,}"
        return f"It shares {count} validation misses with {who} on this data."

    @property
    def summary(self) -> str:
        if not self.images:
            return "It has no held-out image."
        text = f"Its recall is {text_of(self.recall)} on {self.images:,} held-out images"
        if not math.isnan(self.precision.value):
            text += f", and its precision {text_of(self.precision)}"
        if unleaked := self.recall_without_leaked:
            text += f". On validation images that are not leaked, its recall is {text_of(unleaked)}"
        if self.causes:
            return f"{text}."
        sure = "" if self.recall.low >= self.goal else ", though on too few images to be sure"
        return f"{text}. That meets the goal of {self.goal:g}{sure}, and no cause of misses shows."

    def as_json(self) -> dict[str, Any]:
        """An estimate is a list: the value, and its interval's two ends."""
        listed = [
            {name: getattr(cause, name) for name in ("cause", "evidence", "share", "figures")}
            | {"next_step": cause.advice, "certainty": cause.certainty}
            | dict(zip(("recurs_in", "of_runs"), cause.recurs, strict=True))
            for cause in self.causes
        ]
        fields = ("summary", "images", "recall", "precision", "recall_without_leaked", "missing")
        return as_builtins(
            {"class": self.name, "causes": listed, "other_runs": self.others}
            | {name: getattr(self, name) for name in (*fields, "shared", "shared_misses")}
        )


def diagnose_class(seen: Observations, c: int, goal: float = GOAL) -> Diagnosis:
    case = Case(seen, c, goal)
    scores = len(case.held), case.recall, case.precision
    misses = shared = (seen.val.labels == c) & (seen.val.predicted != c)
    for other in seen.opinions.values():
        shared = shared & (other.val.predicted != c)
    return Diagnosis(
        seen.names[c],
        *scores,
        find_causes(case),
        _missing(seen),
        goal,
        _without_leaked(case),
        others=tuple(seen.opinions),
        misses=int(misses.sum()),
        shared_misses=tuple(seen.val.places["index"][shared].tolist()) if seen.opinions else (),
    )


def _without_leaked(case: Case) -> Estimate | None:
    val, images = case.of(case.seen.val), case.seen.images
    leaked = np.isin(val.places["index"], images.leaked if images else [])
    return case.recall_in(val[~leaked]) if 0 < leaked.sum() < len(val) else None


def _missing(seen: Observations) -> list[str]:
    notes = []
    if not len(seen.fitted):
        notes.append(
            "There are no predictions for the training images, so it is not known whether a class "
            "is fitted (few-examples) or confused even there (look-alike)."
        )
    if len(seen.held.facts.columns) == len(seen.held.properties.columns):
        notes.append("There is no metadata, so slices come from the images' properties alone.")
    if not seen.opinions:
        notes.append(
            "No other run on this data can confirm a cause, so each is only possible. Another seed "
            "or model would tell."
        )
    return notes


def weakest(seen: Observations) -> int:
    """The class with the lowest held-out recall. Of two equals, the larger."""
    held = seen.held
    counts = np.bincount(held.labels)
    hits = np.bincount(held.labels, held.predicted == held.labels)
    return int(min(np.flatnonzero(counts), key=lambda c: (hits[c] / counts[c], -counts[c])))


def _logits_of_rows(
    run: Run, dataset: Dataset, rows: Rows, report: ProgressCallback | None
) -> Logits:
    def compute() -> dict[str, np.ndarray]:
        from aoc_app.inference.logits import logits_of, on_free_device  # torch

        images = dataset["train"].images[rows]
        return {"logits": on_free_device(run.model, lambda model: logits_of(model, images, report))}

    return cached(run, dataset, ("logits", rows.tolist()), compute)["logits"]


def _training_logits(
    run: Run, dataset: Dataset, rows: Rows, report: ProgressCallback | None
) -> Logits:
    logits = np.full((len(rows), len(run.class_names)), np.nan)
    if run.offers("model"):
        some = training_rows(dataset.labels["train"][rows], (_MOST_RUN,) * logits.shape[1])
        logits[some] = _logits_of_rows(run, dataset, rows[some], report)
    elif run.offers("predictions", "train"):
        logits[:] = split_logits(run, dataset, "train")[rows]
    return logits


def out_of_fold(
    folds: list[Run], dataset: Dataset, report: ProgressCallback | None = None
) -> tuple[Rows, Logits]:
    """Rows of the training split, each with the logits of the fold that was not trained on it."""
    rows = [out_of_fold_rows(fold.record, dataset) for fold in folds]
    logits = [_logits_of_rows(f, dataset, r, report) for f, r in zip(folds, rows, strict=True)]
    order = np.argsort(np.concatenate(rows))
    return np.concatenate(rows)[order], np.concatenate(logits)[order]


def observe(run: Run, dataset: Dataset, report: ProgressCallback | None = None) -> Observations:
    check_classes(run, dataset)
    if "val" not in run.splits:
        raise Lacking(
            f"A diagnosis is never made on the test split, and {run.name} has no predictions for "
            "validation images. Import those too."
        )
    images = scored_images(run, dataset, "val")
    logits = split_logits(run, dataset, "val", report=report)
    val = Sample.of(dataset, "val", images.rows, logits[images.rows])
    rows = trained_rows(run.record, dataset.labels["train"])
    train = Sample.of(dataset, "train", rows, _training_logits(run, dataset, rows, report))
    runs = list_runs().runs
    folds = folds_of(run, runs) if dataset.info.checksum == run.record.data.checksum else []
    unseen = Sample.of(dataset, "train", *out_of_fold(folds, dataset, report)) if folds else None
    others = second_opinions(run, runs, dataset, "val", images.rows, report)
    return Observations(run.class_names, train, val, unseen, images, others)


def suspects_in(
    run: Run,
    runs: list[Run],
    dataset: Dataset,
    split: str,
    report: ProgressCallback | None = None,
) -> tuple[Rows, bool]:
    """The split's suspected labels, on which other runs and a probe of the pixels agree; and
    whether folds judged them."""
    if folds := folds_of(run, runs) if split == "train" else []:
        rows, logits = out_of_fold(folds, dataset, report)
    else:
        logits = split_logits(run, dataset, split, report=report)
        rows = np.arange(len(logits))
    sample = Sample.of(dataset, split, rows, logits)
    others = [other.logits for other in second_opinions(run, runs, dataset, split, rows, report)]
    if not np.isnan(probe := pixel_probe(sample).logits).any():
        others.append(probe)
    return rows[suspected_labels(sample.logits, sample.labels, others)], bool(folds)


def diagnose(
    run: Run | str | Path,
    class_name: str | int | None = None,
    *,
    goal: float = GOAL,
    keep_leaked: bool = False,
    report: ProgressCallback | None = None,
) -> list[dict[str, Any]]:
    """For each class, or for one, the causes of a recall below `goal`, the likeliest
    first. It is what `aoc-caps diagnose --json` prints, and never looks at the test split."""
    run = run if isinstance(run, Run) else load_run(run)
    run = run.keeping_leaked(keep_leaked or run.keep_leaked)
    if not isinstance(goal, Real) or not 0 < goal < 1:
        raise UserError(f"The goal is a recall between 0 and 1, not {goal!r}.")
    names = run.class_names
    classes = range(len(names)) if class_name is None else [class_number(str(class_name), names)]
    seen = observe(run, run.dataset(), report)
    about = seen.about
    about["images_in_all"] = about.pop("images")
    pointed = shortcuts_of(run, run.dataset())
    about["shortcuts"] = pointed.as_json() if pointed else []  # of every class
    return [diagnose_class(seen, c, goal).as_json() | about for c in classes]
