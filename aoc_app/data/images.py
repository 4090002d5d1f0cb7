"""Turns an image file into what a model sees."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageOps, UnidentifiedImageError

from aoc_app.core.errors import UserError

FORMATS = ("PNG", "JPEG", "TIFF", "BMP", "WEBP")
SUFFIXES = ("png", "jpg", "jpeg", "tif", "tiff", "bmp", "webp")


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):
        # Scanners fill only part of 16 bits, and Pillow's own conversion would clip.
        values = np.asarray(image, dtype=np.float32)
        if not np.isfinite(values).all():
            raise ValueError("some pixels are not finite")
        scaled = (values - values.min()) / (np.ptp(values) or 1)
        return Image.fromarray((255 * scaled).round().astype(np.uint8))
    if image.has_transparency_data:
        return Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    return image


def read_image(
    file: Path | BinaryIO, *, channels: int, size: int
) -> UInt8[np.ndarray, "y x channel"]:
    """Upright, on black where it is transparent, and squeezed to a square."""
    name = file if isinstance(file, Path) else getattr(file, "name", "The image")
    try:
        with Image.open(file, formats=FORMATS) as opened:
            image = _eight_bit(ImageOps.exif_transpose(opened))
            image = image.convert("L" if channels == 1 else "RGB")
    except UnidentifiedImageError:
        raise UserError(f"{name} is not a {', '.join(FORMATS)} image.") from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        cause = getattr(error, "strerror", None) or error
        raise UserError(f"{name} cannot be read: {cause}.") from error
    small = image.resize((size, size), Image.Resampling.BICUBIC)
    return np.array(small).reshape(size, size, channels)
