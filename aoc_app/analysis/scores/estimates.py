"""The arithmetic of 95% intervals: of a proportion, an AUC, kappa, a paired change, and means.

Every array may have leading axes, so that `benchmarks/interval_coverage.py` can run thousands of
trials through this same code. NaN is undefined.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from scipy import special, stats

from aoc_app.core.arrays import Groups

Z = float(special.ndtri(0.975))
Mask = Bool[np.ndarray, "*trial image"]
Values = Float[np.ndarray, "*trial image"]
Number = Float[np.ndarray, "*trial"]
_FEWEST_GROUPS = 4  # fewer cannot show how alike a group's images are, so each counts as one image
_UNSEEN_GROUP = 0.5  # the weight, in groups, of one that is all right or all wrong
_SLACK = 1.15  # the share of Newcombe's variance that the measured one may reach unheeded
_UNSEEN_ERROR = 0.5  # for kappa, the share of the largest squared error that may be yet to come
_quiet = np.errstate(invalid="ignore", divide="ignore")


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Measured:
    """An estimate, and what it takes to average it with others or to subtract another."""

    value: Number
    low: Number
    high: Number
    error: Number  # the standard error that the images show, which is 0 for a perfect score
    influence: Values  # how far each image moves the value; it sums to 0
    sides: tuple[Mask, ...]  # the images that it is of: one set, or an AUC's two

    @property
    def estimate(self) -> Estimate:
        return Estimate(float(self.value), float(self.low), float(self.high))


@_quiet
def _cosines(rows: Float[np.ndarray, "*trial part group"]) -> Float[np.ndarray, "*trial part part"]:
    products = rows @ rows.swapaxes(-1, -2)
    lengths = np.sqrt(np.diagonal(products, 0, -1, -2))
    lengths = np.where(lengths > 1e-12, lengths, np.nan)
    return products / lengths[..., None] / lengths[..., None, :]


def _stacked(arrays: Sequence[np.ndarray], axis: int = -1) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*arrays), axis)


class Grouping:
    """Sums over each patient or lesion. Without groups, each image is one."""

    def __init__(self, groups: Groups | None) -> None:
        self.order = None
        if groups is not None and len(np.unique(groups)) < len(groups):
            self.order = np.argsort(groups, kind="stable")
            self.starts = np.unique(groups[self.order], return_index=True)[1]

    def sums(self, values: np.ndarray) -> Float[np.ndarray, "*trial group"]:
        if self.order is None:
            return values.astype(float, copy=False)
        return np.add.reduceat(values[..., self.order], self.starts, -1, float)

    @_quiet
    def effective(self, influence: Values, among: Mask) -> Number:
        """How many separate images would tell as much as those `among`.

        It is their number over the design effect, with Korn and Graubard's (1998) allowance for
        estimating that from few groups. It is never under the number of groups (Kish, 1965)."""
        count = among.sum(-1).astype(float)
        if self.order is None:
            return count
        sizes, influence = self.sums(among), influence * among
        groups = count**2 / (sizes**2).sum(-1)
        # A large group pulls the mean toward itself (Bell and McCaffrey, 2002).
        between = (self.sums(influence) ** 2 / (1 - sizes / count[..., None])).sum(-1)
        within = (influence**2).sum(-1) * count / (count - 1)
        effect = np.maximum(between / within, 1)
        # A few groups may all do well, though one in ten fails whole.
        effect += (count / groups - effect) * _UNSEEN_GROUP / (groups - 1 + _UNSEEN_GROUP)
        effect *= (special.stdtrit(groups - 1, 0.975) / special.stdtrit(count - 1, 0.975)) ** 2
        known = ((sizes > 0).sum(-1) >= _FEWEST_GROUPS) & (within > 1e-20)
        return np.nan_to_num(np.where(known, np.clip(count / effect, groups, count), groups))

    def correlation(
        self,
        influences: Float[np.ndarray, "*trial part image"],
        members: Bool[np.ndarray, "*trial part image"],
        linked: float = 0.0,
    ) -> Float[np.ndarray, "*trial part part"]:
        """Between estimates, each of its own `members`. Where none can show, as between perfect
        scores, it is taken to be `linked`, or more where they share their groups."""
        shown, sizes = _cosines(self.sums(influences)), self.sums(members)
        enough = ((sizes > 0).sum(-1) >= _FEWEST_GROUPS) | (self.order is None)
        known = ~np.isnan(shown) & enough[..., None] & enough[..., None, :]
        return np.where(known, np.maximum(shown, 0), np.fmax(_cosines(sizes), linked))


@_quiet
def clopper_pearson(hits: ArrayLike, total: ArrayLike) -> tuple[Number, Number]:
    """The counts need not be whole."""
    hits, misses = np.asarray(hits, float), np.subtract(total, hits)
    low = np.where(hits > 1e-9, special.betaincinv(hits, misses + 1, 0.025), 0)
    high = np.where(misses > 1e-9, special.betaincinv(hits + 1, misses, 0.975), 1)
    return np.where(total, low, np.nan), np.where(total, high, np.nan)


@_quiet
def share_of(right: Mask, among: Mask, grouping: Grouping) -> Measured:
    """The share that is right among some images."""
    count = among.sum(-1, keepdims=True)
    value = (right & among).sum(-1, keepdims=True) / count
    influence, value = np.where(among, (right - value) / count, 0), value[..., 0]
    count = grouping.effective(influence, among)
    error = np.sqrt(value * (1 - value) / np.maximum(count - 1, 1))
    return Measured(value, *clopper_pearson(value * count, count), error, influence, (among,))


@_quiet
def hits_among(own: Mask, said: Mask, among: Mask, grouping: Grouping) -> Measured:
    """The share of hits among the images `said` to be of a class, or among those and its `own`.

    One patient of another class may bring more false alarms than these images' groups suggest."""
    found = share_of(own & said, among, grouping)
    if grouping.order is None:
        return found
    alarms = np.nan_to_num(share_of(said, ~own, grouping).high) * (~own).sum(-1)
    least = (own & said).sum(-1) / ((own & among).sum(-1) + alarms)
    return replace(found, low=np.minimum(found.low, least))


