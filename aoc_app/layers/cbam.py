"""CBAM: a channel gate, then a spatial gate (Woo et al., 2018; Eq. 3-4 of AOC-Caps)."""

import torch
import torch.nn.functional as F
from einops import rearrange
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
        # Pooling layers and matrix products, because on channels-last maps they and their
        # gradients are several times faster than amax and mean.
        side = features.shape[-2:]
        # Eq. 3: F' = sigmoid(MLP(mean F) + MLP(max F)) * F
        pooled = torch.stack([F.avg_pool2d(features, side), F.max_pool2d(features, side)])
        channel_gate = self.mlp(pooled.flatten(2)).sum(0).sigmoid()
        gated = rearrange(features, "b channel y x -> b y x channel") * channel_gate[:, None, None]
        # Eq. 4: F'' = sigmoid(conv([mean F'; max F'])) * F'
        summary = torch.stack([gated.sum(-1) / gated.shape[-1], gated.max(-1).values], 1)
        spatial_gate = self.spatial(summary).sigmoid()[:, 0]
        attended = rearrange(gated * spatial_gate[..., None], "b y x channel -> b channel y x")
        return Branch(features, attended, channel_gate, spatial_gate)
