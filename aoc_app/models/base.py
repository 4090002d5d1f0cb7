"""What every model offers."""

from collections.abc import Sequence
from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.checks import check_name, whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.trace import Trace
from aoc_app.layers.capsules import CapsuleLayer
from aoc_app.layers.detector import SceneLabels
from aoc_app.layers.octave import OctaveLayer
from aoc_app.layers.routing.router import BatchLabels, BatchLogits, Loss, Losses, Router

Images = Float[Tensor, "batch channel y x"]
ClassPoses = Float[Tensor, "batch pose"]


def erase(images: Images, top: int, left: int, side: int) -> Images:
    """A square takes each image's mean colour. Black would be a new object on most images."""
    erased = images.clone()
    erased[..., top : top + side, left : left + side] = images.mean((-2, -1), keepdim=True)
    return erased


def _parts(name: str, value: object, *parts: str) -> Sequence[Any]:
    if not isinstance(value, tuple | list) or len(value) != len(parts):
        raise UserError(f"`{name}` must be ({', '.join(parts)}), not {value!r}.")
    return value


class Classifier(nn.Module):
    """Images in [0, 1] to logits. `forward` records its internals when it is given a Trace.

    A model defines `classify`, `feature_layer` and `class_layer`. The rest have defaults.
    """

    random_in_training = False  # as with dropout: the same batch gives other gradients each time
    has_unused_parameters = False  # which DistributedDataParallel must then look for
    costly = False  # a pass takes so long that attribution takes fewer steps

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        raise NotImplementedError

    @property
    def feature_layer(self) -> nn.Module | None:
        """The module that gives the last feature maps, which Grad-CAM looks at, if any does."""
        raise NotImplementedError

    @property
    def class_layer(self) -> nn.Module:
        """The last layer, which can be retrained alone."""
        raise NotImplementedError

    @property
    def batch_normed(self) -> nn.Module:
        """As much of the model, from the images up, as holds all its batch norms."""
        return self

    @property
    def octave_layer(self) -> OctaveLayer | None:
        """The AOC layer that traces show and interventions change."""
        return None

    @property
    def capsule_layers(self) -> list[CapsuleLayer]:
        """From the bottom up."""
        return [part for part in self.modules() if isinstance(part, CapsuleLayer)]

    @property
    def capsule_loss(self) -> Loss:
        """What a recipe means by the "capsule" loss: that of the classes' routing algorithm."""
        layers = self.capsule_layers
        return layers[-1].routing.loss if layers else Router.loss

    @torch.no_grad()
    def kernel_name(self) -> str | None:
        """The kernel that trains the widest layer on the model's device, if there is a choice."""
        layers = self.capsule_layers
        if not layers:
            return None
        # The supplement's class layers transform vectors, which no fused kernel takes.
        square = [layer for layer in layers if layer.weight.shape[2:] == (4, 4)]
        widest = max(square or layers, key=lambda layer: layer.above.types)
        return widest.routing.kernel_name(widest.transforms())

    def working_side(self, side: int) -> int:
        """The size at which it works on images of this side, which decides its memory."""
        return side

    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Takes another run's weights."""
        self.load_state_dict(weights)

    def fit_to_sample(self, images: Images, labels: BatchLabels) -> None:
        """Sets what a model reads off the data before its first step, from some of each class."""

    def with_penalty(
        self, images: Images, labels: BatchLabels, trace: Trace | None = None
    ) -> tuple[BatchLogits, Losses | float]:
        """For training: the logits, and a loss of the model's own, such as a decoder's."""
        return self(images, trace), 0.0

    def with_part_labels(self, images: Images, labels: SceneLabels) -> tuple[BatchLogits, Losses]:
        """As `with_penalty`, for a variant that learns from part labels where the data has them."""
        raise NotImplementedError

    def decode(self, pose: ClassPoses, labels: BatchLabels) -> Images:
        """The image that each class capsule describes."""
        raise UserError("This model has no decoder.")

    def check_intervention(self, intervention: Intervention, image_size: int) -> None:
        """Refuse what this model cannot apply, since it would otherwise look like "no effect"."""
        layers, octave = self.capsule_layers, self.octave_layer
        if intervention.uniform_routing and not layers:
            raise UserError("This model has no routing to make uniform.")
        if intervention.iterations and not any(layer.routing.iterations for layer in layers):
            raise UserError("This model has no routing iterations to change.")
        if intervention.silenced is not None:
            name, kinds = _parts("silenced", intervention.silenced, "layer", "type")
            types = {layer.below.name: layer.below.types for layer in layers}
            check_name("layer of children", name, types)
            for kind in kinds if isinstance(kinds, tuple) else [kinds]:
                whole_number(f"A type of {name}", kind, 0, types[name] - 1)
        if intervention.branch_off is not None:
            check_name("branch", intervention.branch_off, octave.branch_outputs if octave else ())
        for gate in intervention.open_gates:
            check_name("gate", gate, octave.gates if octave else ())
        if intervention.erased is not None:
            top, left, side = _parts("erased", intervention.erased, "top", "left", "side")
            whole_number("The erased square's top", top, 0, image_size - 1)
            whole_number("The erased square's left", left, 0, image_size - 1)
            whole_number("The erased square's side", side, 1)

    def forward(
        self, images: Images, trace: Trace | None = None, intervention: Intervention = UNCHANGED
    ) -> BatchLogits:
        if intervention is not UNCHANGED:
            self.check_intervention(intervention, images.shape[-1])
        images = erase(images, *intervention.erased) if intervention.erased else images
        return self.classify(images, trace, intervention)

    def trace(
        self, images: Images, intervention: Intervention = UNCHANGED, *, brief: bool = False
    ) -> Trace:
        trace = Trace(brief=brief)
        trace.logits = self(images, trace, intervention)
        return trace
