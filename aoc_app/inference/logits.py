"""A model's answers, for a few images or for a whole split."""

import copy
from collections.abc import Callable

import numpy as np
import torch
from jaxtyping import Float, UInt8

from aoc_app.core.trace import Trace
from aoc_app.data.augment import as_input
from aoc_app.data.dataset import Pixels
from aoc_app.models.base import Classifier

Report = Callable[[float], object]
_PIXELS_A_BATCH = 96 * 28 * 28


def on_device(model: Classifier, device: torch.device) -> Classifier:
    """A run's model is shared, so it is copied rather than moved."""
    return model if device.type == "cpu" else copy.deepcopy(model).to(device)


@torch.inference_mode()
def logits_of(
    model: Classifier, images: Pixels, report: Report | None = None
) -> Float[np.ndarray, "image class"]:
    """`report` is told the share of the images that is done."""
    device = next(model.parameters()).device
    batch = max(_PIXELS_A_BATCH // images.shape[1] ** 2, 1)
    found = np.empty((0, 0), np.float32)
    for start in range(0, len(images), batch):
        logits = model(as_input(torch.tensor(images[start : start + batch], device=device)))
        if not start:
            # One array: small ones left between the batches would fragment the heap.
            found = np.empty((len(images), logits.shape[1]), np.float32)
        found[start : start + batch] = logits.cpu().numpy()
        if report:
            report(min((start + batch) / len(images), 1))
    return found


@torch.no_grad()
def trace_image(model: Classifier, image: UInt8[np.ndarray, "y x channel"]) -> Trace:
    """Everything the model computes for one image, without a batch axis."""
    device = next(model.parameters()).device
    return model.trace(as_input(torch.tensor(image[None], device=device))).of_image(0)
