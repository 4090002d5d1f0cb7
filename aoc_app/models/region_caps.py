"""Region capsules: AOC features, under EM routing from positions to a few regions.

Each region gives evidence for each class, and the logits are the sum of that, plus a bias.
"""

import copy
from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.children import Children
from aoc_app.core.grid import Grid, Window
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Capsules, Trace, Wiring
from aoc_app.layers.octave import OctaveLayer
from aoc_app.layers.regions.evidence import Evidence, RegionEvidence, presence
from aoc_app.layers.regions.painting import as_grid, enlarge, paint_over
from aoc_app.layers.regions.poses import Poses, PositionPoses
from aoc_app.layers.regions.seeding import Emphasis, seed_regions
from aoc_app.layers.routing.regions import RegionRouting
from aoc_app.layers.routing.router import BatchLabels, BatchLogits, Losses
from aoc_app.models.aoc_caps import CHANNELS, AocFeatures
from aoc_app.models.base import Classifier, Images

LAYER = "regions"  # its name in a trace
ROUGHNESS, BALANCE, LOCALITY = 0.35, 0.3, 0.5  # the losses' weights
PAINTED = 4  # one image in so many is also shown with a region painted over

Assignment = Float[Tensor, "batch position region"]


def _in_float32(like: Tensor) -> torch.autocast:
    """Routing's sums and densities need it, whatever the convolutions use."""
    return torch.autocast(like.device.type, enabled=False)


def outline_loss(poses: Poses, assignment: Assignment, common: int) -> Losses:
    """With no masks: the `common` regions should be even within, smooth, and all in use."""
    # The spare ones are left out, or the others would learn to take their positions.
    held = assignment[..., :common].sum(-1, keepdim=True)
    assignment = assignment[..., :common] * (held.detach() / (held + 1e-3))
    mass = assignment.sum(1).unsqueeze(-1) + 1e-3
    # What is left of the poses' variance when each is replaced by its region's mean.
    within = assignment.mT @ poses.square() - (assignment.mT @ poses).square() / mass
    unexplained = within.sum((1, 2)) / poses.shape[1] / (poses.var(1).sum(-1) + 0.05)
    grid = as_grid(assignment)
    roughness = sum(grid.diff(dim=axis).abs().sum(1).mean((1, 2)) for axis in (2, 3))
    use = F.normalize(assignment.mean((0, 1)), p=1, dim=0)
    imbalance = (use * (use * common + 1e-6).log()).sum()
    return unexplained + ROUGHNESS * roughness + BALANCE * imbalance


