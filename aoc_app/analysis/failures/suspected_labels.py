"""Which labels look wrong."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from aoc_app.analysis.failures import image_table
from aoc_app.analysis.failures.offsets import without_offsets
from aoc_app.analysis.scores.intervals import grouped_auc
from aoc_app.core.arrays import Labels, Logits
from aoc_app.metrics import softmax

_COMPETENT = 0.85  # the AUC between two classes from which a model has a say on their labels
_AS_SURE = 0.9  # a mislabelled image is an ordinary one, so it is as often just under the mean
_AGREEING = 0.75  # of the other models, and so all of them if there are up to three

Marks = Bool[np.ndarray, " image"]


def in_minority(suspect: Marks, labels: Labels) -> Marks:
    """Where most of a class is suspect, the model has failed to learn it. Those are cleared."""
    return suspect & (2 * np.bincount(labels, suspect) <= np.bincount(labels))[labels]


def confirmed(votes: Float[np.ndarray, "witness image"]) -> Marks:
    """A vote is 1 against the label, 0 for it, or NaN. With no vote, nothing speaks for a label."""
    return np.nansum(votes, 0) >= _AGREEING * (~np.isnan(votes)).sum(0)


def vote(
    margins: Float[np.ndarray, " image"], own: Marks, sound: Marks
) -> Float[np.ndarray, " image"]:
    """Whether a witness puts each image on the other side than its label, by its margins for the
    class `own`. The `sound` images show where the sides lie, and whether it has a say."""
    if not grouped_auc(margins[sound], own[sound]).value >= _COMPETENT:
        return np.full(len(own), np.nan)
    middle = np.mean([np.median(margins[sound & side]) for side in (own, ~own)])
    return np.where(np.isnan(margins), np.nan, (margins > middle) != own)


def suspected_labels(
    logits: Logits, labels: Labels, others: Sequence[Logits] = ()
) -> Int[np.ndarray, " row"]:
    """Mistakes on which the model is about as sure as it usually is of that class, the worst first.
    They must remain without the classes' offsets, and other models' logits must agree.

    The threshold is that of confident learning (Northcutt et al., 2021).
    """
    table, probabilities = image_table(logits, labels), softmax(logits)
    if not (mistaken := (said := table["predicted"].to_numpy()) != labels).any():
        return np.empty(0, int)
    usual = pd.Series(probabilities[np.arange(len(labels)), labels]).groupby(labels).mean()
    suspect = (table["confidence"] >= _AS_SURE * table["predicted"].map(usual)).to_numpy()
    suspect = suspect & in_minority(mistaken, labels)
    suspect &= without_offsets(logits, labels).argmax(1) != labels
    votes = np.full((len(others), len(labels)), np.nan)
    for label, rival in set(zip(labels[suspect], said[suspect], strict=True)):
        sound = np.isin(labels, [label, rival]) & ~suspect
        rows = suspect & (labels == label) & (said == rival)
        for cast, theirs in zip(votes, others, strict=True):
            cast[rows] = vote(theirs[:, label] - theirs[:, rival], labels == label, sound)[rows]
            cast[rows] *= theirs[rows].argmax(1) != label  # it never doubts what it predicts
    return table[suspect & confirmed(votes)].sort_values("margin", kind="stable").index.to_numpy()
