"""Scores with 95% intervals, since a rare class's score rests on few images. NaN is undefined.

Images of one patient or lesion tend to be right or wrong together, so where `groups` are given
they count for less than as many separate images. `estimates.py` has the arithmetic.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from aoc_app.analysis.scores.estimates import (
    Estimate,
    Grouping,
    Measured,
    auc_of,
    change_of,
    clopper_pearson,
    f1_of,
    hits_among,
    mean_of,
    newcombe,
    share_of,
)
from aoc_app.core.arrays import Groups, Labels, Logits
from aoc_app.data.dataset import Dataset
from aoc_app.data.groups import image_groups
from aoc_app.data.rows import Rows
from aoc_app.metrics import Scores, log_odds

if TYPE_CHECKING:
    from aoc_app.runs.scored import ScoredImages

OVERALL = {"accuracy": "Accuracy", "recall": "Macro recall", "f1": "Macro F1", "auc": "Macro AUC"}
OF_A_CLASS = ("recall", "precision", "specificity", "f1", "auc")
UNDEFINED = Estimate(np.nan, np.nan, np.nan)


class Predictions(NamedTuple):
    logits: Logits
    labels: Labels
    groups: Groups | None = None

    def of_rows(self, rows: Rows) -> Predictions:
        groups = None if self.groups is None else self.groups[rows]
        return Predictions(self.logits[rows], self.labels[rows], groups)

    def of_class(self, c: int) -> dict[str, Estimate]:
        return {name: measure(self, name, [c])[0].estimate for name in OF_A_CLASS}


def measure(predictions: Predictions, score: str, classes: Sequence[int]) -> list[Measured]:
    """One score of each of these classes. Accuracy has no classes, and comes once."""
    logits, labels, groups = predictions
    grouping = Grouping(groups)
    if score == "auc":
        ranked = log_odds(logits.reshape(-1, logits.shape[-1])).reshape(logits.shape)
        return [auc_of(ranked[..., c], labels == c, grouping) for c in classes]
    predicted, found = logits.argmax(-1), []
    if score == "accuracy":
        return [share_of(predicted == labels, np.full(len(labels), True), grouping)]
    for c in classes:
        own, said = labels == c, predicted == c
        if score == "precision":
            found.append(hits_among(own, said, said, grouping))
        elif score == "f1":
            found.append(f1_of(hits_among(own, said, own | said, grouping)))
        else:
            found.append(share_of(own == said, own if score == "recall" else ~own, grouping))
    return found


def proportion(hits: float, total: float) -> Estimate:
    """Clopper and Pearson's interval. The counts need not be whole."""
    if not total:
        return UNDEFINED
    return Estimate(hits / total, *map(float, clopper_pearson(hits, total)))


def design_effect(values: np.ndarray, groups: Groups | None) -> float:
    """How many of these images tell as much about the mean of `values` as one separate image.

    Where the values do not vary, a group is taken to be as good as one image (Kish, 1965)."""
    if groups is None or not len(values):
        return 1.0
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    residuals, most = values - np.mean(values), float(sizes @ sizes / len(values))
    if len(sizes) == 1 or not residuals.any():
        return most
    sums = np.bincount(members, residuals)
    between = sums @ sums * len(sizes) / (len(sizes) - 1)
    within = residuals @ residuals * len(values) / (len(values) - 1)
    return float(np.clip(between / within, 1, most))


def share(
    right: Bool[np.ndarray, " image"],
    among: Bool[np.ndarray, " image"],
    groups: Groups | None = None,
) -> Estimate:
    """The share that is right among some images."""
    grouping = Grouping(None if groups is None else groups[among])
    return share_of(right[among], among[among], grouping).estimate


def precision_of(
    own: Bool[np.ndarray, " image"], said: Bool[np.ndarray, " image"], groups: Groups | None = None
) -> Estimate:
    return hits_among(own, said, said, Grouping(groups)).estimate


def three_columns(name: str, estimate: Estimate) -> dict[str, float]:
    return {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}


def flattened(measures: Mapping[str, Measured]) -> dict[str, float]:
    """The `three_columns` of each."""
    columns = (three_columns(name, one.estimate) for name, one in measures.items())
    return dict(pair for three in columns for pair in three.items())


