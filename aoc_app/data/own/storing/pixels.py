"""Decodes a source's images into a draft's arrays, and keeps a row for each."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from aoc_app.core.arrays import ClassNames, Pixels, Range
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import READER, Scaling
from aoc_app.data.dataset import content_hash, pixel_hash
from aoc_app.data.formats import npz
from aoc_app.data.formats.archives import open_archive
from aoc_app.data.formats.images import (
    Original,
    best_background,
    decode_mask,
    decode_original,
    is_large,
    orientation_of,
    squeeze,
    upright,
)
from aoc_app.data.formats.ranges import (
    NO_WINDOW,
    Spread,
    check_visible,
    set_range,
    set_window,
    window_range,
)
from aoc_app.data.own.files import FailedRead
from aoc_app.data.own.manifest.items import Item, Manifest
from aoc_app.data.own.manifest.masks import read_mask
from aoc_app.data.stored import store
from aoc_app.data.stored.rows import Draft, RowFile

A = TypeVar("A")
B = TypeVar("B")
_AT_ONCE = 64
_one_large_image = threading.Lock()  # so that four threads do not hold four of them
_FEW_GREYS = 16
_MOST_FAILED = 0.1  # of the files; with more, the source itself has gone


@dataclass
class ImageRow:
    """What is kept of an image once its pixels are written."""

    label: str
    split: str | None
    hashes: list[str]  # of its pixels at the dataset's size; then all else that it is known by
    file: str | None = None
    file_hash: str | None = None
    groups: dict[str, str] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    patient: str = ""
    has_mask: bool = False


@dataclass
class Decoded:
    """A source's images, written in the order in which they were found."""

    manifest: Manifest
    images: RowFile
    masks: RowFile | None = None
    rows: list[ImageRow] = field(default_factory=list)
    scaling: Scaling = field(default_factory=Scaling)
    scaled_for_run: bool = False  # and not as training would scale them
    complete: bool = True  # no read failed, so reading again would give the same
    classes: ClassNames | None = None  # of an .npz file
    checksum: str | None = None  # of a file that was only unpacked, and so is still its publisher's


@dataclass(frozen=True)
class _Traits:
    """What a set's scaling and masks have to know of an image."""

    deep_range: Range | None
    spread: Spread | None
    ct: Spread | None
    tagged: Range | None
    losses: tuple[float, ...] | None
    orientation: int
    wide: int  # 1 if it is wider than high when upright, -1 if higher, 0 if square

    def changes_under(self, scaling: Scaling) -> bool:
        """Whether it comes out otherwise than by itself."""
        return bool(
            (self.ct and scaling.window)
            or (self.deep_range and scaling.pixel_range not in (None, self.deep_range))
            or (self.losses and scaling.background not in (None, best_background([self.losses])))
        )


def _in_threads(work: Callable[[A], B], inputs: Sequence[A]) -> Iterator[B | UserError]:
    def attempt(value: A) -> B | UserError:
        try:
            return work(value)
        except UserError as error:
            return error

    with ThreadPoolExecutor(4) as pool:
        for start in range(0, len(inputs), _AT_ONCE):
            yield from pool.map(attempt, inputs[start : start + _AT_ONCE])


@contextmanager
def _opened(item: Item, reader: int) -> Iterator[tuple[bytes, Original]]:
    content = item.file.read()
    with _one_large_image if is_large(content) else nullcontext():
        yield content, decode_original(content, item.file.path, reader)


def _hashes(original: Original, pixels: Pixels) -> list[str]:
    """They depend on no other image. A picture on a scale of its own does not tell CT slices
    apart, nor images that it shows as flat, so those are known by their values first."""
    flat = original.spread and len(np.unique(pixels)) < _FEW_GREYS
    values = original.ct.values if original.ct else original.deep if flat else None
    by_values = [] if values is None else [content_hash(values.astype("<f4").tobytes())]
    return [*by_values, pixel_hash(pixels)]


