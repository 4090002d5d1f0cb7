"""A layer of capsules: which children each parent sees, and how they vote. Any router fits it."""

from dataclasses import replace

import torch
from einops import rearrange, repeat
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from aoc_app.core.children import Children
from aoc_app.core.grid import Grid, Window
from aoc_app.core.intervention import Intervention
from aoc_app.core.trace import Capsules, Trace, Wiring
from aoc_app.layers.routing.dynamic import DynamicRouting, vector_weights
from aoc_app.layers.routing.router import (
    ParentLogits,
    ParentPoses,
    Poses,
    Presences,
    Router,
    Weight,
)

# Counted in entries of votes. On a CPU a part of a batch should stay in the cache.
_PART_ON_CPU, _PART_ON_GPU = 1 << 21, 1 << 26
_MOST_KEPT = 1 << 26  # past this, the backward pass casts the votes again


def _windows(grid: Grid, window: Window) -> Int[Tensor, "window child"]:
    """Padding repeats the capsules at the edge, so that every child is a real one."""
    at = torch.arange(-window.padding, grid.side + window.padding).clamp(0, grid.side - 1)
    capsules = torch.arange(grid.capsules).view(grid.side, grid.side, grid.types)[at][:, at]
    patches = capsules.unfold(0, window.side, window.stride).unfold(1, window.side, window.stride)
    return rearrange(patches, "wy wx type y x -> (wy wx) (y x type)").contiguous()


def _coordinates(grid: Grid) -> Float[Tensor, "child 2"]:
    scaled = (torch.arange(grid.side) + 0.5) / grid.side - 0.5
    places = torch.cartesian_prod(scaled, scaled)
    return repeat(places, "at yx -> (at type) yx", type=grid.types).contiguous()


def _route_in_parts(
    router: Router, children: Children, intervention: Intervention
) -> tuple[ParentPoses, ParentLogits]:
    """A few images at a time, if the router stores its votes and the batch has too many."""
    images, (_, parents, k, columns) = len(children.pose), children.weight.shape
    entries = children.windows.numel() * parents * children.pose.shape[-1] // k * columns
    size = max((_PART_ON_CPU if children.pose.is_cpu else _PART_ON_GPU) // entries, 1)
    if not router.stores_votes(children) or size >= images:
        return router(children, intervention)
    recompute = torch.is_grad_enabled() and entries * images > _MOST_KEPT
    found = [
        checkpoint(router, part, intervention, use_reentrant=False, preserve_rng_state=False)
        if recompute
        else router(part, intervention)
        for part in children.split(size)
    ]
    pose, logit = map(torch.cat, zip(*found, strict=True))
    return pose, logit


class CapsuleLayer(nn.Module):
    """Parents over windows of the grid below, or with no `window`, over all of it.

    With `coordinates`, each child's position joins its votes. With `uniform`, nothing is routed.
    A subclass may override `prepare`, `transforms` and `wire`.
    """

    windows: Int[Tensor, "window child"]
    offset: Float[Tensor, "child 2"] | None

    def __init__(
        self,
        name: str,
        *,
        below: Grid,
        weight: Weight,
        routing: Router,
        window: Window | None = None,
        coordinates: bool = False,
        uniform: bool = False,
    ) -> None:
        super().__init__()
        window = window or Window(below.side)
        self.name, self.below, self.uniform = name, below, uniform
        self.above = below.above(name, types=weight.shape[1], window=window)
        self.weight, self.routing = nn.Parameter(weight), routing
        offset = _coordinates(below) if coordinates else None
        self.register_buffer("windows", _windows(below, window), persistent=False)
        self.register_buffer("offset", offset, persistent=False)

    def prepare(self, pose: Poses, logit: Presences, *, fused: bool) -> tuple[Poses, Presences]:
        """The children's poses and activations, from what the layer below gave."""
        return self.routing.as_children(pose, logit, fused=fused)

    def transforms(self) -> Weight:
        """The matrices W_ij, from the layer's parameters."""
        return self.weight

    def wire(self, pose: Poses, activation: Presences) -> Children:
        """The children in their windows. What it returns casts the votes."""
        return Children(pose, activation, self.windows, self.transforms(), self.offset)

    def _silence(self, children: Children, intervention: Intervention) -> Children:
        if intervention.silenced is None or intervention.silenced[0] != self.below.name:
            return children
        types = torch.arange(self.below.capsules, device=children.pose.device) % self.below.types
        silent = (types[:, None] == types.new_tensor(intervention.silenced[1])).any(1)
        return children._replace(
            pose=children.pose.masked_fill(silent[:, None], 0),
            activation=children.activation.masked_fill(silent, 0),
        )

    def _route(
        self, children: Children, trace: Trace | None, intervention: Intervention
    ) -> tuple[ParentPoses, ParentLogits]:
        fixed = intervention.fixed_assignment(self.name)
        if self.uniform:
            intervention = replace(intervention, iterations=1, uniform_routing=True)
        # Routing's sums and densities need float32, whatever the convolutions use.
        with torch.autocast(children.pose.device.type, enabled=False):
            if trace is None and fixed is None:
                return _route_in_parts(self.routing, children, intervention)
            pose, logit, steps = self.routing.traced(children._replace(fixed=fixed), intervention)
        if trace is not None:
            trace.routing[self.name] = steps
        return pose, logit

    def _record(self, children: Children, trace: Trace) -> None:
        trace.capsules[self.below.name] = Capsules(children.pose, children.activation)
        trace.wiring[self.name] = Wiring(
            self.below, self.above, children.windows, children.weight, children.offset is not None
        )

    def forward(
        self,
        pose: Poses,
        logit: Presences,
        trace: Trace | None,
        intervention: Intervention,
        parents: Poses | None = None,
    ) -> tuple[Poses, Presences]:
        """`parents` are this layer's poses from the pass before, if a router makes several."""
        keep_steps = trace is not None and trace.keeps_steps_of(self.name)
        children = self.wire(*self.prepare(pose, logit, fused=not keep_steps))
        children = self._silence(children, intervention)
        if parents is not None:
            children = children._replace(parents=parents.unflatten(1, (-1, self.above.types)))
        if trace is not None:
            self._record(children, trace)
        pose, logit = self._route(children, trace if keep_steps else None, intervention)
        if trace is not None and self.name == "class":
            trace.class_poses = pose.flatten(1, 2)
        return pose.flatten(1, 2), logit.flatten(1)


class MergingLayer(CapsuleLayer):
    """Each type's poses at all positions below become one child."""

    def prepare(self, pose: Poses, logit: Presences, *, fused: bool) -> tuple[Poses, Presences]:
        logit = logit.unflatten(1, (-1, self.below.types))
        pose = rearrange(pose, "b (at type) h -> b type (at h)", type=self.below.types)
        # Scaled, so that the joined vector is no longer than its parts.
        return super().prepare(pose / logit.shape[1] ** 0.5, logit.mean(1), fused=fused)


def vector_classes(
    below: Grid, classes: int, widths: tuple[int, int], iterations: int
) -> CapsuleLayer:
    """One vector a class by dynamic routing, with a weight matrix for each child and class."""
    weight = vector_weights(below.capsules, classes, *widths)
    return CapsuleLayer("class", below=below, weight=weight, routing=DynamicRouting(iterations))