def f1_of(overlap: Measured) -> Measured:
    """F1 rises with the `overlap`: the share of hits among hits, misses and false alarms."""
    value, low, high = (2 * x / (1 + x) for x in (overlap.value, overlap.low, overlap.high))
    slope = 2 / (1 + overlap.value) ** 2
    influence = overlap.influence * np.nan_to_num(slope)[..., None]
    return Measured(value, low, high, overlap.error * slope, influence, overlap.sides)


def _least_ratio(top: Number, top_low: Number, bottom: Number, bottom_high: Number) -> Number:
    """The low end of a ratio of independent estimates, from their own (Donner and Zou, 2012)."""
    a, b = top_low * (2 * top - top_low), bottom_high * (2 * bottom - bottom_high)
    root = np.sqrt(np.maximum((top * bottom) ** 2 - a * b, 0))
    return np.where(a == 0, 0 * bottom, a / (top * bottom + root))


@_quiet
def predictive_value(found: Measured, cleared: Measured, prevalence: float) -> Measured:
    """By Bayes' rule, from the share of a kind that is `found`, the share of the rest that is
    `cleared`, and how common the kind is."""
    hits, alarms, prior = found.value, 1 - cleared.value, prevalence / (1 - prevalence)
    least = _least_ratio(hits, found.low, alarms, 1 - cleared.low)
    most = 1 / _least_ratio(alarms, 1 - cleared.high, hits, found.high)
    value, low, high = (1 / (1 + 1 / (prior * ratio)) for ratio in (hits / alarms, least, most))
    by_hits, by_alarms = (prior * x / (prior * hits + alarms) ** 2 for x in (alarms, hits))
    influence = by_hits[..., None] * found.influence + by_alarms[..., None] * cleared.influence
    error = np.hypot(by_hits * found.error, by_alarms * cleared.error)
    sides = *found.sides, *cleared.sides
    return Measured(value, low + 0 * value, high + 0 * value, error, influence, sides)


def _auc_variance(auc: Number, positives: Number, negatives: Number) -> Number:
    """Hanley and McNeil's, in Newcombe's (2006) form, which treats both sides alike."""
    spread = 1 + ((positives + negatives) / 2 - 1) * ((1 - auc) / (2 - auc) + auc / (1 + auc))
    return auc * (1 - auc) * spread / (positives * negatives)


@_quiet
def newcombe(
    auc: Number, positives: Number, negatives: Number, scale: Number | float = 1.0
) -> tuple[Number, Number]:
    """Every true AUC within Z of its own standard errors from the measured one."""
    inside, outside = np.stack([auc, auc]), np.stack([0 * auc, 0 * auc + 1])
    for _ in range(30):
        middle = (inside + outside) / 2
        near = (middle - auc) ** 2 <= Z**2 * scale * _auc_variance(middle, positives, negatives)
        inside, outside = np.where(near, middle, inside), np.where(near, outside, middle)
    return outside[0], outside[1]


@_quiet
def _variance(
    influence: Values, sides: Sequence[Mask], grouping: Grouping
) -> tuple[Number, list[Number]]:
    """The variance that the images show, and each side's effective number of them."""
    counts = [grouping.effective(influence, side) for side in sides]
    if len(sides) == 2 and grouping.order is not None:  # a patient may move both sides one way
        moved = _stacked([influence * side for side in sides], -2)
        together = 1 + grouping.correlation(moved, _stacked(sides, -2))[..., 0, 1]
        counts = [np.maximum(count / together, 1) for count in counts]
    parts = [
        (influence**2 * side).sum(-1) * side.sum(-1) / np.maximum(count - 1, 1)
        for side, count in zip(sides, counts, strict=True)
    ]
    return np.sum(parts, 0), counts


