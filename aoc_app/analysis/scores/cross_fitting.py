"""Cross-fitting: each held-out image is decided by a rule that was fitted without its group."""

from collections.abc import Callable

import numpy as np

from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.core.arrays import Logits
from aoc_app.data.rows import Rows

CROSS_FITTED = (
    "The scores are cross-fitted: each image is decided by the rule as it would be without that "
    "image and its patient."
)
_FOLDS = 10


def folds_of(held: Predictions) -> list[tuple[Predictions, Rows]]:
    """For each fold, the other images and its own rows.

    Groups are dealt in turn, from those of the rarest class, so that a fold has few of any."""
    _, labels, groups = held
    units = np.unique(np.arange(len(labels)) if groups is None else groups, return_inverse=True)[1]
    rarity = np.argsort(np.argsort(np.bincount(labels), kind="stable"))
    rarest = np.full(units.max() + 1, len(rarity))
    np.minimum.at(rarest, units, rarity[labels])
    folds = (np.argsort(np.argsort(rarest, kind="stable")) % _FOLDS)[units]
    return [
        (held.of_rows(np.flatnonzero(folds != fold)), np.flatnonzero(folds == fold))
        for fold in np.unique(folds)
    ]


def cross_fitted(
    held: Predictions, decide: Callable[[Predictions, Logits], np.ndarray]
) -> np.ndarray:
    """`decide` fits a rule to some images, which may be none, and applies it to others' logits."""
    folds = folds_of(held)
    answers = np.concatenate([decide(others, held.logits[rows]) for others, rows in folds])
    return answers[np.argsort(np.concatenate([rows for _, rows in folds]))]
