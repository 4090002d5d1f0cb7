"""Reads an .npz file in MedMNIST's layout, and says what is wrong with one that is not."""

import hashlib
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from aoc_app.core.errors import UserError
from aoc_app.core.settings import SPLITS, DataInfo
from aoc_app.data.dataset import Dataset, Labels, Pixels

SIZES = range(14, 65)
MOST_CLASSES = 1000
_KEYS = [f"{split}_{part}" for split in SPLITS for part in ("images", "labels")]


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UserError(f"{path} is not a readable .npz file: {error}") from error


def _shape(archive: zipfile.ZipFile, key: str) -> tuple[int, ...]:
    """The shape that an array declares, checked before any of it is allocated."""
    with archive.open(f"{key}.npy") as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
        shape, _, dtype = read(file)
    if dtype.hasobject:
        raise UserError(f"{key} holds pickled Python objects, which are never loaded.")
    if key.endswith("images") and dtype != np.uint8:
        raise UserError(f"{key} must hold uint8 pixels, not {dtype}.")
    if np.prod(shape, dtype=float) * dtype.itemsize > archive.getinfo(f"{key}.npy").file_size:
        raise UserError(f"{key} declares the shape {shape} but holds less data than that.")
    return shape


def _array(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    with archive.open(f"{key}.npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def _image_shape(archive: zipfile.ZipFile, split: str) -> tuple[int, int, int]:
    """The count, side and channels of a split's images."""
    shape = _shape(archive, f"{split}_images")
    if len(shape) < 3 or shape[1] != shape[2] or shape[3:] not in [(), (1,), (3,)]:
        raise UserError(
            f"{split}_images has the shape {shape}. "
            "It must be (count, side, side), or (count, side, side, 3) for colour."
        )
    if shape[1] not in SIZES:
        raise UserError(f"images must be {SIZES[0]} to {SIZES[-1]} pixels wide, not {shape[1]}.")
    if not shape[0]:
        raise UserError(f"{split}_images is empty.")
    return shape[0], shape[1], 3 if shape[3:] == (3,) else 1


def _labels(archive: zipfile.ZipFile, split: str, count: int) -> Labels:
    key = f"{split}_labels"
    shape = _shape(archive, key)
    if not shape or shape[1:] not in [(), (1,)]:
        raise UserError(f"{key} has the shape {shape}. It must hold one class number an image.")
    if shape[0] != count:
        raise UserError(f"{split} has {count} images but {shape[0]} labels.")
    labels = _array(archive, key).ravel()
    if labels.dtype.kind not in "biuf" or not np.isin(labels, range(MOST_CLASSES)).all():
        raise UserError(f"{key} must hold whole numbers from 0 to {MOST_CLASSES - 1}.")
    return labels.astype(np.int64)


def read_npz(path: Path) -> Dataset:
    """The file's dataset, with numbers for class names."""
    with _archive(path) as archive:
        if missing := [key for key in _KEYS if f"{key}.npy" not in archive.namelist()]:
            raise UserError(f"it lacks {', '.join(missing)}.")
        shapes = {split: _image_shape(archive, split) for split in SPLITS}
        if len(kinds := {shape[1:] for shape in shapes.values()}) > 1:
            raise UserError("its splits differ in image size or in channels.")
        labels = {split: _labels(archive, split, shapes[split][0]) for split in SPLITS}
        if len(np.unique(labels["train"])) < 2:
            raise UserError("train_labels holds only one class, and a classifier needs two.")
        with path.open("rb") as file:
            checksum = hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False))
    size, channels = kinds.pop()
    names = tuple(f"class {i}" for i in range(1 + max(part.max() for part in labels.values())))
    info = DataInfo(path.stem, str(path), names, channels, size, checksum.hexdigest(), False)

    def read_images(split: str) -> Pixels:
        with _archive(path) as archive:
            return _array(archive, f"{split}_images").reshape(-1, size, size, channels)

    return Dataset(info, labels, read_images)
