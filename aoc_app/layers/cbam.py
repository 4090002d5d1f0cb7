"""CBAM: a channel gate, then a spatial gate (Woo et al., 2018; Eq. 3-4 of AOC-Caps)."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.trace import Branch

REDUCTION = 8


class Cbam(nn.Module):
    def __init__(self, *, channels: int, kernel: int) -> None:
        super().__init__()
        hidden = max(channels // REDUCTION, 1)
        self.mlp = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, channels)
        )
        self.spatial = nn.Conv2d(2, 1, kernel, padding=kernel // 2, bias=False)

    def forward(self, features: Float[Tensor, "batch channel y x"]) -> Branch:
        # Eq. 3: F' = sigmoid(MLP(mean F) + MLP(max F)) * F
        pooled = torch.stack([features.mean((2, 3)), features.amax((2, 3))])
        channel_gate = self.mlp(pooled).sum(0).sigmoid()
        gated = features * channel_gate[:, :, None, None]
        # Eq. 4: F'' = sigmoid(conv([mean F'; max F'])) * F'
        spatial_gate = self.spatial(torch.stack([gated.mean(1), gated.amax(1)], 1)).sigmoid()
        return Branch(features, gated * spatial_gate, channel_gate, spatial_gate[:, 0])
