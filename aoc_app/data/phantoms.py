"""Phantoms: six objects, each a ring, a bar and two discs in its own arrangement.

They come from a seed, so the app needs no network, and each image's true parts are known.
Lengths are in half-widths of the image, y points down, and angles are in radians.
"""

import hashlib
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
from jaxtyping import Float

from aoc_app.core.arrays import Labels, PixelStack
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.dataset import Dataset, TrueParts

PARTS = ("ring", "bar", "disc", "disc")
_UP = np.pi / 2
# Each part's (y, x, angle) on the upright object.
OBJECTS = {
    "face": [(0.0, 0.0, 0), (0.5, 0.0, 0), (-0.42, -0.36, 0), (-0.42, 0.36, 0)],
    "flower": [(-0.42, 0.0, 0), (0.24, 0.0, _UP), (0.26, -0.36, 0), (0.26, 0.36, 0)],
    "cart": [(-0.38, 0.0, 0), (0.06, 0.0, 0), (0.4, -0.28, 0), (0.4, 0.28, 0)],
    "key": [(-0.42, 0.0, 0), (0.24, 0.0, _UP), (0.08, 0.32, 0), (0.48, 0.32, 0)],
    "scales": [(0.36, 0.0, 0), (-0.08, 0.0, 0), (-0.34, -0.44, 0), (-0.34, 0.44, 0)],
    "lifter": [(-0.38, 0.0, 0), (0.06, 0.0, 0), (0.18, -0.52, 0), (0.18, 0.52, 0)],
}
_SHARES = np.array([30, 16, 8, 4, 2, 1])
_COPIES = {"train": 60, "val": 15, "test": 20}  # images for each share
_AT_ONCE = 64
_TURN, _SCALES, _SHIFT = np.pi / 3, (0.8, 1.1), 0.14
_JITTER, _NOISE, _CLUTTER, _FADED = 0.085, 0.1, 0.8, 0.3


@dataclass(frozen=True)
class PhantomScenes:
    """The truth behind a split's images."""

    labels: Labels
    pose: Float[np.ndarray, "image 4"]  # the object's y, x, angle and scale
    parts: Float[np.ndarray, "image part 3"]  # y, x and angle, in the order of PARTS
    brightness: Float[np.ndarray, "image part"]


def _random(split: str, purpose: int) -> np.random.RandomState:
    # The old generator, because NumPy promises that its stream never changes.
    return np.random.RandomState([SPLITS.index(split), purpose])


@cache
def scenes(split: str) -> PhantomScenes:
    random = _random(split, 0)
    labels = random.permutation(np.repeat(np.arange(len(OBJECTS)), _SHARES * _COPIES[split]))
    low, high = zip((-_SHIFT, _SHIFT), (-_SHIFT, _SHIFT), (-_TURN, _TURN), _SCALES, strict=True)
    pose = random.uniform(low, high, (len(labels), 4))
    upright = np.array(list(OBJECTS.values()))[labels]
    upright += random.normal(0, [_JITTER, _JITTER, 3 * _JITTER], upright.shape)
    y, x, angle, scale = pose.T[..., None]
    place = (upright[..., 1] + 1j * upright[..., 0]) * scale * np.exp(1j * angle) + x + 1j * y
    parts = np.stack([place.imag, place.real, upright[..., 2] + angle], -1)
    brightness = random.uniform(0.55, 0.9, parts.shape[:2])
    # In some images one part all but fades away, which makes for mistakes that can be explained.
    faded = np.flatnonzero(random.uniform(size=len(labels)) < _FADED)
    brightness[faded, random.randint(len(PARTS), size=len(faded))] *= 0.15
    return PhantomScenes(labels.astype(np.int64), pose, parts, brightness)


def _true_parts(split: str, size: int) -> TrueParts:
    truth = scenes(split)
    y, x, angle, scale = truth.pose.T
    return TrueParts(
        centres=(truth.parts[..., :2] + 1) * size / 2 - 0.5,
        poses=np.stack([(x + 1 + 1j * (y + 1)) * size / 2, scale * np.exp(1j * angle)], -1),
        clearest_first=np.argsort(-truth.brightness.min(1) * scale, kind="stable"),
        zoom=size / 28,
        outlines=truth.parts,
    )


def _ink(
    kind: str, part: Float[np.ndarray, "image 3"], scale: Float[np.ndarray, " image"], size: int
) -> Float[np.ndarray, "image y x"]:
    """How much of each pixel the part covers, from the distance to its edge."""
    axis = ((np.arange(size) + 0.5) / size * 2 - 1).astype(np.float32)
    y, x, angle, zoom = np.c_[part, scale].astype(np.float32).T[..., None, None]
    dy, dx = (axis[:, None] - y) / zoom, (axis - x) / zoom
    if kind == "bar":
        along = np.abs(dx * np.cos(angle) + dy * np.sin(angle))
        across = dy * np.cos(angle) - dx * np.sin(angle)
        outside = np.sqrt(np.maximum(along - 0.28, 0) ** 2 + across**2) - 0.065
    else:
        radius = np.sqrt(dy**2 + dx**2)
        outside = radius - 0.125 if kind == "disc" else np.abs(radius - 0.19) - 0.05
    return np.clip(0.5 - outside * zoom * size / 2, 0, 1)


def render(split: str, size: int) -> PixelStack:
    truth, random = scenes(split), _random(split, 1)
    count, scale = len(truth.labels), truth.pose[:, 3]
    # A stray disc lies in some of the images.
    stray = random.uniform(-0.8, 0.8, (count, 3))
    strength = random.uniform(0.4, 0.9, count) * (random.uniform(size=count) < _CLUTTER)
    images = np.empty((count, size, size, 1), np.uint8)
    for start in range(0, count, _AT_ONCE):
        rows = slice(start, start + _AT_ONCE)
        canvas = _ink("disc", stray[rows], scale[rows], size) * strength[rows, None, None]
        for index, kind in enumerate(PARTS):
            part = _ink(kind, truth.parts[rows, index], scale[rows], size)
            canvas = np.maximum(canvas, part * truth.brightness[rows, index, None, None])
        canvas += 0.12 + random.normal(0, _NOISE, canvas.shape)
        images[rows, ..., 0] = (np.clip(canvas, 0, 1) * 255).round()
    return images


def load_phantoms(size: int = 28) -> Dataset:
    # Of the recipe rather than the pixels, whose rounding may differ between processors.
    recipe = OBJECTS, _SHARES.tolist(), _COPIES, _TURN, _SCALES, _SHIFT
    mess = _JITTER, _NOISE, _CLUTTER, _FADED
    checksum = hashlib.md5(repr((recipe, mess, size)).encode(), usedforsecurity=False).hexdigest()
    name = "phantoms" if size == 28 else f"phantoms_{size}"
    info = DataInfo(name, name, tuple(OBJECTS), 1, size, checksum, official=True)
    labels = {split: scenes(split).labels for split in SPLITS}
    return Dataset(
        info, labels, partial(render, size=size), read_parts=partial(_true_parts, size=size)
    )