def _decoded(
    item: Item, content: bytes, original: Original, size: int, other_sizes: Collection[int]
) -> tuple[ImageRow, Pixels, _Traits]:
    pixels, file_hash = squeeze(original.image, 3, size), content_hash(content)
    others = [pixel_hash(squeeze(original.image, 3, other)) for other in other_sizes]
    row = ImageRow(
        item.label,
        item.split,
        [*_hashes(original, pixels), file_hash, *others],
        str(item.file.path),
        file_hash,
        item.groups,
        item.metadata,
        original.patient,
    )
    ct, (width, height) = original.ct, original.picture.size
    traits = _Traits(
        original.deep_range,
        original.spread,
        ct.spread if ct else None,
        ct.tagged if ct else None,
        original.losses,
        original.orientation,
        np.sign(width - height),
    )
    return row, pixels, traits


class Decoder:
    """Reads a manifest's files. What cannot be read joins its list of what is left out."""

    def __init__(
        self,
        manifest: Manifest,
        draft: Draft,
        size: int,
        report: ProgressCallback = lambda _: None,
        run: Scaling | None = None,
    ) -> None:
        """`run` is the scaling of a run that is to be scored on them."""
        self.manifest, self.draft, self.size, self.report = manifest, draft, size, report
        self.decoded = Decoded(manifest, draft.create(store.IMAGES, size, size))
        self.items, self._traits, self.failed = list[Item](), list[_Traits](), 0
        self._run, self._reader = run, run.reader if run else READER

    def decode(
        self, window: tuple[float, float] | None = None, hash_sizes: Collection[int] = ()
    ) -> Decoded:
        """Each image is also hashed at `hash_sizes`."""
        self._write_images(set(hash_sizes) - {self.size})
        self._apply_one_scaling(window)
        if any(item.masks for item in self.items):
            self._write_masks()
        return self.decoded

    def _leave_out(self, error: UserError) -> None:
        self.manifest.left_out.append(str(error))
        if isinstance(error, FailedRead):
            self.decoded.complete, self.failed = False, self.failed + 1
            if self.failed > max(_MOST_FAILED * len(self.manifest.items), 1):
                raise UserError(
                    f"Reading stopped after {self.failed:,} files failed, and nothing was stored. "
                    f"Has a drive gone? {error}"
                )

    def _write_images(self, other_sizes: Collection[int]) -> None:
        """Writes each as it looks by itself."""

        def read(item: Item) -> tuple[ImageRow, Pixels, _Traits]:
            with _opened(item, self._reader) as (content, original):
                return _decoded(item, content, original, self.size, other_sizes)

        items = self.manifest.items
        for done, (item, image) in enumerate(zip(items, _in_threads(read, items), strict=True), 1):
            if isinstance(image, UserError):
                self._leave_out(image)
            else:
                row, pixels, traits = image
                self.decoded.images.put(len(self.items), pixels)
                self.items.append(item)
                self.decoded.rows.append(row)
                self._traits.append(traits)
            self.report(done / len(items))

    def _own_scaling(self, window: tuple[float, float] | None) -> Scaling:
        deep = [one.spread for one in self._traits if one.spread]
        slices = [one.ct for one in self._traits if one.ct]
        tagged = [one.tagged for one in self._traits if one.tagged]
        losses = [one.losses for one in self._traits if one.losses]
        if window and self._traits and not (deep or slices):
            raise UserError(NO_WINDOW)
        pixel_range = None
        if deep:
            pixel_range = window_range(window) if window else set_range(deep)
        return Scaling(
            pixel_range,
            (window or set_window(slices, tagged)) if slices else None,
            best_background(losses) if losses else None,
        )

    def _apply_one_scaling(self, window: tuple[float, float] | None) -> None:
        scaling = own = self._own_scaling(window)
        if run := self._run:
            scaling = replace(
                run,
                pixel_range=run.pixel_range if any(t.deep_range for t in self._traits) else None,
                window=run.window if own.window else None,
                background=None if own.background is None else run.background,
            )
        whose = "The run's" if run else "The set's"
        if scaling.pixel_range:
            check_visible([t.spread for t in self._traits if t.spread], scaling.pixel_range, whose)
        if scaling.window:
            check_visible([t.ct for t in self._traits if t.ct], window_range(scaling.window), whose)

        def read(row: int) -> Pixels:
            with _opened(self.items[row], self._reader) as (_, original):
                return squeeze(original.scaled(scaling), 3, self.size)

        again = [row for row, traits in enumerate(self._traits) if traits.changes_under(scaling)]
        for row, pixels in zip(again, _in_threads(read, again), strict=True):
            if isinstance(pixels, UserError):
                raise pixels
            self.decoded.images.put(row, pixels)
        self.decoded.scaling, self.decoded.scaled_for_run = scaling, scaling != own

    def _mask_turns(self) -> dict[int, int]:
        """The orientation that each row's mask takes from its photograph. A mask may be drawn on
        the stored pixels or on the upright picture. Where its shape does not tell, it is like most
        of those whose shape does, and otherwise on the stored pixels."""
        on_stored: dict[int, bool | None] = {}
        for row, (item, image) in enumerate(zip(self.items, self._traits, strict=True)):
            if item.masks and image.orientation != 1:
                with suppress(UserError):  # reading the mask will say what is wrong
                    content, name = item.masks[0].read(), item.masks[0].path
                    if orientation_of(content) == 1:
                        height, width = decode_mask(content, name).shape
                        tells = image.orientation in (5, 6, 7, 8) and image.wide and width != height
                        on_stored[row] = np.sign(width - height) != image.wide if tells else None
        votes = list(on_stored.values())
        usually = votes.count(True) >= votes.count(False)
        return {
            row: self._traits[row].orientation
            for row, stored in on_stored.items()
            if (usually if stored is None else stored)
        }

    def _write_masks(self) -> None:
        """Eight pixels to a byte."""
        rows = self.decoded.masks = self.draft.create(store.MASKS, self.size, -(-self.size // 8))
        turns = self._mask_turns()
        results = _in_threads(lambda item: read_mask(item.masks, self.size), self.items)
        for row, (item, mask) in enumerate(zip(self.items, results, strict=True)):
            if isinstance(mask, UserError):
                self._leave_out(mask)
                rows.put(row, np.zeros(rows.shape, np.uint8))
            else:
                self.decoded.rows[row].has_mask = bool(item.masks)
                rows.put(row, np.packbits(upright(mask, turns.get(row, 1)), axis=1)[..., None])


def decode_arrays(
    path: Path,
    draft: Draft,
    size: int | None,
    report: ProgressCallback,
    run: Scaling | None,
    window: tuple[float, float] | None,
) -> Decoded:
    """An .npz file holds its own labels and splits, so it needs no manifest."""
    with open_archive(path, ".npz") as archive:
        arrays, rows = npz.ConvertedImages(archive, size, run, window), list[ImageRow]()
        images = draft.create(store.IMAGES, arrays.size, arrays.size, arrays.channels)
        for split, label, pixels in arrays:
            images.put(images.count, pixels)
            rows.append(ImageRow(arrays.class_names[label], split, [pixel_hash(pixels)]))
            report(images.count / arrays.count)
        if (unscaled := npz.ConvertedImages(archive, None, run, window)).size != arrays.size:
            for row, (*_, pixels) in zip(rows, unscaled, strict=True):
                row.file_hash = pixel_hash(pixels)  # by which it is known at any size
                row.hashes.append(row.file_hash)
        return Decoded(
            Manifest("arrays in MedMNIST's layout"),
            images,
            rows=rows,
            scaling=arrays.scaling,
            scaled_for_run=arrays.used_range != arrays.own_range,
            classes=arrays.class_names,
            checksum=npz.file_md5(path) if arrays.unchanged else None,
        )
