"""Where a layer's capsules lie on the image."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Grid:
    """A square of positions with `types` capsules at each, numbered by (y, x, type)."""

    side: int
    types: int
    origin: float  # the pixel under the first position
    step: float  # pixels from one position to the next

    @property
    def capsules(self) -> int:
        return self.side * self.side * self.types

    @property
    def centres(self) -> list[float]:
        return [self.origin + self.step * i for i in range(self.side)]

    def above(self, *, types: int, kernel: int, stride: int) -> "Grid":
        """The grid of the parents of unpadded windows over this one."""
        origin = self.origin + self.step * (kernel - 1) / 2
        return Grid((self.side - kernel) // stride + 1, types, origin, self.step * stride)
