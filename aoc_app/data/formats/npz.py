"""Reads an .npz file in or near MedMNIST's layout, and says what is wrong with one that is not."""

import hashlib
import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import IO

import numpy as np
from PIL import Image

from aoc_app.core.arrays import ClassNames, Labels, Pixels, PixelStack, Range
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import MOST_CLASSES, SIZES, SPLITS, DataInfo, Scaling
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.archives import open_archive
from aoc_app.data.formats.images import Original, squeeze
from aoc_app.data.formats.limits import MOST_FILES, MOST_PIXELS
from aoc_app.data.formats.ranges import (
    NO_WINDOW,
    USUAL_WHITES,
    Spread,
    check_visible,
    eight_bit,
    full_range,
    robust_range,
    set_range,
    spread_of,
    window_range,
)
from aoc_app.data.formats.tables import class_key, split_named

IN_MEMORY = 1 << 30  # bytes of images; a larger file is unpacked once and mapped from disk
DEFAULT_SIZE = 28
_CHUNK = 32 << 20
_SAMPLE = 1000  # images whose values are looked at closely
_NAMES = "class_names.npy"
_ORDINARY = ((0, 1), (0, 255))  # the ranges of ordinary pictures


@dataclass(frozen=True)
class Header:
    """What an array declares, which is checked before any of it is allocated."""

    member: str
    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype

    @property
    def key(self) -> str:
        return self.member.removesuffix(".npy")

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(frozen=True)
class SplitArrays:
    images: Header
    labels: Labels


def _read_header(file: IO[bytes], member: str) -> Header:
    first = np.lib.format.read_magic(file) == (1, 0)
    read = np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0
    return Header(member, *read(file))


def _header(archive: zipfile.ZipFile, member: str) -> Header:
    with archive.open(member) as file:
        header = _read_header(file, member)
    if header.dtype.hasobject:
        raise UserError(f"{header.key} holds pickled Python objects, which are never loaded.")
    if header.dtype.kind not in "biuf":
        raise UserError(f"{header.key} must hold numbers, not {header.dtype}.")
    if header.bytes > archive.getinfo(member).file_size or min(header.shape, default=0) < 0:
        raise UserError(
            f"{header.key} declares the shape {header.shape} but holds less data than that."
        )
    return header


