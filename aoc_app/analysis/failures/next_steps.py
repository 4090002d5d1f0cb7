"""The step that follows from a cause, and whether it helped. All of it is on validation."""

from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count

import numpy as np

from aoc_app.analysis.failures.causes.base import Cause, Flags
from aoc_app.analysis.scores.compare import ComparedRun, shared_images
from aoc_app.analysis.scores.estimates import Estimate
from aoc_app.analysis.scores.intervals import paired_change
from aoc_app.core.errors import Lacking, UserError
from aoc_app.data.dataset import Dataset
from aoc_app.data.local.revisions import base_of
from aoc_app.rules import Rule
from aoc_app.runs.creating.folders import folder_name
from aoc_app.runs.creating.request import Request, request_like
from aoc_app.runs.run import Run
from aoc_app.runs.saved_rules import load_rule, rule_names


def favouring_rule(run: Run, c: int, bonus: float) -> tuple[str, Rule]:
    """The rule that gives a class this bonus. The name is that of a saved rule which decides the
    same, whatever it is called, or else one that no saved rule has."""
    bias, names = np.where(np.arange(len(run.class_names)) == c, bonus, 0.0), rule_names(run)
    for name in names:
        with suppress(UserError):  # a damaged rule is no match
            saved = load_rule(run, name)
            if (
                isinstance(saved, Rule)
                and np.ptp(saved.temperature * np.array(saved.bias) - bias) < 1e-3
            ):
                return name, saved
    stem, taken = f"favour {folder_name(run.class_names[c])[:40]}", set(map(str.casefold, names))
    tried = chain([stem], (f"{stem} {number}" for number in count(2)))
    description = f"a bonus of {bonus:.2f} for {run.class_names[c]}"
    rule = Rule(bias=tuple(bias.tolist()), description=description)
    return next(name for name in tried if name.casefold() not in taken), rule


def _changed(same: Request, flags: Flags) -> Request:
    """`oversample` adds to the run's own."""
    changed = replace(same, **flags)
    return replace(changed, oversample=(*same.oversample, *flags.get("oversample", ())))


def trainings(run: Run, source: str, c: int, cause: Cause) -> list[Request]:
    """The runs that the step needs. Each repeats this one with one change, and skips the test
    split. It raises `Lacking` where there is no such change."""
    if not run.offers("model"):
        raise Lacking("Do this in your own code, import the new predictions, and compare the two.")
    same = replace(request_like(run, source), skip_test=True)
    if cause.step == "folds" and (same.start_from or same.teacher):
        raise Lacking(
            "This run learned from another, which has seen all its training images. "
            "Do this for that run."
        )
    changes = cause.changes(run.class_names[c])
    return [one for flags in changes for one in _changed(same, flags).series()]


def retrained_on_revision(run: Run, dataset: Dataset, runs: list[Run]) -> Run | None:
    """The newest later run of this variant on corrected labels of the same images."""
    own, base = run.record, base_of(dataset).info
    later = [
        other
        for other in runs
        if other.record.finished
        and (other.record.variant, other.record.recipe) == (own.variant, own.recipe)
        and other.record.created >= own.created
        and other.record.data.checksum != own.data.checksum
        and other.record.data.name.startswith(f"{base.name}-rev")
    ]
    return max(later, key=lambda other: other.record.created, default=None)


@dataclass(frozen=True)
class Outcome:
    """A class's recall and the accuracy, before and after, on the same validation images."""

    recall: tuple[float, float]
    change: Estimate  # of the recall
    accuracy: tuple[float, float]

    @property
    def verdict(self) -> str:
        if self.change.low > 0:
            return "It helped"
        return "It did harm" if self.change.high < 0 else "No clear change"

    def __str__(self) -> str:
        return (
            "{}: on validation the class's recall went from {:.2f} to {:.2f}, a change of {:+.2f} "
            "({:+.2f} to {:+.2f}), and accuracy from {:.2f} to {:.2f}."
        ).format(self.verdict, *self.recall, *self.change, *self.accuracy)


def outcome(run: Run, dataset: Dataset, c: int, after: ComparedRun) -> Outcome:
    shared = shared_images([run, after.run], dataset, "val")
    found = [shared.predictions(e.run, shared.logits(e)) for e in (ComparedRun(run), after)]
    _, labels, groups = found[0]
    (a, b), own = (each.logits.argmax(1) == labels for each in found), labels == c
    if not own.any():
        raise Lacking("The class has no validation image, so no change can be measured.")
    change = paired_change(a[own], b[own], None if groups is None else groups[own])
    return Outcome((a[own].mean(), b[own].mean()), change, (a.mean(), b.mean()))
