"""Turns an image file into what a model sees: the one reader for training, predict and uploads."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Bool
from PIL import Image, ImageOps, UnidentifiedImageError

from aoc_app.core.arrays import Pixels, Range
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import READER, DataInfo, Scaling
from aoc_app.data.formats.dicom import AbsoluteValues, is_dicom, read_dicom
from aoc_app.data.formats.limits import MOST_FILE_BYTES, check_pixels
from aoc_app.data.formats.ranges import (
    Spread,
    eight_bit,
    image_range,
    own_range,
    spread_of,
    window_range,
)
from aoc_app.data.formats.tiff import ORIENTATION, read_deep_tiff

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
DICOM_SUFFIXES = ("dcm", "dicom", "dic", "ima")
# A file is read by its content. Phones write JPEG under the names of other formats.
SUFFIXES = (
    *("png", "jpg", "jpeg", "jpe", "jfif", "tif", "tiff", "bmp", "webp"),
    *("heic", "heif", "avif", "gif", *DICOM_SUFFIXES),
)
_LARGE = 16_000_000  # pixels, or bytes
_BACKGROUNDS = (0, 255, 128)
_NEAR, _MOST_LOST = 32, 0.25  # greys from the background; and the share of a picture that may be

# The decoders warn about tags that are not used here. `catch_warnings` is not thread-safe, and
# would leave every other warning switched off.
warnings.filterwarnings("ignore", module=r"(PIL\.(Tiff|Jpeg|Png)ImagePlugin|pydicom)\b")


def best_background(losses: Iterable[tuple[float, ...]]) -> int:
    """Black, unless a picture would be lost on it. `losses` has `Original.losses` of each."""
    worst = np.max(list(losses), axis=0)
    return _BACKGROUNDS[int(np.maximum(worst, _MOST_LOST).argmin())]


def upright(values: np.ndarray, orientation: int) -> np.ndarray:
    """Stored pixels as EXIF's orientation, 1 to 8, says to show them."""
    if orientation in (5, 6, 7, 8):
        values = values.swapaxes(0, 1)
    values = values[::-1] if orientation in (3, 4, 7, 8) else values
    return values[:, ::-1] if orientation in (2, 3, 6, 7) else values


