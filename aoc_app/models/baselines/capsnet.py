"""CapsNet with dynamic routing and a decoder (Sabour et al., 2017)."""

import torch
from torch import nn

from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.capsules import vector_classes
from aoc_app.layers.primary import as_capsules
from aoc_app.layers.routing.dynamic import squash
from aoc_app.layers.routing.router import Poses
from aoc_app.layers.stages import Stages
from aoc_app.models.base import BatchLabels, ClassPoses, Images
from aoc_app.models.baselines.vectors import Reconstructing

TYPES, PRIMARY_WIDTH, CLASS_WIDTH = 32, 8, 16


class CapsNet(Reconstructing):
    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        stages: dict[str, nn.Module] = {
            "stem": nn.Sequential(nn.Conv2d(in_channels, 256, 9), nn.ReLU()),
            "primary": nn.Conv2d(256, TYPES * PRIMARY_WIDTH, 9, stride=2),
        }
        self.features = Stages(stages, image_size)
        size = self.features.size
        grid = self.features.grid((size - 17) // 2 + 1, TYPES, origin=8, step=2, span=9)
        widths = PRIMARY_WIDTH, CLASS_WIDTH
        self.classes = vector_classes(grid, num_classes, widths, settings.iterations)
        self.decoder = nn.Sequential(
            nn.Linear(num_classes * CLASS_WIDTH, 512),
            nn.ReLU(),
            nn.Linear(512, 1024),
            nn.ReLU(),
            nn.Linear(1024, in_channels * size**2),
            nn.Sigmoid(),
            nn.Unflatten(1, (in_channels, size, size)),
        )
        self.error_weight = 0.0005 * in_channels * size**2  # the paper sums over the pixels

    def primary(self, images: Images, trace: Trace | None, intervention: Intervention) -> Poses:
        return squash(as_capsules(self.features(images, trace), PRIMARY_WIDTH))

    def decode(self, pose: ClassPoses, labels: BatchLabels) -> Images:
        """The decoder has a place for every class's capsule, and the others are left at zero."""
        chosen = labels[:, None] == torch.arange(self.classes.above.types, device=labels.device)
        return self.decoder((chosen[..., None] * pose[:, None]).flatten(1))
