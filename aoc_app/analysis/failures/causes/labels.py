"""Tells wrong labels from classes that overlap.

Both give mistakes. But overlapping classes crowd the boundary between them, while wrong labels
leave it empty and lie in the midst of the other class. So two models of the margins are compared:
one normal distribution for each label, and two whose labels are partly exchanged.

A model's own failure can look the same. So the suspects must be a minority of the class, yet enough
to account for its misses, and other runs and the probe must misplace the same images.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import special, stats

from aoc_app.analysis.failures.causes.base import (
    DECISIVE,
    DIFFERENT,
    FEW,
    LEVEL,
    SEPARATED,
    TELLING,
    Case,
    Cause,
)
from aoc_app.analysis.failures.observations import Sample, two_sample_test
from aoc_app.analysis.failures.slices import SMALLEST
from aoc_app.analysis.failures.suspected_labels import confirmed, in_minority, vote
from aoc_app.analysis.scores.estimates import Mask
from aoc_app.analysis.scores.intervals import design_effect, share, text_of
from aoc_app.data.rows import Rows

LEAST_WRONG = 0.1  # a smaller share cannot be told from a long tail of hard images
_ITERATIONS = 60


@dataclass(frozen=True)
class Noise:
    wrong: Float[np.ndarray, " image"]  # the probability that an image belongs to the other side
    rates: tuple[float, float]  # its mean among the class's images, and among the others
    separation: float  # of the two true classes, in standard deviations
    p: float  # of the likelihood ratio, against no wrong labels


def fit_noise(
    margins: Float[np.ndarray, " image"], own: Bool[np.ndarray, " image"], effect: float = 1.0
) -> Noise:
    """By EM. `own` marks the class's images, and `effect` is the groups' design effect."""
    values = margins.clip(*np.quantile(margins, [0.01, 0.99]))
    values = (values - values.mean()) / max(values.std(), 1e-9)
    sides = np.stack([own, ~own])

    def densities(weights: np.ndarray) -> tuple[np.ndarray, float]:
        means = weights @ values / weights.sum(1)
        squares = (values - means[:, None]) ** 2
        # The floor keeps a side from collapsing onto tied values.
        variances = np.maximum((weights * squares).sum(1) / weights.sum(1), 0.01)[:, None]
        separation = float((means[0] - means[1]) / np.sqrt(variances.mean()))
        return -(squares / variances + np.log(variances)) / 2, separation

    logs = densities(sides * 1.0)[0]
    clean = logs[sides].sum()
    above = values > (np.median(values[own]) + np.median(values[~own])) / 2
    wrong = np.where(above != own, 0.9, 0.01)
    for _ in range(_ITERATIONS):
        rates = (sides @ wrong / sides.sum(1)).clip(1e-6, 1 - 1e-6)
        logs, separation = densities(np.where(sides, 1 - wrong, wrong))
        rate = np.where(own, *rates)
        as_labelled = np.log1p(-rate) + np.where(own, *logs)
        exchanged = np.log(rate) + np.where(own, *logs[::-1])
        wrong = special.expit(exchanged - as_labelled)
    gain = np.logaddexp(as_labelled, exchanged).sum() - clean
    p = float(stats.chi2.sf(2 * gain / effect, 2))
    return Noise(wrong, (float(rates[0]), float(rates[1])), separation, p)


def _could_be_theirs(suspects: Sample, theirs: Sample) -> bool:
    """A mislabelled image is an ordinary one of another class. A damaged image is not."""
    if min(len(suspects), len(theirs)) < SMALLEST:
        return True
    return not two_sample_test(suspects, theirs).auc.low > DIFFERENT


def _rows_in(witness: Sample, places: pd.DataFrame) -> Rows:
    """Where these images are in it, or -1."""
    return pd.MultiIndex.from_frame(witness.places).get_indexer(pd.MultiIndex.from_frame(places))


def _votes(
    case: Case, rival: int | None, some: Sample, suspect: Mask, judge: Sample
) -> Float[np.ndarray, "witness image"]:
    """1 where another model that never saw the image also puts it on the other side, 0 where it
    does not, and NaN where it has no opinion or cannot tell the two sides apart."""
    seen, own, votes = case.seen, some.labels == case.c, []
    witnesses = [seen.held, seen.probe, *(other.levelled.val for other in seen.opinions.values())]
    for witness in (one for one in witnesses if one is not judge):
        rows = _rows_in(witness, some.places)
        margins = np.r_[witness.margin(case.c, rival), np.nan][rows]
        votes.append(vote(margins, own, (rows >= 0) & ~suspect))
    return np.array(votes)


class WrongLabels(Cause):
    """Some of its images lie in the midst of another class."""

    cause, title = "labels", "Wrong labels"
    advice = "Review the suspected labels, correct those that are wrong, and retrain."
    decisive = True
    picture = "margins"
    reading = "Wrong labels make a second hump, on the other label's side."
    step, button = "review", "Review the labels"

    @classmethod
    def find(cls, case: Case) -> Self | None:
        if not (case.fails or case.in_doubt(case.precision, case.training_recall)):
            return None
        seen, found = case.seen, []
        for judge, sample in [
            ("On images that it was not trained on, the model", seen.held),
            ("Although it was trained on them, the model", seen.fitted),
            ("On images that it was not fitted to, a linear model of the pixels", seen.probe),
        ]:
            if sample is seen.fitted and case.training_images <= FEW:
                continue  # what it gets wrong among so few, it has not learned
            own, said = sample.labels == case.c, sample.predicted == case.c
            partners = np.r_[sample.predicted[own & ~said], sample.labels[said & ~own]]
            if len(exchanged := np.bincount(partners)):
                found.append(cls._against(int(exchanged.argmax()), case, sample, judge))
                # Against all others only where no class stands out: a twin would pass for noise.
                if exchanged.max() < exchanged.sum() / 2:
                    found.append(cls._against(None, case, sample, judge))
        return max(filter(None, found), key=lambda one: min(one.share, DECISIVE), default=None)

    @classmethod
    def _against(cls, rival: int | None, case: Case, sample: Sample, judge: str) -> Self | None:
        some = sample if rival is None else sample[np.isin(sample.labels, [case.c, rival])]
        own, margins = some.labels == case.c, some.margin(case.c, rival)
        if min(own.sum(), (~own).sum()) < 2 * SMALLEST:
            return None
        noise = fit_noise(margins, own, design_effect(some.predicted == some.labels, some.groups))
        proposed = noise.wrong > 0.5
        if (
            noise.p >= LEVEL
            or noise.separation < SEPARATED
            or sum(noise.rates) > 0.8  # at 1 the labels say nothing, as between twins
            or (proposed & own).sum() < (least := max(LEAST_WRONG * own.sum(), SMALLEST))
            or (margins[own != proposed] > 0).mean() < 0.5  # the model must know the class
        ):
            return None
        votes = _votes(case, rival, some, proposed, sample)
        suspect = in_minority(proposed, some.labels) & confirmed(votes)
        heard = proposed & own & ~np.isnan(votes).all(0)
        ours = share(suspect, own, some.groups)
        if (
            (suspect & own).sum() < least
            or ours.low < LEAST_WRONG / 2
            or 2 * suspect[heard].sum() < heard.sum()
            or (gained := case.part_of_misses(ours.value)) < TELLING
            or not _could_be_theirs(some[own & suspect], some[~own & ~proposed])
            or not _could_be_theirs(some[~own & suspect], some[own & ~proposed])
        ):
            return None
        other, theirs = (
            "other classes" if rival is None else case.name(rival),
            (suspect & ~own).sum(),
        )
        evidence = (
            f"{judge} places {(suspect & own).sum():,} of this class's {own.sum():,} well within "
            f"{other}, a share of {text_of(ours)}, "
            + (f"and {theirs:,} labelled as {other} well within this one, " if theirs else "")
            + "with few in between."
        )
        if witnesses := int((~np.isnan(votes[:, suspect])).any(1).sum()):
            agree = "A second model agrees" if witnesses == 1 else f"{witnesses} more models agree"
            evidence += f" {agree} on those images."
        figures = {"suspected": ours, "suspected_in_others": theirs, "p": noise.p}
        figures |= {"separation": noise.separation, "witnesses": witnesses}
        # What the run gets right without having seen it is not put up for review.
        held = (case.decided or case).seen.held
        right = np.r_[held.predicted == held.labels, False][_rows_in(held, some.places)]
        order = np.argsort(-noise.wrong, kind="stable")
        images = some.places.iloc[order[(suspect & ~right)[order]]]
        return cls(evidence, gained, figures, images, case.margins(some, rival))
