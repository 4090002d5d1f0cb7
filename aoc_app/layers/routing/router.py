"""What every routing algorithm offers, and the two sums over votes that they share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn

from aoc_app.core.children import Children, normalise
from aoc_app.core.description import Description
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.trace import Routing, Trace

# A whole layer's capsules, as they pass from one layer to the next.
Poses = Float[Tensor, "batch capsule pose"]
Presences = Float[Tensor, "batch capsule"]
# Within a layer, by window.
Votes = Float[Tensor, "batch window child parent pose"]
Shares = Float[Tensor, "batch window child parent"]
ParentPoses = Float[Tensor, "batch window parent pose"]
ParentLogits = Float[Tensor, "batch window parent"]
Weight = Float[Tensor, "shared parent k column"]

BatchLogits = Float[Tensor, "batch class"]
BatchLabels = Int[Tensor, " batch"]
Losses = Float[Tensor, " batch"]
# Takes logits, labels, and the share of training that is done.
Loss = Callable[[BatchLogits, BatchLabels, Tensor | float], Losses]


def _windows_last(tensor: Tensor) -> Tensor:
    """The votes lie so in memory. Products and sums are quickest when all operands do."""
    return rearrange(tensor, "b w ... -> ... b w").contiguous()


def weighted_sum(votes: Votes, shares: Shares) -> ParentPoses:
    """sum_i r_ij V_ij: a faster `einsum(votes, shares, "b w i j h, b w i j -> b w j h")`."""
    total = (_windows_last(votes.mT) * _windows_last(shares)[:, None]).sum(0)
    # Flattened on the way, so that the gradient comes back in the same layout.
    return rearrange(total.flatten().view_as(total), "h j b w -> b w j h")


def agreement(votes: Votes, parents: ParentPoses) -> Shares:
    """<V_ij, P_j>: a faster `einsum(votes, parents, "b w i j h, b w j h -> b w i j")`."""
    total = (_windows_last(votes.mT) * _windows_last(parents.mT)).sum(1)
    return rearrange(total.flatten().view_as(total), "i j b w -> b w i j")


def is_target(logits: BatchLogits, labels: BatchLabels) -> Bool[Tensor, "batch class"]:
    return labels[:, None] == torch.arange(logits.shape[1], device=logits.device)


@dataclass(frozen=True)
class LayerSpec:
    """What a router is told about the layer that it is built for."""

    child_types: int
    child_width: int
    parent_types: int
    parent_width: int
    iterations: int
    is_class_layer: bool
    uniform: bool  # the layer will only ever share its children equally
    below: "Router | None"  # the router of the layer below, unless that holds primary capsules


class Router(nn.Module):
    """Children in, parents out. An algorithm needs only `description` and `traced`."""

    description: Description
    reads_logits = False  # whether primary capsules must come with their activations' logits

    def __init__(self, iterations: int | None) -> None:
        super().__init__()
        self.iterations = iterations  # None if it does not iterate

    @classmethod
    def for_layer(cls, layer: LayerSpec) -> "Router":
        return cls(layer.iterations)

    @staticmethod
    def initial_weights(shared: int, parents: int, k: int, columns: int) -> Weight:
        return 0.7 / k**0.5 * torch.randn(shared, parents, k, columns)

    @staticmethod
    def primary_poses(pose: Poses) -> Poses:
        """A convolution's outputs, as this algorithm's primary capsules."""
        return pose

    @staticmethod
    def loss(logits: BatchLogits, labels: BatchLabels, progress: Tensor | float) -> Losses:
        """What a recipe's "capsule" loss is under this algorithm."""
        return F.cross_entropy(logits, labels, reduction="none")

    def as_children(self, pose: Poses, logit: Presences, *, fused: bool) -> tuple[Poses, Presences]:
        """The capsules of the layer below as children: their poses and activations."""
        return normalise(pose), torch.ones_like(logit)

    def iterations_under(self, intervention: Intervention) -> int:
        return intervention.iterations or self.iterations or 1

    def traced(
        self, children: Children, intervention: Intervention = UNCHANGED
    ) -> tuple[ParentPoses, ParentLogits, Routing]:
        """The parents and every step.

        It must honour the intervention's `iterations` and `uniform_routing`, and pass its scores
        through `children.unless_fixed`.
        """
        raise NotImplementedError

    def forward(
        self, children: Children, intervention: Intervention = UNCHANGED
    ) -> tuple[ParentPoses, ParentLogits]:
        """The parents alone. An algorithm overrides this where it has a faster way."""
        return self.traced(children, intervention)[:2]

    def stores_votes(self, children: Children) -> bool:
        """Whether `forward` does, so that a large batch must go through in parts."""
        return True

    def kernel_name(self, weight: Weight) -> str | None:
        """The kernel that trains a layer with these weights, if the algorithm has a choice."""
        return None

    def run_layers(
        self,
        layers: Mapping[str, Any],
        pose: Poses,
        logit: Presences,
        trace: Trace | None,
        intervention: Intervention,
    ) -> BatchLogits:
        """Take primary capsules through a stack of `CapsuleLayer`s: once, from the bottom up."""
        for layer in layers.values():
            pose, logit = layer(pose, logit, trace, intervention)
        return logit


def pose_description(kind: str, assign: str, **rest: Any) -> Description:
    """The description of a `PoseRouter`, which has only its scores to itself."""
    return Description(
        kind,
        assign,
        "Sum: each parent adds up the votes, weighted by their assignments, and normalises the "
        "sum.",
        "Share: these capsules have no activation, so the bar is the parent's share of the "
        "children.",
        has_activations=False,
        equations=(
            r"V_{ij} = P_i W_{ij} \qquad P_j = \mathrm{LayerNorm}(\textstyle\sum_i r_{ij} V_{ij})",
        ),
        equations_note="This routing is not in the AOC-Caps paper.",
        readout="Readout: one linear map turns each class's pose into its logit. That decides the "
        "prediction, which need not be the class with the largest share.",
        **rest,
    )


class PoseRouter(Router):
    """For capsules with a pose and no activation: P_j = LayerNorm(sum_i r_ij V_ij).

    In the class layer, one linear map of `readout` inputs turns each pose into a logit.
    """

    def __init__(self, *, readout: int | None, iterations: int | None = None) -> None:
        super().__init__(iterations)
        self.readout = nn.Linear(readout, 1, bias=False) if readout else None

    @staticmethod
    def readout_of(layer: LayerSpec) -> int | None:
        return layer.parent_width if layer.is_class_layer else None

    def logit(self, pose: ParentPoses) -> ParentLogits:
        return self.readout(pose)[..., 0] if self.readout else pose.new_zeros(pose.shape[:-1])

    def gather(
        self, votes: Votes, child_activation: Float[Tensor, "batch window child"], score: Shares
    ) -> tuple[ParentPoses, ParentLogits, Routing]:
        """One iteration, from its scores."""
        assignment = score.softmax(-1)
        pose = normalise(weighted_sum(votes, assignment * child_activation[..., None]))
        routing = Routing(
            self.description,
            votes,
            child_activation,
            scores=score[:, None],
            assignment=assignment[:, None],
            mean=pose[:, None],
            activation=assignment.mean(2)[:, None],
        )
        return pose, self.logit(pose), routing
