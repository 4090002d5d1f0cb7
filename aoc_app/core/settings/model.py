"""What can be chosen about a model, within its variant."""

from dataclasses import dataclass
from numbers import Integral, Real

from aoc_app.core.checks import require


@dataclass(frozen=True)
class ModelSettings:
    iterations: int = 2
    alpha: float = 0.5  # the high branch's share of the channels
    cbam_kernel: int = 3

    def __post_init__(self) -> None:
        in_range = isinstance(self.iterations, Integral) and self.iterations in range(1, 21)
        require(in_range, "Routing iterations", self.iterations, "a whole number from 1 to 20")
        share = isinstance(self.alpha, Real) and 0 < float(self.alpha) < 1
        require(share, "Alpha", self.alpha, "between 0 and 1")
        odd = isinstance(self.cbam_kernel, Integral) and self.cbam_kernel in range(1, 32, 2)
        require(odd, "CBAM's kernel", self.cbam_kernel, "an odd number from 1 to 31")
