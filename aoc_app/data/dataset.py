"""A labelled set of images in three splits, with a table that has a row for each image."""

from __future__ import annotations

import hashlib
import math
import tempfile
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from einops import rearrange
from jaxtyping import Bool, Complex, Float, Int

from aoc_app.core.arrays import Labels, Pixels, PixelStack
from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.privacy import private_hidden

if TYPE_CHECKING:
    import pandas as pd

T = TypeVar("T")
Place = tuple[str, int]  # an image's split and index
Masks = Bool[np.ndarray, "image y x"]
# A table's own columns. Any other is metadata.
TABLE_COLUMNS = (
    *("split", "label", "file", "group", "mask", "hash", "file_hash", "patient_keys"),
    *("base_split", "base_index", "kept"),  # of a revision
)
_CHUNK_BYTES, _IN_MEMORY_BYTES = 2 << 20, 512 << 20


@dataclass(frozen=True)
class Split:
    images: PixelStack
    labels: Labels

    def __len__(self) -> int:
        return len(self.labels)

    def image(self, index: int) -> Pixels:
        if not 0 <= index < len(self):
            raise UserError(f"There is no image {index}: this split has 0 to {len(self) - 1}.")
        return self.images[index]


@dataclass(frozen=True)
class TrueParts:
    """What a generator knows of the object in each image of a split."""

    centres: Float[np.ndarray, "image part 2"]  # y and x, in pixels
    poses: Complex[np.ndarray, "image 2"]  # the object's x + iy, and its scale × exp(i angle)
    clearest_first: Int[np.ndarray, " row"]
    zoom: float = 1  # how much larger than usual the images are drawn
    outlines: Float[np.ndarray, "image part 3"] | None = None  # y, x and angle, to draw the parts
    scenes: Any = None  # every part's label, from which the images can be drawn again


@dataclass(frozen=True, eq=False)
class Dataset:
    """`dataset["test"]` reads that split's images on first use. The labels are always at hand."""

    info: DataInfo
    labels: dict[str, Labels]
    read_images: Callable[[str], PixelStack]
    read_table: Callable[[str], pd.DataFrame | None] = lambda split: None
    read_masks: Callable[[str], Masks | None] = lambda split: None
    public: bool = False  # its table is published, so a read-only server may show it
    outside: Dataset | None = None  # the home of its fourth split, if it has one
    read_parts: Callable[[str], TrueParts | None] = lambda split: None
    _read: dict[tuple[object, str], Any] = field(default_factory=dict, init=False, repr=False)
    _reading: threading.RLock = field(default_factory=threading.RLock, init=False, repr=False)

    def once(self, what: Hashable, split: str, read: Callable[[str], T]) -> T:
        """`read(split)`, kept for as long as the dataset is."""
        check_name("split", split, self.labels)
        with self._reading:
            if (what, split) not in self._read:
                self._read[what, split] = read(split)
            return self._read[what, split]

    def __getitem__(self, split: str) -> Split:
        return self.once("images", split, lambda s: Split(self.read_images(s), self.labels[s]))

    def counts(self, split: str) -> Int[np.ndarray, " class"]:
        return np.bincount(self.labels[split], minlength=len(self.info.class_names))

    def table(self, split: str) -> pd.DataFrame:
        """All that is known of each image. To show it, use `files` and `metadata` instead."""
        import pandas as pd

        table = self.once("table", split, self.read_table)
        return pd.DataFrame(index=range(len(self.labels[split]))) if table is None else table

    def _shown(self, split: str) -> pd.DataFrame:
        table = self.table(split)
        return table[[]] if private_hidden() and not self.public else table

    def files(self, split: str) -> list[str] | None:
        """Each image's path within its source. None where there are none, or they are hidden."""
        table = self._shown(split)
        return table["file"].tolist() if "file" in table else None

    def places(self) -> dict[PurePosixPath, Place]:
        """Where each of `files` lies."""
        return {
            PurePosixPath(file): (split, index)
            for split in SPLITS
            for index, file in enumerate(self.files(split) or [])
        }

    def image_name(self, split: str, index: int) -> str:
        table = self._shown(split)
        return (
            PurePosixPath(table["file"].iloc[index]).name if "file" in table else f"image {index}"
        )

    def metadata(self, split: str) -> pd.DataFrame:
        """A row an image, and a column of numbers or text for each fact. NaN is missing."""
        return self._shown(split).drop(columns=list(TABLE_COLUMNS), errors="ignore")

    def masks(self, split: str) -> Masks | None:
        """At the images' size, and empty for an image that has no mask."""
        return self.once("masks", split, self.read_masks)

    def true_parts(self, split: str) -> TrueParts | None:
        return self.once("parts", split, self.read_parts) if split in SPLITS else None

    def hashes(self, split: str) -> list[str]:
        """Equal for equal pictures of one size, in any dataset and on any machine."""
        if "hash" in (table := self.table(split)):
            return table["hash"].tolist()
        return self.once("hashes", split, lambda s: list(map(pixel_hash, self[s].images)))


def has_mask(masks: Masks) -> Bool[np.ndarray, " image"]:
    return np.asarray(masks.any((1, 2)))


def is_grey(image: Pixels) -> bool:
    return bool((image == image[..., :1]).all())


def pixel_hash(image: Pixels) -> str:
    """A grey picture has the same hash in one channel as in three."""
    return content_hash((image[..., :1] if is_grey(image) else image).tobytes())


def content_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def checksum_of(splits: Iterable[Split]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    for split in splits:
        digest.update(split.labels.astype("<i8").tobytes())
        for rows in chunks_of(split.images.shape):
            digest.update(split.images[rows].tobytes())
    return digest.hexdigest()


def chunks_of(shape: tuple[int, ...]) -> Iterator[slice]:
    """Runs of rows that are small enough to work on in memory."""
    step = max(_CHUNK_BYTES // math.prod(shape[1:]), 1)
    return (slice(start, start + step) for start in range(0, shape[0], step))


def stack_in_chunks(shape: tuple[int, ...], read: Callable[[slice], PixelStack]) -> PixelStack:
    """An array that is filled a few rows at a time. A large one lies in a temporary file."""
    if math.prod(shape) <= _IN_MEMORY_BYTES:
        images = np.empty(shape, np.uint8)
        for rows in chunks_of(shape):
            images[rows] = read(rows)
        return images
    try:
        with tempfile.TemporaryFile() as file:
            file.writelines(read(rows).tobytes() for rows in chunks_of(shape))
            file.flush()
            return np.memmap(file, np.uint8, "r", shape=shape)
    except OSError as error:
        raise UserError(f"Cannot write in {tempfile.gettempdir()}: {error.strerror}.") from error


def training_rows(labels: Labels, counts: tuple[int, ...]) -> Int[np.ndarray, " image"]:
    """The rows that are left when each class is thinned to its count. Every seed gets the same."""
    order = np.random.RandomState(0).permutation(len(labels))
    return np.sort(np.concatenate([order[labels[order] == c][:n] for c, n in enumerate(counts)]))


def thumbnails(images: PixelStack, side: int) -> Float[np.ndarray, "image y x channel"]:
    """Means over square blocks, the largest that leave at least `side` of them across."""
    block = max(images.shape[1] // side, 1)
    whole = images.shape[1] // block * block
    pattern = "image (y dy) (x dx) channel -> image y x channel (dy dx)"
    blocks = rearrange(np.asarray(images[:, :whole, :whole]), pattern, dy=block, dx=block)
    return blocks.mean(-1, dtype=np.float32)
