"""The EM sweep in plain PyTorch. It keeps every vote, and the fused kernels must equal it."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor

# The weight of one extra vote at a parent's previous mean, so that an unclaimed parent stays put.
MASS_FLOOR = 1e-4
VARIANCE_FLOOR = 1e-2
NORM_FLOOR = 1e-5
# Coordinate addition goes where a homogeneous 4x4 transform keeps its translation.
OFFSET_ENTRIES = (3, 7)


class Children(NamedTuple):
    """All that a layer needs to compute its votes. The fused kernels take 4x4 matrices only."""

    pose: Float[Tensor, "batch capsule pose"]
    activation: Float[Tensor, "batch capsule"]
    windows: Int[Tensor, "window child"]
    # Child i uses weight[i % shared], so that one type's weights can serve all its positions.
    weight: Float[Tensor, "shared parent k column"]
    offset: Float[Tensor, "child 2"] | None
    parents: Float[Tensor, "batch window parent pose"] | None = None  # from the pass before

    def offsets(self) -> Float[Tensor, "child 2"]:
        return self.pose.new_zeros(self.windows.shape[1], 2) if self.offset is None else self.offset

    def present(self) -> Float[Tensor, "batch window child"]:
        return self.activation[:, self.windows]

    def in_windows(
        self,
    ) -> tuple[Float[Tensor, "batch window child row k"], Float[Tensor, "child parent k column"]]:
        pose = self.pose.index_select(1, self.windows.flatten()).unflatten(1, self.windows.shape)
        copies = self.windows.shape[1] // len(self.weight)
        weight = self.weight.repeat(copies, 1, 1, 1) if copies > 1 else self.weight
        return pose.unflatten(-1, (-1, weight.shape[2])), weight

    def split(self, images: int) -> list["Children"]:
        poses, activations = self.pose.split(images), self.activation.split(images)
        parents = [None] * len(poses) if self.parents is None else self.parents.split(images)
        return [
            self._replace(pose=pose, activation=activation, parents=before)
            for pose, activation, before in zip(poses, activations, parents, strict=True)
        ]


class Gaussians(NamedTuple):
    """The parents as an E-step sees them. `bias` is the log of activation over normaliser."""

    mean: Float[Tensor, "batch window parent pose"]
    variance: Float[Tensor, "batch window parent pose"]
    bias: Float[Tensor, "batch window parent"]


class Moments(NamedTuple):
    """What an M-step finds."""

    mass: Float[Tensor, "batch window parent"]
    mean: Float[Tensor, "batch window parent pose"]
    variance: Float[Tensor, "batch window parent pose"]


# A kernel takes a layer's children and gives their sweep. The first sweep has no parents yet.
Sweep = Callable[[Gaussians | None], Moments]
Kernel = Callable[[Children], Sweep]


def normalise(pose: Float[Tensor, "batch capsule pose"]) -> Float[Tensor, "batch capsule pose"]:
    return torch.layer_norm(pose, pose.shape[-1:], eps=NORM_FLOOR)


def cast_votes(children: Children) -> Float[Tensor, "batch window child parent pose"]:
    """V_ij = pose_i @ W_ij, plus the child's coordinates."""
    pose, weight = children.in_windows()
    # Windows lie innermost in memory, where sums over children and entries vectorise best.
    right = rearrange(pose, "b w i row k -> i row k (b w)").contiguous()
    product = rearrange(weight, "i j k column -> i 1 (column j) k") @ right
    votes = product.view(len(weight), -1, weight.shape[1], *pose.shape[:2]).permute(3, 4, 0, 2, 1)
    if children.offset is None:
        return votes
    shift = votes.new_zeros(len(weight), 1, votes.shape[-1])
    for axis, entry in enumerate(OFFSET_ENTRIES):
        shift[:, 0, entry] = children.offset[:, axis]
    return votes + shift


def e_step(
    votes: Float[Tensor, "batch window child parent pose"], parents: Gaussians | None
) -> Float[Tensor, "batch window child parent"]:
    """Share each child among the parents that explain its votes (r_ij; densities of Eq. 7-9)."""
    if parents is None:
        return votes.new_full(votes.shape[:-1], 1 / votes.shape[-2])
    mean, variance, bias = (part.unsqueeze(2) for part in parents)
    # In log space: a product of 16 densities underflows float32.
    return (bias - 0.5 * ((votes - mean).square() / variance).sum(-1)).softmax(-1)


def m_step(
    votes: Float[Tensor, "batch window child parent pose"],
    claim: Float[Tensor, "batch window child parent"],
    parents: Gaussians | None,
) -> Moments:
    """Fit each parent's Gaussian to the votes, weighted by claim = r_ij * a_i."""
    previous = torch.zeros_like(votes[:, :, 0]) if parents is None else parents.mean
    deviation = votes - previous.unsqueeze(2)
    mass = claim.sum(2) + MASS_FLOOR
    share = rearrange(claim / mass.unsqueeze(2), "b w i j -> b w i j 1")
    step = (share * deviation).sum(2)
    variance = (share * deviation.square()).sum(2) - step.square() + VARIANCE_FLOOR
    return Moments(mass, previous + step, variance)


class ReferenceSweep:
    """Sweeps over one set of children, and remembers the votes and each assignment."""

    def __init__(self, children: Children) -> None:
        self.votes = cast_votes(children)
        self.child_activation = children.present()
        self.assignments: list[Float[Tensor, "batch window child parent"]] = []

    def __call__(self, parents: Gaussians | None) -> Moments:
        assignment = e_step(self.votes, parents)
        self.assignments.append(assignment)
        return m_step(self.votes, assignment * self.child_activation.unsqueeze(-1), parents)
