"""Scores of a classifier (Eq. 15-20 of AOC-Caps). An undefined score is None."""

import math
from collections.abc import Sequence
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np
from jaxtyping import Bool, Float, Int
from scipy import special

from aoc_app.core.arrays import ClassNames, Labels, Logits
from aoc_app.core.checks import whole_number
from aoc_app.core.errors import UserError


class ClassScores(TypedDict):
    name: str
    support: int
    precision: float | None
    recall: float | None
    f1: float | None
    auc: float | None


class Scores(TypedDict):
    accuracy: float
    precision: float
    recall: float
    f1: float
    f1_paper: float
    auc: float | None
    confusion: list[list[int]]
    per_class: list[ClassScores]
    official_data: bool


class SplitScores(Scores):
    """Scores that earlier versions stored lack these keys."""

    split: NotRequired[str]
    images: NotRequired[int]  # how many were scored
    left_out: NotRequired[int]  # as seen
    leaked: NotRequired[int]  # scored although seen, as most of the run's own training split is
    passed_over: NotRequired[int]  # training images that would have leaked
    rule: NotRequired[str | None]
    without_leaked: NotRequired[Scores | None]


def check_labels(logits: Logits, labels: Labels) -> None:
    """There must be a row of logits for each label, and a column for each class."""
    if logits.ndim != 2 or labels.shape != logits.shape[:1]:
        raise UserError(
            f"Logits of shape {logits.shape} do not fit labels of shape {labels.shape}: "
            "they must be (images, classes) and (images,)."
        )
    for label in np.unique(labels).tolist():
        whole_number("A label", label, 0, logits.shape[1] - 1)


def softmax(logits: Float[np.ndarray, "*image class"]) -> Float[np.ndarray, "*image class"]:
    # In float64, so that confident predictions do not tie at 1.
    return special.softmax(logits.astype(np.float64), axis=-1)


def sums_to_one(values: Float[np.ndarray, "image class"]) -> Bool[np.ndarray, " image"]:
    """Each value may have been rounded to two places."""
    return np.abs(values.sum(1) - 1) <= min(0.005 * values.shape[1], 0.1) + 1e-3


def are_log_probabilities(logits: Logits) -> bool:
    """As imported probabilities are stored: their logs in float64, not scaled again."""
    if logits.dtype != np.float64 or not (logits <= 0).all():
        return False
    return bool(sums_to_one(np.exp(logits)).all())


def log_odds(logits: Logits) -> Float[np.ndarray, "image class"]:
    """log(p / (1 - p)) of each class: what an AUC or a curve ranks the images by.

    A softmax would tie large logits at 1, and split equal probabilities by its rounding."""
    if are_log_probabilities(logits):
        return logits - np.log(np.maximum(-np.expm1(logits), np.finfo(float).tiny))
    with np.errstate(invalid="ignore", divide="ignore"):
        shifted = logits.astype(np.float64) - logits.max(1, keepdims=True)
        top = logits.argmax(1)[:, None] == np.arange(logits.shape[1])
        others = np.log(np.exp(shifted).sum(1, keepdims=True) - np.exp(shifted))
        # For the top class that subtraction would cancel.
        others[top] = special.logsumexp(np.where(top, -np.inf, shifted), axis=1)
        return (shifted - others).round(10)  # without the last bits, which depend on the order


def group_odds(logits: Logits, positive: Sequence[int]) -> Float[np.ndarray, " image"]:
    """The log-odds of `group_score`, which rank as it does and do not tie at 0 or 1."""
    if len(positive) == 1:
        return log_odds(logits)[:, positive[0]]
    inside = np.isin(np.arange(logits.shape[1]), positive)
    own, others = (
        special.logsumexp(logits[:, side].astype(np.float64), axis=1) for side in (inside, ~inside)
    )
    if are_log_probabilities(logits) and np.abs(np.logaddexp(own, others)).max(initial=0) > 1e-9:
        own = own.round(12)  # rounded probabilities, whose equal sums must tie
        others = np.log(np.maximum(-np.expm1(own), np.finfo(float).tiny))
    return (own - others).round(10)


def group_score(logits: Logits, positive: Sequence[int]) -> Float[np.ndarray, " image"]:
    """The sum of these classes' probabilities."""
    return special.expit(group_odds(logits, positive))


class Crossings(NamedTuple):
    """Mistakes across the line between a positive group and the other classes."""

    missed: int
    false_alarms: int

    @property
    def total(self) -> int:
        return self.missed + self.false_alarms


def crossings(labels: Labels, predicted: Labels, positive: Sequence[int]) -> Crossings:
    own, said = np.isin(labels, positive), np.isin(predicted, positive)
    return Crossings(int((own & ~said).sum()), int((~own & said).sum()))


def auc_of(positive: Bool[np.ndarray, " image"], values: Float[np.ndarray, " image"]) -> float:
    """The area under the ROC curve. NaN with only one kind of image, or a diverged model."""
    if positive.all() or not positive.any() or np.isnan(values).any():
        return math.nan
    # The Mann-Whitney statistic. Importing scikit-learn for it would take longer than the command.
    others = np.sort(values[~positive])
    beaten = sum(
        np.searchsorted(others, values[positive], side).sum() for side in ("left", "right")
    )
    return float(beaten / (2 * positive.sum() * len(others)))


def _defined(value: float) -> float | None:
    return None if math.isnan(value) else float(value)


def confusion_matrix(logits: Logits, labels: Labels) -> Int[np.ndarray, "true predicted"]:
    confusion = np.zeros((logits.shape[1],) * 2, int)
    np.add.at(confusion, (labels, logits.argmax(1)), 1)
    return confusion


def score(logits: Logits, labels: Labels, names: ClassNames, *, official: bool) -> Scores:
    """Macro means run over the classes that the labels contain."""
    check_labels(logits, labels)
    confusion = confusion_matrix(logits, labels)
    hits, support, predicted = confusion.diagonal(), confusion.sum(1), confusion.sum(0)
    present = support > 0
    with np.errstate(invalid="ignore"):
        precision, recall, f1 = hits / predicted, hits / support, 2 * hits / (support + predicted)
    auc = np.array([auc_of(labels == c, column) for c, column in enumerate(log_odds(logits).T)])
    macro_precision = float(np.nan_to_num(precision[present]).mean())
    macro_recall = float(recall[present].mean())
    return Scores(
        accuracy=float(hits.sum() / len(labels)),
        precision=macro_precision,
        recall=macro_recall,
        f1=float(f1[present].mean()),
        # Eq. 20: the harmonic mean of the two means, which is not the mean of each class's F1.
        f1_paper=2 * macro_precision * macro_recall / (macro_precision + macro_recall or 1),
        auc=_defined(auc[present].mean()),
        confusion=confusion.tolist(),
        per_class=[
            ClassScores(
                name=name,
                support=int(support[c]),
                precision=_defined(precision[c]),
                recall=_defined(recall[c]),
                f1=_defined(f1[c]),
                auc=_defined(auc[c]),
            )
            for c, name in enumerate(names)
        ],
        official_data=official,
    )


def majority_baseline(support: list[int], majority: int, names: ClassNames) -> Scores:
    """The scores of always answering `majority`, on a split with these class counts."""
    labels = np.repeat(np.arange(len(names)), support)
    logits = np.tile(np.eye(len(names))[majority], (len(labels), 1))
    return score(logits, labels, names, official=False)
