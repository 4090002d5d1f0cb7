"""What every cause shares: the class that it looks at, and what it offers to figures and views."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np
import pandas as pd

from aoc_app.analysis.failures.observations import Observations, Sample
from aoc_app.analysis.scores.estimates import Estimate, Mask
from aoc_app.analysis.scores.intervals import grouped_auc, precision_of, share

LEVEL = 0.01  # of each test, so that all of them together seldom accuse a healthy class
DECISIVE = 0.5  # a share of the misses
TELLING = 1 / 3  # as good as decisive, for a cause that can be checked image by image
SLIGHT = 0.15  # a cause with a smaller share is not named
DIFFERENT = 0.6  # the AUC that surely tells two sets of images apart
SEPARATED = 2.5  # standard deviations: about one image in ten lies on the wrong side
FEW = 50  # training images
_MOST_RIVALS = 6

Flags = dict[str, Any]  # of `aoc-caps train`
CAUSES: dict[str, type[Cause]] = {}


@dataclass(frozen=True)
class Cause:
    """A reason why a class may fail. A subclass registers itself, and an instance is evidence."""

    cause: ClassVar[str]  # its name in JSON
    title: ClassVar[str]
    advice: ClassVar[str]
    # Its chart, which decides the columns of `drawn`, and a sentence on how to read it.
    picture: ClassVar[Literal["recalls", "margins", "trade-off", "examples"]] = "recalls"
    reading: ClassVar[str] = "With 95% intervals."
    # What its button does. It opens the `images` for review, or trains with its `changes`, to
    # measure a gain or to get folds.
    step: ClassVar[Literal["review", "retrain", "folds"] | None] = None
    button: ClassVar[str]

    finding: str  # a sentence or two
    share: float  # of the misses that it would account for; the causes' shares overlap
    figures: dict[str, Any]
    images: pd.DataFrame = field(repr=False)  # their split and index
    drawn: pd.DataFrame = field(repr=False)
    weak: bool = False  # the evidence would be there anyway, whatever the true cause
    recurs: tuple[int, int] = (0, 0)  # in how many other runs it shows, and of how many

    def __init_subclass__(cls) -> None:
        CAUSES[cls.cause] = cls

    @classmethod
    def find(cls, case: Case) -> Self | None:
        """The test. None where the data do not show this cause."""
        return None

    def shows_in(self, case: Case) -> bool | None:
        """Whether another run has the same cause. None where its logits cannot tell."""
        other = self.find(case)
        return other is not None and other.share >= SLIGHT and self.matches(other)

    def matches(self, other: Self) -> bool:
        """Whether both point to the same thing, such as one column."""
        return True

    @property
    def certainty(self) -> Literal["likely", "possible"]:
        shown, asked = self.recurs
        return "likely" if shown and 2 * shown >= asked and not self.weak else "possible"

    @property
    def evidence(self) -> str:
        shown, asked = self.recurs
        runs = "other run" if asked == 1 else "other runs"
        return self.finding + (f" It recurs in {shown} of {asked} {runs}." if asked else "")

    @property
    def decisive(self) -> bool:
        return self.share >= DECISIVE

    @property
    def passes_for_offset(self) -> bool:
        """Whether it also lowers the class's logit, as wrong labels do. It then stands before
        `threshold`, however many misses a bonus would win."""
        return True

    @property
    def priority(self) -> float:
        """Of two decisive causes, the one with the lower number is listed first. Wrong labels can
        pass for a look-alike, so faults in the data have low numbers."""
        return 0

    def changes(self, name: str) -> list[Flags]:
        """For each run that its step trains, how that differs from this one. `name` is the
        class's."""
        return []


