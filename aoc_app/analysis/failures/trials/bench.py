"""Where trials are judged: a run's held-out images, which never include its test split."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from aoc_app.analysis.failures.diagnosis import out_of_fold
from aoc_app.analysis.failures.other_runs import other_logits, other_runs
from aoc_app.analysis.failures.trials.gain import average_precision
from aoc_app.analysis.regions.lending import same_source
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.core.arrays import Logits
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset, content_hash
from aoc_app.data.groups import dataset_state, image_groups, lone_groups
from aoc_app.data.rows import Rows
from aoc_app.inference.members import check_member, class_order, member_logits
from aoc_app.inference.splits import check_classes, split_logits
from aoc_app.metrics import log_odds
from aoc_app.runs.anonymous import short_name
from aoc_app.runs.collection.related import folds_of
from aoc_app.runs.creating.teachers import taught_images
from aoc_app.runs.record import Record
from aoc_app.runs.run import Run
from aoc_app.runs.scored import scored_images


class Part(NamedTuple):
    """Some held-out images, and the run or fold that judges them."""

    run: Run
    split: str
    rows: Rows
    logits: Logits


def can_fold(run: Run) -> bool:
    """A run that it learned from would have seen the images that a fold holds out."""
    return run.offers("training") and not (run.record.started_from or run.record.teachers)


def _folds_on(dataset: Dataset, run: Run, runs: list[Run]) -> list[Run]:
    return folds_of(run, runs) if dataset.info.checksum == run.record.data.checksum else []


def _members(record: Record) -> set[tuple[str, str]]:
    """The name and date of each run that it holds, at any depth."""
    how, found = record.combined or record.ensemble, set()
    for member in how.members if how else ():
        found |= {(member.name, member.record.created), *_members(member.record)}
    return found


def overlap(a: Run, b: Run) -> bool:
    """Whether one is or holds the other, or both hold a third. Their mean would bring nothing new
    from what they share."""
    in_a, in_b = _members(a.record), _members(b.record)
    is_a, is_b = ((short_name(run.name), run.record.created) for run in (a, b))
    return a.folder == b.folder or is_a in in_b or is_b in in_a or bool(in_a & in_b)


class Bench:
    """`runs` are all that are known. `parts` are validation, and then each fold's own images."""

    def __init__(
        self, run: Run, dataset: Dataset, runs: list[Run], report: ProgressCallback | None = None
    ) -> None:
        check_classes(run, dataset)
        if "val" not in run.splits:
            raise Lacking(
                f"Nothing is tried on the test split, and {run.name} has no predictions for "
                "validation images. Import those too."
            )
        images = scored_images(run, dataset, "val")
        logits = split_logits(run, dataset, "val", report=report)
        parts = [Part(run, "val", images.rows, logits[images.rows])]
        for fold in _folds_on(dataset, run, runs):
            parts.append(Part(fold, "train", *out_of_fold([fold], dataset, report)))
        self.run, self.dataset, self.runs = run, dataset, runs
        self.images, self.parts = images, parts

    @property
    def folds(self) -> list[Run]:
        return [part.run for part in self.parts[1:]]

    @cached_property
    def key(self) -> object:
        """Differs wherever the same trial may find something else."""
        return dataset_state(self.dataset), *(
            (run.digest, run.code_digest, run.keep_leaked, content_hash(rows.tobytes()))
            for run, _, rows, _ in self.parts
        )

    def state_of(self, other: Run) -> object:
        """Stands for another run and its folds in a key, without reading their weights."""
        return [
            (run.record, run.code_digest, path.exists() and path.stat().st_mtime_ns)
            for run in [other, *self.folds_of(other)]
            for path in [run.weights_file]
        ]

    @cached_property
    def others(self) -> list[Run]:
        """The finished runs that see the same images and no more. Metadata and originals have
        trials of their own, and must not pass for what another model knows."""
        found = []
        for other in self.runs:
            usable = other.record.finished and "val" in other.splits
            if not usable or other.kind.extra_inputs or overlap(other, self.run):
                continue
            with suppress(UserError):  # it has other classes, or its data is gone
                class_order(other, self.run.class_names)
                found += [other] * same_source(other, self.dataset)
        return found

    @cached_property
    def consulted(self) -> list[Run]:
        """Those whose validation logits a diagnosis has at hand."""
        same = self.dataset.info.checksum == self.run.record.data.checksum
        return other_runs(self.run, self.runs) if same else []

    def folds_of(self, other: Run) -> list[Run]:
        """Those that stand in for another run on the training images, which it has seen."""
        theirs = _folds_on(self.dataset, other, self.runs) if self.folds else []
        return theirs if theirs != self.folds else []

    @cached_property
    def held(self) -> Predictions:
        labels, groups = [], []
        for _, split, rows, _ in self.parts:
            known = image_groups(self.dataset, split)
            labels.append(self.dataset.labels[split][rows])
            groups.append((lone_groups(self.dataset, split) if known is None else known)[rows])
        logits = self.gather(lambda part, _: part.logits)
        return Predictions(logits, np.concatenate(labels), np.concatenate(groups))

    def precision(self, c: int) -> float:
        """The class's average precision before any trial."""
        return average_precision(log_odds(self.held.logits)[:, c], self.held.labels == c)

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    def gather(
        self,
        judge: Callable[[Part, ProgressCallback], Logits | None],
        report: ProgressCallback | None = None,
    ) -> Logits:
        """`judge`'s logits for each part in turn, and NaN where it gives none."""
        found, done = np.full((len(self), len(self.run.class_names)), np.nan), 0
        for part in self.parts:

            def progress(share: float, done: int = done, count: int = len(part.rows)) -> None:
                if report:
                    report((done + share * count) / len(self))

            if len(part.rows) and (logits := judge(part, progress)) is not None:
                found[done : done + len(part.rows)] = logits
            done += len(part.rows)
        return found

    def combined(self, report: ProgressCallback | None, **options: Any) -> Logits:
        """Of the model that `combine` makes of the run, with these options."""
        from aoc_app.inference.logits import logits_of, on_free_device  # torch
        from aoc_app.models.combined import Combined

        def judge(part: Part, progress: ProgressCallback) -> Logits:
            model = Combined([part.run.model], **options)
            images = self.dataset[part.split].images[part.rows]
            return on_free_device(model, lambda moved: logits_of(moved, images, progress))

        return self.gather(judge, report)

    def mean_with(self, other: Run, report: ProgressCallback | None) -> Logits:
        """The mean log-probabilities of both runs, on the images that neither has seen."""
        dataset, classes = self.dataset, len(self.run.class_names)
        check_member(other, dataset)
        if other in self.consulted:
            on_val = other_logits(other, dataset, report)
        else:
            on_val = member_logits(other, dataset, "val", report=report)
        theirs = {
            "val": on_val.astype(float),
            "train": np.full((len(dataset.labels["train"]), classes), np.nan),
        }
        if np.isnan(on_val).any():
            raise Lacking(f"Some logits of {other.name} are NaN, as when a model has diverged.")
        if not self.run.keep_leaked:
            theirs["val"][taught_images(other, dataset).marks(dataset, "val")] = np.nan
        if np.isnan(theirs["val"][self.parts[0].rows]).all():
            raise Lacking(f"{other.name} was trained on these validation images.")
        if folds := self.folds_of(other):
            rows, logits = out_of_fold(folds, dataset, report)
            theirs["train"][rows] = logits

        def judge(part: Part, _: ProgressCallback) -> Logits:
            both = part.logits.astype(float), theirs[part.split][part.rows]
            return special.log_softmax(np.stack(both), -1).mean(0)

        return self.gather(judge)
