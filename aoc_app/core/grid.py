"""Where a layer's capsules lie on the image."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """A square of positions with `types` capsules at each, numbered by (y, x, type)."""

    name: str
    side: int
    types: int
    origin: float  # the pixel under the first position
    step: float  # pixels from one position to the next
    span: float  # the side, in pixels, of the patch that is drawn for a position

    @property
    def capsules(self) -> int:
        return self.side * self.side * self.types

    @property
    def centres(self) -> list[float]:
        return [self.origin + self.step * i for i in range(self.side)]

    def above(self, name: str, *, types: int, kernel: int, stride: int) -> "Grid":
        """The grid of the parents of unpadded windows over this one."""
        side, reach = (self.side - kernel) // stride + 1, self.step * (kernel - 1)
        origin = self.origin + reach / 2
        return Grid(name, side, types, origin, self.step * stride, self.span + reach)

    def locate(self, capsule: int) -> tuple[int, int, int]:
        """A capsule's row, column and type."""
        position, kind = divmod(capsule, self.types)
        return *divmod(position, self.side), kind