def chunks(archive: zipfile.ZipFile, header: Header) -> Iterator[np.ndarray]:
    """The array, a few rows at a time."""
    count, *row = header.shape
    with archive.open(header.member) as file:
        if header.fortran:  # its rows do not lie together
            yield np.lib.format.read_array(file, allow_pickle=False)
            return
        _read_header(file, header.member)
        each = header.bytes // count
        for start in range(0, count, step := max(_CHUNK // each, 1)):
            yield np.frombuffer(file.read(each * min(step, count - start)), header.dtype).reshape(
                -1, *row
            )


def channels_last(images: np.ndarray) -> np.ndarray:
    if images.ndim == 3:
        return images[..., None]
    return images if images.shape[3] in (1, 3, 4) else np.moveaxis(images, 1, 3)


def image_shape(header: Header) -> tuple[int, int, int]:
    """Height, width and channels."""
    shape = header.shape
    if len(shape) == 3 or (len(shape) == 4 and {shape[1], shape[3]} & {1, 3, 4}):
        height, width, channels = channels_last(np.broadcast_to(0, (0, *shape[1:]))).shape[1:]
        if min(height, width) > 4 and height * width <= MOST_PIXELS:
            return height, width, channels
    raise UserError(
        f"{header.key} has the shape {shape}. It must be (count, height, width), "
        "with or without an axis of 1, 3 or 4 channels."
    )


def _labels(archive: zipfile.ZipFile, header: Header, split: str, count: int) -> Labels:
    if len(header.shape) not in (1, 2) or not 0 < math.prod(header.shape[1:]) <= MOST_CLASSES:
        raise UserError(
            f"{header.key} has the shape {header.shape}. It must hold one label an image."
        )
    if header.shape[0] != count:
        raise UserError(f"{split} has {count} images but {header.shape[0]} labels.")
    labels = np.concatenate(list(chunks(archive, header))).reshape(count, -1)
    if labels.shape[1] > 1:
        one_hot = np.isin(labels, (0, 1)).all(1) & (labels.sum(1) == 1)
        if not one_hot.all():
            raise UserError(
                f"row {one_hot.argmin()} of {header.key} is not one-hot, with a single 1."
            )
        labels = labels.argmax(1)
    if not np.isin(labels, range(MOST_CLASSES)).all():
        raise UserError(f"{header.key} must hold whole numbers from 0 to {MOST_CLASSES - 1}.")
    return labels.ravel().astype(np.int64)


def read_parts(archive: zipfile.ZipFile) -> dict[str, SplitArrays]:
    """The splits that the file has."""
    members: dict[tuple[str | None, str], str] = {}
    for member in archive.namelist():
        prefix, _, kind = member.lower().removesuffix(".npy").rpartition("_")
        members[split_named(prefix), kind] = member
    parts = {}
    for split in SPLITS:
        found = [members.get((split, kind)) for kind in ("images", "labels")]
        if found[0] and found[1]:
            images, labels = _header(archive, found[0]), _header(archive, found[1])
            image_shape(images)
            if images.shape[0] > MOST_FILES:
                raise UserError(f"{images.key} holds more than the limit of {MOST_FILES:,} images.")
            if images.shape[0]:
                parts[split] = SplitArrays(images, _labels(archive, labels, split, images.shape[0]))
        elif any(found):
            raise UserError(f"it lacks {split}_{'labels' if found[0] else 'images'}.")
    if not parts:
        raise UserError("it lacks train_images and train_labels.")
    if len({image_shape(part.images) for part in parts.values()}) > 1:
        raise UserError("its splits differ in image size or in channels.")
    return parts


def numbered_classes(parts: dict[str, SplitArrays]) -> tuple[str, ...]:
    return tuple(f"class {i}" for i in range(1 + max(p.labels.max() for p in parts.values())))


def class_names(archive: zipfile.ZipFile, parts: dict[str, SplitArrays]) -> ClassNames:
    """Those in the file's `class_names`, or else "class 0", "class 1" and so on."""
    numbered = numbered_classes(parts)
    if _NAMES not in archive.namelist():
        return numbered
    with archive.open(_NAMES) as file:
        header = _read_header(file, _NAMES)
        if header.dtype.kind not in "US":  # such as a pickle, which is never loaded
            return numbered
        if len(header.shape) != 1 or not len(numbered) <= header.shape[0] <= MOST_CLASSES:
            raise UserError(f"class_names must name each label, from 0 to {len(numbered) - 1}.")
        texts = np.frombuffer(file.read(header.bytes), header.dtype).tolist()
    names = tuple(
        (t.decode(errors="replace") if isinstance(t, bytes) else t).strip() for t in texts
    )
    if len(set(map(class_key, names)) - {""}) < header.shape[0]:
        raise UserError("class_names holds a name twice, or an empty one.")
    return names


def _picture(image: Pixels) -> Image.Image:
    """A fourth channel need not be opacity, so it counts only where the others are blank."""
    picture = Image.fromarray(image.squeeze())
    if picture.mode == "RGBA" and (image[..., :3] == image[0, 0, :3]).all():
        return Original(picture.convert("RGB"), picture.getchannel("A")).image
    return picture


class ConvertedImages:
    """A file's images as squares of 8 bits, one at a time, each with its split and label."""

    def __init__(
        self,
        archive: zipfile.ZipFile,
        size: int | None,
        run: Scaling | None = None,
        window: tuple[float, float] | None = None,
    ) -> None:
        """`run` is the scaling of a run that is to be scored on them."""
        self.archive, self.parts, self._run = archive, read_parts(archive), run
        self.class_names, self._window = class_names(archive, self.parts), window
        self._headers = [part.images for part in self.parts.values()]
        height, width, channels = image_shape(self._headers[0])
        self.size = size or (height if height == width and height in SIZES else DEFAULT_SIZE)
        self.channels = min(channels, 3)
        self.count = sum(header.shape[0] for header in self._headers)
        self._plain = all(header.dtype == np.uint8 for header in self._headers)
        if window and self._plain:
            raise UserError(NO_WINDOW)
        whole = len(self.parts) == len(SPLITS)
        self.unchanged = self._plain and whole and height == width == self.size

    @cached_property
    def _spreads(self) -> list[Spread]:
        spreads, step = [], -(-self.count // _SAMPLE)
        for chunk in (chunk for header in self._headers for chunk in chunks(self.archive, header)):
            flat = chunk.reshape(len(chunk), -1)
            rows = {*range(0, len(chunk), step), flat.min(1).argmin(), flat.max(1).argmax()}
            spreads += [spread_of(channels_last(chunk)[row]) for row in rows]
        return spreads

    @cached_property
    def own_range(self) -> Range | None:
        """The one that they get for training."""
        if self._plain:
            return None
        return (
            window_range(self._window) if self._window else set_range(self._spreads, USUAL_WHITES)
        )

    @cached_property
    def used_range(self) -> Range | None:
        if self._plain or not self._run:
            return self.own_range
        whole = self._spreads[0].whole_numbers
        usual = full_range(*robust_range(self._spreads), whole_numbers=whole)
        asked = self._run.pixel_range
        # Beside the run's far larger values, these are ordinary pictures, which need no scale.
        return usual if not asked or (usual in _ORDINARY and asked[1] > 8 * usual[1]) else asked

    @property
    def scaling(self) -> Scaling:
        return Scaling(None if self.used_range in _ORDINARY else self.used_range)

    def __iter__(self) -> Iterator[tuple[str, int, Pixels]]:
        if scale := self.used_range:
            check_visible(self._spreads, scale, "The run's" if self._run else "The set's")
        for split, part in self.parts.items():
            arrays = chunks(self.archive, part.images)
            stacks = (channels_last(eight_bit(a, scale) if scale else a) for a in arrays)
            images = (image for stack in stacks for image in stack)
            for image, label in zip(images, part.labels, strict=True):
                if image.shape != (self.size, self.size, self.channels):
                    image = squeeze(_picture(image), self.channels, self.size)
                yield split, label, image


def file_md5(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def _stamp(archive: zipfile.ZipFile) -> set[tuple[str, int]]:
    return {(entry.filename, entry.CRC) for entry in archive.infolist()}


def is_npz(path: Path) -> bool:
    return path.suffix.lower() == ".npz" and not path.is_dir()


def is_ready(path: Path) -> bool:
    """Whether it can be read where it lies, rather than converted or unpacked first."""
    with open_archive(path, ".npz") as archive:
        headers = [part.images for part in read_parts(archive).values()]
    size, width, channels = image_shape(headers[0])
    return (
        len(headers) == len(SPLITS)
        and size == width
        and size in SIZES
        and channels != 4
        and all(header.dtype == np.uint8 for header in headers)
        and sum(header.bytes for header in headers) <= IN_MEMORY
    )


def read_in_place(path: Path) -> Dataset:
    with open_archive(path, ".npz") as archive:
        parts = read_parts(archive)
        size, _, channels = image_shape(parts["train"].images)
        if len(np.unique(parts["train"].labels)) < 2:
            raise UserError("train_labels holds only one class, and a classifier needs two.")
        names = class_names(archive, parts)
        info = DataInfo(path.stem, str(path), names, channels, size, file_md5(path), False)
        stamp = _stamp(archive)

    def read_images(split: str) -> PixelStack:
        with open_archive(path, ".npz") as archive:
            if _stamp(archive) != stamp:
                raise UserError("it has been rewritten since it was opened.")
            with archive.open(parts[split].images.member) as file:
                return channels_last(np.lib.format.read_array(file, allow_pickle=False))

    return Dataset(info, {split: part.labels for split, part in parts.items()}, read_images)


def as_recorded(dataset: Dataset, recorded: DataInfo) -> Dataset:
    """A run's own .npz file, which is read where it lies and so may have been rewritten."""
    if dataset.info.checksum != recorded.checksum:
        raise UserError(
            f"{recorded.source} has been rewritten since the run was trained on it. Put the "
            "earlier file back, or score the run on the new one with `evaluate RUN --dataset FILE`."
        )
    if dataset.info.class_names == recorded.class_names:
        return dataset
    # Earlier versions did not read the file's `class_names`.
    return replace(dataset, info=replace(dataset.info, class_names=recorded.class_names))
