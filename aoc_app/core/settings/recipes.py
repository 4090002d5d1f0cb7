"""How to train: the recipes, each optimizer's settings, and the remedies for rare classes."""

import math
from dataclasses import dataclass, replace
from typing import Any, Literal

from aoc_app.core.checks import require

REMEDIES = {
    "none": "Predictions follow the classes' frequencies.",
    "logit-adjustment": "The log of each class's frequency is added to its logit in training.",
    "class-weights": "Each image's loss is divided by the frequency of its class.",
    "balanced-sampling": "Batches draw every class equally often.",
    "focal-loss": "Images that are already right count for less (gamma = 2).",
    "class-layer": "Only the class layer of a finished run is retrained, on balanced batches.",
}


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
    remedy: str = "none"
    # The kept weights are a moving average over this share of the run. 0 keeps them as they are.
    averaging: float = 0.0
    # SGD has a momentum of 0.9. Muon takes the hidden layers' matrices, and AdamW the rest.
    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    halving: int | None = None  # the rate is halved after every so many epochs
    steps: int | None = None  # cuts each epoch short, for a model too slow for whole ones
    legible: bool = False  # adds the terms of `training.legible` to the loss
    prior_correction: float = 1.0  # how much of the log prior `logit-adjustment` adds
    jitter: float = 1.0  # how far augmentation zooms, shifts and recolours, against the usual
    oversample: tuple[str, ...] = ()  # conditions on images that are drawn more often
    frozen: bool = False  # only the class layer learns, on features that are computed once
    linear_decay: bool = False  # the cycle falls along a line, and not a cosine
    rare_draws: float = 0.0  # see `class_draws`
    prior_free_validation: bool = False  # see `Objective.validation`
    # A new field goes here, last, with the default that runs without it were trained with.

    def __post_init__(self) -> None:
        require(self.epochs >= 1, "Epochs", self.epochs, "1 or more")
        require(self.steps is None or self.steps >= 1, "Steps", self.steps, "1 or more")
        require(self.batch_size >= 2, "The batch size", self.batch_size, "2 or more")
        usable = 0 < self.learning_rate < math.inf
        require(usable, "The learning rate", self.learning_rate, "above 0")
        correction = self.prior_correction
        require(0 <= correction <= 2, "The prior correction", correction, "from 0 to 2")
        require(0 <= self.jitter <= 2, "The jitter", self.jitter, "from 0 to 2")
        require(self.remedy in REMEDIES, "The remedy", self.remedy, f"one of {', '.join(REMEDIES)}")

    def class_draws(self, counts: tuple[int, ...]) -> list[float]:
        """How often an image of each class is drawn, against one of the largest class."""
        # The other remedies, and `legible`'s presence loss, weigh the classes in their own ways.
        applies = self.remedy in ("none", "logit-adjustment") and not self.legible
        power = self.rare_draws if applies else 0.0
        return [(max(counts) / count) ** power if count else 1.0 for count in counts]

    def steps_per_epoch(self, images: int) -> int:
        whole = max(images // self.batch_size, 1)
        return min(whole, self.steps or whole)


OVERSAMPLING = 4  # times as often as another image
_TUNED = Recipe(30, 4e-3, weight_decay=0.05, one_cycle=True, augment=True, averaging=0.04)
RECIPES = {
    "tuned": _TUNED,
    "balanced": replace(_TUNED, remedy="logit-adjustment"),
    "legible": replace(_TUNED, legible=True),
    "paper": Recipe(120, 3e-3, loss="capsule"),
    "linear": Recipe(40, 3e-3, weight_decay=0.5, one_cycle=True, frozen=True),
}
# What each optimiser changes in `tuned` and the recipes built on it.
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "muon": {
        "optimizer": "muon",
        "epochs": 25,
        "batch_size": 48,
        "jitter": 0.8,
        "weight_decay": 0.2,
        "linear_decay": True,
        "rare_draws": 0.5,
        "prior_free_validation": True,
    },
    "adamw": {},
}
RECIPE_SUMMARIES = {
    "tuned": "Cross-entropy, a one-cycle schedule and augmentation.",
    "balanced": "As tuned, with logits adjusted by class frequency to help rare classes.",
    "legible": "As tuned, and absent classes and flat regions are trained to be inactive.",
    "paper": "The paper's settings for this model, with no augmentation.",
    "linear": "The backbone is frozen, and a linear head learns from features computed once.",
}
