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

COMPETENT = 0.85  # the AUC between two classes from which a model has a say on their labels
_AGREEING = 0.75  # of the other models, and so all of them if there are up to three

Marks = Bool[np.ndarray, " image"]


def in_minority(suspect: Marks, labels: Labels) -> Marks:
    """Where most of a class is suspect, the model has failed to learn it. Those are cleared."""
    return suspect & (2 * np.bincount(labels, suspect) <= np.bincount(labels))[labels]


def confirmed(votes: Float[np.ndarray, "witness image"]) -> Marks:
    """A vote is 1 against the label, 0 for it, or NaN. With no vote, nothing speaks for a label."""
    return np.nansum(votes, 0) >= _AGREEING * (~np.isnan(votes)).sum(0)


def suspected_labels(
    logits: Logits, labels: Labels, others: Sequence[Logits] = ()
) -> Int[np.ndarray, " row"]:
    """Mistakes that remain without the classes' offsets, and on which the model is then surer than
    it usually is of that class. `others` are other models' logits, which must agree. The worst
    come first.

    The threshold is that of confident learning (Northcutt et al., 2021).
    """
    mistaken = image_table(logits, labels)["predicted"].to_numpy() != labels
    if not mistaken.any():
        return np.empty(0, int)
    logits = without_offsets(logits, labels)
    table, probabilities = image_table(logits, labels), softmax(logits)
    usual = pd.Series(probabilities[np.arange(len(labels)), labels]).groupby(labels).mean()
    said = table["predicted"].to_numpy()
    wrong = in_minority(said != labels, labels) & in_minority(mistaken, labels)
    suspect = wrong & (table["confidence"] >= table["predicted"].map(usual)).to_numpy()
    votes = np.full((len(others), len(labels)), np.nan)
    pairs = set(zip(labels[suspect], said[suspect], strict=True))
    for vote, theirs in zip(votes, others, strict=True):
        theirs = without_offsets(theirs, labels)
        for label, rival in pairs:
            sound = np.isin(labels, [label, rival]) & ~suspect
            margins = theirs[sound, label] - theirs[sound, rival]
            if grouped_auc(margins, labels[sound] == label).value >= COMPETENT:
                rows = suspect & (labels == label) & (said == rival)
                vote[rows] = theirs[rows, rival] > theirs[rows, label]
    return table[suspect & confirmed(votes)].sort_values("margin", kind="stable").index.to_numpy()
