"""A class's average precision, and the interval of a change in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from aoc_app.analysis.scores.estimates import Estimate, Grouping
from aoc_app.core.arrays import Groups

Scores = Float[np.ndarray, " image"]
Own = Bool[np.ndarray, " image"]  # the images of the class
WORTH_HAVING = 0.05  # a gain
_UNSEEN = 0.3  # how far the precision of one more image of the class might move
_TAIL = 0.025  # of a plain 95% interval
_FALSE_HELPS = 0.05  # their expected share among the trials that are said to help


def _counts(scores: Scores, own: Own) -> tuple[np.ndarray, ...]:
    """Each image's place among the distinct scores, from the top. Then, for each place, the
    class's images that are there, and the class's and all images that are there or above."""
    places = np.unique(-scores, return_inverse=True)[1]
    here = np.bincount(places, own)
    return places, here, here.cumsum(), np.bincount(places).cumsum()


def average_precision(scores: Scores, own: Own) -> float:
    """The mean precision at the class's images. NaN without any."""
    if not own.any():
        return np.nan
    _, here, hits, above = _counts(scores, own)
    return float(here @ (hits / above) / own.sum())


def without_each(scores: Scores, own: Own) -> Scores:
    """The average precision with each image left out in turn. The class needs two images."""
    places, here, hits, above = _counts(scores, own)
    # Leaving an image out changes the precision only at and below its own place.
    higher = (here * hits / above).cumsum() - here * hits / above
    without_other, without_own = np.stack([hits, hits - 1]) / np.maximum(above - 1, 1)
    lower = [(here * each)[::-1].cumsum()[::-1] for each in (without_other, without_own)]
    other = (higher + lower[0]) / own.sum()
    its_own = (higher + lower[1] - without_own) / (own.sum() - 1)
    return np.where(own, its_own[places], other[places])


class Gain(NamedTuple):
    """A change in average precision, with its standard error and degrees of freedom."""

    value: float
    error: float = np.inf
    freedom: float = 1

    def estimate(self, tail: float = _TAIL) -> Estimate:
        margin = special.stdtrit(self.freedom, 1 - tail) * self.error
        ends = np.clip([self.value - margin, self.value + margin], -1, 1)
        return Estimate(self.value, *ends.tolist())


def gain_of(before: Scores, after: Scores, own: Own, groups: Groups | None = None) -> Gain:
    """The error is a jackknife's, summed within groups. Those that hold the class give the degrees
    of freedom."""
    if own.all() or not own.any():
        return Gain(np.nan)
    value = average_precision(after, own) - average_precision(before, own)
    grouping = Grouping(groups)
    sizes = grouping.sums(own)
    if np.count_nonzero(sizes) < 2:
        return Gain(value)
    count = sizes.sum() ** 2 / (sizes @ sizes)
    moved = without_each(after, own) - without_each(before, own)
    moved -= moved.mean()
    # A large group pulls the mean toward itself (Bell and McCaffrey, 2002).
    together = (grouping.sums(moved) ** 2 / (1 - sizes / sizes.sum())).sum()
    variance = max(together, moved @ moved) + (_UNSEEN / count) ** 2
    return Gain(value, np.sqrt(variance), max(count - 1, 1))


def corrected(gains: Sequence[Gain]) -> list[Estimate]:
    """Intervals that allow for the number of trials, and are never narrower than plain 95% ones.

    They lie above 0 for the trials that Benjamini and Hochberg's one-sided test picks. Where it
    picks one or none, the correction is Bonferroni's."""
    found: list[Estimate] = []
    for helping in range(len(gains), 0, -1):
        tail = min(_FALSE_HELPS * helping / len(gains), _TAIL)
        found = [gain.estimate(tail) for gain in gains]
        if sum(one.low > 0 for one in found) >= helping:
            break
    return found
