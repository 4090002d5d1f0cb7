"""Plain convolutional backbones, as named stages that a trace can show."""

import torch
import torch.nn.functional as F
from torch import nn

from aoc_app.core.devices import fast_layout
from aoc_app.core.grid import Grid
from aoc_app.core.trace import Trace
from aoc_app.layers.primary import Maps

PAPER_SIZES = range(28, 41)  # the images that the papers' networks were laid out for


def conv_block(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, 3, stride, padding=1, bias=False)
    return nn.Sequential(conv, nn.BatchNorm2d(outputs), nn.ReLU())


class Stages(nn.ModuleDict):
    """An image whose side is not among `sizes` is resized to the nearest that is."""

    def __init__(
        self, stages: dict[str, nn.Module], image_size: int, sizes: range = PAPER_SIZES
    ) -> None:
        super().__init__(stages)
        self.size = min(max(image_size, sizes[0]), sizes[-1])
        self.zoom = image_size / self.size
        self.to(memory_format=torch.channels_last)

    def grid(self, side: int, types: int, *, origin: float, step: float, span: float) -> Grid:
        """The primary capsules' grid, given in the resized image's pixels."""
        zoom = self.zoom
        return Grid("primary", side, types, (origin + 0.5) * zoom - 0.5, step * zoom, span * zoom)

    def resized(self, images: Maps) -> Maps:
        if images.shape[-1] == self.size:
            return images
        return F.interpolate(images, self.size, mode="bilinear", antialias=True)

    def forward(self, images: Maps, trace: Trace | None) -> Maps:
        maps = 2 * self.resized(images) - 1
        for name, stage in self.items():
            maps = fast_layout(stage(maps))
            if trace is not None:
                trace.stages[name] = maps
        return maps
