"""DeepCaps (Rajasegaran et al., 2019): residual cells of convolutional capsules."""

import torch
from einops import rearrange
from torch import nn

from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.capsules import vector_classes
from aoc_app.layers.primary import Maps, as_capsules, as_maps
from aoc_app.layers.routing.dynamic import iterate, squash
from aoc_app.layers.routing.router import Poses
from aoc_app.layers.stages import Stages, conv_block
from aoc_app.models.base import BatchLabels, ClassPoses, Images
from aoc_app.models.baselines.vectors import Reconstructing

STEM, TYPES, WIDTH, CLASS_WIDTH = 128, 32, 8, 32
SIZES = range(28, 33)  # those whose last two grids are 4x4 and 2x2


class _ConvCapsules(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.width = width
        # Batch norm is added here: twelve squashes in a row would shrink every capsule to zero.
        self.conv = conv_block(inputs, TYPES * width, stride)[:2]

    def forward(self, maps: Maps) -> Maps:
        maps = self.conv(maps)
        return as_maps(squash(as_capsules(maps, self.width)), maps.shape[-1])


class _RoutedSkip(nn.Module):
    """Each type's 3x3 neighbourhood votes for every type, with weights that all types share.

    That is the paper's 3-D convolution, whose stride along the channels is one capsule.
    """

    def __init__(self, iterations: int) -> None:
        super().__init__()
        self.iterations, self.conv = iterations, nn.Conv2d(WIDTH, TYPES * WIDTH, 3, padding=1)

    def forward(self, maps: Maps, intervention: Intervention) -> Maps:
        votes = self.conv(rearrange(maps, "b (i k) y x -> (b i) k y x", i=TYPES)).float()
        votes = rearrange(votes, "(b i) (j h) y x -> b (y x) i j h", i=TYPES, j=TYPES)
        with torch.autocast(maps.device.type, enabled=False):
            output = iterate(votes, self.iterations, intervention)[-1].output
        return as_maps(output.flatten(1, 2), maps.shape[-1])


class _Cell(nn.Module):
    def __init__(self, inputs: int, width: int, skip: nn.Module | None = None) -> None:
        super().__init__()
        self.down = _ConvCapsules(inputs, width, stride=2)
        self.series = nn.Sequential(*(_ConvCapsules(TYPES * width, width) for _ in range(2)))
        self.skip = skip or _ConvCapsules(TYPES * width, width)

    def forward(self, maps: Maps, *for_skip: Intervention) -> Maps:
        maps = self.down(maps)
        return self.series(maps) + self.skip(maps, *for_skip)


class DeepCaps(Reconstructing):
    error_weight = 0.4

    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        stages = {
            "stem": conv_block(in_channels, STEM),
            "cell 1": _Cell(STEM, 4),
            "cell 2": _Cell(TYPES * 4, WIDTH),
            "cell 3": _Cell(TYPES * WIDTH, WIDTH),
        }
        self.features = Stages(stages, image_size, SIZES)
        self.last = _Cell(TYPES * WIDTH, WIDTH, _RoutedSkip(settings.iterations))
        grid = self.features.grid(4, TYPES + TYPES // 4, origin=0, step=8, span=15)
        widths = WIDTH, CLASS_WIDTH
        self.classes = vector_classes(grid, num_classes, widths, settings.iterations)
        quarter = (self.features.size + 3) // 4
        self.decoder = nn.Sequential(
            nn.Linear(CLASS_WIDTH, 16 * quarter**2),
            nn.ReLU(),
            nn.Unflatten(1, (16, quarter, quarter)),
            nn.ConvTranspose2d(16, 32, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.ConvTranspose2d(32, 16, 4, stride=2, padding=1),
            nn.ReLU(),
            nn.Conv2d(16, in_channels, 3, padding=1),
            nn.Sigmoid(),
        )

    def primary(self, images: Images, trace: Trace | None, intervention: Intervention) -> Poses:
        third = self.features(images, trace)
        fourth = self.last(third, intervention)
        if trace is not None:
            trace.stages["cell 4"] = fourth
        # Routing does not care where a child lies. So that maps can be drawn, each position of
        # the last cell lends its capsules to the four positions of the third that lie under it.
        spread = rearrange(fourth, "b (dy dx c) y x -> b c (y dy) (x dx)", dy=2, dx=2)
        return squash(as_capsules(torch.cat([third, spread], 1), WIDTH))

    def decode(self, pose: ClassPoses, labels: BatchLabels) -> Images:
        """One decoder serves all classes, so it is not told which."""
        return self.decoder(pose)[..., : self.features.size, : self.features.size]
