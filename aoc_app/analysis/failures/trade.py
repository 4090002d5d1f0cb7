"""A bonus on one class's logit. It changes no ranking, and trades other classes' recall for its."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from aoc_app.analysis.scores.cross_fitting import cross_fitted
from aoc_app.analysis.scores.estimates import Estimate
from aoc_app.analysis.scores.intervals import Predictions, paired_change
from aoc_app.core.arrays import Groups, Labels, Logits


@dataclass(frozen=True)
class Trade:
    """Each pair is before and after, on the same held-out images."""

    labels: Labels
    before: Labels  # the decisions
    after: Labels
    groups: Groups | None
    c: int
    bonus: float = 0.0  # fitted on all of them

    @property
    def recall(self) -> tuple[float, float]:
        before, after = (said[self.labels == self.c] == self.c for said in self._decisions)
        return float(before.mean()), float(after.mean())

    @property
    def change(self) -> Estimate:
        """Of the recall."""
        own = self.labels == self.c
        before, after = (said[own] == self.c for said in self._decisions)
        return paired_change(before, after, None if self.groups is None else self.groups[own])

    @property
    def accuracy(self) -> tuple[float, float]:
        before, after = (said == self.labels for said in self._decisions)
        return float(before.mean()), float(after.mean())

    @property
    def false_alarms(self) -> int:
        """How many more images of other classes are taken for this one."""
        before, after = (said[self.labels != self.c] == self.c for said in self._decisions)
        return int(after.sum() - before.sum())

    @property
    def _decisions(self) -> tuple[Labels, Labels]:
        return self.before, self.after


def _margins(logits: Logits, c: int) -> Float[np.ndarray, " image"]:
    return logits[:, c].astype(float) - np.delete(logits, c, 1).max(1)


def best_bonus(logits: Logits, labels: Labels, c: int) -> float:
    """The one that raises macro recall most, or 0. It lies midway between two images."""
    predicted, weights = logits.argmax(1), 1 / np.bincount(labels)[labels]
    won = np.where(labels == c, weights, -weights * (predicted == labels))[predicted != c]
    behind, places = np.unique(-_margins(logits, c)[predicted != c], return_inverse=True)
    gains = np.bincount(places, won, len(behind)).cumsum()
    if gains.max(initial=0) <= 1e-9:
        return 0.0
    best = int(gains.argmax())
    return float(np.r_[behind, behind[-1] + 1][best : best + 2].mean())


def trade(logits: Logits, labels: Labels, groups: Groups | None, c: int) -> Trade:
    """Cross-fitted: each image is decided under a bonus that was fitted without its group."""

    def decide(others: Predictions, new: Logits) -> Labels:
        bonus = best_bonus(others.logits, others.labels, c)
        return np.where(_margins(new, c) + bonus > 0, c, new.argmax(1))

    before, after = logits.argmax(1), cross_fitted(Predictions(logits, labels, groups), decide)
    return Trade(labels, before, after, groups, c, best_bonus(logits, labels, c))
