"""Batches for a model, and random changes to them that keep the label."""

import math

import torch
import torch.nn.functional as F
from jaxtyping import Float, UInt8
from torch import Tensor

from aoc_app.core.settings.data import DataInfo
from aoc_app.models.base import Images

NOISE_PER_IMAGE = 10  # how many random numbers one image's augmentation uses
TILT, ZOOM, SHIFT, _CONTRAST, _BRIGHTNESS, _TINT = 0.2, 0.15, 0.14, 0.2, 0.08, 0.03


def as_input(pixels: UInt8[Tensor, "batch y x channel"]) -> Images:
    return pixels.permute(0, 3, 1, 2) / 255


def augment(
    images: Images, noise: Float[Tensor, "batch noise"], data: DataInfo, jitter: float = 1.0
) -> Images:
    """`noise` is uniform in [-1, 1]. Passing it in makes a step repeatable on any device.
    `jitter` scales every change but the turn and the mirror image."""
    angle, flip, noise = noise[:, 0], noise[:, 2], jitter * noise
    _, zoom, _, dx, dy, contrast, brightness = noise[:, :7].unbind(1)
    angle = angle * (math.pi if data.turn else TILT)
    scale = (ZOOM * zoom).exp()
    cos, sin = scale * angle.cos(), scale * angle.sin()
    side = torch.where(flip < 0, -1, 1) if data.mirror else 1
    transform = torch.stack([side * cos, -sin, SHIFT * dx, side * sin, cos, SHIFT * dy], 1)
    # Written out because affine_grid copies from the host, which a CUDA graph cannot hold.
    axis = (torch.arange(data.size, device=images.device) + 0.5) * (2 / data.size) - 1
    of_x, of_y, shift = transform.view(-1, 1, 1, 2, 3).unbind(-1)
    grid = of_x * axis[:, None] + of_y * axis[:, None, None] + shift
    images = F.grid_sample(images, grid, "bicubic", "reflection", align_corners=False)
    mean = images.mean((1, 2, 3), keepdim=True)
    light = _BRIGHTNESS * brightness[:, None] + _TINT * noise[:, 7 : 7 + data.channels]
    gain = (_CONTRAST * contrast).exp().view(-1, 1, 1, 1)
    return ((images - mean) * gain + mean + light[..., None, None]).clamp(0, 1)
