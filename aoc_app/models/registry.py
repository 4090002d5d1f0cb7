"""The variants, by name. Listing them does not load torch."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, fields, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, Literal

from aoc_app.core.errors import UserError
from aoc_app.core.settings import RECIPES, ModelSettings, Recipe, check_size

if TYPE_CHECKING:
    from aoc_app.models.base import Classifier


RoutingKind = Literal["em", "dynamic", "idpa", "receptor"]
ROUTINGS: dict[RoutingKind, str] = {
    "dynamic": "dynamic routing",
    "em": "EM routing",
    "idpa": "inverted dot-product attention (IDPA) routing",
    "receptor": "routing that is receptor-style, reconstructed from the abstract",
}


@dataclass(frozen=True)
class Variant:
    summary: str
    architecture: str  # "module:Class", within this package
    options: dict[str, Any] = field(default_factory=dict)
    routing: RoutingKind | None = "em"
    parts: tuple[str, ...] = ()  # of "octaves", "attention" and "decoder"
    iterations: int = 2
    paper: dict[str, Any] = field(default_factory=dict)  # where its `paper` recipe is its own
    top_rate: float = math.inf  # for `tuned`, where the usual rate would saturate its capsules

    def has(self, part: str) -> bool:
        """One of `parts`, or "routing", "activations" or "iterations"."""
        by_routing = {
            "routing": self.routing is not None,
            "activations": self.routing in ("em", "dynamic"),
            "iterations": self.routing not in (None, "receptor"),
        }
        return by_routing.get(part, part in self.parts)

    @property
    def settings(self) -> ModelSettings:
        return ModelSettings(iterations=self.iterations)

    def recipe(self, name: str) -> Recipe:
        if name not in RECIPES:
            raise UserError(f"There is no recipe '{name}'. Choose from: {', '.join(RECIPES)}.")
        recipe = RECIPES[name]
        if name != "paper":
            return replace(recipe, learning_rate=min(recipe.learning_rate, self.top_rate))
        recipe = recipe if self.has("activations") else replace(recipe, loss="cross-entropy")
        return replace(recipe, **self.paper)


def _aoc(summary: str, routing: RoutingKind = "em", **ablations: bool) -> Variant:
    octaves = ablations.get("octaves", True)
    parts = ("octaves",) * octaves + ("attention",) * (octaves and ablations.get("attention", True))
    options = {"routing": routing, **ablations}
    return Variant(summary, "aoc_caps:AocCaps", options, routing, parts, 2 + (routing == "idpa"))


def _resnet(depth: int) -> Variant:
    paper = {"epochs": 100, "learning_rate": 1e-3, "batch_size": 128, "optimizer": "sgd"}
    summary = f"A ResNet of {depth} layers, with no capsules."
    return Variant(summary, "resnet:ResNet", {"depth": depth}, None, paper=paper)


def _supplement(backbone: str, routing: RoutingKind) -> Variant:
    below = "Two convolutions" if backbone == "simple" else "Half a ResNet-18"
    summary = f"{below}, then four capsule layers with {ROUTINGS[routing]}."
    options, iterations = {"backbone": backbone, "routing": routing}, 2 + (routing == "idpa")
    return Variant(summary, "supplement:SupplementNet", options, routing, iterations=iterations)


VARIANTS = {
    "aoc-caps": _aoc("The paper's model: octaves, CBAM and EM routing."),
    "aoc-caps-dynamic": Variant(
        "Vector capsules and dynamic routing in place of EM.",
        "aoc_caps:AocCapsDynamic",
        routing="dynamic",
        parts=("octaves", "attention"),
    ),
    "aoc-caps-avg-pool": _aoc("Average pooling in place of max pooling.", max_pool=False),
    "aoc-caps-no-attention": _aoc("No CBAM gates.", attention=False),
    "aoc-caps-idpa": _aoc(f"AOC features under {ROUTINGS['idpa']}.", "idpa"),
    "aoc-caps-receptor": _aoc(f"AOC features under {ROUTINGS['receptor']}.", "receptor"),
    "resnet18": _resnet(18),
    "resnet50": _resnet(50),
    "capsnet-dynamic": Variant(
        "The first CapsNet: 9×9 convolutions, dynamic routing and a decoder.",
        "capsnet:CapsNet",
        routing="dynamic",
        parts=("decoder",),
        top_rate=5e-4,
    ),
    "capsnet-em": _aoc("AOC-Caps without the AOC layer.", octaves=False),
    "ms-caps": Variant(
        "Capsules of three widths from three branches, with capsule dropout.",
        "ms_caps:MsCaps",
        routing="dynamic",
        iterations=3,
        paper={"epochs": 25, "learning_rate": 1e-3, "weight_decay": 1e-5, "optimizer": "adam"},
        top_rate=5e-4,
    ),
    "deepcaps": Variant(
        "Four residual cells of convolutional capsules, and a decoder.",
        "deepcaps:DeepCaps",
        routing="dynamic",
        parts=("decoder",),
        iterations=3,
        paper={"learning_rate": 1e-3, "halving": 20},
    ),
} | {
    f"{backbone}-{routing}": _supplement(backbone, routing)
    for backbone in ("simple", "resnet")
    for routing in ROUTINGS
}


def find_variant(name: str) -> Variant:
    if name not in VARIANTS:
        raise UserError(f"There is no variant '{name}'. Choose from: {', '.join(VARIANTS)}.")
    return VARIANTS[name]


def build_model(
    variant: str, in_channels: int, num_classes: int, *, image_size: int = 28, **settings: Any
) -> Classifier:
    """A new model from float images in [0, 1] to logits.

    The settings are `iterations`, `alpha` and `cbam_kernel`.
    """
    entry = find_variant(variant)
    known = [setting.name for setting in fields(ModelSettings)]
    if unknown := sorted(settings.keys() - set(known)):
        raise UserError(f"There is no setting '{unknown[0]}'. Choose from: {', '.join(known)}.")
    check_size(image_size)
    return resolve_name(f"{__package__}.{entry.architecture}")(
        in_channels=in_channels,
        num_classes=num_classes,
        image_size=image_size,
        settings=replace(entry.settings, **settings),
        **entry.options,
    )
