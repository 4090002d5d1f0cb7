"""ROC and precision-recall curves, for each class against the rest."""

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy.special import expit

from aoc_app.core.arrays import ClassNames, Labels, Logits
from aoc_app.metrics import log_odds

COLUMNS = ["label", "label_name", "threshold", "recall", "precision", "false_positive_rate"]


def curve(odds: Float[np.ndarray, " image"], positive: Bool[np.ndarray, " image"]) -> pd.DataFrame:
    """A row for each threshold at which the curves turn, from the highest down. There are none
    where all images are of one kind."""
    from sklearn.metrics import precision_recall_curve, roc_curve  # slow to import

    if positive.all() or not positive.any():
        return pd.DataFrame(columns=COLUMNS[2:], dtype=float)
    # Each function adds an end point that has no threshold.
    false_rate = roc_curve(positive, odds, drop_intermediate=False)[0][1:]
    precision, recall, thresholds = precision_recall_curve(positive, odds)
    precision, recall = precision[-2::-1], recall[-2::-1]
    values = expit(thresholds[::-1]), recall, precision, false_rate
    # While recall stays the same, both curves run straight.
    turns = np.diff(recall, prepend=-1) != 0
    turns |= np.diff(recall, append=2) != 0
    return pd.DataFrame(dict(zip(COLUMNS[2:], values, strict=True)))[turns]


def curves(logits: Logits, labels: Labels, names: ClassNames) -> pd.DataFrame:
    """Each class's `curve`."""
    tables = [
        curve(odds, labels == c).assign(label=c, label_name=names[c])
        for c, odds in enumerate(log_odds(logits).T)
    ]
    return pd.concat(tables, ignore_index=True)[COLUMNS]
