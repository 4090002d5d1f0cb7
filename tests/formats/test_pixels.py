"""Pixels keep their meaning across a set, and a run reads a file as it did in training."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np
import pydicom
import pytest
import tifffile
from PIL import Image, ImageOps

from aoc_app import UserError, load_dataset, load_run
from aoc_app.core.settings.data import SPLITS, parse_window
from aoc_app.data.formats.images import decode, read_for_run, upright
from aoc_app.data.loading import load
from aoc_app.data.local.originals import original
from aoc_app.data.outside import add_outside, with_outside
from aoc_app.data.own.importing import Options
from aoc_app.data.stored import store
from aoc_app.runs.collection.sharing import export_run, import_run
from aoc_app.runs.record import RECORD
from tests.runs.test_identity import untrained
from tests.support import dicom, encoded, write_files

COUNT = 12


def texture(seed, shape=(28, 28)):
    """From 0 to 1."""
    return np.random.default_rng(seed).random(shape)


def ct(hounsfield, **tags):
    stored = (hounsfield + 1024).round().astype(np.int16)
    return dicom(stored, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024, **tags)


def tiff(values, **options):
    tifffile.imwrite(content := io.BytesIO(), values, **options)
    return content.getvalue()


def two_classes(folder, make, suffix, first=0):
    """`make(seed, label)` gives a file."""
    seeds = range(first, first + COUNT)
    return write_files(folder, {f"{'ab'[i % 2]}/{i}.{suffix}": make(i, i % 2) for i in seeds})


def by_seed(data):
    return {
        int(name[2:].partition(".")[0]): image[..., 0].astype(int)
        for split in SPLITS
        for name, image in zip(data.files(split), data[split].images, strict=True)
    }


def class_means(data):
    images = by_seed(data)
    return [np.mean([images[i] for i in images if i % 2 == label]) for label in (0, 1)]


def slices(seed, label):
    return ct(400 * label + 100 * texture(seed))


def in_window(hounsfield, centre, width):
    """DICOM PS3.3, C.11.2.1.2."""
    return (((hounsfield.round() - (centre - 0.5)) / (width - 1) + 0.5) * 255).clip(0, 255)


@pytest.mark.parametrize("padding", [None, "declared", "undeclared"])
def test_ct_classes_400_hu_apart_stay_apart(tmp_path, padding):
    def make(seed, label):
        values = 400 * label + 100 * texture(seed)
        if padding:
            values[(slice(0, 4), slice(12, 16))[padding == "declared"], 1:-1] = -3024
        return ct(values, **({"PixelPaddingValue": -2000} if padding == "declared" else {}))

    data = load_dataset(two_classes(tmp_path / "ct", make, "dcm"))
    assert data.info.window == pytest.approx((250, 500), abs=1)
    for seed, image in by_seed(data).items():
        assert image[16:].mean() == pytest.approx((25, 230)[seed % 2], abs=4)


@pytest.mark.parametrize(("modality", "gap"), [("CT", 0), ("PT", 0), ("DX", 128)])
def test_ct_and_pet_slices_share_a_window_and_x_rays_keep_their_own(tmp_path, modality, gap):
    def make(seed, label):
        values = (1000 + 100 * texture(seed)).astype(np.uint16)
        return dicom(values, Modality=modality, WindowCenter=1150 - 200 * label, WindowWidth=400)

    a, b = class_means(load_dataset(two_classes(tmp_path / "scans", make, "dcm")))
    assert b - a == pytest.approx(gap, abs=2)


@pytest.mark.parametrize(("level", "window"), [(0, (40, 400)), (600, (850, 500))])
def test_a_window_that_the_files_share_is_kept_unless_it_blanks_them(tmp_path, level, window):
    def make(seed, label):
        values = level + (400 if level else 50) * label + 100 * texture(seed)
        return ct(values, WindowCenter=40, WindowWidth=400)

    data = load_dataset(two_classes(tmp_path / "ct", make, "dcm"))
    assert data.info.window == pytest.approx(window, abs=1)


@pytest.mark.slow
def test_a_runs_window_applies_to_files_originals_and_outside_sets(tmp_path, command):
    own = two_classes(tmp_path / "own", slices, "dcm")
    assert "--window -100,1400" in command("import-data", own, "--window", "-100,1400").err
    run = untrained(load(own, Options(window=(-100, 1400))).info.source)
    data = run.dataset()
    assert json.loads((run.folder / RECORD).read_bytes())["format_version"] > 2
    shown = np.asarray(original(data, "test", 0))[..., :1]
    assert np.array_equal(shown, data["test"].images[0])

    other = two_classes(tmp_path / "other", slices, "dcm", first=100)
    stored = load_dataset(other)
    split = add_outside(run.record.data, stored)
    joined = with_outside(data, run.record.data, split)
    assert np.array_equal(np.asarray(original(joined, split, 0))[..., :1], joined[split].images[0])
    for outside in (run.dataset(other), run.dataset(stored.info.source), joined.outside):
        for seed, image in by_seed(outside).items():
            right = in_window(400 * (seed % 2) + 100 * texture(seed), -100, 1400)
            assert np.abs(image - right).max() <= 0.51
            file = other / f"{'ab'[seed % 2]}/{seed}.dcm"
            assert np.array_equal(read_for_run(file, run.record.data)[..., 0], image)

    shutil.rmtree(other)
    with pytest.raises(UserError, match=r"another scale than the run's.*no longer in"):
        untrained(load(own, Options(window=(0, 2000))).info.source).dataset(stored.info.source)


def test_a_window_is_refused_where_it_means_nothing(tmp_path):
    for text in ("40", "40,0", "a,b", "nan,400", "1,2,3"):
        with pytest.raises(UserError, match="--window must be"):
            parse_window(text)
    photos = two_classes(tmp_path / "x", lambda i, _: dicom(np.uint8(255 * texture(i))), "dcm")
    with pytest.raises(UserError, match="--window is for CT"):
        load(photos, Options(window=(40, 400)))


@pytest.mark.slow
def test_a_run_of_the_first_reader_keeps_it_also_on_another_machine(tmp_path, monkeypatch):
    own = two_classes(tmp_path / "own", slices, "dcm")
    first = replace(load_dataset(own).info, reader=1, window=None)
    run = untrained(load(own, Options(run=first)).info.source)
    record = json.loads((run.folder / RECORD).read_bytes()) | {"format_version": 1}
    for key in ("reader", "window", "background"):
        del record["data"][key]
    (run.folder / RECORD).write_text(json.dumps(record), encoding="utf-8")
    run = load_run(run.folder)
    trained_on = by_seed(run.dataset())
    assert all((image.min(), image.max()) == (0, 255) for image in trained_on.values())
    assert np.array_equal(read_for_run(own / "b/1.dcm", run.record.data)[..., 0], trained_on[1])
    (tmp_path / "run.zip").write_bytes(export_run(run))

    monkeypatch.setenv("AOC_RUNS_DIR", str(tmp_path / "elsewhere"))
    load_dataset(own)
    found = by_seed(import_run(tmp_path / "run.zip").dataset())
    assert all(np.array_equal(found[seed], image) for seed, image in trained_on.items())
    assert all(its.info.window for its in store.described().values() if not its.base)


def hot_pixel(values, seed):
    values[5, 5] = 1e6 if seed == 3 else values[5, 5]


def hot_pixels_everywhere(values, seed):
    values[seed, 5], values[7, seed] = 1e6, -1e4


def hot_image(values, seed):
    values[:10] *= 1e4 if seed == 3 else 1


def padded(values, seed):
    values[:6] = -9999


def far_too_small(values, seed):
    values *= 1e-3


@pytest.mark.parametrize(
    "spoil", [hot_pixel, hot_pixels_everywhere, hot_image, padded, far_too_small]
)
@pytest.mark.parametrize("kind", ["tif", "npz"])
def test_stray_values_do_not_flatten_a_set(tmp_path, spoil, kind):
    stack = np.float32([(label + texture(i)) / 2 for i, label in enumerate([0, 1] * (COUNT // 2))])
    for seed, values in enumerate(stack):
        spoil(values, seed)
    if kind == "tif":
        data = load_dataset(two_classes(tmp_path / "set", lambda i, _: tiff(stack[i]), "tif"))
    else:
        np.savez(tmp_path / "set.npz", train_images=stack, train_labels=np.arange(COUNT) % 2)
        data = load_dataset(tmp_path / "set.npz")
    assert sum(map(len, data.labels.values())) == COUNT
    for split in SPLITS:
        means = data[split].images[:, 14:].mean((1, 2, 3))
        assert means == pytest.approx(64 + 128 * data.labels[split], abs=8)


def test_images_in_other_units_are_refused_rather_than_blanked(tmp_path):
    def make(seed, label):
        return tiff(np.float32(texture(seed)) if label else np.uint16(4000 * texture(seed)))

    with pytest.raises(UserError, match=r"0 to 4095.*would be blank"):
        load_dataset(two_classes(tmp_path / "mixed", make, "tif"))
    run = untrained(two_classes(tmp_path / "whole", lambda i, _: make(i, 0), "tif"))
    with pytest.raises(UserError, match=r"The run's scale.*would be blank"):
        run.dataset(two_classes(tmp_path / "floats", lambda i, _: make(i, 1), "tif"), "test")


def test_a_small_bright_lesion_is_no_stray_value(tmp_path):
    def make(seed, label):
        values = 100 + 10 * texture(seed, (56, 56))
        values[20:24, 20:24] = 2000 * (1 + label)
        return tiff(values.astype(np.uint16))

    images = by_seed(load_dataset(two_classes(tmp_path / "set", make, "tif"), 56))
    assert [images[0].max(), images[1].max()] == [round(255 * v / 4095) for v in (2000, 4000)]


@pytest.mark.parametrize(("inks", "behind"), [((0, 0), 255), ((255, 255), 0), ((0, 255), 128)])
def test_ink_on_transparency_stays_visible_on_one_background(tmp_path, inks, behind):
    def make(seed, label):
        opacity = np.uint8(255 * (texture(seed) > 0.7))
        return encoded(Image.fromarray(np.dstack([opacity * 0 + inks[label], opacity])), "PNG")

    data = load_dataset(folder := two_classes(tmp_path / "ink", make, "png"))
    for seed, image in by_seed(data).items():
        assert np.array_equal(image, np.where(texture(seed) > 0.7, inks[seed % 2], behind))
    assert np.array_equal(read_for_run(folder / "a/0.png", data.info)[..., 0], by_seed(data)[0])


GREY = (0.25 + texture(0) / 2).round(2)
COLOUR = np.dstack([GREY, GREY / 2, 1 - GREY])
TIFFS = {
    "white is zero": (np.uint16(65535 * (1 - GREY)), {"photometric": "miniswhite"}),
    "floats, white is zero": (np.float32(1 - GREY), {"photometric": "miniswhite"}),
    "signed": (np.int16(4095 * GREY), {}),
    "doubles": (GREY, {}),
    "floats in colour": (np.float32(COLOUR), {"photometric": "rgb"}),
    "planes": (
        np.uint16(4095 * np.moveaxis(COLOUR, 2, 0)),
        {"photometric": "rgb", "planarconfig": "separate"},
    ),
    "turned": (np.uint16(65535 * np.rot90(GREY)), {"extratags": [(274, "H", 1, 6)]}),
}


@pytest.mark.parametrize("kind", TIFFS)
def test_a_deep_tiff_reads_the_same_however_it_was_saved(kind):
    values, options = TIFFS[kind]
    right = 255 * (COLOUR if options.get("photometric") == "rgb" else GREY[..., None])
    for order in "<>":
        for compression in (None, "zlib", "lzw"):
            content = tiff(values, byteorder=order, compression=compression, **options)
            assert np.abs(decode(content, kind, channels=3, size=28) - right).max() < 1


def test_enhanced_dicom_has_its_window_in_a_functional_group():
    window, group = pydicom.Dataset(), pydicom.Dataset()
    window.WindowCenter, window.WindowWidth = 1024, 4096
    group.FrameVOILUTSequence = [window]
    values = (2048 * GREY).round()
    for where in ("SharedFunctionalGroupsSequence", "PerFrameFunctionalGroupsSequence"):
        image = decode(dicom(np.uint16(values), **{where: [group]}), "", channels=1, size=28)
        assert np.abs(image[..., 0] - in_window(values, 1024, 4096)).max() < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_pixels_are_turned_as_pillow_turns_them(orientation):
    (exif := Image.Exif())[274] = orientation
    stored = np.uint8(255 * texture(0, (3, 5)))
    opened = Image.open(io.BytesIO(encoded(Image.fromarray(stored), "PNG", exif=exif)))
    assert np.array_equal(upright(stored, orientation), ImageOps.exif_transpose(opened))


@pytest.mark.parametrize("drawn_on", ["stored", "upright"])
def test_a_mask_lies_on_its_turned_photograph(tmp_path, drawn_on):
    files = {}
    for seed in range(COUNT):
        # The shape of a mask does not tell whether it is upside down.
        (exif := Image.Exif())[274], turns = (3, 2) if seed < 2 else (6, 1)
        (picture := np.uint8(64 * texture(seed, (56, 84))))[:14, :21] = 255
        stored, stem = np.rot90(picture, turns).copy(), f"{'ab'[seed % 2]}/{seed}"
        mask = (stored if drawn_on == "stored" else picture) == 255
        files[f"{stem}.png"] = encoded(Image.fromarray(stored), "PNG", exif=exif)
        files[f"{stem}_mask.png"] = encoded(Image.fromarray(mask), "PNG")
    data = load_dataset(write_files(tmp_path / "set", files))
    for split in SPLITS:
        assert np.array_equal(data.masks(split), data[split].images[..., 0] > 160)


@pytest.mark.slow
def test_a_jpeg_that_makes_gdcm_abort_is_read_or_refused():
    jpeg = encoded(Image.fromarray(np.uint8(255 * GREY)), "JPEG")

    def wrapped(content, syntax):
        file = pydicom.dcmread(io.BytesIO(dicom(np.uint8(255 * GREY))))
        file.file_meta.TransferSyntaxUID = syntax
        file.PixelData = pydicom.encaps.encapsulate([content])
        file["PixelData"].is_undefined_length = True
        file.save_as(saved := io.BytesIO())
        return saved.getvalue()

    spare = jpeg.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1)
    with pytest.raises(UserError, match="cannot be unpacked"):
        decode(wrapped(spare, pydicom.uid.JPEGLosslessSV1), "", channels=1, size=28)
    for reader in (1, 2):
        content = wrapped(spare, pydicom.uid.JPEGBaseline8Bit)
        image = decode(content, "", channels=1, size=28, reader=reader)
        assert np.array_equal(image[..., 0], Image.open(io.BytesIO(jpeg)))


def test_a_deflated_dicom_is_read_unless_it_would_fill_the_memory(monkeypatch):
    file = pydicom.dcmread(io.BytesIO(dicom(np.full((64, 64), 7, np.uint8))))
    file.file_meta.TransferSyntaxUID = pydicom.uid.DeflatedExplicitVRLittleEndian
    file.save_as(saved := io.BytesIO())
    assert (decode(saved.getvalue(), "", channels=1, size=28) == 7).all()
    monkeypatch.setattr("aoc_app.data.formats.dicom.MOST_FILE_BYTES", 4000)
    with pytest.raises(UserError, match="expands past the limit"):
        decode(saved.getvalue(), "", channels=1, size=28)