def text_of(estimate: Estimate) -> str:
    return "{:.2f} ({:.2f}–{:.2f})".format(*estimate)


def auc_interval(auc: float | None, positives: float, negatives: float) -> Estimate:
    """From the counts alone."""
    if auc is None or np.isnan(auc):
        return UNDEFINED
    ends = newcombe(np.array(auc), np.array(positives), np.array(negatives))
    return Estimate(auc, *map(float, ends))


def grouped_auc(
    values: Float[np.ndarray, " image"],
    positive: Bool[np.ndarray, " image"],
    groups: Groups | None = None,
) -> Estimate:
    if positive.all() or not positive.any():
        return UNDEFINED
    return auc_of(values, positive, Grouping(groups)).estimate


def _from_counts(scores: Scores, c: int) -> dict[str, Estimate]:
    confusion, entry = np.array(scores["confusion"]), scores["per_class"][c]
    hits, support, said = int(confusion[c, c]), entry["support"], int(confusion[:, c].sum())
    others = int(confusion.sum()) - support
    return {
        "recall": proportion(hits, support),
        "precision": proportion(hits, said),
        "specificity": proportion(others - said + hits, others),
        "f1": Estimate(*(2 * x / (1 + x) for x in proportion(hits, support + said - hits))),
        "auc": auc_interval(entry["auc"], support, others),
    }


def class_intervals(scores: Scores, predictions: Predictions | None = None) -> pd.DataFrame:
    """A row a class. Each score has three columns: `recall`, `recall_low`, `recall_high`.

    Stored scores are enough, though they say nothing of groups."""
    rows: list[dict[str, object]] = [
        {"name": entry["name"], "support": entry["support"]} for entry in scores["per_class"]
    ]
    if predictions is None:
        for c, row in enumerate(rows):
            for name, estimate in _from_counts(scores, c).items():
                row |= three_columns(name, estimate)
        return pd.DataFrame(rows)
    for name in OF_A_CLASS:
        for row, found in zip(rows, measure(predictions, name, range(len(rows))), strict=True):
            row |= three_columns(name, found.estimate)
    return pd.DataFrame(rows)


def paired_change(
    before: Bool[np.ndarray, " image"],
    after: Bool[np.ndarray, " image"],
    groups: Groups | None = None,
) -> Estimate:
    """The change in the share that is right, on the same images."""
    grouping, among = Grouping(groups), np.full(len(before), True)
    a, b = (share_of(right, among, grouping) for right in (before, after))
    return change_of(a, b, grouping).estimate


def by_class(
    runs: Sequence[Predictions],
    score: str,
    classes: Sequence[int],
    baseline: Sequence[Predictions] = (),
) -> list[Measured]:
    """Each class's mean score over runs on the same images, or its change from a baseline's."""
    grouping, each = Grouping(runs[0].groups), [measure(run, score, classes) for run in runs]
    found = each[0]
    if len(runs) > 1:
        found = [mean_of(seeds, grouping, linked=1) for seeds in zip(*each, strict=True)]
    if not baseline:
        return found
    before = by_class(baseline, score, classes)
    return [change_of(a, b, grouping) for a, b in zip(before, found, strict=True)]


def overall(
    runs: Sequence[Predictions], score: str, baseline: Sequence[Predictions] = ()
) -> Measured:
    """Accuracy, or a macro score over the classes that the labels contain. See `by_class`."""
    parts = by_class(runs, score, np.unique(runs[0].labels).tolist(), baseline)
    if len(parts) == 1:
        return parts[0]
    # A mistake lowers the recall of one class, and the F1 and AUC of another class too.
    linked = 0 if score == "recall" else 1 / (len(parts) - 1)
    return mean_of(parts, Grouping(runs[0].groups), linked)


def overall_intervals(predictions: Predictions) -> dict[str, Estimate]:
    return {score: overall([predictions], score).estimate for score in OVERALL}


def scored_predictions(images: ScoredImages, dataset: Dataset, logits: Logits) -> Predictions:
    """Of the images that count. `logits` are of the whole split."""
    return predictions_on(dataset, images.split, logits).of_rows(images.rows)


def predictions_on(dataset: Dataset, split: str, logits: Logits) -> Predictions:
    return Predictions(logits, dataset.labels[split], image_groups(dataset, split))
