"""The images that a score is of. Screens, tables and files all print them from `ScoredImages`."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache, cached

from aoc_app.core.arrays import ClassNames, Labels, Logits
from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.files import json_text
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.catalogue import BUILT_IN
from aoc_app.data.dataset import Dataset
from aoc_app.data.groups import dataset_state
from aoc_app.data.rows import Rows
from aoc_app.metrics import Scores, SplitScores, check_labels, score
from aoc_app.runs.migration import UNCHECKED_SCORES, are_unchecked
from aoc_app.runs.provenance import RECONSTRUCTION
from aoc_app.runs.record import Record
from aoc_app.runs.run import METRICS, Run
from aoc_app.runs.seen import (
    Fingerprints,
    UnknownTraining,
    inherited_fingerprints,
    keeps_official_split,
    passed_on,
    published_family,
    published_leaks,
    seen_files,
)
from aoc_app.runs.trained_on import trained_rows

_NONE: Rows = np.empty(0, int)
_SEEN = "seen in training, as they are, as a near copy or by their patient's id"
FITTED_HERE = "Rules are fitted to these validation images, so their scores here flatter them."


@dataclass(frozen=True, eq=False)
class ScoredImages:
    data: DataInfo
    split: str
    total: int  # of the whole split
    rows: Rows  # those that count
    left_out: Rows = field(default_factory=lambda: _NONE)
    passed_over: int = 0
    trained_on: int = 0  # of its own training split, which is scored whole
    rule: str | None = None
    unchecked: bool = False  # the run's training images are not known
    fits_rules: bool = False  # they are the run's own validation images
    find_leaked: Callable[[], Rows] = lambda: _NONE  # slow on a large published set

    @property
    def count(self) -> int:
        return len(self.rows)

    @property
    def leaked(self) -> Rows:
        """Rows that count although they were seen: of a published set, or by `--keep-leaked`."""
        return np.intersect1d(self.find_leaked(), self.rows)

    @property
    def dataset(self) -> str:
        return self.data.name

    @property
    def official(self) -> bool:
        return self.data.official

    @property
    def reconstruction(self) -> bool:
        return self.data.checksum == RECONSTRUCTION

    def within(self, rows: Rows) -> ScoredImages:
        return replace(self, rows=np.intersect1d(self.rows, rows))

    def without(self, rows: Rows) -> ScoredImages:
        """With these left out too, as seen."""
        if not len(kept := np.setdiff1d(self.rows, rows)):
            raise UserError(
                f"No image is left to score: all {self.count:,} {self.split} images of "
                f"{self.dataset} were {_SEEN}. --keep-leaked scores them all the same."
            )
        left_out = np.union1d(self.left_out, np.intersect1d(self.rows, rows))
        return replace(self, rows=kept, left_out=left_out)

    @property
    def counts(self) -> dict[str, Any]:
        """The keys that every score carries."""
        return {
            "split": self.split,
            "images": self.count,
            "left_out": len(self.left_out),
            "leaked": min(self.trained_on, self.count) or len(self.leaked),
            "passed_over": self.passed_over,
            "rule": self.rule,
        }

    @property
    def about(self) -> dict[str, Any]:
        """The columns of a saved table."""
        return self.counts | {"official_data": self.official, "reconstruction": self.reconstruction}

    @property
    def doubts(self) -> list[str]:
        note = "The run's own data is not here, so it may have been trained on these images."
        return [note] * self.unchecked + [FITTED_HERE] * bool(self.rule and self.fits_rules)

    @property
    def notes(self) -> list[str]:
        notes = [*score_notes(self.counts), *self.doubts]
        if self.reconstruction:
            notes.append("The data is a reconstruction of DermaMNIST, not the official file.")
        return notes

    @property
    def text(self) -> str:
        rule = f", under the rule {self.rule}" if self.rule else ""
        return " ".join([f"On {self.count:,} {self.split} images{rule}.", *self.notes])


def left_out_notes(scores: Mapping[str, Any]) -> list[str]:
    notes = []
    if count := scores.get("left_out"):
        total = scores["images"] + count
        notes.append(f"Left out: {count:,} of {total:,} images, which were {_SEEN}.")
    if count := scores.get("passed_over"):
        notes.append(
            f"Training passed over {count:,} images that share a copy or a patient with "
            "validation or test images."
        )
    return notes


def score_notes(scores: Mapping[str, Any], beside: bool = True) -> list[str]:
    """What a reader of these `SplitScores` must know about their images. `beside` adds the scores
    without leaked images."""
    notes = left_out_notes(scores)
    if (count := scores.get("leaked")) and scores["split"] == "train":
        notes.append(f"The run was trained on {count:,} of these {scores['images']:,} images.")
    elif count:
        notes.append(f"Leaked: {count:,} of these {scores['images']:,} images were {_SEEN}.")
    if beside and (clean := scores.get("without_leaked")):
        auc = "" if clean["auc"] is None else f", AUC {clean['auc']:.3f}"
        notes.append(
            f"Without them: accuracy {clean['accuracy']:.3f}, macro recall {clean['recall']:.3f}"
            f"{auc}. That also changes the mix of cases."
        )
    return notes


def stored_notes(run: Run, scores: SplitScores) -> list[str]:
    """For stored scores that cannot be checked, since the run's data is not here."""
    if not are_unchecked(scores) or published_family(run.record.data):
        return left_out_notes(scores)
    return [UNCHECKED_SCORES]


