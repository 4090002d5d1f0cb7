"""Fits a recipe's default batch size and epochs to a dataset."""

import math
from dataclasses import replace

from aoc_app.core.settings.recipes import Recipe

ENOUGH_STEPS = 150  # with fewer, a run is marked as undertrained
DEFAULT_STEPS = 300  # the fewest that a default budget takes
SMALLEST_BATCH = 16
# Memory grows with a batch's pixels. AOC-Caps needs about 2 GB for this many.
_PIXELS_PER_BATCH = 96 * 224**2


def fit_to_memory(recipe: Recipe, image_size: int) -> Recipe:
    largest = _PIXELS_PER_BATCH // image_size**2 // 8 * 8
    return replace(recipe, batch_size=min(recipe.batch_size, largest))


def with_smaller_batches(recipe: Recipe, images: int) -> Recipe:
    """Gains steps at no cost in time, by halving the batch."""
    while (
        recipe.epochs * recipe.steps_per_epoch(images) < DEFAULT_STEPS
        and recipe.batch_size // 2 >= SMALLEST_BATCH
    ):
        recipe = replace(recipe, batch_size=recipe.batch_size // 2)
    return recipe


def with_more_epochs(recipe: Recipe, images: int) -> Recipe:
    needed = math.ceil(DEFAULT_STEPS / recipe.steps_per_epoch(images))
    return replace(recipe, epochs=max(recipe.epochs, needed))


def budget_text(recipe: Recipe, images: int) -> str:
    steps = recipe.epochs * recipe.steps_per_epoch(images)
    batch = min(recipe.batch_size, images)
    return f"Epochs: {recipe.epochs}. Batch size: {batch}. Steps: {steps:,}."


def too_few_steps(recipe: Recipe, images: int) -> str | None:
    """A warning for a run that starts from random weights, where its budget is too small."""
    steps = recipe.epochs * recipe.steps_per_epoch(images)
    if steps >= ENOUGH_STEPS:
        return None
    return (
        f"This budget gives only {steps} of the {ENOUGH_STEPS} or more steps that a model needs, "
        "so it will probably be undertrained, and rare classes suffer first. "
        f"{with_more_epochs(recipe, images).epochs} epochs would be enough."
    )
