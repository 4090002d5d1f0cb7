"""Dynamic routing by agreement (Sabour et al., 2017; §3.2 of AOC-Caps)."""

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor

from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.trace import Routing

_TINY = 1e-8  # the length of a zero vector has no gradient


def squash(vector: Float[Tensor, "*capsule pose"]) -> Float[Tensor, "*capsule pose"]:
    """Keep the direction, and bring the length |s| to |s|^2 / (1 + |s|^2)."""
    squared = vector.square().sum(-1, keepdim=True) + _TINY
    return vector * (squared.sqrt() / (1 + squared))


def route_by_agreement(
    votes: Float[Tensor, "batch window child parent pose"],
    child_activation: Float[Tensor, "batch window child"],
    iterations: int,
    change: Intervention = UNCHANGED,
) -> tuple[Float[Tensor, "batch window parent"], Routing]:
    """The parents' logits, whose sigmoids are the lengths of their vectors, and every step."""
    # Parents first and children last, so that both sums are batched matrix products.
    by_parent = votes.permute(0, 1, 3, 4, 2).contiguous()
    agreement = votes.new_zeros(by_parent[:, :, :, 0].shape)  # b_ij
    assignments: list[Tensor] = []
    outputs: list[Tensor] = []
    for iteration in range(change.iterations or iterations):
        if iteration and not change.uniform_routing:
            agreement = agreement + einsum(outputs[-1], by_parent, "b w j h, b w j h i -> b w j i")
        assignments.append(agreement.softmax(2))  # c_ij
        total = einsum(assignments[-1], by_parent, "b w j i, b w j h i -> b w j h")  # Eq. 5
        outputs.append(squash(total))
    mean, assignment = torch.stack(outputs, 1), torch.stack(assignments, 1).transpose(-1, -2)
    routing = Routing(votes, child_activation, assignment, mean, mean.norm(dim=-1))
    return (total.square().sum(-1) + _TINY).log(), routing
