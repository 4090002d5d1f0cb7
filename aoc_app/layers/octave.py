"""The attentive octave convolution layer (AOC-Caps §3.1, after Chen et al., 2019)."""

import torch
import torch.nn.functional as F
from torch import nn

from aoc_app.core.intervention import Intervention
from aoc_app.core.trace import Branch, Trace
from aoc_app.layers.cbam import Cbam
from aoc_app.layers.primary import Maps


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)


def _upsample(low: Maps, high: Maps) -> Maps:
    return F.interpolate(low, size=high.shape[-2:], mode="bilinear")


class OctaveLayer(nn.Module):
    """Split into a fine and a coarse branch, exchange, merge. `alpha` is the high share."""

    def __init__(
        self, *, channels: int, alpha: float, cbam_kernel: int, attention: bool, max_pool: bool
    ) -> None:
        super().__init__()
        high = min(max(round(alpha * channels), 1), channels - 1)
        low = channels - high
        widths = {"high1": high, "low1": low, "high2": high, "low2": low}
        self.pool = nn.MaxPool2d(2) if max_pool else nn.AvgPool2d(2)
        self.split_high, self.split_low = _conv(channels, high), _conv(channels, low)
        self.high_to_high, self.high_to_low = _conv(high, high), _conv(high, low)
        self.low_to_high, self.low_to_low = _conv(low, high), _conv(low, low)
        self.merge_high, self.merge_low = _conv(high, channels), _conv(low, channels)
        self.norms = nn.ModuleDict({name: nn.BatchNorm2d(n) for name, n in widths.items()})
        self.gates = nn.ModuleDict(
            {name: Cbam(channels=n, kernel=cbam_kernel) for name, n in widths.items() if attention}
        )
        self.merge_norm = nn.BatchNorm2d(channels)

    @property
    def branch_outputs(self) -> dict[str, nn.Module]:
        """The last layer of each branch: all that the branch adds goes through it."""
        return {"high": self.merge_high, "low": self.merge_low}

    def _attend(
        self, name: str, maps: Maps, trace: Trace | None, intervention: Intervention
    ) -> Maps:
        features = self.norms[name](maps).relu()
        if intervention.branch_off and name.startswith(intervention.branch_off):
            features = torch.zeros_like(features)
        gated = self.gates and name not in intervention.open_gates
        branch = self.gates[name](features) if gated else Branch(features, features)
        if trace is not None:
            trace.branches[name] = branch
        return branch.attended

    def forward(self, features: Maps, trace: Trace | None, intervention: Intervention) -> Maps:
        high = self._attend("high1", self.split_high(features), trace, intervention)
        low = self._attend("low1", self.split_low(self.pool(features)), trace, intervention)
        paths = {
            "high_to_high": self.high_to_high(high),
            "low_to_high": _upsample(self.low_to_high(low), high),
            "high_to_low": self.pool(self.high_to_low(high)),
            "low_to_low": self.low_to_low(low),
        }
        if trace is not None:
            trace.paths |= paths
        # Eq. 1: F2H = Conv_HH(F1H) + Upsample(Conv_LH(F1L))
        high = self._attend(
            "high2", paths["high_to_high"] + paths["low_to_high"], trace, intervention
        )
        # Eq. 2: F2L = Pool(Conv_HL(F1H)) + Conv_LL(F1L)
        low = self._attend("low2", paths["high_to_low"] + paths["low_to_low"], trace, intervention)
        merged = self.merge_high(high) + _upsample(self.merge_low(low), high)
        return (features + self.merge_norm(merged)).relu()