class RegionCaps(Classifier):
    """`spare` of the regions start at rare things, such as an ink mark."""

    emphasis: Emphasis

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: int,
        settings: ModelSettings,
        regions: int = 7,
        spare: int = 2,
    ) -> None:
        super().__init__()
        self.features = AocFeatures(in_channels, image_size, settings)
        side = self.features.side
        self.poses = PositionPoses(channels=in_channels, side=side)
        width, step = len(self.poses.names), image_size / side
        self.routing = RegionRouting(
            regions=regions, pose=width, iterations=settings.iterations, spare=spare
        )
        self.evidence = RegionEvidence(regions=regions, channels=CHANNELS, classes=num_classes)
        self.register_buffer("emphasis", torch.ones(width))
        self.regions = regions
        self.grid = Grid("primary", side, 1, (step - 1) / 2, step, step, ("position",))

    @property
    def feature_layer(self) -> nn.Module:
        return self.features

    @property
    def batch_normed(self) -> nn.Module:
        return _FeaturesInTraining(self)

    @property
    def octave_layer(self) -> OctaveLayer | None:
        return self.features.octave

    @property
    def class_layer(self) -> nn.Module:
        return self.evidence

    def check_intervention(self, intervention: Intervention, image_size: int) -> None:
        others = replace(intervention, iterations=None, uniform_routing=False)
        super().check_intervention(others, image_size)

    def fit_to_sample(self, images: Images, labels: BatchLabels) -> None:
        layer = copy.deepcopy(self.poses).cpu()  # so that a seed gives the same on any device
        layer.fit(images := images.cpu())
        spare = self.routing.spare
        seeds, emphasis = seed_regions(layer(images), labels.cpu(), layer, self.regions, spare)
        self.poses.load_state_dict(layer.state_dict())
        self.routing.start_at(seeds)
        self.emphasis.copy_(emphasis)

    def assign(
        self, images: Images, trace: Trace | None = None, intervention: Intervention = UNCHANGED
    ) -> Assignment:
        with _in_float32(images):
            poses = self.poses(images)
            if trace is None and intervention is UNCHANGED:
                return self.routing.assign(poses)
            positions, width = poses.shape[1:]
            children = Children(
                poses,
                poses.new_ones(poses.shape[:2]),
                torch.arange(positions, device=poses.device)[None],
                torch.eye(width, device=poses.device).expand(1, self.regions, -1, -1),
                fixed=intervention.fixed_assignment(LAYER),
            )
            steps = self.routing.traced(children, intervention)[2]
        if trace is not None:
            above = self.grid.above(LAYER, types=self.regions, window=Window(self.grid.side))
            trace.routing[LAYER] = steps
            trace.capsules[self.grid.name] = Capsules(poses, children.activation)
            trace.wiring[LAYER] = Wiring(self.grid, above, children.windows, children.weight)
        return steps.assignment[:, -1, 0]

    def cover(self, images: Images, regions: Sequence[int]) -> Float[Tensor, "batch 1 y x"]:
        """The sum of these regions' maps, at the images' size."""
        held = self.assign(images)[..., list(regions)].sum(-1, keepdim=True)
        return enlarge(as_grid(held), images.shape[-1])

    def weigh(self, features: Images, assignment: Assignment) -> Evidence:
        with _in_float32(features):
            return self.evidence(features.to(assignment.dtype), assignment)

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        features = self.features(images, trace, intervention)
        evidence = self.weigh(features, self.assign(images, trace, intervention))
        if trace is not None:
            trace.evidence = evidence
        return self.evidence.logits(evidence)

    @torch.no_grad()
    def paint_some(
        self, images: Images, assignment: Assignment
    ) -> tuple[Images, Float[Tensor, "painted region"]]:
        """The batch's first images, each with a region painted over; and those regions, one-hot.

        A batch is in random order, so evenly spaced draws serve, and a step needs no randomness."""
        count = max(len(images) // PAINTED, 1)
        chance = presence(assignment[:count].mean(1))
        chance[:, self.regions - self.routing.spare :] *= 3  # they are seldom there to be drawn
        draws = (torch.arange(count, device=images.device)[:, None] + 0.5) / count
        drawn = (F.normalize(chance, p=1).cumsum(1) < draws).sum(1, keepdim=True)
        off = (drawn == torch.arange(self.regions, device=images.device)).to(images.dtype)
        cover = as_grid((assignment[:count] * off[:, None]).sum(-1, keepdim=True))
        return paint_over(images[:count], enlarge(cover, images.shape[-1])), off

    def with_penalty(
        self, images: Images, labels: BatchLabels, trace: Trace | None = None
    ) -> tuple[BatchLogits, Losses]:
        """The labels do not move the outlines, which learn from `outline_loss` alone."""
        with _in_float32(images):
            poses = self.poses(images)
            assignment = self.routing.assign(poses)
            common = self.regions - self.routing.spare
            penalty = outline_loss(poses * self.emphasis, assignment, common)
            painted, off = self.paint_some(images, assignment)
        both = torch.cat([assignment, self.assign(painted)]).detach()
        evidence = self.weigh(self.features(torch.cat([images, painted])), both)
        before, after = evidence.split([len(images), len(painted)])
        # CBAM lets every position see the whole image. This keeps evidence local all the same:
        # painting a region over must take away that region's evidence, and no other's.
        gap = after.sum(1) - (before[: len(painted)] * (1 - off[..., None])).sum(1)
        return self.evidence.logits(before), penalty + LOCALITY * gap.square().mean()


class _FeaturesInTraining(nn.Module):
    """Batch norm is measured on what it was trained on, the painted images included."""

    def __init__(self, model: RegionCaps) -> None:
        super().__init__()
        self.model = model
        self.train(model.training)

    def forward(self, images: Images) -> Images:
        painted, _ = self.model.paint_some(images, self.model.assign(images))
        return self.model.features(torch.cat([images, painted]))
