"""Prediction sets with a coverage for each class: Mondrian conformal prediction (Vovk, 2012).

Without groups these are the sets of `crepes`, which knows nothing of patients.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aoc_app.analysis.rules.thresholds import (
    Values,
    checked_share,
    group_size,
    images_text,
    just_below,
)
from aoc_app.analysis.scores.estimates import Estimate, Grouping, Z
from aoc_app.analysis.scores.intervals import Predictions, share, three_columns
from aoc_app.core.arrays import ClassNames, Groups
from aoc_app.core.errors import UserError
from aoc_app.core.files import as_builtins
from aoc_app.metrics import log_odds
from aoc_app.rules import SetRule

ASSUMPTION = (
    "The coverage holds on average, and only if new images are like the held-out ones: from the "
    "same kind of patients, devices and sites."
)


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
    if notes:
        notes.append("Such a class is put in every set, so every image is doubtful.")
    return notes


def _mean_size(sizes: Values, groups: Groups | None, classes: int) -> Estimate:
    mean, count = float(sizes.mean()), len(sizes)
    separate = float(Grouping(groups).effective((sizes - mean) / count, np.full(count, True)))
    margin = Z * sizes.std() / math.sqrt(separate - 1) if separate > 1 else math.inf
    return Estimate(mean, max(mean - margin, 0), min(mean + margin, classes))


def set_scores(rule: SetRule, predictions: Predictions) -> dict[str, Any]:
    """The `sets` of `evaluate --json`. An undefined score is None."""
    logits, labels, groups = predictions
    sets, everything = rule.decide(logits), np.full(len(labels), True)
    sizes, doubtful = sets.sum(1), rule.doubtful(sets)
    held, wrong = sets[np.arange(len(labels)), labels], logits.argmax(1) != labels
    by_class = [share(held, labels == c, groups) for c in range(rule.classes)]
    scores = {
        "target": rule.coverage,
        "coverage": [one.value for one in by_class],
        "coverage_low": [one.low for one in by_class],
        "coverage_high": [one.high for one in by_class],
        "too_few": [least is None for least in rule.thresholds],
        **three_columns("size", _mean_size(sizes, groups, rule.classes)),
        "sizes": np.bincount(sizes, minlength=rule.classes + 1).tolist(),  # images, by set size
        **three_columns("doubtful", share(doubtful, everything, groups)),
        "answered": int((~doubtful).sum()),
        "errors_left": int((~held & ~doubtful).sum()),
        **three_columns("error", share(~held, ~doubtful, groups)),  # among those answered
        "errors_before": int(wrong.sum()),  # of the largest logit, on all images
    }
    return as_builtins(scores)


def deferral_text(scores: dict[str, Any]) -> str:
    """What is left when the doubtful images go to a person. `scores` are `set_scores`."""
    images, answered = sum(scores["sizes"]), scores["answered"]
    size = "A set holds {size:.2f} classes on average ({size_low:.2f}–{size_high:.2f})."
    if not answered:
        return f"{size.format(**scores)} Every image is doubtful, and would go to a person."
    return (
        f"{size.format(**scores)} If the {images - answered:,} doubtful images "
        f"({scores['doubtful']:.0%}) go to a person, the other {answered:,} hold "
        f"{scores['errors_left']:,} errors: {scores['error']:.1%} "
        f"({scores['error_low']:.1%}–{scores['error_high']:.1%}). The largest logit makes "
        f"{scores['errors_before']:,} on all {images:,}."
    )


def coverage_table(scores: dict[str, Any], names: Sequence[str]) -> pd.DataFrame:
    """A row a class, from `set_scores`."""
    keys = "coverage", "coverage_low", "coverage_high"
    table = pd.DataFrame({"class": names} | {key: np.array(scores[key], float) for key in keys})
    if any(scores["too_few"]):
        table["note"] = np.where(scores["too_few"], "too few images: in every set", "")
    return table