@dataclass(frozen=True)
class Case:
    """One class of a run."""

    seen: Observations
    c: int
    goal: float  # the recall that is good enough
    decided: Case | None = None  # the class as the run decides it, if `seen` is without offsets

    def levelled(self) -> Case:
        """Where the causes of a failing class are sought."""
        return Case(self.seen.levelled, self.c, self.goal, self)

    def of(self, sample: Sample) -> Sample:
        return sample[sample.labels == self.c]

    def recall_in(self, sample: Sample) -> Estimate:
        return share(sample.predicted == self.c, sample.labels == self.c, sample.groups)

    @cached_property
    def held(self) -> Sample:
        return self.of(self.seen.held)

    @cached_property
    def missed(self) -> Mask:
        return self.held.predicted != self.c

    @cached_property
    def recall(self) -> Estimate:
        return self.recall_in(self.seen.held)

    @cached_property
    def validation_recall(self) -> Estimate:
        return self.recall_in(self.seen.val)

    @cached_property
    def training_recall(self) -> Estimate:
        """NaN where the run has no predictions for its training images."""
        return self.recall_in(self.seen.fitted)

    @cached_property
    def precision(self) -> Estimate:
        held = self.seen.held
        return precision_of(held.labels == self.c, held.predicted == self.c, held.groups)

    @property
    def fails(self) -> bool:
        """As the run decides it. Without the offsets, its `recall` may well reach the goal."""
        return self.decided is not None or self.recall.value < self.goal

    @cached_property
    def auc(self) -> Estimate:
        """Against all other classes."""
        held = self.seen.held
        return grouped_auc(held.margin(self.c), held.labels == self.c, held.groups)

    def auc_against(self, rival: int, sample: Sample) -> Estimate:
        pair = np.isin(sample.labels, [self.c, rival])
        own = sample.labels[pair] == self.c
        return grouped_auc(sample.margin(self.c, rival)[pair], own, sample.groups[pair])

    def in_doubt(self, *scores: Estimate) -> bool:
        """Whether its recall, or one of these, is less than halfway from the goal to 1. Such a
        class is searched for faults in its data, even if it does not fail."""
        return any(score.value < (1 + self.goal) / 2 for score in (self.recall, *scores))

    @property
    def training_images(self) -> int:
        return int(self.seen.counts[self.c])

    @cached_property
    def rivals(self) -> dict[int, Estimate]:
        """The classes that take most of its misses, in that order, and its AUC against each."""
        taken = Counter(self.held.predicted[self.missed].tolist()).most_common(_MOST_RIVALS)
        return {rival: self.auc_against(rival, self.seen.held) for rival, _ in taken}

    def opening(self, sentence: str) -> str:
        """For a sentence about recalls or misses, which are not the run's own if levelled."""
        return (
            f"Without the classes' offsets, {sentence}"
            if self.decided
            else sentence[0].upper() + sentence[1:]
        )

    def name(self, c: int) -> str:
        return f"“{self.seen.names[c]}”"

    def part_of_misses(self, recall_gained: float) -> float:
        return float(np.clip(recall_gained / max(1 - self.recall.value, 1e-9), 0, 1))

    def margins(self, sample: Sample, rival: int | None) -> pd.DataFrame:
        """For the picture "margins": of its images, and of its rival's or of all the others."""
        own, names = sample.labels == self.c, self.seen.names
        labels = np.where(own, names[self.c], "the others" if rival is None else names[rival])
        table = pd.DataFrame({"label": labels, "margin": sample.margin(self.c, rival)})
        table["split"] = sample.places["split"].to_numpy()
        return table[own | (rival is None) | (sample.labels == rival)].reset_index(drop=True)


def recalls(rows: dict[str, Estimate]) -> pd.DataFrame:
    """For the picture "recalls"."""
    table = [(name, *estimate) for name, estimate in rows.items()]
    return pd.DataFrame(table, columns=["images", "recall", "low", "high"])


def weight_won(margins: np.ndarray, weights: np.ndarray, bonuses: np.ndarray) -> np.ndarray:
    """The weight of the images that each bonus gives to the class."""
    order = np.argsort(-margins)
    return np.r_[0, weights[order].cumsum()][np.searchsorted(-margins[order], bonuses)]
