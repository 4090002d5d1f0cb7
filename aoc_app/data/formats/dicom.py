"""A DICOM file as a viewer shows it."""

import io
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from jaxtyping import UInt8

from aoc_app.core.arrays import Range
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import READER
from aoc_app.data.formats.limits import MOST_FILE_BYTES, check_pixels
from aoc_app.data.formats.ranges import Spread, eight_bit, robust_range, spread_of, window_range
from aoc_app.data.formats.unpacking import unpack

# Scanners write some of these with no value, which means the same as leaving them out.
_OPTIONAL = (
    *("WindowCenter", "WindowWidth", "VOILUTFunction", "VOILUTSequence", "ModalityLUTSequence"),
    *("RescaleSlope", "RescaleIntercept", "NumberOfFrames"),
)
_CT_CLASSES = tuple(f"1.2.840.10008.5.1.4.1.1.{number}" for number in ("2", "2.1", "2.2"))


@dataclass(frozen=True)
class AbsoluteValues:
    """A CT or PET slice's values, which mean the same in every file."""

    values: np.ndarray
    spread: Spread
    tagged: Range | None  # the ends of the window that the file names


@dataclass(frozen=True)
class Scan:
    shown: UInt8[np.ndarray, "y x ..."]  # by the file's own tags
    patient: str
    ct: AbsoluteValues | None = None


def is_dicom(content: bytes) -> bool:
    """A file with no preamble starts at its first tag, whose group is 2 or 8."""
    return content[128:132] == b"DICM" or content[:2] in (b"\x02\0", b"\x08\0")


@cache
def _pydicom() -> Any:
    # gdcm tries Python 2's module `dl`, and breaks on any folder of that name on the path.
    sys.modules.setdefault("dl", None)  # type: ignore[arg-type]
    try:
        import pydicom.pixels
    finally:
        if sys.modules.get("dl") is None:
            sys.modules.pop("dl", None)
    return pydicom


def _lift_frame_tags(header: Any) -> None:
    """Enhanced DICOM keeps the rescale and the window in functional groups."""
    for groups in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        for group in (header.get(groups) or [])[:1]:
            for name in ("PixelValueTransformationSequence", "FrameVOILUTSequence"):
                for tags in (group.get(name) or [])[:1]:
                    header.update(tags)


def _check_inflation(content: bytes) -> None:
    """pydicom inflates a deflated file whole, which could use up the memory."""
    pydicom, file = _pydicom(), io.BytesIO(content)
    pydicom.filereader.read_preamble(file, force=True)
    meta = pydicom.filereader.read_dataset(
        file, False, True, stop_when=lambda tag, *_: tag >> 16 != 2
    )
    if meta.get("TransferSyntaxUID") == pydicom.uid.DeflatedExplicitVRLittleEndian:
        inflater, length = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while piece := file.read(1 << 16):
            if (length := length + len(inflater.decompress(piece))) > MOST_FILE_BYTES:
                raise UserError(f"it expands past the limit of {MOST_FILE_BYTES:,} bytes")


