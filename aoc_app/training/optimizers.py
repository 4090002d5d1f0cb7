"""A recipe's optimisers, and its schedule."""

import math
from collections import defaultdict
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.settings.recipes import Recipe
from aoc_app.models.base import Classifier
from aoc_app.training.legible import CLASS_BIAS_RATE

WARM_UP, LINEAR_WARM_UP = 0.15, 0.05  # the share of a run in which the rate rises
MUON_STEP = 0.4  # the size of an entry's step, in learning rates; AdamW's is about 0.2
MUON_MOMENTUM = 0.9
_NARROWEST = 8  # a layer with fewer inputs or outputs, such as the stem, is left to AdamW


def learning_rate(recipe: Recipe, progress: float) -> float:
    """A function of progress alone, so it scales to any run and resuming needs no state."""
    if not recipe.one_cycle:
        epochs_done = int(progress * recipe.epochs + 1e-9)
        return recipe.learning_rate / 2 ** (epochs_done // recipe.halving if recipe.halving else 0)
    warm_up = LINEAR_WARM_UP if recipe.linear_decay else WARM_UP
    rising, decayed = 0.04 + 0.96 * progress / warm_up, max(progress - warm_up, 0)
    if recipe.linear_decay:
        falling = 1 - decayed / (1 - warm_up)
    else:
        falling = (1 + math.cos(math.pi * decayed / (1 - warm_up))) / 2
    return recipe.learning_rate * min(rising, falling)


def orthogonalized(
    matrices: Float[Tensor, "matrix row column"],
) -> Float[Tensor, "matrix row column"]:
    """The same singular vectors, with values near 1, by Jordan's five Newton-Schulz steps."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(5):
        gram = x @ x.mT
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Nesterov momentum, orthogonalised (Jordan et al., 2024). A group's weights have one shape.

    torch.optim.Muon takes no convolution, and computes in bfloat16, which most CPUs lack."""

    def __init__(self, weights: list[nn.Parameter], weight_decay: float) -> None:
        by_shape = defaultdict(list)
        for weight in weights:
            by_shape[weight.shape].append(weight)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": 0.0, "weight_decay": weight_decay})

    def _direction(self, weight: Tensor) -> Float[Tensor, "output input"]:
        assert weight.grad is not None
        if not (state := self.state[weight]):
            state["momentum"] = torch.zeros_like(weight)
        momentum = state["momentum"].lerp_(weight.grad, 1 - MUON_MOMENTUM)
        return weight.grad.lerp(momentum, MUON_MOMENTUM).flatten(1)

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            if not (weights := [weight for weight in group["params"] if weight.grad is not None]):
                continue
            steps = orthogonalized(torch.stack([self._direction(weight) for weight in weights]))
            size = group["lr"] * MUON_STEP * max(steps.shape[1:]) ** 0.5
            for weight, step in zip(weights, steps, strict=True):
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(step.reshape(weight.shape), alpha=size)


def _hidden_matrices(model: Classifier) -> list[nn.Parameter]:
    last = set(model.class_layer.parameters())
    layers = [part for part in model.modules() if isinstance(part, nn.Conv2d | nn.Linear)]
    held = {layer.weight for layer in layers} - last
    return [p for p in model.parameters() if p in held and min(p.shape[:2]) >= _NARROWEST]


def optimizers(recipe: Recipe, model: Classifier) -> dict[str, torch.optim.Optimizer]:
    """By the name that a checkpoint keeps their state under."""
    learning = [p for p in model.parameters() if p.requires_grad]
    hidden = _hidden_matrices(model) if recipe.optimizer == "muon" else []
    matrices = [p for p in hidden if p.requires_grad]
    biases = [p for p in model.class_layer.parameters() if p.ndim <= 1 and recipe.legible]
    rest = [p for p in learning if p not in {*biases, *matrices}]
    # Decay would only hold back the gains, the biases and routing's betas.
    groups = [
        {"params": [p for p in rest if p.ndim > 1], "weight_decay": recipe.weight_decay},
        {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0.0},
        {"params": biases, "weight_decay": 0.0, "rate": CLASS_BIAS_RATE},
    ]
    if recipe.optimizer == "sgd":
        return {"adam": torch.optim.SGD(groups, momentum=0.9)}
    adam = torch.optim.Adam(groups, fused=True, decoupled_weight_decay=recipe.optimizer != "adam")
    return {"adam": adam} | ({"muon": Muon(matrices, recipe.weight_decay)} if matrices else {})
