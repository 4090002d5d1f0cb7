"""Capsule layers: matrix capsules with EM routing, and vector capsules with dynamic routing."""

import torch
from einops import einsum, rearrange, repeat
from jaxtyping import Float, Int
from torch import Tensor, nn

from aoc_app.core.grid import Grid
from aoc_app.core.intervention import Intervention
from aoc_app.core.trace import Capsules, Trace, Wiring
from aoc_app.kernels.choice import fast_normalise
from aoc_app.kernels.reference import Children, normalise
from aoc_app.layers.routing.dynamic import route_by_agreement, squash
from aoc_app.layers.routing.em import EmRouting

Maps = Float[Tensor, "batch channel y x"]
Poses = Float[Tensor, "batch capsule pose"]
Logits = Float[Tensor, "batch capsule"]


def _windows(grid: Grid, kernel: int, stride: int) -> Int[Tensor, "window child"]:
    capsules = torch.arange(grid.capsules).view(grid.side, grid.side, grid.types)
    patches = capsules.unfold(0, kernel, stride).unfold(1, kernel, stride)
    return rearrange(patches, "wy wx type y x -> (wy wx) (y x type)")


def _audible(grid: Grid, change: Intervention, like: Tensor) -> Float[Tensor, " capsule"] | float:
    """0 for the capsules of a silenced type, and 1 for the others."""
    if change.silenced is None or change.silenced[0] != grid.name:
        return 1.0
    types = torch.arange(grid.capsules, device=like.device) % grid.types
    return (types != change.silenced[1]).to(like.dtype)


class PrimaryMatrices(nn.Module):
    """A 4x4 pose and an activation's logit for each type, at each position."""

    def __init__(self, *, channels: int, types: int) -> None:
        super().__init__()
        # 1x1 convolutions, written as linear maps so that each pose comes out contiguous.
        self.pose = nn.Linear(channels, types * 16)
        self.logit = nn.Linear(channels, types)

    def forward(self, features: Maps) -> tuple[Poses, Logits]:
        positions = rearrange(features, "b channel y x -> b (y x) channel")
        pose = rearrange(self.pose(positions), "b at (type pose) -> b (at type) pose", pose=16)
        return pose.float(), self.logit(positions).flatten(1).float()


class MatrixCapsules(nn.Module):
    """Parents over windows of the grid below. With no `kernel`, it is the class layer: one
    window, in which a type's weights serve all positions and coordinates join the votes."""

    windows: Int[Tensor, "window child"]
    offset: Float[Tensor, "child 2"]

    def __init__(
        self,
        name: str,
        *,
        below: Grid,
        types: int,
        iterations: int,
        kernel: int | None = None,
        stride: int = 1,
    ) -> None:
        super().__init__()
        span = kernel or below.side
        self.name, self.below = name, below
        self.above = below.above(name, types=types, kernel=span, stride=stride)
        shared = below.types * (kernel or 1) ** 2
        self.weight = nn.Parameter(0.5 * torch.eye(4) + 0.35 * torch.randn(shared, types, 4, 4))
        self.routing = EmRouting(parents=types, iterations=iterations)
        scaled = torch.zeros(span) if kernel else (torch.arange(span) + 0.5) / span - 0.5
        offset = repeat(torch.cartesian_prod(scaled, scaled), "at yx -> (at t) yx", t=below.types)
        self.register_buffer(
            "windows", _windows(below, span, stride).contiguous(), persistent=False
        )
        self.register_buffer("offset", offset.contiguous(), persistent=False)

    def forward(
        self, pose: Poses, logit: Logits, trace: Trace | None, change: Intervention
    ) -> tuple[Poses, Logits]:
        activation = logit.sigmoid() * _audible(self.below, change, logit)
        fused = trace is None or (trace.brief and self.name != "class")
        pose = (fast_normalise if fused else normalise)(pose)
        children = Children(pose, activation, self.windows, self.weight, self.offset)
        if trace is None or fused:
            pose, logit = self.routing(children, change)
        else:
            pose, logit, trace.routing[self.name] = self.routing.traced(children, change)
        if trace is not None:
            trace.capsules[self.below.name] = Capsules(children.pose, activation)
            trace.wiring[self.name] = Wiring(self.below, self.above, self.windows, self.weight)
        return pose.flatten(1, 2), logit.flatten(1)


class PrimaryVectors(nn.Module):
    """Squashed vectors from a 3x3 convolution of stride 2."""

    def __init__(self, *, channels: int, types: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.conv = nn.Conv2d(channels, types * width, 3, stride=2, padding=1)

    def forward(self, features: Maps) -> Poses:
        pattern = "b (type pose) y x -> b (y x type) pose"
        return squash(rearrange(self.conv(features), pattern, pose=self.width).float())


class VectorClasses(nn.Module):
    """One vector a class, with a weight matrix for each child and class."""

    def __init__(self, *, below: Grid, classes: int, width: int, iterations: int) -> None:
        super().__init__()
        self.below, self.iterations = below, iterations
        # Scaled so that a class's summed votes start near length one, where squash is steepest.
        scale = classes / (below.capsules * width) ** 0.5
        self.weight = nn.Parameter(scale * torch.randn(below.capsules, classes, width, width))

    def forward(self, pose: Poses, trace: Trace | None, change: Intervention) -> Logits:
        pose = (pose.mT * _audible(self.below, change, pose)).mT
        votes = einsum(pose, self.weight, "b i k, i j k h -> b i j h")  # Eq. 6
        activation = pose.norm(dim=-1)
        logit, routing = route_by_agreement(
            votes[:, None], activation[:, None], self.iterations, change
        )
        if trace is not None:
            below, side = self.below, self.below.side
            above = below.above("class", types=logit.shape[-1], kernel=side, stride=1)
            trace.routing["class"] = routing
            trace.capsules[below.name] = Capsules(pose, activation)
            trace.wiring["class"] = Wiring(below, above, _windows(below, side, 1), self.weight)
        return logit[:, 0]
