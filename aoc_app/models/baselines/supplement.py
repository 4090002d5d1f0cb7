"""The networks in the supplement of Chen et al., 2021: two backbones under four routings.

Its Tables 1 and 3 serve dynamic, EM and receptor routing, and Tables 2 and 4 serve IDPA.
The latter have a grid twice as `fine`.
"""

from torch import nn
from torchvision.models.resnet import BasicBlock

from aoc_app.core.grid import Window
from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.primary import as_capsules, unscored
from aoc_app.layers.routing.registry import find_algorithm
from aoc_app.layers.stack import CapsuleStack, Plan
from aoc_app.layers.stages import Stages, conv_block
from aoc_app.models.base import BatchLogits, Classifier, Images

TYPES = 40
MANY_CLASSES = 100  # from here on, the tables' CIFAR-100 column applies, with 6x6 poses


def _resnet_layer(inputs: int, outputs: int, stride: int) -> nn.Module:
    skip = None
    if stride > 1:
        skip = nn.Sequential(
            nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        )
    return nn.Sequential(BasicBlock(inputs, outputs, stride, skip), BasicBlock(outputs, outputs))


def _backbone(kind: str, inputs: int, width: int, stride: int) -> dict[str, nn.Module]:
    if kind == "simple":
        stem = 128 if width == 16 else 256
        return {
            "stem": conv_block(inputs, stem, stride),
            "primary": conv_block(stem, TYPES * width, 2),
        }
    return {
        "stem": conv_block(inputs, 64),
        "layer 1": _resnet_layer(64, 64, stride),
        "layer 2": _resnet_layer(64, 128, 2),
        "primary": nn.Conv2d(128, TYPES * width, 1),
    }


def _coarse_plans(side: int, classes: int, mean_last: bool) -> list[Plan]:
    """The tables give no windows. These are the smallest that give their grids."""
    halved = (side + 1) // 2
    return [
        Plan("conv1", TYPES, Window(1)),
        Plan("conv2", 20, Window(2, stride=2, padding=side % 2)),
        Plan("conv3", 10, Window(2 + halved % 2, stride=2)),
        Plan("class", classes, vector=True, merged=True, uniform=mean_last),
    ]


def _fine_plans(side: int, classes: int, large: bool) -> list[Plan]:
    """The tables give 3x3 windows. These strides and paddings give their grids."""
    second = Window(3, stride=2, padding=1) if side > 16 else Window(3)
    return [
        Plan("conv1", TYPES, Window(3, stride=2, padding=0 if side in (15, 16) else 1)),
        Plan("conv2", 40 if large else 20, second),
        Plan("linear", 20 if large else 10, vector=True),
        Plan("class", classes, vector=True),
    ]


class SupplementNet(Classifier):
    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: int,
        settings: ModelSettings,
        backbone: str,
        routing: str,
        fine: bool,
    ) -> None:
        super().__init__()
        large, self.router = num_classes >= MANY_CLASSES, find_algorithm(routing).router
        self.width = 36 if large else 16
        stride = 1 if fine else 2
        self.features = Stages(_backbone(backbone, in_channels, self.width, stride), image_size)
        step = 2 * stride
        side = -(-self.features.size // step)
        grid = self.features.grid(side, TYPES, origin=0, step=step, span=2 * step + 1)
        # The tables list no activations, and EM needs them.
        scored = self.router.reads_logits
        self.presence = nn.Conv2d(TYPES * self.width, TYPES, 1) if scored else None
        self.capsules = CapsuleStack(
            grid,
            _fine_plans(side, num_classes, large)
            if fine
            else _coarse_plans(side, num_classes, mean_last=backbone == "resnet"),
            router=self.router,
            iterations=settings.iterations,
            width=self.width,
        )

    @property
    def feature_layer(self) -> nn.Module:
        return self.features

    @property
    def class_layer(self) -> nn.Module:
        return self.capsules["class"]

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        maps = self.features(images, trace)
        pose, logit = unscored(as_capsules(maps, self.width))
        if self.presence:
            logit = as_capsules(self.presence(maps), 1)[..., 0]
        return self.capsules(self.router.primary_poses(pose), logit, trace, intervention)
