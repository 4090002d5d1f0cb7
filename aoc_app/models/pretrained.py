"""Any image model of timm (Wightman, 2019), under a new linear class layer."""

import difflib
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
import torch.nn.functional as F
from einops import rearrange
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from aoc_app.core.checks import whole_number
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.intervention import Intervention
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.trace import Trace
from aoc_app.layers.primary import Maps
from aoc_app.models.base import BatchLogits, Classifier, Images

INPUT_SIZES = 16, 1024
_UNUSUAL_SEED = 2**31 - 1
_STAGES_SHOWN = 4  # before the last
_BLOCKS_READ = 4  # by a linear head, evenly spaced


def _timm() -> ModuleType:
    try:
        import timm
    except ImportError:
        raise Lacking("Pretrained models need timm. Install it with: pip install timm") from None
    return timm


@cache
def _config(name: str) -> Any:
    """From timm's own list, so that a name in a run can lead to no other file or host."""
    timm = _timm()
    known = timm.list_pretrained()
    if name not in known and not ("." not in name and name in timm.list_models()):
        near = difflib.get_close_matches(name, [*known, *timm.list_models()], 3)
        hint = f"Did you mean {' or '.join(near)}? " if near else ""
        raise UserError(f"timm has no model '{name}'. {hint}timm.list_pretrained() lists them.")
    return timm.get_pretrained_cfg(name, allow_unregistered=True)


def own_size(name: str) -> int:
    """The side of the images that it was pretrained on."""
    return _config(name).input_size[-1]