def _is_training_data(run: Run, dataset: Dataset) -> bool:
    with suppress(UserError):
        checksum = dataset.info.checksum
        return checksum == run.record.data.checksum or checksum == run.dataset().info.checksum
    return False


def _cache_key(run: Run, dataset: Dataset, split: str) -> object:
    return run.folder, repr(run.record), run.keep_leaked, dataset_state(dataset), split


@cached(LRUCache(16), _cache_key, condition=threading.Condition())
def _scored_images(run: Run, dataset: Dataset, split: str) -> ScoredImages:
    total, passed = len(dataset.labels[split]), run.record.passed_over
    whole = ScoredImages(dataset.info, split, total, np.arange(total))
    whole = replace(whole, passed_over=passed.count if passed else 0)
    if not total:
        return whole
    whole = replace(whole, fits_rules=split == "val" and _is_training_data(run, dataset))
    if split == "train" and _is_training_data(run, dataset):
        same = dataset.info.checksum == run.record.data.checksum
        trained = trained_rows(run.record, dataset.labels[split]) if same else whole.rows
        return replace(whole, trained_on=len(trained))
    try:
        seen = passed_on(run, dataset.info, dataset)
    except UnknownTraining:
        # A shipped run must score people's images without a download of its own.
        if not (run.keep_leaked or published_family(run.record.data)):
            raise
        seen, whole = inherited_fingerprints(run), replace(whole, unchecked=True)
    rows = np.flatnonzero(seen.marks(dataset, split))

    drawn = published_family(dataset.info) in BUILT_IN  # their splits share no image
    if keeps_official_split(run.record.data, dataset.info) and not drawn:
        official = cache(lambda: published_leaks(dataset, split))
        whole = replace(whole, find_leaked=lambda: np.union1d(rows, official()))
    else:
        whole = replace(whole, find_leaked=lambda: rows)
    return whole if run.keep_leaked else whole.without(rows)


def scored_images(run: Run, dataset: Dataset, split: str, rule: str | None = None) -> ScoredImages:
    """The split without what the run has seen. Its own training split is whole, and so is the
    official split of a published set. Raises a UserError where nothing is left."""
    check_name("split", split, dataset.labels)
    if split not in SPLITS and dataset.outside:
        return replace(_scored_images(run, dataset.outside, "test"), split=split, rule=rule)
    return replace(_scored_images(run, dataset, split), rule=rule)


def score_images(
    images: ScoredImages, logits: Logits, labels: Labels, names: ClassNames
) -> SplitScores:
    """`logits` and `labels` are of the whole split."""

    def on(rows: Rows) -> Scores:
        return score(logits[rows], labels[rows], names, official=images.official)

    check_labels(logits, labels)
    unseen = np.setdiff1d(images.rows, images.leaked)
    beside = on(unseen) if 0 < len(unseen) < images.count else None
    found: Any = {**on(images.rows), **images.counts, "without_leaked": beside}
    return found


def first_scores(
    record: Record, dataset: Dataset, logits: Mapping[str, Logits], keep_leaked: bool = False
) -> dict[str, bytes]:
    """The scores and fingerprints of a run that is about to be made from these predictions."""
    run = Run(Path(os.devnull), record, keep_leaked)  # it has no folder yet
    names = run.class_names
    scores = {
        split: score_images(scored_images(run, dataset, split), found, dataset.labels[split], names)
        for split, found in logits.items()
    }
    return {METRICS: json_text(scores).encode()} | seen_files(record, dataset, Fingerprints())


def stored_scores(run: Run, split: str) -> SplitScores | None:
    """Those of `run.metrics()`. None where there are none, or where an earlier version stored
    scores that are wrong and the data is here to score again."""
    record, scores = run.record, run.metrics().get(split)
    if scores is None or not are_unchecked(scores) or run.shipped:
        return scores
    from_scratch = run.offers("training") and not (record.started_from or record.teachers)
    if from_scratch and published_family(record.data):
        return scores
    try:
        dataset = run.dataset()
    except UserError:
        return scores
    with suppress(UserError):  # nothing is left
        # The AUC of imported predictions was stored with their ties split.
        if run.offers("training") and not len(scored_images(run, dataset, split).left_out):
            return scores
    return None
