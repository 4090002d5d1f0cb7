"""The detector of `parts-caps` under two more convolutions, in place of votes and routing."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.detector import CHANNELS, OUTPUTS, PartDetector, PartMaps, SceneLabels
from aoc_app.layers.parts import PARTS
from aoc_app.layers.routing.router import BatchLogits
from aoc_app.layers.stages import conv_block
from aoc_app.models.base import Classifier, Images

WIDTH = 64


def _where_present(maps: PartMaps) -> PartMaps:
    """Each part's presence, and its pose times that presence: elsewhere a pose means nothing."""
    logit, pose = maps.unflatten(1, (len(PARTS), -1)).split([1, 4], 2)
    return (logit.sigmoid() * torch.cat([torch.ones_like(logit), pose], 2)).flatten(1, 2)


class SmallCnn(Classifier):
    """Where the data has no part labels, the detector's outputs are just more features."""

    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        self.detector = PartDetector(in_channels=in_channels, image_size=image_size)
        self.top = nn.Sequential(conv_block(CHANNELS + OUTPUTS, WIDTH, 2), conv_block(WIDTH, WIDTH))
        self.classes = nn.Linear(WIDTH, num_classes)

    @property
    def feature_layer(self) -> nn.Module:
        return self.top

    @property
    def class_layer(self) -> nn.Module:
        return self.classes

    def _logits_and_maps(self, images: Images, trace: Trace | None) -> tuple[BatchLogits, PartMaps]:
        features, maps = self.detector(images, trace)
        features = self.top(torch.cat([features, _where_present(maps).to(features.dtype)], 1))
        if trace is not None:
            trace.stages["layer 3"] = features
        return self.classes(features.amax((2, 3))).float(), maps

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        return self._logits_and_maps(images, trace)[0]

    def with_part_labels(
        self, images: Images, labels: SceneLabels
    ) -> tuple[BatchLogits, Float[Tensor, " batch"]]:
        logits, maps = self._logits_and_maps(images, None)
        return logits, self.detector.loss(maps, labels)
