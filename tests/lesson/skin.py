"""The region network and the photographs that the chapters on skin show."""

from functools import cache

import torch

from aoc_app import load_run
from aoc_app.lesson.skin import edits, measured
from aoc_app.lesson.skin.weights import RUN

PHOTOGRAPHS = measured.as_images(measured.stored_photographs())


@cache
def model():
    return load_run(RUN).model


@torch.no_grad()
def trace(images=PHOTOGRAPHS, **switches):
    return edits.switched(model(), **switches).trace(images)


def disc(x, y, radius):
    """The pixels whose centres a brush covers."""
    centres = torch.arange(28) + 0.5
    return torch.hypot(centres - x, centres[:, None] - y) <= radius


def with_dot(images, x, y):
    return torch.where(disc(x, y, 0.75), torch.tensor([0.15, 0.1, 0.1])[:, None, None], images)


def with_patch(images, x, y):
    soft = edits.blurred(disc(x, y, 2.9).float()[None, None], 1)
    return images * (1 - soft * torch.tensor([0.45, 0.58, 0.58])[:, None, None])
