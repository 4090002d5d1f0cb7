"""A user's own `nn.Module`, from images to logits, as a Classifier."""

import copy
import inspect
from collections.abc import Callable
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn

from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.models.base import BatchLogits, Classifier, Images


def _built(build: Callable[..., Any], offered: dict[str, int]) -> nn.Module:
    signature, title = inspect.signature(build), getattr(build, "__name__", "The function")
    arguments = {name: value for name, value in offered.items() if name in signature.parameters}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise UserError(f"{title} can be given {', '.join(offered)}, but: {error}.") from None
    if not isinstance(network := build(**arguments), nn.Module):
        raise UserError(f"{title} must make an nn.Module, not {type(network).__name__}.")
    return network


class PlainModel(Classifier):
    random_in_training = has_unused_parameters = True  # for all that is known of it

    def __init__(
        self,
        *,
        settings: ModelSettings,
        build: Callable[..., Any],
        feature_layer: str | None,
        **data: int,
    ) -> None:
        super().__init__()
        self.network, self.in_channels = _built(build, data), data["in_channels"]
        self._feature_name, self._class_name, self._has_maps = feature_layer, "", False
        if feature_layer is not None:
            names = [name for name, _ in self.network.named_modules() if name]
            check_name("feature layer", feature_layer, names)
        self._try(torch.zeros(2, self.in_channels, *[data["image_size"]] * 2), data["num_classes"])

    @torch.no_grad()
    def _try(self, images: Images, classes: int) -> None:
        """Finds a mistake before a run is made, and the last layer with weights that is used."""
        wanted = f"logits of shape {(len(images), classes)}"
        try:
            logits = self.network.eval()(images)
        except RuntimeError as error:
            raise UserError(
                f"The model cannot take images of {tuple(images.shape)}: {error}"
            ) from error
        if not isinstance(logits, Tensor) or logits.shape != (len(images), classes):
            found = tuple(logits.shape) if isinstance(logits, Tensor) else type(logits).__name__
            raise UserError(f"The model must give {wanted}, not {found}.")
        trial = self._copy()
        for name, part in trial.named_modules():
            if list(part.parameters(recurse=False)):
                part.register_forward_pre_hook(lambda *_, n=name: setattr(self, "_class_name", n))
        trial(images)
        if self._feature_name:
            self._has_maps = self._with_features(images)[1].shape[-1] > 1
        self.network.train()

    def _copy(self) -> nn.Module:
        """For hooks, since tabs share the model. It has the same tensors, so it costs little."""
        tensors = chain(self.network.parameters(), self.network.buffers())
        return copy.deepcopy(self.network, {id(tensor): tensor for tensor in tensors})

    def _with_features(self, images: Images) -> tuple[Tensor, Tensor]:
        network, outputs = self._copy(), []
        layer = network.get_submodule(self._feature_name or "")
        layer.register_forward_hook(lambda _, __, output: outputs.append(output))
        logits = network(images)
        if not outputs or not isinstance(found := outputs[-1], Tensor) or found.ndim not in (2, 4):
            raise UserError(
                f"The feature layer '{self._feature_name}' must be used, and give (batch, feature) "
                "or (batch, channel, y, x)."
            )
        return logits, found if found.ndim == 4 else found[..., None, None]

    @property
    def feature_layer(self) -> nn.Module | None:
        return self.network.get_submodule(self._feature_name or "") if self._has_maps else None

    @property
    def class_layer(self) -> nn.Module:
        return self.network.get_submodule(self._class_name)

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        images = images.contiguous()  # since many models flatten with `view`
        if trace is None or not self._feature_name:
            return self.network(images).float()
        logits, trace.stages["features"] = self._with_features(images)
        return logits.float()
