"""AOC-Caps (Zhang et al., 2022): attentive octave convolutions, then capsules."""

from functools import partial
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.grid import Grid
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.settings import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.capsules import MatrixCapsules, PrimaryMatrices, PrimaryVectors, VectorClasses
from aoc_app.layers.octave import OctaveLayer
from aoc_app.models.base import Classifier, Images, Logits

CHANNELS, PRIMARY_TYPES, HIDDEN_TYPES, VECTOR_WIDTH = 64, 8, 16, 8
LARGEST_GRID = 16  # of primary capsules


def _halving(inputs: int, outputs: int) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(outputs)


class AocFeatures(nn.Module):
    """The stem, which halves the image, and the AOC layer.

    Past 32 pixels, narrower AOC stages come between them, each halving the grid again.
    """

    def __init__(
        self,
        in_channels: int,
        image_size: int,
        settings: ModelSettings,
        attention: bool,
        max_pool: bool,
    ) -> None:
        super().__init__()
        octave = partial(
            OctaveLayer,
            alpha=settings.alpha,
            cbam_kernel=settings.cbam_kernel,
            attention=attention,
            max_pool=max_pool,
        )
        self.side, self.step, widths = (image_size + 1) // 2, 2, [CHANNELS]
        while self.side > LARGEST_GRID:
            self.side, self.step = (self.side + 1) // 2, 2 * self.step
            widths.insert(0, max(widths[0] // 2, CHANNELS // 4))
        self.stem, self.stem_norm = _halving(in_channels, widths[0])
        self.early = nn.ModuleList(octave(channels=width) for width in widths[:-1])
        self.down = nn.ModuleList(
            nn.Sequential(*_halving(*pair), nn.ReLU()) for pair in pairwise(widths)
        )
        self.octave = octave(channels=CHANNELS)
        self.to(memory_format=torch.channels_last)

    def forward(
        self, images: Images, trace: Trace | None, change: Intervention
    ) -> Float[Tensor, "batch channel y x"]:
        stem = self.stem(2 * images - 1).contiguous(memory_format=torch.channels_last)
        stem = self.stem_norm(stem).relu()
        # Traces and interventions are of the last AOC layer, which every size has.
        for early, down in zip(self.early, self.down, strict=True):
            stem = down(early(stem, None, UNCHANGED))
        merged = self.octave(stem, trace, change)
        if trace is not None:
            trace.stages |= {"stem": stem, "merged": merged}
        return merged


class AocCaps(Classifier):
    """Matrix capsules with EM routing: primary, two convolutional layers, and the classes."""

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: int,
        settings: ModelSettings,
        attention: bool = True,
        max_pool: bool = True,
    ) -> None:
        super().__init__()
        self.features = AocFeatures(in_channels, image_size, settings, attention, max_pool)
        self.primary = PrimaryMatrices(channels=CHANNELS, types=PRIMARY_TYPES)
        side, step = self.features.side, self.features.step
        grid = Grid("primary", side, PRIMARY_TYPES, origin=0, step=step, span=3 * step + 1)
        self.capsules = nn.ModuleDict()
        for name, types, kernel, stride in [
            ("conv1", HIDDEN_TYPES, 3, 2),
            ("conv2", HIDDEN_TYPES, 3, 1),
            ("class", num_classes, None, 1),
        ]:
            self.capsules[name] = layer = MatrixCapsules(
                name,
                below=grid,
                types=types,
                kernel=kernel,
                stride=stride,
                iterations=settings.iterations,
            )
            grid = layer.above

    @property
    def class_layer(self) -> nn.Module:
        return self.capsules["class"]

    def classify(self, images: Images, trace: Trace | None, change: Intervention) -> Logits:
        pose, logit = self.primary(self.features(images, trace, change))
        # Variances and densities need float32, whatever the convolutions use.
        with torch.autocast(images.device.type, enabled=False):
            for layer in self.capsules.values():
                pose, logit = layer(pose, logit, trace, change)
        return logit


class AocCapsDynamic(Classifier):
    """The same features under 8-D vector capsules, routed straight to the classes."""

    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        self.features = AocFeatures(
            in_channels, image_size, settings, attention=True, max_pool=True
        )
        self.primary = PrimaryVectors(channels=CHANNELS, types=PRIMARY_TYPES, width=VECTOR_WIDTH)
        side, step = (self.features.side + 1) // 2, 2 * self.features.step
        grid = Grid("primary", side, PRIMARY_TYPES, origin=0, step=step, span=2 * step + 1)
        self.classes = VectorClasses(
            below=grid, classes=num_classes, width=VECTOR_WIDTH, iterations=settings.iterations
        )

    @property
    def class_layer(self) -> nn.Module:
        return self.classes

    def classify(self, images: Images, trace: Trace | None, change: Intervention) -> Logits:
        pose = self.primary(self.features(images, trace, change))
        with torch.autocast(images.device.type, enabled=False):
            return self.classes(pose, trace, change)