def _header(content: bytes, reader: int) -> Any:
    pydicom = _pydicom()
    _check_inflation(content)
    header = pydicom.dcmread(io.BytesIO(content), force=True)
    if not header.file_meta.get("TransferSyntaxUID"):
        implicit, uid = header.original_encoding[0], pydicom.uid
        syntax = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        header.file_meta.TransferSyntaxUID = syntax
    if reader > 1:
        _lift_frame_tags(header)
    for name in _OPTIONAL:
        if name in header and header[name].is_empty:
            del header[name]
    if not any(name in header for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise UserError("it is a DICOM file with no image in it, or one that is cut short")
    check_pixels(header.Columns, header.Rows)
    if (frames := int(header.get("NumberOfFrames") or 1)) > 1:
        raise UserError(f"it holds {frames} frames, where one image is needed")
    return header


def _stored_values(content: bytes, header: Any, reader: int) -> np.ndarray:
    """Pillow reads an ordinary JPEG, also one that GDCM aborts on. Reader 1 asks GDCM first,
    since the two round differently."""
    pydicom, syntax = _pydicom(), header.file_meta.TransferSyntaxUID
    if syntax in pydicom.uid.UncompressedTransferSyntaxes:
        return pydicom.pixels.pixel_array(header)

    def by_pillow() -> np.ndarray | None:
        with suppress(Exception):
            if syntax in (pydicom.uid.JPEGBaseline8Bit, pydicom.uid.JPEGExtended12Bit):
                return pydicom.pixels.pixel_array(header, decoding_plugin="pillow")
        return None

    ways = [by_pillow, lambda: unpack(content)]
    for way in ways if reader > 1 else reversed(ways):
        if (values := way()) is not None:
            return values
    raise UserError(
        f"its compression, {syntax.name}, cannot be unpacked here or is damaged. "
        "Save it uncompressed"
    )


def _looked_up(values: np.ndarray, lut: Any) -> tuple[np.ndarray, Range]:
    """pydicom's own lookup wraps a value that lies beyond the table."""
    count, first, _ = lut.LUTDescriptor
    entries = lut.LUTData
    if isinstance(entries, bytes):
        entries = np.frombuffer(entries, "u1" if len(entries) == count else "<u2")
    table = np.array(entries)
    places = (values.astype(float).round() - first).clip(0, len(table) - 1).astype(int)
    return table[places], (float(table.min()), float(table.max()))


def _window(header: Any) -> tuple[float, float] | None:
    """The first that the file names, if it can be used."""
    width = float(np.ravel(header.get("WindowWidth", 0))[0])
    linear = header.get("VOILUTFunction", "LINEAR") == "LINEAR"
    if "WindowCenter" in header and (width >= 1 if linear else width > 0):
        return float(np.ravel(header.WindowCenter)[0]), width
    return None


def _declared_padding(stored: np.ndarray, header: Any) -> np.ndarray | None:
    if not isinstance(value := header.get("PixelPaddingValue"), int):
        return None
    limit = header.get("PixelPaddingRangeLimit")
    # A signed value is often written as if it had no sign.
    ends = np.array([value, limit if isinstance(limit, int) else value]).astype(stored.dtype)
    return (stored >= ends.min()) & (stored <= ends.max())


def _has_8_bits(header: Any) -> bool:
    return header.get("BitsStored", 32) <= 8 and not header.PixelRepresentation


def _has_absolute_values(header: Any) -> bool:
    """A slice of 8 bits with no rescale is a picture of one, which was windowed already."""
    named = header.get("Modality") in ("CT", "PT") or header.get("SOPClassUID") in _CT_CLASSES
    picture = _has_8_bits(header) and not header.get("RescaleIntercept")
    return (named or header.get("RescaleType") == "HU") and not picture


def _grey(stored: np.ndarray, header: Any, reader: int) -> tuple[np.ndarray, AbsoluteValues | None]:
    pixels, window = _pydicom().pixels, _window(header)
    values, ct = pixels.apply_modality_lut(stored, header), None
    if reader > 1 and _has_absolute_values(header):
        spread = spread_of(values, _declared_padding(stored, header))
        ct = AbsoluteValues(values, spread, window_range(window) if window else None)
    if "VOILUTSequence" in header:
        values, ends = _looked_up(values, header.VOILUTSequence[0])
    elif window:
        ends = pixels.apply_windowing(np.array([-1e9, 1e9]), header)
        values = pixels.apply_windowing(values, header)
    elif _has_8_bits(header):
        ends = pixels.apply_modality_lut(np.array([0, 2**header.BitsStored - 1]), header)
    elif reader > 1:
        ends = robust_range(
            [ct.spread if ct else spread_of(values, _declared_padding(stored, header))]
        )
    else:
        ends = values
    shown = eight_bit(values, (float(np.min(ends)), float(np.max(ends))))
    return 255 - shown if header.PhotometricInterpretation == "MONOCHROME1" else shown, ct


def read_dicom(content: bytes, reader: int = READER) -> Scan:
    try:
        header = _header(content, reader)
        values, kind = _stored_values(content, header, reader), header.PhotometricInterpretation
        patient = str(header.get("PatientID") or "").strip()
        if kind == "PALETTE COLOR":
            values = _pydicom().pixels.apply_color_lut(values, header)
        if not kind.startswith("MONOCHROME"):
            return Scan(eight_bit(values[..., :3]), patient)
        shown, ct = _grey(values, header, reader)
        return Scan(shown, patient, ct)
    except UserError:
        raise
    except Exception as error:  # the parser raises nearly anything, and may quote a tag's value
        raise UserError("it is a DICOM file that is damaged or cut short") from error
