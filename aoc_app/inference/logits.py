"""A model's answers, for a few images or for a whole split."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from aoc_app.core.arrays import Logits, Pixels, PixelStack
from aoc_app.core.devices import is_out_of_memory, move_to, pick_device, within_memory
from aoc_app.core.errors import UserError
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.progress import ProgressCallback, notes
from aoc_app.core.trace import Trace
from aoc_app.data.augment import as_input
from aoc_app.inference.cache import Arrays
from aoc_app.models.base import Classifier, Images

T = TypeVar("T")
_PIXELS_PER_BATCH = 96 * 28 * 28
_FEW = 32


def on_device(model: Classifier, device: torch.device) -> Classifier:
    """A run's model is shared, so it is copied rather than moved."""
    return model if device.type == "cpu" else move_to(copy.deepcopy(model), device)


def on_free_device(model: Classifier, work: Callable[[Classifier], T], device: str = "auto") -> T:
    """`work(model)` on that device. A card may be full, as while a job trains, and then the work
    begins again on the CPU."""
    if (chosen := pick_device(device)).type != "cpu":
        try:
            return work(on_device(model, chosen))
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            notes.print(f"{chosen} is out of memory, so this goes on with the CPU.")
        finally:
            torch.cuda.empty_cache()  # for jobs, and so that the card does not look busy
    with within_memory("The CPU", "running the model", "Close other programs, and try again."):
        return work(model)


@torch.inference_mode()
def collect(
    model: Classifier,
    images: PixelStack,
    measure: Callable[[Images], dict[str, Tensor]],
    report: ProgressCallback | None = None,
) -> Arrays:
    """Joins what `measure` finds in each batch. `report` is told the share that is done."""
    device = next(model.parameters()).device
    batch = max(_PIXELS_PER_BATCH // model.working_side(images.shape[1]) ** 2, 4)
    found: Arrays = {}
    for start in range(0, len(images), batch):
        inputs = as_input(torch.tensor(images[start : start + batch], device=device))
        for name, tensor in measure(inputs).items():
            part = tensor.cpu().numpy()
            if name not in found:
                # One array: small ones left between the batches would fragment the heap.
                found[name] = np.empty((len(images), *part.shape[1:]), part.dtype)
            found[name][start : start + batch] = part
        if report:
            report(min((start + batch) / len(images), 1))
    return found


def logits_of(
    model: Classifier,
    images: PixelStack,
    report: ProgressCallback | None = None,
    intervention: Intervention = UNCHANGED,
) -> Logits:
    return collect(
        model, images, lambda x: {"logits": model(x, intervention=intervention)}, report
    )["logits"]


def logits_at_once(model: Classifier, images: PixelStack) -> Logits:
    """For a process that then ends. A few images are traced, which needs no fused kernel: loading
    one takes longer than it saves."""
    if len(images) > _FEW:
        return logits_of(model, images)
    return np.stack([trace_image(model, image).logits.numpy() for image in images])


def pooled_features(
    model: Classifier, images: PixelStack, report: ProgressCallback | None = None
) -> Arrays:
    """The last feature maps, averaged over positions, as "pooled"."""

    def measure(batch: Images) -> dict[str, Tensor]:
        return {"pooled": model.trace(batch, brief=True).features.mean((2, 3))}

    return collect(model, images, measure, report)


def check_image(model: Classifier, image: Pixels) -> None:
    # The first convolution, or a model that declares its own.
    first: Any = next((part for part in model.modules() if hasattr(part, "in_channels")), None)
    found = type(image).__name__
    if isinstance(image, np.ndarray):
        square = image.ndim == 3 and image.shape[0] == image.shape[1]
        if (
            square
            and image.dtype == np.uint8
            and (not first or image.shape[2] == first.in_channels)
        ):
            return
        found = f"{image.dtype} of shape {image.shape}"
    shape = f"(side, side, {first.in_channels if first else 'channels'})"
    raise UserError(f"An image must be a uint8 array of shape {shape}, not {found}.")


@torch.no_grad()
def trace_image(
    model: Classifier,
    image: Pixels,
    intervention: Intervention = UNCHANGED,
) -> Trace:
    """Everything the model computes for one image, without a batch axis."""
    check_image(model, image)
    device = next(model.parameters()).device
    return model.trace(as_input(torch.tensor(image[None], device=device)), intervention).of_image(0)
