"""A small convolutional network that finds named parts, and the loss that teaches it from labels.

A pose is the similarity transform [[a, -b, x], [b, a, y]], with (a, b) = scale × (cos, sin) of the
angle, and (x, y) measured from the image's centre in units of UNIT pixels.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import rearrange
from jaxtyping import Float, Int
from torch import Tensor, nn

from aoc_app.core.grid import Grid
from aoc_app.core.settings.data import SIZES
from aoc_app.core.trace import Trace
from aoc_app.layers.parts import MOST_OF_A_PART, PARTS, THRESHOLD, UNIT
from aoc_app.layers.stages import Stages, conv_block

CHANNELS, STRIDE = 48, 4
OUTPUTS = 5 * len(PARTS)

PartMaps = Float[Tensor, "batch output y x"]


class SceneLabels(NamedTuple):
    """The truth about a batch of scenes. A pose is given as (a, b, x, y)."""

    kind: Int[Tensor, "batch slot"]  # an index into PARTS, or -1 in an empty slot
    part_pose: Float[Tensor, "batch slot 4"]
    owner: Int[Tensor, "batch slot"]  # the class of the part's object, or -1
    object_pose: Float[Tensor, "batch class 4"]  # zeros for a class that is absent

    @property
    def present(self) -> Float[Tensor, "batch class"]:
        return self.object_pose.any(-1).float()


def as_matrix(pose: Float[Tensor, "*capsule 4"]) -> Float[Tensor, "*capsule 2 3"]:
    a, b, x, y = pose.unbind(-1)
    return torch.stack([a, -b, x, b, a, y], -1).unflatten(-1, (2, 3))


class PartDetector(nn.Module):
    """Each cell of a coarse grid reports, for each part, a presence and a pose."""

    centres: Float[Tensor, "cell 2"]

    def __init__(self, *, in_channels: int, image_size: int) -> None:
        super().__init__()
        stages: dict[str, nn.Module] = {
            "stem": conv_block(in_channels, 16),
            "layer 1": conv_block(16, 32, stride=2),
            "layer 2": nn.Sequential(
                conv_block(32, CHANNELS, stride=2), conv_block(CHANNELS, CHANNELS)
            ),
        }
        self.features = Stages(stages, image_size, SIZES)
        self.head = nn.Conv2d(CHANNELS, OUTPUTS, 1)
        side = -(-image_size // STRIDE)
        self.grid = Grid(
            "primary",
            side,
            len(PARTS),
            origin=0,
            step=STRIDE,
            span=3 * STRIDE + 1,
            type_names=PARTS,
        )
        axis = (torch.tensor(self.grid.centres) + 0.5 - image_size / 2) / UNIT
        centres = torch.cartesian_prod(axis, axis).flip(1)  # (x, y), row by row
        self.register_buffer("centres", centres, persistent=False)

    def forward(
        self, images: Float[Tensor, "batch channel y x"], trace: Trace | None
    ) -> tuple[Float[Tensor, "batch channel y x"], PartMaps]:
        features = self.features(images, trace)
        return features, self.head(features).float()

    def read(
        self, maps: PartMaps
    ) -> tuple[Float[Tensor, "batch cell part"], Float[Tensor, "batch cell part 4"]]:
        """Each cell's presence logits and poses. A cell gives a place as an offset from itself."""
        cells = rearrange(maps, "b (part output) y x -> b (y x) part output", part=len(PARTS))
        logit, direction, offset = cells.split([1, 2, 2], -1)
        place = self.centres[:, None] + offset * (STRIDE / UNIT)
        return logit[..., 0], torch.cat([direction, place], -1)

    def capsules(
        self, maps: PartMaps
    ) -> tuple[Float[Tensor, "batch capsule 6"], Float[Tensor, "batch capsule"]]:
        """Poses and logits. Neighbouring cells see the same part, so only peaks stay active."""
        logit, pose = self.read(maps)
        presence = maps[:, ::5]
        highest = rearrange(F.max_pool2d(presence, 3, 1, 1), "b part y x -> b (y x) part")
        found = (logit == highest) & (logit.sigmoid() > THRESHOLD)
        peaks, cells = logit.masked_fill(~found, -torch.inf).topk(MOST_OF_A_PART, 1)
        strongest = torch.full_like(logit, -torch.inf).scatter(1, cells, peaks)
        return as_matrix(pose).flatten(-2).flatten(1, 2), strongest.flatten(1)

    def _nearest(
        self, labels: SceneLabels
    ) -> tuple[Float[Tensor, "batch cell part"], Int[Tensor, "batch cell part"]]:
        """For each cell and part: how many cells away the nearest true one is, and its slot."""
        apart = (labels.part_pose[:, None, :, 2:] - self.centres[:, None]).abs().amax(-1)
        kinds = torch.arange(len(PARTS), device=apart.device)
        other_kind = labels.kind[:, None, None] != kinds[:, None]
        cells, slot = (apart[:, :, None] * (UNIT / STRIDE) + 1e3 * other_kind).min(-1)
        return cells, slot

    def loss(self, maps: PartMaps, labels: SceneLabels) -> Float[Tensor, " batch"]:
        """The cell that holds a part's centre must find it. The next cells may, so they too
        learn its pose. All others must stay silent."""
        (logit, pose), (cells, slot) = self.read(maps), self._nearest(labels)
        holds, near = cells <= 0.5, cells < 1
        presence = F.binary_cross_entropy_with_logits(logit, holds.float(), reduction="none")
        true_pose = labels.part_pose.take_along_dim(slot.flatten(1)[..., None], 1).view_as(pose)
        error = F.smooth_l1_loss(pose, true_pose, reduction="none", beta=0.03).sum(-1)
        return (presence * (holds | ~near) + error * near).sum((1, 2)) / len(PARTS)
