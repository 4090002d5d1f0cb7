"""A class's average precision, and the interval of a change in it."""

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from aoc_app.analysis.scores.estimates import Estimate, Grouping
from aoc_app.analysis.scores.intervals import UNDEFINED
from aoc_app.core.arrays import Groups

Scores = Float[np.ndarray, " image"]
Own = Bool[np.ndarray, " image"]  # the images of the class
WORTH_HAVING = 0.05  # a gain
_UNSEEN = 0.3  # how far the precision of one more image of the class might move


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


def gain_of(
    before: Scores, after: Scores, own: Own, groups: Groups | None = None, trials: int = 1
) -> Estimate:
    """The change in average precision. The intervals of all `trials` hold together 95% of the time.

    It is a jackknife, summed within groups, with Student's t on the groups that hold the class
    and Bonferroni's correction."""
    if own.all() or not own.any():
        return UNDEFINED
    value, grouping = (
        average_precision(after, own) - average_precision(before, own),
        Grouping(groups),
    )
    sizes = grouping.sums(own)
    if np.count_nonzero(sizes) < 2:
        return Estimate(value, -1.0, 1.0)
    count, moved = sizes.sum() ** 2 / (sizes @ sizes), without_each(after, own)
    moved = moved - without_each(before, own)
    moved -= moved.mean()
    # A large group pulls the mean toward itself (Bell and McCaffrey, 2002).
    together = (grouping.sums(moved) ** 2 / (1 - sizes / sizes.sum())).sum()
    variance = max(together, moved @ moved) + (_UNSEEN / count) ** 2
    margin = special.stdtrit(max(count - 1, 1), 1 - 0.025 / trials) * np.sqrt(variance)
    return Estimate(value, float(max(value - margin, -1)), float(min(value + margin, 1)))
