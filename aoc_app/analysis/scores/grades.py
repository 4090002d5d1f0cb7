"""Classes that are ordered grades, where a mistake by two grades is worse than one by one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from aoc_app.analysis.scores.estimates import Grouping, Measured, kappa_of, share_of
from aoc_app.analysis.scores.intervals import Predictions, flattened

GRADES = {"kappa": "Quadratic weighted kappa", "under_called": "Under-called by two or more"}


def grade_measures(predictions: Predictions, grades: Sequence[int]) -> dict[str, Measured]:
    """`grades` are the classes, from the lowest. `under_called` is a share of all images."""
    logits, labels, groups = predictions
    place, grouping = np.argsort(grades), Grouping(groups)
    true, called = place[labels], place[logits.argmax(1)]
    return {
        "kappa": kappa_of(true, called, len(grades), grouping),
        "under_called": share_of(true - called >= 2, np.full(len(true), True), grouping),
    }


def grade_scores(predictions: Predictions, grades: Sequence[int]) -> dict[str, Any]:
    """As `evaluate --json` has them."""
    found = flattened(grade_measures(predictions, grades))
    return found | {"under_called_count": round(found["under_called"] * len(predictions.labels))}
