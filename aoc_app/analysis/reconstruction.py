"""What a decoder draws from a class capsule."""

import numpy as np
import torch
from jaxtyping import Float, UInt8

from aoc_app.core.errors import UserError
from aoc_app.models.base import Classifier
from aoc_app.models.vectors import Reconstructing


@torch.no_grad()
def reconstruct(
    model: Classifier, pose: Float[np.ndarray, " pose"], target: int
) -> UInt8[np.ndarray, "y x channel"]:
    if not isinstance(model, Reconstructing):
        raise UserError("This model has no decoder.")
    drawn = model.decode(torch.tensor(pose[None], dtype=torch.float32), torch.tensor([target]))
    return (255 * drawn[0].movedim(0, -1)).round().byte().numpy()
