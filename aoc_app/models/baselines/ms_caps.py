"""The multi-scale capsule network (Xiang et al., 2018)."""

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import nn

from aoc_app.core.grid import Grid
from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.capsules import CapsuleLayer
from aoc_app.layers.primary import Maps
from aoc_app.layers.routing.dynamic import DynamicRouting, squash, vector_weights
from aoc_app.layers.routing.router import Poses, Weight
from aoc_app.layers.stages import Stages
from aoc_app.models.base import Images
from aoc_app.models.baselines.vectors import VectorNet

STEM, TYPES, WIDTHS, CLASS_WIDTH = 256, 30, (4, 8, 12), 16
DROPOUT = 0.1


class _Branches(nn.ModuleList):
    """One, two and three convolutions that end on the same grid."""

    def __init__(self) -> None:
        low, middle, high = (TYPES * width for width in WIDTHS)
        conv, relu = nn.Conv2d, nn.ReLU
        deepest = conv(STEM, high, 3, 2, 1), relu(), conv(high, high, 3), relu()
        super().__init__(
            [
                conv(STEM, low, 9, 2),
                nn.Sequential(conv(STEM, middle, 5, 2), relu(), conv(middle, middle, 3)),
                nn.Sequential(*deepest, conv(high, high, 3)),
            ]
        )

    def forward(self, maps: Maps) -> Maps:
        return torch.cat([branch(maps) for branch in self], 1)


class _MixedClasses(CapsuleLayer):
    """Children of three widths are padded with zeros to the widest, and so are their weights."""

    def __init__(self, grid: Grid, classes: int, iterations: int) -> None:
        rows = vector_weights(grid.capsules, classes, sum(WIDTHS), CLASS_WIDTH)
        weight = rows[: grid.capsules // len(WIDTHS)].clone()
        super().__init__("class", below=grid, weight=weight, routing=DynamicRouting(iterations))

    def transforms(self) -> Weight:
        parts = self.weight.split(WIDTHS, 2)
        padded = [F.pad(part, (0, 0, 0, WIDTHS[-1] - part.shape[2])) for part in parts]
        return rearrange(padded, "branch (at type) j k h -> (at branch type) j k h", type=TYPES)


class MsCaps(VectorNet):
    random_in_training = True

    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        stem = nn.Sequential(nn.Conv2d(in_channels, STEM, 9), nn.ReLU())
        self.features = Stages({"stem": stem, "three branches": _Branches()}, image_size)
        side = (self.features.size - 17) // 2 + 1
        grid = self.features.grid(side, len(WIDTHS) * TYPES, origin=8, step=2, span=9)
        self.dropout = nn.Dropout1d(DROPOUT)  # of whole capsules
        self.classes = _MixedClasses(grid, num_classes, settings.iterations)

    def primary(self, images: Images, trace: Trace | None, intervention: Intervention) -> Poses:
        branches = self.features(images, trace).float().split([TYPES * w for w in WIDTHS], 1)
        poses = [rearrange(b, "b (type h) y x -> b (y x) type h", type=TYPES) for b in branches]
        padded = torch.cat([F.pad(pose, (0, WIDTHS[-1] - pose.shape[-1])) for pose in poses], 2)
        return self.dropout(squash(padded.flatten(1, 2)))
