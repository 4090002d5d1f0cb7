"""AOC-Caps (Zhang et al., 2022): attentive octave convolutions, then capsules."""

from functools import partial
from itertools import pairwise
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.devices import fast_layout
from aoc_app.core.grid import Grid, Window
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Octave, Trace
from aoc_app.layers.capsules import vector_classes
from aoc_app.layers.octave import OctaveLayer
from aoc_app.layers.primary import Maps, PrimaryMatrices, PrimaryVectors
from aoc_app.layers.routing.registry import find_algorithm
from aoc_app.layers.stack import CapsuleStack, Plan
from aoc_app.models.base import BatchLogits, Classifier, Images

CHANNELS, PRIMARY_TYPES, HIDDEN_TYPES, VECTOR_WIDTH = 64, 8, 16, 8
LARGEST_GRID = 16  # of primary capsules


def _halving(inputs: int, outputs: int) -> tuple[nn.Module, nn.Module]:
    return nn.Conv2d(inputs, outputs, 3, stride=2, padding=1, bias=False), nn.BatchNorm2d(outputs)


def _earlier(layer: nn.Module, maps: Maps, trace: Trace | None) -> Maps:
    """An AOC layer before the last. Only a full trace keeps what it computes."""
    if trace is None or trace.brief or not trace.keeps_routing:
        return layer(maps, None, UNCHANGED)
    own = Trace()
    trace.earlier_octaves.append(Octave(own.branches, own.paths))
    return layer(maps, own, UNCHANGED)


class AocFeatures(nn.Module):
    """The stem, which halves the image, and the AOC layer.

    Past 32 pixels, narrower AOC stages come between them, each halving the grid again.
    `extra_layers` more AOC layers come before the last, on its grid.
    Without `octaves`, only the halving convolutions are left.
    """

    def __init__(
        self,
        in_channels: int,
        image_size: int,
        settings: ModelSettings,
        attention: bool = True,
        max_pool: bool = True,
        octaves: bool = True,
        extra_layers: int = 0,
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
        self.early = nn.ModuleList(octave(channels=width) for width in widths[:-1] if octaves)
        self.down = nn.ModuleList(
            nn.Sequential(*_halving(*pair), nn.ReLU()) for pair in pairwise(widths)
        )
        self.extra = nn.ModuleList(octave(channels=CHANNELS) for _ in range(extra_layers))
        self.octave = octave(channels=CHANNELS) if octaves else None
        self.to(memory_format=torch.channels_last)

    def forward(
        self, images: Images, trace: Trace | None = None, intervention: Intervention = UNCHANGED
    ) -> Float[Tensor, "batch channel y x"]:
        stem = fast_layout(self.stem(2 * images - 1))
        stem = self.stem_norm(stem).relu()
        # Interventions are of the last AOC layer, which every size has.
        for stage, down in enumerate(self.down):
            stem = down(_earlier(self.early[stage], stem, trace) if self.early else stem)
        for layer in self.extra:
            stem = _earlier(layer, stem, trace)
        merged = self.octave(stem, trace, intervention) if self.octave else stem
        if trace is not None:
            trace.stages |= {"stem": stem} | ({"merged": merged} if self.octave else {})
        return merged


class AocCaps(Classifier):
    """Matrix capsules: primary, two convolutional layers, and the classes."""

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: int,
        settings: ModelSettings,
        routing: str = "em",
        **features: Any,
    ) -> None:
        super().__init__()
        self.features = AocFeatures(in_channels, image_size, settings, **features)
        self.router = router = find_algorithm(routing).router
        self.primary = PrimaryMatrices(
            channels=CHANNELS, types=PRIMARY_TYPES, activations=router.reads_logits
        )
        side, step = self.features.side, self.features.step
        grid = Grid("primary", side, PRIMARY_TYPES, origin=0, step=step, span=3 * step + 1)
        plans = [
            Plan("conv1", HIDDEN_TYPES, Window(3, stride=2)),
            Plan("conv2", HIDDEN_TYPES, Window(3)),
            Plan("class", num_classes, shared=True),
        ]
        self.capsules = CapsuleStack(grid, plans, router=router, iterations=settings.iterations)

    @property
    def feature_layer(self) -> nn.Module:
        return self.features

    @property
    def batch_normed(self) -> nn.Module:
        return self.features

    @property
    def octave_layer(self) -> OctaveLayer | None:
        return self.features.octave

    @property
    def class_layer(self) -> nn.Module:
        return self.capsules["class"]

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """A model with no extra layers can be grown: they start as the identity, so the larger
        model gives the smaller one's answers until it has been trained."""
        for name, tensor in self.features.extra.state_dict(prefix="features.extra.").items():
            silent = name.endswith("merge_norm.weight")  # its layer then adds nothing to its input
            weights = {name: torch.zeros_like(tensor) if silent else tensor} | weights
        self.load_state_dict(weights)

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        pose, logit = self.primary(self.features(images, trace, intervention))
        return self.capsules(self.router.primary_poses(pose), logit, trace, intervention)


class AocCapsDynamic(Classifier):
    """The same features under 8-D vector capsules, routed straight to the classes."""

    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        self.features = AocFeatures(in_channels, image_size, settings)
        self.primary = PrimaryVectors(channels=CHANNELS, types=PRIMARY_TYPES, width=VECTOR_WIDTH)
        side, step = (self.features.side + 1) // 2, 2 * self.features.step
        grid = Grid("primary", side, PRIMARY_TYPES, origin=0, step=step, span=2 * step + 1)
        self.classes = vector_classes(grid, num_classes, (VECTOR_WIDTH,) * 2, settings.iterations)

    @property
    def feature_layer(self) -> nn.Module:
        return self.features

    @property
    def octave_layer(self) -> OctaveLayer | None:
        return self.features.octave

    @property
    def class_layer(self) -> nn.Module:
        return self.classes

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        pose, logit = self.primary(self.features(images, trace, intervention))
        return self.classes(pose, logit, trace, intervention)[1]