@dataclass(frozen=True)
class Original:
    """A file's picture, upright and at full size, and what a set's `Scaling` may apply to."""

    picture: Image.Image  # in 8 bits, on a scale of its own, and with no transparency
    opacity: Image.Image | None = None
    deep: np.ndarray | None = None  # 16-bit or float values, whose scale the file does not give
    deep_range: Range | None = None  # the scale of `picture`
    spread: Spread | None = None  # of `deep`
    ct: AbsoluteValues | None = None
    patient: str = ""  # DICOM's PatientID, for grouping. It must never be stored.
    orientation: int = 1  # by which it was turned

    @cached_property
    def losses(self) -> tuple[float, ...] | None:
        """For each background, the share of what is visible that would merge with it."""
        if self.opacity is None:
            return None
        step = max(min(self.picture.size) // 256, 1)
        colours = np.asarray(self.picture.convert("RGB"))[::step, ::step].astype(int)
        weights = np.asarray(self.opacity)[::step, ::step]
        merged = [np.abs(colours - grey).max(2) < _NEAR for grey in _BACKGROUNDS]
        return tuple(weights[where].sum() / max(weights.sum(), 1) for where in merged)

    @cached_property
    def image(self) -> Image.Image:
        """As it looks by itself, outside any set."""
        return self.scaled(Scaling())

    def scaled(self, scaling: Scaling) -> Image.Image:
        if self.ct and scaling.window:
            return Image.fromarray(eight_bit(self.ct.values, window_range(scaling.window)))
        picture = self.picture
        if self.deep is not None and scaling.pixel_range:
            picture = Image.fromarray(eight_bit(self.deep, scaling.pixel_range))
        if self.opacity is None or self.losses is None:
            return picture
        grey = best_background([self.losses]) if scaling.background is None else scaling.background
        return _over(grey, picture, self.opacity)


def _over(grey: int, picture: Image.Image, opacity: Image.Image) -> Image.Image:
    (front := picture.convert("RGBA")).putalpha(opacity)
    return Image.alpha_composite(Image.new("RGBA", front.size, (grey, grey, grey, 255)), front)


def _open(content: bytes) -> Any:
    opened = Image.open(io.BytesIO(content), formats=FORMATS)
    check_pixels(*opened.size)
    return opened


def declared_pixels(file: Path | io.BytesIO) -> int:
    """From the header alone. It is 0 where Pillow cannot tell, as for DICOM."""
    with suppress(UnidentifiedImageError, OSError), Image.open(file, formats=FORMATS) as opened:
        check_pixels(*opened.size)
        return opened.width * opened.height
    return 0


def is_large(content: bytes) -> bool:
    with suppress(Exception):  # decoding it will say what is wrong
        return max(declared_pixels(io.BytesIO(content)), len(content)) > _LARGE
    return False


def _check_one_page(opened: Any) -> None:
    """A camera's second picture, or a smaller page, is only a preview of the first."""
    if opened.format == "MPO" or (pages := getattr(opened, "n_frames", 1)) == 1:
        return
    size = opened.size
    opened.seek(1)
    if opened.width >= size[0]:
        raise UserError(f"it holds {pages} pages, where one image is needed")
    opened.seek(0)


def _low_bytes(content: bytes) -> np.ndarray | None:
    """Pillow keeps the high byte of 16-bit colour. Told the other byte order, it keeps the low."""
    opened, tiles = _open(content), []
    for tile in opened.tile:
        mode, *rest = tile.args if isinstance(tile.args, tuple) else [tile.args]
        if not re.fullmatch(r"RGB[AX]?;16[BLN]", str(mode)):
            return None
        swapped = mode[:-1] + ("L" if mode.endswith("B") else "B")
        tiles.append(tile._replace(args=(swapped, *rest) if rest else swapped))
    opened.tile = tiles
    return np.asarray(ImageOps.exif_transpose(opened)) if tiles else None


def _transparent(opacity: Image.Image) -> Image.Image | None:
    return opacity if opacity.getextrema() != (255, 255) else None


def _deep(
    values: np.ndarray, opacity: np.ndarray | None, orientation: int, reader: int
) -> Original:
    if reader == 1:
        values = values if opacity is None else (values * opacity[..., None]).astype(np.uint16)
        ends = own_range(values)
        return Original(Image.fromarray(eight_bit(values, ends)), None, values, ends)
    ends = image_range(spread := spread_of(values))
    alpha = None if opacity is None else _transparent(Image.fromarray(eight_bit(opacity, (0, 1))))
    picture = Image.fromarray(eight_bit(values, ends))
    return Original(picture, alpha, values, ends, spread, orientation=orientation)


def _orientation(opened: Any) -> int:
    return opened.getexif().get(ORIENTATION, 1)


def orientation_of(content: bytes) -> int:
    with suppress(Exception):  # decoding it will say what is wrong
        return _orientation(_open(content))
    return 1


def _ordinary(content: bytes, reader: int) -> Original:
    if reader > 1 and (tiff := read_deep_tiff(content)):
        turn = tiff.orientation
        opacity = None if tiff.opacity is None else upright(tiff.opacity, turn)
        return _deep(upright(tiff.values, turn), opacity, turn, reader)
    _check_one_page(image := _open(content))
    turn = _orientation(image)
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion would clip
        return _deep(np.asarray(image), None, turn, reader)
    if image.format in ("PNG", "TIFF") and (low := _low_bytes(content)) is not None:
        values = np.asarray(image).astype(np.uint16) << 8 | low
        opacity = values[..., 3] / 65535 if image.mode == "RGBA" else None
        return _deep(values[..., :3], opacity, turn, reader)
    if not image.has_transparency_data:
        return Original(image, orientation=turn)
    image = image.convert("RGBA")
    picture, alpha = image.convert("RGB"), image.getchannel("A")
    if reader == 1:
        return Original(_over(0, picture, alpha), orientation=turn)
    return Original(picture, _transparent(alpha), orientation=turn)


@contextmanager
def _reading(name: object) -> Iterator[None]:
    try:
        yield
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a {', '.join(FORMATS)} or DICOM image.") from None
    except Exception as error:  # decoders raise nearly anything on damaged files
        cause = str(error).partition("\n")[0].rstrip(".:")
        raise UserError(f"{name} cannot be read: {cause}.") from error


def decode_original(content: bytes, name: object, reader: int = READER) -> Original:
    with _reading(name):
        if not is_dicom(content):
            return _ordinary(content, reader)
        scan = read_dicom(content, reader)
        return Original(Image.fromarray(scan.shown), ct=scan.ct, patient=scan.patient)


def decode_mask(content: bytes, name: object) -> Bool[np.ndarray, "y x"]:
    """Whatever is not background, be it white, a small number for each region, or black ink."""
    with _reading(name):
        if tiff := read_deep_tiff(content):
            return upright(np.atleast_3d(tiff.values).max(2), tiff.orientation) > 0
        opened = _open(content)
        image = ImageOps.exif_transpose(opened)
        if len(image.getbands()) > 1:
            original = _ordinary(content, READER)
            values = np.asarray(original.scaled(Scaling(background=0)).convert("RGB")).max(2)
            if original.opacity and not values.any():
                values = np.asarray(original.opacity)
        else:
            values = np.asarray(image)
        # JPEG leaves faint ripples around an edge.
        return values > (max(values.max() / 2, 16) if opened.format == "JPEG" else 0)


def squeeze(image: Image.Image, channels: int, size: int) -> Pixels:
    mode = "L" if channels == 1 else "RGB"
    plain = image if image.mode == mode else image.convert(mode)  # which would copy it
    return np.array(plain.resize((size, size), Image.Resampling.BICUBIC)).reshape(size, size, -1)


def decode(content: bytes, name: object, *, channels: int, size: int, **scaling: Any) -> Pixels:
    """Squeezed to a square. The further arguments are the fields of `Scaling`."""
    way = Scaling(**scaling)
    original = decode_original(content, name, way.reader)
    with _reading(name):
        return squeeze(original.scaled(way), channels, size)


def read_image(file: Path | io.BytesIO, *, channels: int, size: int, **scaling: Any) -> Pixels:
    try:
        if isinstance(file, Path):  # what is too large is refused unread
            if (length := file.stat().st_size) > MOST_FILE_BYTES:
                raise UserError(
                    f"{file} has {length:,} bytes, and the limit is {MOST_FILE_BYTES:,}."
                )
            with _reading(file):
                declared_pixels(file)
        content = file.read_bytes() if isinstance(file, Path) else file.getvalue()
    except OSError as error:
        raise UserError(f"{file} cannot be read: {error.strerror}.") from error
    name = file if isinstance(file, Path) else getattr(file, "name", "The image")
    return decode(content, name, channels=channels, size=size, **scaling)


def read_for_run(file: Path | io.BytesIO, data: DataInfo) -> Pixels:
    """The image as a run on `data` read those that it was trained on."""
    return read_image(file, channels=data.channels, size=data.size, **asdict(data.scaling))
