"""A positive group of classes against the rest: its AUC, sensitivity, specificity and predictive
values. NaN is undefined."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool

from aoc_app.analysis.scores.curves import COLUMNS, curve
from aoc_app.analysis.scores.estimates import (
    Grouping,
    Mask,
    Measured,
    Values,
    auc_of,
    hits_among,
    predictive_value,
    share_of,
)
from aoc_app.analysis.scores.intervals import Predictions, flattened
from aoc_app.metrics import group_odds

SIDES = ("(negative)", "(positive)")  # as two classes
SCREENING = {
    "auc": "AUC",
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}
Answers = Bool[np.ndarray, " image"]


def called_positive(predictions: Predictions, positive: Sequence[int]) -> Answers:
    """The answer with no screening rule, and so the one that the confusion matrix shows."""
    return np.isin(predictions.logits.argmax(1), positive)


def across_the_line(predictions: Predictions, positive: Sequence[int]) -> Predictions:
    """As predictions of the two `SIDES`. They keep each answer, and not its score."""
    sides = np.eye(2)[called_positive(predictions, positive).astype(int)]
    return Predictions(sides, np.isin(predictions.labels, positive).astype(int), predictions.groups)


def measure_screening(
    odds: Values, own: Answers, said: Mask, grouping: Grouping, prevalence: float | None = None
) -> dict[str, Measured]:
    """`own` marks the positive images, and `said` those that are called so."""
    sensitivity, specificity = share_of(said, own, grouping), share_of(~said, ~own, grouping)
    if prevalence is None:
        ppv, npv = hits_among(own, said, said, grouping), hits_among(~own, ~said, ~said, grouping)
    else:
        ppv = predictive_value(sensitivity, specificity, prevalence)
        npv = predictive_value(specificity, sensitivity, 1 - prevalence)
    auc = auc_of(odds, own, grouping)
    return dict(zip(SCREENING, (auc, sensitivity, specificity, ppv, npv), strict=True))


def screening_measures(
    predictions: Predictions,
    positive: Sequence[int],
    said: Answers | None = None,
    prevalence: float | None = None,
) -> dict[str, Measured]:
    """`said` are a screening rule's answers. The predictive values are at `prevalence`, or else at
    that of these images."""
    logits, labels, groups = predictions
    said = called_positive(predictions, positive) if said is None else said
    odds, own = group_odds(logits, positive), np.isin(labels, positive)
    return measure_screening(odds, own, said, Grouping(groups), prevalence)


def screening_scores(
    predictions: Predictions,
    positive: Sequence[int],
    said: Answers | None = None,
    prevalence: float | None = None,
) -> dict[str, Any]:
    """`screening_measures` as `evaluate --json` has them, with the counts behind them."""
    said = called_positive(predictions, positive) if said is None else said
    own = np.isin(predictions.labels, positive)
    return flattened(screening_measures(predictions, positive, said, prevalence)) | {
        "prevalence": float(own.mean()) if prevalence is None else prevalence,
        "positives": int(own.sum()),
        "negatives": int((~own).sum()),
        "missed": int((own & ~said).sum()),
        "false_alarms": int((~own & said).sum()),
    }


def screening_curves(
    predictions: Predictions, positive: Sequence[int], prevalence: float | None = None
) -> pd.DataFrame:
    """The table of `curves`, for the second of the two `SIDES`."""
    odds, own = group_odds(predictions.logits, positive), np.isin(predictions.labels, positive)
    table = curve(odds, own).assign(label=1, label_name=SIDES[1])[COLUMNS]
    if prevalence is not None:
        hits = prevalence * table["recall"]
        table["precision"] = hits / (hits + (1 - prevalence) * table["false_positive_rate"])
    return table