@_quiet
def auc_of(values: Values, positive: Bool[np.ndarray, " image"], grouping: Grouping) -> Measured:
    """Newcombe's interval, widened where DeLong's variance shows that his model does not fit."""
    ranks, won = stats.rankdata(values, axis=-1), np.empty(values.shape)
    for side in (positive, ~positive):
        below = ranks[..., side] - stats.rankdata(values[..., side], axis=-1)
        won[..., side] = below / (~side).sum()
    won[..., ~positive] = 1 - won[..., ~positive]
    auc = won[..., positive].sum(-1) / positive.sum()
    sizes = np.where(positive, positive.sum(), (~positive).sum())
    influence, sides = np.nan_to_num((won - auc[..., None]) / sizes), (positive, ~positive)
    variance, (positives, negatives) = _variance(influence, sides, grouping)
    assumed = _auc_variance(auc, positives, negatives)
    scale = np.fmax(np.where(assumed > 0, variance / assumed, 1) / _SLACK, 1)
    ends = newcombe(auc, positives, negatives, scale)
    return Measured(auc, *ends, np.sqrt(variance), influence, sides)


@_quiet
def kappa_of(
    true: Int[np.ndarray, "*trial image"],
    called: Int[np.ndarray, "*trial image"],
    grades: int,
    grouping: Grouping,
) -> Measured:
    """Cohen's kappa with quadratic weights: 1 less the squared error over that of chance.

    That ratio is a sum of a few large errors, so it gets Fay and Feuer's (1997) gamma interval,
    whose top allows for one more."""
    count = true.shape[-1]
    own, other = (side - side.mean(-1, keepdims=True) for side in (true, called))
    errors = (true - called) ** 2
    by_chance = errors + 2 * own * other  # each image's part in it: their mean is chance's error
    chance = by_chance.mean(-1, keepdims=True)
    ratio = errors.mean(-1, keepdims=True) / chance
    influence = np.nan_to_num((ratio * by_chance - errors) / chance / count)
    everyone, ratio = np.full(count, True), ratio[..., 0]
    variance, (effective,) = _variance(influence, [everyone], grouping)
    one_more = max(_UNSEEN_ERROR * (grades - 1) ** 2, 1) / chance[..., 0] / effective

    def end(mean: Number, variance: Number, level: float) -> Number:
        quantile = special.gammaincinv(mean**2 / variance, level) * variance / mean
        return np.where(variance * mean > 0, quantile, mean)

    worst = end(ratio + one_more, variance + one_more**2, 0.975)
    best = end(ratio, variance + effective**-2.0, 0.025)
    low, high = np.maximum(1 - worst, -1), 1 - best
    return Measured(1 - ratio, low, high, np.sqrt(variance), influence, (everyone,))


@_quiet
def change_of(before: Measured, after: Measured, grouping: Grouping) -> Measured:
    """On the same images. As in Bonett and Price's (2012) interval for paired proportions, two
    images are added: one that got better, and one that got worse."""
    value, influence = after.value - before.value, after.influence - before.influence
    sides = tuple(a | b for a, b in zip(before.sides, after.sides, strict=True))
    variance, counts = _variance(influence, sides, grouping)
    count, step = np.minimum.reduce(counts), 1.0
    if len(sides) == 2:  # one image seldom moves from the top of a ranking to the bottom
        lowest = np.clip(np.minimum(before.low, after.low), 0.5, 1)
        step = lowest * (1 - lowest)
    squares = variance * count * np.maximum(count - 1, 1) + 2 * step
    margin = Z * np.sqrt(squares + 2 * value**2 * count / (count + 2)) / (count + 2)
    centre = value * count / (count + 2)
    low, high = np.clip(centre - margin, -1, value), np.clip(centre + margin, value, 1)
    return Measured(value, low, high, np.sqrt(variance), influence, sides)


def mean_of(parts: Sequence[Measured], grouping: Grouping, linked: float = 0.0) -> Measured:
    """The mean over classes, or over seeds, by Zou and Donner's (2008) recovery of variances.

    An interval on few images is wider than its standard error, to allow for a mistake that is yet
    to be seen. That is allowed for in the two parts where it counts most, and not in them all."""
    influences = _stacked([part.influence for part in parts], -2)
    members = _stacked([part.sides[0] for part in parts], -2)
    correlation = grouping.correlation(influences, members, linked)

    def joint(margins: Float[np.ndarray, "*trial part"]) -> Number:
        return np.sqrt(np.einsum("...i,...ij,...j", margins, correlation, margins)) / len(parts)

    errors = _stacked([part.error for part in parts])

    def margin(own: Float[np.ndarray, "*trial part"]) -> Number:
        usual = Z * errors
        most = np.argsort(usual**2 - own**2, -1)[..., :2, None]
        with_them = np.take_along_axis(correlation, most, -2).max(-2)
        return np.minimum(joint(usual + with_them * (own - usual)), own.mean(-1))

    values = _stacked([part.value for part in parts])
    value = values.mean(-1)
    low = value - margin(values - _stacked([part.low for part in parts]))
    high = value + margin(_stacked([part.high for part in parts]) - values)
    by_side = zip(*(part.sides for part in parts), strict=True)
    sides = tuple(_stacked(masks).max(-1) for masks in by_side)
    return Measured(value, low, high, joint(errors), influences.mean(-2), sides)
