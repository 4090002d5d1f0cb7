"""The dataset `shapes`: one whole object an image, from a seed."""

import hashlib
from functools import cache

import numpy as np

from aoc_app.core.arrays import Labels
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.dataset import Dataset, TrueParts
from aoc_app.data.shapes.geometry import COLOURS, OBJECTS, OUTLINES, SIZE
from aoc_app.data.shapes.rendering import render
from aoc_app.data.shapes.scenes import (
    NONE,
    TURNED,
    Random,
    Scenes,
    one_object,
    scrambled,
    two_objects,
)

_PER_CLASS = {"train": 1000, "val": 100, "test": 200}


def _random(split: str, purpose: int) -> Random:
    return Random([SPLITS.index(split), purpose, 1])


def _labels(split: str) -> Labels:
    in_order = np.arange(len(OBJECTS), dtype=np.int64).repeat(_PER_CLASS[split])
    return _random(split, 0).permutation(in_order)


@cache
def split_scenes(split: str) -> Scenes:
    """The truth behind a split's images."""
    return one_object(_random(split, 1), _labels(split))


@cache
def probe_scenes(split: str) -> dict[str, Scenes]:
    """The split itself, and as many scenes of each kind that no split holds."""
    labels = _labels(split)
    return {
        "upright": split_scenes(split),
        "turned": one_object(_random(split, 2), labels, TURNED),
        "two objects": two_objects(_random(split, 3), len(labels)),
        "scrambled": scrambled(_random(split, 4), len(labels)),
    }


def _true_parts(split: str) -> TrueParts:
    scenes = split_scenes(split)
    places = scenes.pose[scenes.owner != NONE, 0].reshape(len(scenes), -1)  # without the strays
    centres = np.stack([places.imag, places.real], -1) - 0.5
    poses = scenes.object_pose[scenes.present]
    return TrueParts(centres, poses, np.arange(len(scenes)), scenes=scenes)


def load_shapes(size: int = SIZE) -> Dataset:
    # Of the recipe rather than the pixels, whose rounding may differ between processors.
    recipe = repr((OUTLINES, COLOURS, OBJECTS, _PER_CLASS)).encode()
    checksum = hashlib.md5(recipe, usedforsecurity=False).hexdigest()
    info = DataInfo("shapes", "shapes", tuple(OBJECTS), 3, size, checksum, official=True)
    labels = {split: _labels(split) for split in SPLITS}
    return Dataset(info, labels, lambda split: render(split_scenes(split)), read_parts=_true_parts)
