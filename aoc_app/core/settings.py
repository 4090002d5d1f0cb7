"""What can be chosen about a model and its training, and the named recipes."""

import math
from dataclasses import dataclass
from typing import Literal

from aoc_app.core.errors import UserError

SPLITS = ("train", "val", "test")


def _require(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise UserError(f"{name} must be {rule}, not {value}.")


@dataclass(frozen=True)
class ModelSettings:
    iterations: int = 2
    alpha: float = 0.5  # the high branch's share of the channels
    cbam_kernel: int = 3

    def __post_init__(self) -> None:
        _require(self.iterations >= 1, "Routing iterations", self.iterations, "1 or more")
        _require(0 < self.alpha < 1, "Alpha", self.alpha, "between 0 and 1")
        odd = self.cbam_kernel > 0 and self.cbam_kernel % 2 == 1
        _require(odd, "CBAM's kernel", self.cbam_kernel, "an odd number such as 3 or 7")


@dataclass(frozen=True)
class Recipe:
    """How to train. A run stores every field, so a later change here does not alter it."""

    epochs: int
    learning_rate: float
    batch_size: int = 96
    # "capsule" is the spread loss under EM routing, and the margin loss under dynamic routing.
    loss: Literal["capsule", "cross-entropy"] = "cross-entropy"
    weight_decay: float = 0.0
    one_cycle: bool = False
    augment: bool = False
    logit_adjustment: float = 0.0

    def __post_init__(self) -> None:
        _require(self.epochs >= 1, "Epochs", self.epochs, "1 or more")
        _require(self.batch_size >= 2, "The batch size", self.batch_size, "2 or more")
        usable = 0 < self.learning_rate < math.inf
        _require(usable, "The learning rate", self.learning_rate, "above 0")


RECIPES = {
    "tuned": Recipe(30, 4e-3, weight_decay=0.05, one_cycle=True, augment=True),
    "balanced": Recipe(
        30, 4e-3, weight_decay=0.05, one_cycle=True, augment=True, logit_adjustment=1.0
    ),
    "paper": Recipe(120, 3e-3, loss="capsule"),
}
RECIPE_SUMMARIES = {
    "tuned": "Cross-entropy, AdamW, a one-cycle schedule and augmentation.",
    "balanced": "As tuned, with logits adjusted by class frequency to help rare classes.",
    "paper": "The paper's settings: spread or margin loss, a constant rate, no augmentation.",
}
