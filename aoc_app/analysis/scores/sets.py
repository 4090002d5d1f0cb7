"""Scores of prediction sets: each class's coverage, their sizes, and the errors left."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aoc_app.analysis.scores.estimates import Estimate, Grouping, Values, Z
from aoc_app.analysis.scores.intervals import Predictions, share, three_columns
from aoc_app.core.arrays import Groups
from aoc_app.core.files import as_builtins
from aoc_app.rules import SetRule, Sets

ASSUMPTION = (
    "The coverage holds on average, and only if new images are like the held-out ones: from the "
    "same kind of patients, devices and sites."
)


def _mean_size(sizes: Values, groups: Groups | None, classes: int) -> Estimate:
    mean, count = float(sizes.mean()), len(sizes)
    separate = float(Grouping(groups).effective((sizes - mean) / count, np.full(count, True)))
    margin = Z * sizes.std() / math.sqrt(separate - 1) if separate > 1 else math.inf
    return Estimate(mean, max(mean - margin, 0), min(mean + margin, classes))


def set_scores(rule: SetRule, predictions: Predictions, sets: Sets | None = None) -> dict[str, Any]:
    """The `sets` of `evaluate --json`. An undefined score is None. Cross-fitted `sets` stand in for
    the rule's own."""
    logits, labels, groups = predictions
    sets, everything = rule.decide(logits) if sets is None else sets, np.full(len(labels), True)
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
