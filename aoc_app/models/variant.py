"""What is known of a model before it is built."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.settings.recipes import OPTIMIZERS, RECIPES, Recipe
from aoc_app.layers.routing.registry import find_algorithm

PREDICTIONS = "predictions"  # in place of a variant, for a run that holds no model


@dataclass(frozen=True)
class Variant:
    summary: str
    architecture: str | Callable[..., Any] | None  # a class, or "module:Class" in this package
    options: dict[str, Any] = field(default_factory=dict)
    routing: str | None = "em"  # the name of a routing algorithm
    # Of "octaves", "attention", "regions", "decoder", "detector" and "pretraining".
    parts: tuple[str, ...] = ()
    iterations: int | None = None  # where its default is not its algorithm's
    paper: dict[str, Any] = field(default_factory=dict)  # where its `paper` recipe is its own
    tuned: dict[str, Any] = field(default_factory=dict)  # likewise for the other recipes
    optimizer: str = "adamw"  # of those recipes
    needs_part_labels: bool = False
    grows_from: str | None = None  # a smaller variant whose runs it can start from
    has_features: bool = True
    plugin: str | None = None  # the package that it comes from, if not this one

    def has(self, part: str) -> bool:
        """One of `parts`, or "model", "features", "routing", "activations" or "iterations".

        "routing" is to class capsules. A model that routes to regions has "regions" instead."""
        algorithm = find_algorithm(self.routing) if self.routing else None
        to_classes = algorithm is not None and "regions" not in self.parts
        derived = {
            "model": self.architecture is not None,
            "features": self.architecture is not None and self.has_features,
            "routing": to_classes,
            "activations": to_classes and algorithm is not None and algorithm.has_activations,
            "iterations": algorithm is not None and algorithm.iterations is not None,
        }
        return derived.get(part, part in self.parts)

    @property
    def settings(self) -> ModelSettings:
        usual = find_algorithm(self.routing).iterations if self.routing else None
        return ModelSettings(iterations=self.iterations or usual or ModelSettings.iterations)

    @property
    def recipes(self) -> list[str]:
        """Those that make sense to offer. `linear` is for pretrained models, and `paper` is not."""
        left_out = ("paper", "legible") if self.has("pretraining") else ("linear",)
        return [name for name in RECIPES if name not in left_out]

    def recipe(self, name: str, optimizer: str | None = None) -> Recipe:
        check_name("recipe", name, RECIPES)
        recipe = RECIPES[name]
        if recipe.legible and (self.needs_part_labels or not self.has("activations")):
            raise UserError("`legible` is for capsules that have activations and no part labels.")
        if recipe.frozen and not self.has("pretraining"):
            raise UserError("`linear` is for pretrained models, such as timm:resnet18.a1_in1k.")
        if name == "paper" and self.has("pretraining"):
            raise UserError("The paper has no recipe for a pretrained model: use tuned or linear.")
        if name != "paper" and not recipe.frozen:
            check_name("optimizer", optimizer := optimizer or self.optimizer, OPTIMIZERS)
            return replace(recipe, **OPTIMIZERS[optimizer] | self.tuned)
        if optimizer not in (None, self.paper.get("optimizer", recipe.optimizer)):
            raise UserError(f"The {name} recipe has its own optimizer, so it takes no --optimizer.")
        if recipe.frozen:
            return recipe
        recipe = recipe if self.has("activations") else replace(recipe, loss="cross-entropy")
        return replace(recipe, **self.paper)
