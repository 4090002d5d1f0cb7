"""How many held-out images a threshold may get wrong, and still reach its target on new ones.

Without groups it is Wilks's tolerance limit. With them it is a Bayesian bootstrap of the patients,
with one more who has many images and is all wrong. The two agree where each has one image.
"""

import math
from bisect import bisect_right

import numpy as np
from scipy import special

from aoc_app.analysis.rules.thresholds import group_size, images_text
from aoc_app.core.arrays import Groups


def large_group(groups: Groups) -> int:
    """The size that the groups of nine images in ten do not pass."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    return int(np.quantile(sizes[members], 0.9, method="lower")) if len(groups) else 1


def _gamma(weights: np.ndarray) -> tuple[float, float]:
    """The shape and scale of a gamma that stands for this weighted sum of exponentials."""
    scale = weights @ weights / weights.sum()
    return weights.sum() / scale, scale


class Side:
    """The `count` images on one side of the line. Their `groups` run from the hardest image.

    A few patients may by chance lack the kind that has many images, so `large` is the
    `large_group` of this side's training images."""

    def __init__(self, name: str, count: int, groups: Groups | None, large: int) -> None:
        self.name, self.count, self.groups = name, count, groups
        units = np.arange(count) if groups is None else groups
        _, self._members, self._sizes = np.unique(units, return_inverse=True, return_counts=True)
        self._unseen = max(group_size(groups), large)

    def _falls_short(self, wrong: int, target: float) -> float:
        """The chance of that, if the `wrong` hardest images are given up."""
        if self._unseen == 1:
            return float(special.betainc(self.count - wrong, wrong + 1, target))
        mistakes = np.bincount(self._members[:wrong], minlength=len(self._sizes))
        excess = np.append(mistakes - (1 - target) * self._sizes, target * self._unseen)
        if excess.min() >= 0:
            return 1.0
        (over, step), (under, room) = _gamma(excess[excess > 0]), _gamma(-excess[excess < 0])
        return float(special.betainc(under, over, step / (step + room)))

    def mistakes_allowed(self, target: float, confidence: float | None) -> int:
        """-1 if even none would be too many."""
        reaching = min(self.count - math.ceil(round(target * self.count, 9)), self.count - 1)
        if confidence is None:
            return reaching
        risk, counts = 1 - confidence + 1e-12, range(reaching + 1)
        return bisect_right(counts, risk, key=lambda wrong: self._falls_short(wrong, target)) - 1

    def shortage(self, target: float, confidence: float) -> str:
        """How many images the promise would take, and what these can promise."""
        size = group_size(self.groups)
        share = target * self._unseen / (target * self._unseen + (1 - target) * size)
        needed = math.ceil(round(size * math.log1p(-confidence) / math.log(share), 9))
        best = (1 - confidence) ** (size / self.count)
        most = math.floor(100 * best * size / (best * size + (1 - best) * self._unseen)) / 100
        return (
            f"at least {needed:,} {self.name} validation images"
            f"{', since one patient may have several' * (self._unseen > 1)}. With "
            f"{images_text(self.count, self.groups)}, the most that can be promised is {most:g}."
        )
