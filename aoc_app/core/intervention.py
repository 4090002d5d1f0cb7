"""A change to one forward pass. It is an argument, so a model that tabs share is never altered."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from aoc_app.core.checks import whole_number

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Intervention:
    iterations: int | None = None
    uniform_routing: bool = False
    # A layer (primary, conv1, conv2), and a type in it or a tuple of several.
    silenced: tuple[str, int | tuple[int, ...]] | None = None
    branch_off: Literal["high", "low"] | None = None
    # The CBAM block (high1, low1, high2, low2) that passes all, or a tuple of several.
    open_gate: str | tuple[str, ...] | None = None
    erased: tuple[int, int, int] | None = None  # top, left and side of a square set to the mean

    def __post_init__(self) -> None:
        # The other fields depend on the model, which checks them when it is given one.
        if self.iterations is not None:
            whole_number("Routing iterations", self.iterations, 1)

    @property
    def open_gates(self) -> tuple[str, ...]:
        if isinstance(self.open_gate, tuple):
            return self.open_gate
        return () if self.open_gate is None else (self.open_gate,)

    def fixed_assignment(self, layer: str) -> Tensor | None:
        return None


@dataclass(frozen=True)
class FixedAssignments(Intervention):
    """The named layers use these assignments for every image, in place of routing.

    Each is shaped like one image's `Routing.assignment`.
    """

    by_layer: Mapping[str, Tensor] = field(default_factory=dict)

    def fixed_assignment(self, layer: str) -> Tensor | None:
        return self.by_layer.get(layer)


UNCHANGED = Intervention()
