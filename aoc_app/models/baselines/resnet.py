"""ResNets (He et al., 2016), from torchvision."""

from torch import nn
from torchvision import models

from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.data import SIZES
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.stages import PAPER_SIZES, Stages, conv_block
from aoc_app.models.base import BatchLogits, Classifier, Images


class ResNet(Classifier):
    """As in MedMNIST, small images get a 3x3 stem of stride 1 and no first pooling."""

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: int,
        settings: ModelSettings,
        depth: int,
    ) -> None:
        super().__init__()
        net = models.get_model(f"resnet{depth}", num_classes=num_classes)
        stem = conv_block(in_channels, 64)
        if image_size > PAPER_SIZES[-1]:
            stem[0] = nn.Conv2d(in_channels, 64, 7, stride=2, padding=3, bias=False)
            stem.append(net.maxpool)
        layers = {f"layer {i}": net.get_submodule(f"layer{i}") for i in range(1, 5)}
        self.features = Stages({"stem": stem, **layers}, image_size, SIZES)
        self.classes = net.fc

    @property
    def feature_layer(self) -> nn.Module:
        return self.features

    @property
    def class_layer(self) -> nn.Module:
        return self.classes

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        return self.classes(self.features(images, trace).mean((2, 3))).float()
