"""A threshold on a group's score, for a sensitivity, a specificity or the cost of a miss."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from aoc_app.analysis.rules.confidence import Side, large_group
from aoc_app.analysis.rules.thresholds import Values, checked_share, just_below
from aoc_app.analysis.scores.cross_fitting import folds_of
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.analysis.scores.screening import Answers, called_positive
from aoc_app.core.arrays import ClassNames
from aoc_app.core.errors import UserError
from aoc_app.data.dataset import Dataset
from aoc_app.data.groups import image_groups
from aoc_app.data.rows import Rows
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
    """Held-out images, ranked by a group's score. `large` are the `large_group` of the
    positive and of the negative training images."""

    def __init__(
        self,
        held: Predictions,
        positive: tuple[int, ...],
        large: tuple[int, int] = (1, 1),
    ) -> None:
        self.held, self.positive, self.large = held, positive, large
        self.scores, self.own = group_odds(held.logits, positive), np.isin(held.labels, positive)
        self.positives, self.negatives = (np.sort(self.scores[s]) for s in (self.own, ~self.own))
        for side, scores in (("positive", self.positives), ("negative", self.negatives)):
            if not len(scores):
                raise UserError(
                    f"The validation split has no {side} image, so no threshold can be fitted."
                )

    @classmethod
    def of(cls, dataset: Dataset, held: Predictions, positive: tuple[int, ...]) -> "Curve":
        if (groups := image_groups(dataset, "train")) is None:
            return cls(held, positive)
        own = np.isin(dataset.labels["train"], positive)
        return cls(held, positive, (large_group(groups[own]), large_group(groups[~own])))

    def rates(self, thresholds: Values) -> tuple[Values, Values]:
        """The sensitivity and the specificity at each."""
        missed, cleared = (np.searchsorted(s, thresholds) for s in (self.positives, self.negatives))
        return 1 - missed / len(self.positives), cleared / len(self.negatives)

    @cached_property
    def cuts(self) -> Values:
        """A threshold for every point of the curve, from the lowest."""
        distinct = np.unique(self.scores)
        return np.r_[distinct[0] - 1, (distinct[1:] + distinct[:-1]) / 2, distinct[-1] + 1]

    @cached_property
    def _rates_at_cuts(self) -> tuple[Values, Values]:
        return self.rates(self.cuts)

    @cached_property
    def _sides(self) -> dict[Aim, Side]:
        def side(name: str, rows: Rows, large: int) -> Side:
            return Side(name, len(rows), self.held.of_rows(rows).groups, large)

        order = np.argsort(self.scores, kind="stable")
        own = self.own[order]
        return {
            "sensitivity": side("positive", order[own], self.large[0]),
            "specificity": side("negative", order[~own][::-1], self.large[1]),
        }

    def _allowed(self, goal: Goal) -> int:
        return self._sides[goal.aim].mistakes_allowed(goal.value, goal.confidence)

    def _nearest_threshold(self, goal: Goal) -> float:
        """Where the images are too few to promise the goal, the one that gets them all right."""
        if goal.aim == "miss cost":
            sensitivity, specificity = self._rates_at_cuts
            misses = (1 - sensitivity) * len(self.positives)
            costs = goal.value * misses + (1 - specificity) * len(self.negatives)
            return float(self.cuts[costs.round(6).argmin()])
        allowed = max(self._allowed(goal), 0)
        if goal.aim == "sensitivity":
            return just_below(self.positives[allowed], self.scores)
        return -just_below(-self.negatives[-1 - allowed], -self.scores)

    def threshold(self, goal: Goal) -> float:
        if goal.confidence is not None and self._allowed(goal) < 0:
            shortage = self._sides[goal.aim].shortage(goal.value, goal.confidence)
            raise UserError(f"To promise {goal} would take {shortage}")
        return self._nearest_threshold(goal)

    @cached_property
    def _folds(self) -> list[tuple["Curve", Rows]]:
        """Those whose other images lie on both sides of the line."""
        return [
            (Curve(others, self.positive, self.large), rows)
            for others, rows in folds_of(self.held)
            if len(np.unique(np.isin(others.labels, self.positive))) == 2
        ]

    def cross_fitted(self, goal: Goal) -> Answers:
        """Each image's answer, at a threshold that was fitted without its group. Where none can be
        fitted, it is the largest logit's."""
        said = called_positive(self.held, self.positive)
        for others, rows in self._folds:
            said[rows] = self.scores[rows] >= others._nearest_threshold(goal)
        return said

    def rule(self, goal: Goal, names: ClassNames) -> ScreeningRule:
        return ScreeningRule(
            classes=len(names),
            positive=self.positive,
            threshold=self.threshold(goal),
            description=f"{goal} for {'; '.join(names[c] for c in self.positive)}",
        )
