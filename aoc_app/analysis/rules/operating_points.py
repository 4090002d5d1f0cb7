"""A threshold on a group's score, for a sensitivity, a specificity or the cost of a miss."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from aoc_app.analysis.rules.thresholds import (
    Values,
    checked_share,
    group_size,
    images_text,
    just_below,
)
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.core.arrays import ClassNames
from aoc_app.core.errors import UserError
from aoc_app.metrics import group_odds
from aoc_app.rules import ScreeningRule

Aim = Literal["sensitivity", "specificity", "miss cost"]


@dataclass(frozen=True)
class Goal:
    aim: Aim
    value: float
    confidence: float | None = None  # the chance that the goal is also met on new images

    def __post_init__(self) -> None:
        if self.aim != "miss cost":
            checked_share(self.aim, self.value, whole=True)
        elif not isinstance(self.value, Real) or not 0 < self.value < math.inf:
            raise UserError(f"The cost of a miss must be above 0, not {self.value!r}.")
        if self.confidence is None:
            return
        checked_share("confidence", self.confidence)
        if self.aim == "miss cost":
            raise UserError(
                "--confidence makes a sensitivity or a specificity hold on new images. "
                "The cost of a miss sets no such target, so leave one of them out."
            )
        if self.value == 1:
            raise UserError(f"No number of images can promise a {self.aim} of 1. Ask for less.")

    def __str__(self) -> str:
        sure = "" if self.confidence is None else f" with confidence {self.confidence:g}"
        return f"{self.aim} {self.value:g}{sure}"

    @property
    def caveat(self) -> str:
        if self.aim == "miss cost":
            return "The cost is least at the prevalence of the validation images."
        if self.confidence is None:
            return (
                f"A threshold that just reaches this {self.aim} falls short on new images about "
                "half of the time. Ask for a confidence to get one that holds."
            )
        return (
            f"With a chance of {self.confidence:g} or more, the {self.aim} is at least "
            f"{self.value:g} on new images, if they are like the held-out ones."
        )


def mistakes_allowed(count: int, target: float, confidence: float | None, size: float = 1) -> int:
    """How many of `count` images, in groups of `size`, may fall on the wrong side. -1 if even none
    would be too many.

    With a confidence it is a one-sided tolerance limit (Wilks, 1941): the share of new images that
    beat the score after the k lowest of n is distributed as Beta(n - k, k + 1)."""
    reaching = count - math.ceil(round(target * count, 9))
    if confidence is None:
        return reaching
    wrong = np.arange(min(reaching + 1, count))
    short = special.betainc((count - wrong) / size, wrong / size + 1, target)
    return int((short <= 1 - confidence + 1e-12).sum()) - 1


def images_needed(target: float, confidence: float, size: float = 1) -> int:
    """For any threshold to hold, which is then the one that gets them all right."""
    return math.ceil(round(size * math.log1p(-confidence) / math.log(target), 9))


class Patients(NamedTuple):
    """What a rule does to 1,000 of them."""

    found: int
    missed: int
    false_alarms: int
    cleared: int

    @classmethod
    def at(cls, sensitivity: float, specificity: float, prevalence: float) -> "Patients":
        ill = round(1000 * prevalence)
        found, cleared = round(ill * sensitivity), round((1000 - ill) * specificity)
        return cls(found, ill - found, 1000 - ill - cleared, cleared)

    @classmethod
    def of(cls, scores: Mapping[str, Any]) -> "Patients":
        """From `screening_scores`."""
        return cls.at(scores["sensitivity"], scores["specificity"], scores["prevalence"])

    def __str__(self) -> str:
        return (
            f"Of 1,000 patients, {self.found + self.missed:,} are positive: it finds "
            f"{self.found:,} and misses {self.missed:,}. It raises {self.false_alarms:,} false "
            f"alarms, and clears {self.cleared:,}."
        )


class Curve:
    """Held-out images, ranked by a group's score."""

    def __init__(self, held: Predictions, positive: tuple[int, ...]) -> None:
        self.held, self.positive = held, positive
        self.scores, self.own = group_odds(held.logits, positive), np.isin(held.labels, positive)
        self.positives, self.negatives = (np.sort(self.scores[s]) for s in (self.own, ~self.own))
        for side, scores in (("positive", self.positives), ("negative", self.negatives)):
            if not len(scores):
                raise UserError(
                    f"The validation split has no {side} image, so no threshold can be fitted."
                )

    def rates(self, thresholds: Values) -> tuple[Values, Values]:
        """The sensitivity and the specificity at each."""
        missed, cleared = (np.searchsorted(s, thresholds) for s in (self.positives, self.negatives))
        return 1 - missed / len(self.positives), cleared / len(self.negatives)

    @property
    def cuts(self) -> Values:
        """A threshold for every point of the curve, from the lowest."""
        distinct = np.unique(self.scores)
        return np.r_[distinct[0] - 1, (distinct[1:] + distinct[:-1]) / 2, distinct[-1] + 1]

    def threshold(self, goal: Goal) -> float:
        if goal.aim == "miss cost":
            sensitivity, specificity = self.rates(cuts := self.cuts)
            misses = (1 - sensitivity) * len(self.positives)
            costs = goal.value * misses + (1 - specificity) * len(self.negatives)
            return float(cuts[costs.round(6).argmin()])
        if goal.aim == "sensitivity":
            return just_below(self.positives[self._allowed(goal)], self.scores)
        return -just_below(-self.negatives[-1 - self._allowed(goal)], -self.scores)

    def _allowed(self, goal: Goal) -> int:
        among = self.own if goal.aim == "sensitivity" else ~self.own
        count, groups = int(among.sum()), self.held.of_rows(np.flatnonzero(among)).groups
        size = group_size(groups)
        allowed = mistakes_allowed(count, goal.value, goal.confidence, size)
        if allowed >= 0 or goal.confidence is None:
            return min(allowed, count - 1)
        side = "positive" if goal.aim == "sensitivity" else "negative"
        most = math.floor(100 * (1 - goal.confidence) ** (size / count)) / 100
        raise UserError(
            f"To promise {goal} would take at least "
            f"{images_needed(goal.value, goal.confidence, size):,} {side} validation images"
            f"{', grouped as these are' * (size > 1)}. They are {images_text(count, groups)}, "
            f"which can promise {most:g} at most."
        )

    def rule(self, goal: Goal, names: ClassNames) -> ScreeningRule:
        return ScreeningRule(
            classes=len(names),
            positive=self.positive,
            threshold=self.threshold(goal),
            description=f"{goal} for {'; '.join(names[c] for c in self.positive)}",
        )
