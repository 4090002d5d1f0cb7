"""A capsule network whose capsules are named parts and whole objects, with poses that can be drawn.

A detector finds the parts. One layer of EM routing groups them into objects.
"""

from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.children import Children
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.capsules import CapsuleLayer
from aoc_app.layers.detector import PartDetector, SceneLabels, as_matrix
from aoc_app.layers.parts import MOST_OF_A_PART, PARTS, VARIANCE_PRIOR
from aoc_app.layers.routing.em import EmRouting
from aoc_app.layers.routing.router import (
    BatchLogits,
    Losses,
    ParentLogits,
    ParentPoses,
    Poses,
    Presences,
    Weight,
)
from aoc_app.models.base import Classifier, Images


class _FewChildren(EmRouting):
    """Nearly all of the grid's capsules are inactive, and an inactive child changes nothing."""

    def __init__(self, *, parents: int, iterations: int) -> None:
        super().__init__(
            parents=parents,
            iterations=iterations,
            variance_prior=VARIANCE_PRIOR,
            absolute_cost=True,
            spherical=True,
        )
        nn.init.constant_(self.beta_a, -5.0)  # an object with no parts is absent
        caveat = "This model was taught its parts, and each object's pose, from labels."
        self.description = replace(self.description, caveat=caveat)

    def as_children(self, pose: Poses, logit: Presences, *, fused: bool) -> tuple[Poses, Presences]:
        return pose, logit.sigmoid()  # a layer norm would spoil the transform

    def stores_votes(self, children: Children) -> bool:
        return False

    def forward(
        self, children: Children, intervention: Intervention = UNCHANGED
    ) -> tuple[ParentPoses, ParentLogits]:
        """Routes only the strongest cells of each part, which include all the active ones."""
        activation, cells = children.activation.unflatten(1, (-1, len(PARTS))).topk(
            MOST_OF_A_PART, 1
        )
        pose = children.pose.unflatten(1, (-1, len(PARTS))).take_along_dim(cells[..., None], 1)
        few = children._replace(
            pose=pose.flatten(1, 2),
            activation=activation.flatten(1),
            windows=children.windows[:, : MOST_OF_A_PART * len(PARTS)],
        )
        return super().forward(few, intervention)


class _Objects(CapsuleLayer):
    """`weight[part, object]` is the object's pose as seen from the part, as (a, b, x, y)."""

    def transforms(self) -> Weight:
        matrix = as_matrix(self.weight)
        last_row = F.pad(torch.ones_like(matrix[..., :1, :1]), (2, 0))
        return torch.cat([matrix, last_row], -2)

    def vote_loss(self, labels: SceneLabels) -> Losses:
        """A true part's vote for its own object should be that object's true pose. Agreement
        alone would leave the votes' frame free, and they could not be drawn."""
        owned, owner = labels.owner >= 0, labels.owner.clamp(min=0)
        votes = as_matrix(labels.part_pose) @ self.transforms()[labels.kind, owner]
        truth = as_matrix(labels.object_pose.take_along_dim(owner[..., None], 1))
        error = F.smooth_l1_loss(votes, truth, reduction="none", beta=0.03)
        return (error.sum((-2, -1)) * owned).sum(1)


class PartsCaps(Classifier):
    def __init__(
        self, *, in_channels: int, num_classes: int, image_size: int, settings: ModelSettings
    ) -> None:
        super().__init__()
        self.detector = PartDetector(in_channels=in_channels, image_size=image_size)
        self.objects = _Objects(
            "class",
            below=self.detector.grid,
            weight=0.3 * torch.randn(len(PARTS), num_classes, 4),
            routing=_FewChildren(parents=num_classes, iterations=settings.iterations),
        )

    @property
    def feature_layer(self) -> nn.Module:
        return self.detector.features

    @property
    def class_layer(self) -> nn.Module:
        return self.objects

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        _, maps = self.detector(images, trace)
        return self.objects(*self.detector.capsules(maps), trace, intervention)[1]

    def with_part_labels(
        self, images: Images, labels: SceneLabels
    ) -> tuple[BatchLogits, Float[Tensor, " batch"]]:
        _, maps = self.detector(images, None)
        # Detached, so that the detector reports parts and cannot learn to hint at the class.
        _, logits = self.objects(*self.detector.capsules(maps.detach()), None, UNCHANGED)
        with torch.autocast(images.device.type, enabled=False):
            return logits, self.detector.loss(maps, labels) + self.objects.vote_loss(labels)