@cache
def patch_side(name: str) -> int:
    """In pixels, of the largest patches that the model cuts an image into, or 1 if it cuts none.
    At a size that they do not divide, it ignores the right and bottom edges."""
    own, sides = own_size(name), [1]

    def note(layer: nn.Conv2d, inputs: tuple[torch.Tensor, ...]) -> None:
        stride, across = layer.stride[-1], inputs[0].shape[-1]
        cuts = stride > 1 and layer.kernel_size[-1] % stride == 0 and not any(layer.padding)
        if cuts and own % across == 0 and across % stride == 0:
            sides.append(own // across * stride)

    # A few models cannot run without real numbers.
    with suppress(NotImplementedError, RuntimeError), torch.device("meta"):
        model = _create(name, own).eval()
        for layer in model.modules():
            if isinstance(layer, nn.Conv2d):
                layer.register_forward_pre_hook(note)
        model.forward_features(torch.zeros(1, 3, own, own))
    return math.lcm(*sides)


def _tokens(backbone: Any, images: Images, blocks: Sequence[int], watched: nn.Module) -> Maps:
    """Each block's class token, repeated at every position, and then its patch tokens. Only those
    pass through `watched`, since a class token would add the same to all of a Grad-CAM."""
    found = backbone.forward_intermediates(
        images, list(blocks), return_prefix_tokens=True, norm=True, intermediates_only=True
    )
    each = watched(torch.cat([patches for patches, _ in found], 1)).chunk(len(found), 1)
    tokens = [prefix[:, 0, :, None, None].expand_as(each[0]) for _, prefix in found]
    return torch.cat([maps for pair in zip(tokens, each, strict=True) for maps in pair], 1)


@cache
def blocks_to_read(name: str) -> tuple[int, ...]:
    """By a linear head. None but for a transformer that has a class token: its last patch tokens
    hold much less than these, while a convolutional network's last maps serve well."""
    own = own_size(name)
    failures = AssertionError, AttributeError, NotImplementedError, RuntimeError, TypeError
    with suppress(*failures, ValueError), torch.device("meta"):
        model = _create(name, own).eval()
        if model.cls_token is not None:
            ends = torch.linspace(0, len(model.blocks), _BLOCKS_READ + 1, device="cpu").ceil()
            blocks = tuple(sorted({int(end) - 1 for end in ends[1:]}))
            _tokens(model, torch.zeros(1, 3, own, own), blocks, nn.Identity())
            return blocks
    return ()


def _size(name: str, size: int | None) -> int:
    own = own_size(name)  # which checks the name
    return own if size is None else whole_number("The input size", size, *INPUT_SIZES)


def checked_size(name: str, size: int | None) -> int:
    """For a new run. A stored one keeps the size that it was trained at."""
    size = _size(name, size)
    if size != own_size(name) and size % (patch := patch_side(name)):
        below = size // patch * patch
        near = [str(s) for s in (below, below + patch) if INPUT_SIZES[0] <= s <= INPUT_SIZES[1]]
        raise UserError(
            f"{name} reads patches of {patch} pixels, so at {size} it would ignore the edge of "
            f"each image. Give --input-size {' or '.join(near)}."
        )
    return size


def _create(name: str, size: int, **options: Any) -> Any:
    if _config(name).fixed_input_size:  # its position embeddings are resampled to this size
        options["img_size"] = size
    return _timm().create_model(name, num_classes=0, **options)


def _with_weights(name: str, size: int, overlay: dict[str, str | None] | None) -> nn.Module:
    """timm leaves the weights that a file lacks at random, so they are looked for: from one seed,
    they come out the same as with no file."""
    models = []
    for pretrained in (True, False):
        with torch.random.fork_rng([]):
            torch.manual_seed(_UNUSUAL_SEED)
            models.append(
                _create(name, size, pretrained=pretrained, pretrained_cfg_overlay=overlay)
            )
    for (key, loaded), random in zip(
        models[0].named_parameters(), models[1].parameters(), strict=True
    ):
        if torch.equal(loaded, random) and random.min() < random.max() and random.ndim > 1:
            raise ValueError(f"it has no {key}")
    return models[0]


def _loads_at_own_size(name: str, overlay: dict[str, str | None] | None) -> bool:
    with suppress(Exception):
        _with_weights(name, own_size(name), overlay)
        return True
    return False


@contextmanager
def _usable_at(name: str, size: int) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except (
        AssertionError,
        AttributeError,
        IndexError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UserError(f"{name} cannot be used at {size} pixels: {reason}") from error


class Pretrained(Classifier):
    """Images get the backbone's own size and normalisation. Its last feature maps, which for a
    transformer are its patch tokens, are averaged. So every backbone has a Grad-CAM. With `blocks`,
    the maps are those blocks' class and patch tokens."""

    random_in_training = has_unused_parameters = costly = True

    def __init__(
        self,
        *,
        in_channels: int,
        num_classes: int,
        image_size: int,
        settings: ModelSettings,
        name: str,
        input_size: int | None = None,
        blocks: Sequence[int] = (),
    ) -> None:
        super().__init__()
        self.blocks = blocks
        self.name, self.in_channels, self.size = name, in_channels, _size(name, input_size)
        for key in ("mean", "std"):
            self.register_buffer(key, torch.tensor(getattr(_config(name), key)).view(-1, 1, 1))
        self.maps = nn.Identity()  # where Grad-CAM looks
        with _usable_at(name, self.size):
            self.backbone = _create(name, self.size).eval()
            with torch.no_grad():
                width = self.features(torch.zeros(1, in_channels, 1, 1)).shape[1]
        self.classes = nn.Linear(width, num_classes)
        self.train()

    @property
    def feature_layer(self) -> nn.Module:
        return self.maps

    @property
    def class_layer(self) -> nn.Module:
        return self.classes

    def working_side(self, side: int) -> int:
        return self.size

    def _prepared(self, images: Images) -> Images:
        images = F.interpolate(
            images, self.size, mode="bilinear", antialias=images.shape[-1] > self.size
        )
        return (images - self.get_buffer("mean")) / self.get_buffer("std")  # grey becomes colour

    def _as_maps(self, found: torch.Tensor) -> Maps:
        if found.ndim == 3:  # the patches come after any class and register tokens
            side = math.isqrt(found.shape[1] - getattr(self.backbone, "num_prefix_tokens", 0))
            found = rearrange(found[:, -(side**2) :], "batch (y x) c -> batch c y x", y=side)
        elif getattr(self.backbone, "output_fmt", "NCHW") == "NHWC":
            found = rearrange(found, "batch y x c -> batch c y x")
        return found

    def features(self, images: Images) -> Maps:
        if self.blocks:
            return _tokens(self.backbone, self._prepared(images), self.blocks, self.maps)
        found = self.backbone.forward_features(self._prepared(images))
        if isinstance(found, torch.Tensor):
            return self.maps(self._as_maps(found))
        # CrossViT and CoaT have a branch for each scale. They are joined on the coarsest grid.
        branches = [self._as_maps(branch) for branch in found]
        side = min(branch.shape[-1] for branch in branches)
        return self.maps(torch.cat([F.adaptive_avg_pool2d(one, side) for one in branches], 1))

    def _earlier_stages(self, images: Images) -> dict[str, Maps]:
        if not hasattr(self.backbone, "forward_intermediates"):
            return {}
        found = self.backbone.forward_intermediates(self._prepared(images), intermediates_only=True)
        shown = range(0, len(found) - 1, max(math.ceil((len(found) - 1) / _STAGES_SHOWN), 1))
        return {f"stage {i + 1}": found[i] for i in shown}

    def classify(
        self, images: Images, trace: Trace | None, intervention: Intervention
    ) -> BatchLogits:
        maps = self.features(images)
        if trace is not None:
            trace.stages |= ({} if trace.brief else self._earlier_stages(images)) | {
                "features": maps
            }
        return self.classes(maps.mean((2, 3))).float()

    def load_pretrained(self, file: Path | None) -> None:
        """The backbone's weights, from a file or else from the Hugging Face Hub."""
        overlay = {"file": str(file), "hf_hub_id": None, "url": None} if file else None
        try:
            loaded = _with_weights(self.name, self.size, overlay)
        except Exception as error:  # the hub's client and the readers raise nearly anything
            own = own_size(self.name)
            if (
                self.size != own
                and not isinstance(error, OSError)
                and _loads_at_own_size(self.name, overlay)
            ):
                raise UserError(
                    f"timm cannot adapt the weights of {self.name} to {self.size} pixels. "
                    f"Leave out --input-size, for its own {own}."
                ) from error
            reason = str(error).strip().partition("\n")[0].rstrip(":.")[:200]
            if file:
                raise UserError(
                    f"{file} does not hold weights of {self.name}: {reason}."
                ) from error
            page = _config(self.name).hf_hub_id
            advice = f"Download model.safetensors from huggingface.co/{page} elsewhere, and give"
            raise UserError(
                f"The weights of {self.name} could not be fetched: {reason}. "
                f"{advice if page else 'Give'} the file with --weights."
            ) from error
        self.backbone.load_state_dict(loaded.state_dict())


@cache
def flops(name: str, size: int) -> int:
    """Of one image's forward pass, counted without computing it."""
    with _usable_at(name, size), torch.device("meta"), FlopCounterMode(display=False) as counter:
        _create(name, size).eval().forward_features(torch.zeros(1, 3, size, size))
    return counter.get_total_flops()
