"""One picture, saved in many ways, is one input to the model."""

import struct
import warnings
import zlib
from pathlib import Path

import gdcm
import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from aoc_app import UserError, load_dataset
from aoc_app.data.formats.images import decode
from tests.support import dicom, encoded, photographs, write_files

GREY = np.linspace(20, 230, 32 * 32).reshape(32, 32).round().astype(np.uint8)
PICTURE = Image.fromarray(GREY)


def read(content):
    return decode(content, "mine", channels=1, size=32)[..., 0]


def turned():
    (exif := Image.Exif())[0x0112] = 6
    return encoded(PICTURE.rotate(90), "PNG", exif=exif)


def png48(values):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in np.dstack([values] * 3))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", *values.shape[::-1], 16, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


def without_preamble():
    content = dicom(GREY)
    return content[144 + struct.unpack("<I", content[140:144])[0] :]


def looked_up(first, table, bits):
    lut = pydicom.Dataset()
    lut.add_new("LUTDescriptor", "US", [len(table) % 65536, first, bits])
    lut.add_new("LUTData", "OW", table.astype("<u2").tobytes())
    return [lut]


WAYS = {
    "48 bits that hold 12": lambda: png48((GREY * (4095 / 255)).round()),
    "a page and its preview": lambda: encoded(
        PICTURE, "TIFF", save_all=True, append_images=[PICTURE.resize((8, 8))]
    ),
    "DICOM with no preamble": without_preamble,
    "DICOM with empty tags": lambda: dicom(
        GREY, WindowCenter="", WindowWidth="", RescaleSlope="", RescaleIntercept=""
    ),
    "a window of no width": lambda: dicom(GREY, WindowCenter=0, WindowWidth=0),
    "a VOI LUT of 16 bits": lambda: dicom(
        GREY.astype(np.uint16) * 257, VOILUTSequence=looked_up(0, np.arange(65536), 16)
    ),
    "a VOI LUT of 8 bits": lambda: dicom(
        GREY.astype(np.uint16) * 4 + 100, VOILUTSequence=looked_up(100, np.arange(1024) // 4, 8)
    ),
    **{
        mode: lambda mode=mode: encoded(PICTURE.convert(mode), "TIFF")
        for mode in ("RGB", "RGBA", "P", "CMYK")
    },
    **{kind: lambda kind=kind: encoded(PICTURE, kind, lossless=True) for kind in ("BMP", "WEBP")},
    "16 bits": lambda: encoded(Image.fromarray(GREY.astype(np.uint16) * 257), "PNG"),
    "12 bits in 16": lambda: encoded(
        Image.fromarray((GREY * (4095 / 255)).round().astype(np.uint16)), "PNG"
    ),
    "floats": lambda: encoded(Image.fromarray(GREY.astype(np.float32) / 255), "TIFF"),
    "EXIF rotation": turned,
    "DICOM": lambda: dicom(GREY),
    "DICOM in colour": lambda: dicom(np.dstack([GREY] * 3), "RGB"),
    "MONOCHROME1": lambda: dicom(255 - GREY, "MONOCHROME1"),
    # Stored values of 1000 + 2g become 4g - 500, which the window maps back to g.
    "rescale and window": lambda: dicom(
        GREY.astype(np.uint16) * 2 + 1000,
        RescaleSlope=2,
        RescaleIntercept=-2500,
        WindowCenter=10.5,
        WindowWidth=1021,
    ),
}


@pytest.mark.parametrize("way", WAYS)
def test_it_reads_the_same_however_it_was_saved(way):
    assert np.array_equal(read(WAYS[way]()), GREY)


@pytest.mark.parametrize(
    "syntax", ["RLELossless", "JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"]
)
def test_compressed_dicom(syntax, tmp_path):
    (tmp_path / "plain").write_bytes(dicom(GREY))
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(tmp_path / "plain"))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(tmp_path / "packed"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(tmp_path / "packed").file_meta.TransferSyntaxUID.is_compressed
    assert np.array_equal(read((tmp_path / "packed").read_bytes()), GREY)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (encoded(PICTURE, "TIFF", save_all=True, append_images=[PICTURE] * 2), "holds 3 pages"),
        (dicom(GREY)[:-100], "DICOM file that is damaged or cut short"),
        (dicom(GREY)[:300], "DICOM file with no image"),
    ],
    ids=["pages", "cut pixels", "cut header"],
)
def test_what_is_not_one_whole_image_is_refused_in_plain_words(content, cause):
    with pytest.raises(UserError, match=cause):
        read(content)


def test_a_compression_that_cannot_be_unpacked_is_named():
    path = Path(pydicom.__file__).parent / "data/test_files/JPGExtended.dcm"
    with pytest.raises(UserError, match="JPEG Extended"):
        read(path.read_bytes())


def test_importing_never_switches_warnings_off(tmp_path, monkeypatch):
    heard, opener = [], Image.open

    def warn_and_open(*arguments, **options):
        heard.append(None)
        warnings.warn("the slow kernel runs", stacklevel=1)
        return opener(*arguments, **options)

    monkeypatch.setattr(Image, "open", warn_and_open)
    with pytest.warns(UserWarning, match="slow kernel") as caught:
        load_dataset(write_files(tmp_path / "photos", photographs()))
        warnings.warn("the slow kernel runs", stacklevel=1)
    assert len(caught) == len(heard) + 1


def test_what_is_transparent_is_black():
    image = PICTURE.convert("RGBA")
    image.putalpha(0)
    assert not read(encoded(image, "PNG")).any()


def test_no_patient_details_are_stored(tmp_path):
    for i in range(8):
        (folder := tmp_path / "scans" / "ab"[i % 2]).mkdir(parents=True, exist_ok=True)
        (folder / f"IM{i}").write_bytes(dicom(GREY + i, PatientName="Secret^Name"))
    assert load_dataset(tmp_path / "scans").info.channels == 1
    stored = [path.read_bytes() for path in (tmp_path / "runs").rglob("*") if path.is_file()]
    assert stored and not any(b"Secret" in content for content in stored)


def enormous_png():
    content = encoded(PICTURE, "PNG")
    header = b"IHDR" + struct.pack(">II", 12_000, 12_000) + content[24:29]
    return content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:]


@pytest.mark.parametrize("make", [enormous_png, lambda: dicom(GREY, Rows=60_000, Columns=60_000)])
def test_an_enormous_image_is_refused_unread(make):
    with pytest.raises(UserError, match=r"mine.*the limit is"):
        read(make())


@pytest.mark.filterwarnings("ignore::UserWarning")  # pytest undoes the reader's own filter
@given(st.sampled_from(list(WAYS)), st.randoms())
def test_a_damaged_image_gives_pixels_or_a_message(way, random):
    content = bytearray(WAYS[way]())
    for _ in range(5):
        content[random.randrange(min(len(content), 600))] = random.randrange(256)
    try:
        assert read(bytes(content)).shape == (32, 32)
    except UserError as error:
        assert str(error).startswith("mine")
