"""Primary capsules: feature maps read as poses."""

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.layers.routing.dynamic import squash
from aoc_app.layers.routing.router import Poses, Presences

Maps = Float[Tensor, "batch channel y x"]


def as_capsules(maps: Maps, width: int) -> Poses:
    return rearrange(maps, "b (type pose) y x -> b (y x type) pose", pose=width).float()


def as_maps(pose: Poses, side: int) -> Maps:
    return rearrange(pose, "b (y x type) pose -> b (type pose) y x", y=side, x=side)


def unscored(pose: Poses) -> tuple[Poses, Presences]:
    """For routers that read no logit from the layer below."""
    return pose, pose.new_zeros(pose.shape[:-1])


class PrimaryMatrices(nn.Module):
    """A 4x4 pose for each type at each position, and an activation's logit if `activations`."""

    def __init__(self, *, channels: int, types: int, activations: bool) -> None:
        super().__init__()
        # 1x1 convolutions, written as linear maps so that each pose comes out contiguous.
        self.pose = nn.Linear(channels, types * 16)
        self.logit = nn.Linear(channels, types) if activations else None

    def forward(self, features: Maps) -> tuple[Poses, Presences]:
        positions = rearrange(features, "b channel y x -> b (y x) channel")
        pose = rearrange(self.pose(positions), "b at (type pose) -> b (at type) pose", pose=16)
        if self.logit is None:
            return unscored(pose.float())
        return pose.float(), self.logit(positions).flatten(1).float()


class PrimaryVectors(nn.Module):
    """Squashed vectors from a 3x3 convolution of stride 2."""

    def __init__(self, *, channels: int, types: int, width: int) -> None:
        super().__init__()
        self.width = width
        self.conv = nn.Conv2d(channels, types * width, 3, stride=2, padding=1)

    def forward(self, features: Maps) -> tuple[Poses, Presences]:
        return unscored(squash(as_capsules(self.conv(features), self.width)))
