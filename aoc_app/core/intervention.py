"""A change to one forward pass. It is an argument, so a model that tabs share is never altered."""

from dataclasses import dataclass
from typing import Literal

from aoc_app.core.errors import UserError


@dataclass(frozen=True)
class Intervention:
    iterations: int | None = None
    uniform_routing: bool = False
    silenced: tuple[str, int] | None = None  # a layer (primary, conv1, conv2) and a type in it
    branch_off: Literal["high", "low"] | None = None
    open_gate: str | None = None  # the CBAM block (high1, low1, high2, low2) that passes all
    erased: tuple[int, int, int] | None = None  # top, left and side of a square set to the mean

    def __post_init__(self) -> None:
        if self.iterations is not None and self.iterations < 1:
            raise UserError(f"Routing iterations must be 1 or more, not {self.iterations}.")


UNCHANGED = Intervention()
