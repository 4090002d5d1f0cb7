"""Prediction sets with a coverage for each class: Mondrian conformal prediction (Vovk, 2012).

Without groups these are the sets of `crepes`, which knows nothing of patients.
"""

import math
from dataclasses import replace

import numpy as np
from scipy import special

from aoc_app.analysis.rules.thresholds import (
    Values,
    checked_share,
    group_size,
    images_text,
    just_below,
)
from aoc_app.analysis.scores.cross_fitting import cross_fitted
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.core.arrays import ClassNames, Groups, Logits
from aoc_app.core.errors import UserError
from aoc_app.metrics import log_odds
from aoc_app.rules import SetRule, Sets

_MOST_NAMED = 8


def covering_score(scores: Values, groups: Groups | None, coverage: float) -> float | None:
    """The highest of one class's scores that a new image of it beats with this chance. None if
    they are too few.

    A new patient counts as one more group that is all wrong. The coverage must hold both over
    images, and over patients, who each weigh the same (Lee, Barber and Willett, 2023)."""
    order, size, slack = np.argsort(scores), group_size(groups), 1 - coverage + 1e-12
    allowed = math.floor(slack * (len(scores) + size) - size)
    if allowed < 0:
        return None
    if groups is not None:
        _, members, sizes = np.unique(groups[order], return_inverse=True, return_counts=True)
        lost = np.cumsum(1 / sizes[members])
        allowed = min(allowed, int((lost <= slack * (len(sizes) + 1) - 1).sum()))
    return float(scores[order[min(allowed, len(scores) - 1)]])


def _of_class(held: Predictions, c: int) -> Predictions:
    return held.of_rows(np.flatnonzero(held.labels == c))


def fit_sets(held: Predictions, coverage: float) -> SetRule:
    coverage, thresholds = checked_share("coverage", coverage), []
    for c, scores in enumerate(log_odds(held.logits).T):
        least = covering_score(scores[held.labels == c], _of_class(held, c).groups, coverage)
        thresholds.append(None if least is None else just_below(least, scores))
    if all(least is None for least in thresholds):
        raise UserError(
            f"A coverage of {coverage:g} takes at least {_needed(coverage, 1):,} validation "
            "images of a class, each of another patient, and no class has so many."
        )
    description = f"sets with a coverage of {coverage:g} for each class"
    return SetRule(coverage=coverage, thresholds=tuple(thresholds), description=description)


def cross_fitted_sets(rule: SetRule, held: Predictions) -> Sets:
    """Of the images that `rule` was fitted to. A fold that just lacks the images for a class's
    threshold takes its lowest score, as the rule itself does."""

    def decide(others: Predictions, logits: Logits) -> Sets:
        thresholds = list(rule.thresholds)
        for c, scores in enumerate(log_odds(others.logits).T if len(others.labels) else ()):
            own = scores[others.labels == c]
            if thresholds[c] is not None and len(own):
                least = covering_score(own, _of_class(others, c).groups, rule.coverage)
                thresholds[c] = just_below(own.min() if least is None else least, scores)
        return replace(rule, thresholds=tuple(thresholds)).decide(logits)

    return cross_fitted(held, decide)


def _needed(coverage: float, size: float) -> int:
    return math.ceil(round(size * coverage / (1 - coverage), 6))


def too_few_notes(rule: SetRule, held: Predictions, names: ClassNames) -> list[str]:
    """On each class that has no threshold, and what it would take."""
    notes = []
    for c in (c for c, least in enumerate(rule.thresholds) if least is None):
        _, labels, groups = _of_class(held, c)
        size = group_size(groups)
        most = math.floor(100 * len(labels) / (len(labels) + size)) / 100
        notes.append(
            f"“{names[c]}” has too few validation images for any guarantee at {rule.coverage:g}: "
            f"it has {images_text(len(labels), groups)}, and that takes "
            f"{_needed(rule.coverage, size):,}."
            + (f" They can guarantee {most:g} at most." if most else "")
        )
    if len(notes) > _MOST_NAMED:
        notes[_MOST_NAMED:] = [f"So it is with {len(notes) - _MOST_NAMED:,} more."]
    if notes:
        notes.append("Such a class is put in every set, so every image is doubtful.")
    return notes


def luck_note(rule: SetRule, held: Predictions, names: ClassNames) -> str:
    """On the class whose coverage depends most on which images happened to be held out."""
    covered, floors = rule.decide(held.logits), {}
    for c in (c for c, least in enumerate(rule.thresholds) if least is not None):
        own, size = held.labels == c, group_size(_of_class(held, c).groups)
        hits, misses = covered[own, c].sum() / size, (~covered[own, c]).sum() / size
        floors[c] = special.betaincinv(hits, misses + 1, 0.05)
    c = min(floors, key=floors.__getitem__)
    if floors[c] > rule.coverage - 0.05:
        return ""
    _, labels, groups = _of_class(held, c)
    return (
        f"“{names[c]}” rests on {images_text(len(labels), groups)}, so one time in twenty its "
        f"coverage of new images is below {floors[c]:.2f}."
    )
