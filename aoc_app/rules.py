"""A decision rule turns a run's logits into answers: a class, a yes or no, or a set of classes.

Every kind has `apply`, which gives the logits that the scores by class are of, `decide`, which
gives its decisions, and `answers`, which words those that are not a class.
"""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float
from scipy import special

from aoc_app.core.arrays import ClassNames, Labels, Logits
from aoc_app.core.errors import UserError
from aoc_app.metrics import group_odds, log_odds

# A rule for a class stays in format 1, which every release reads.
FORMAT = 2
AnyLogits = Float[np.ndarray, "*image class"]
Sets = Bool[np.ndarray, "image class"]


def _checked(logits: AnyLogits, classes: int) -> AnyLogits:
    logits = np.asarray(logits)
    if logits.shape[-1:] != (classes,):
        raise UserError(
            f"This rule is for {classes} classes, "
            f"and cannot be applied to logits of shape {logits.shape}."
        )
    return logits


@dataclass(frozen=True, kw_only=True)
class Rule:
    """A class: the largest of the logits, once they are scaled and shifted."""

    format_version: int = 1
    temperature: float = 1.0
    bias: tuple[float, ...]  # one for each class
    description: str = ""  # how it was fitted

    def __post_init__(self) -> None:
        if not 0 < self.temperature < math.inf:
            raise UserError(f"A rule's temperature must be above 0, not {self.temperature}")
        if not np.isfinite(self.bias).all():
            raise UserError(f"A rule's biases must be finite, not {self.bias}")

    @property
    def classes(self) -> int:
        return len(self.bias)

    @property
    def changes_logits(self) -> bool:
        return self.temperature != 1 or any(self.bias)

    def apply(self, logits: AnyLogits) -> AnyLogits:
        logits = _checked(logits, self.classes).astype(np.float64)
        return logits / self.temperature + np.array(self.bias)

    def decide(self, logits: Logits) -> Labels:
        return np.asarray(self.apply(logits).argmax(-1))

    def answers(self, logits: Logits, names: ClassNames) -> dict[str, list[Any]]:
        return {}


@dataclass(frozen=True, kw_only=True)
class ScreeningRule:
    """A yes or no for a group of classes. It leaves the logits as they are."""

    format_version: int = FORMAT
    kind: Literal["screening"] = "screening"
    classes: int
    positive: tuple[int, ...]
    threshold: float  # the least `group_odds` that is called positive
    description: str = ""

    def __post_init__(self) -> None:
        if not self.positive or not set(self.positive) < set(range(self.classes)):
            raise UserError(f"A rule's group must hold some classes but not all: {self.positive}")
        if not math.isfinite(self.threshold):
            raise UserError(f"A rule's threshold must be finite, not {self.threshold}")

    @property
    def probability(self) -> float:
        """The threshold, as a sum of the positive classes' probabilities."""
        return float(special.expit(self.threshold))

    def apply(self, logits: AnyLogits) -> AnyLogits:
        return _checked(logits, self.classes)

    def decide(self, logits: Logits) -> Bool[np.ndarray, " image"]:
        return group_odds(self.apply(logits), self.positive) >= self.threshold

    def answers(self, logits: Logits, names: ClassNames) -> dict[str, list[Any]]:
        return {"positive": self.decide(logits).tolist()}


@dataclass(frozen=True, kw_only=True)
class SetRule:
    """A set of classes, which may be empty. It leaves the logits as they are."""

    format_version: int = FORMAT
    kind: Literal["sets"] = "sets"
    coverage: float  # the share of each class's images whose set should hold it
    # The least `log_odds` that puts each class in a set. None puts it in every set, since it had
    # too few images for any threshold.
    thresholds: tuple[float | None, ...]
    description: str = ""

    def __post_init__(self) -> None:
        if not 0 < self.coverage < 1:
            raise UserError(f"A rule's coverage must be between 0 and 1, not {self.coverage}")
        if not all(least is None or math.isfinite(least) for least in self.thresholds):
            raise UserError(f"A rule's thresholds must be finite, not {self.thresholds}")

    @property
    def classes(self) -> int:
        return len(self.thresholds)

    def apply(self, logits: AnyLogits) -> AnyLogits:
        return _checked(logits, self.classes)

    def decide(self, logits: Logits) -> Sets:
        least = [-np.inf if least is None else least for least in self.thresholds]
        return log_odds(self.apply(logits)) >= np.array(least)

    def doubtful(self, sets: Sets) -> Bool[np.ndarray, " image"]:
        """Those whose set is not one class. A class that is in every set is no answer either."""
        fitted = np.array([least is not None for least in self.thresholds])
        return np.asarray((sets.sum(1) != 1) | ~sets[:, fitted].any(1))

    def answers(self, logits: Logits, names: ClassNames) -> dict[str, list[Any]]:
        """Each set has its likeliest class first."""
        rows = zip(self.decide(logits), np.argsort(-logits, 1, kind="stable"), strict=True)
        return {"set": [[names[c] for c in order if held[c]] for held, order in rows]}


AnyRule = Rule | ScreeningRule | SetRule
