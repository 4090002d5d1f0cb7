"""The splits that are made keep copies and patients together, and no picture has two labels."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from aoc_app import UserError, load_dataset
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.loading import load
from aoc_app.data.own.importing import Options
from aoc_app.data.stored import store
from tests.datasets.test_layouts import csv, in_folders, noise, pictures
from tests.datasets.test_splits import by_name
from tests.support import dicom, encoded, tiny_arrays, write_files


def photograph(key):
    return Image.fromarray(noise(key)).resize((56, 56), Image.Resampling.BICUBIC)


def test_a_photograph_and_its_jpeg_share_a_split(tmp_path):
    files = {}
    for i in range(40):
        files[f"{'ab'[i % 2]}/{i}.png"] = encoded(photograph(i), "PNG")
        files[f"{'ab'[i % 2]}/{1000 - 7 * i}.jpg"] = encoded(photograph(i).resize((80, 70)), "JPEG")
    splits = by_name(load_dataset(write_files(tmp_path / "twice", files)))
    assert all(splits[f"{i}.png"] == splits[f"{1000 - 7 * i}.jpg"] for i in range(40))
    assert list(splits.values()).count("test") == 12


def scans(folder, patients, classes):
    files = {
        f"{name}/{chr(97 + i // 26)}{chr(97 + i % 26)}.dcm": dicom(noise(i), PatientID=patient)
        for i, (patient, name) in enumerate(zip(patients, classes, strict=True))
    }
    return write_files(folder, files)


@pytest.mark.parametrize(
    "patients",
    [[f"P{i // 6}" for i in range(24)], ["P0"] * 14 + [f"P{i // 2}" for i in range(14, 24)]],
    ids=["four", "one with most images"],
)
def test_known_patients_stay_whole(tmp_path, patients):
    data = load_dataset(scans(tmp_path / "scans", patients, "ab" * 12))
    homes = {(patients[ord(name[1]) - 97], split) for name, split in by_name(data).items()}
    assert len(homes) == len(set(patients))
    assert all(data.table(split)["group"].notna().all() for split in SPLITS)


@pytest.mark.slow
@pytest.mark.parametrize("patients", [[f"P{i // 6}" for i in range(24)], ["P1"] * 24])
def test_too_few_patients_are_refused_with_the_flag(tmp_path, patients):
    folder = scans(tmp_path / "scans", patients, "a" * 12 + "b" * 12)
    with pytest.raises(UserError, match=r"PatientID.*--group-column none"):
        load_dataset(folder)
    assert len(by_name(load(folder, Options(columns={"group": "none"})))) == 24


def test_a_patient_of_the_given_test_split_is_not_put_in_val(tmp_path):
    rows = [
        (f"{i}.png", "ab"[i % 2], f"P{i % 30}", "test" if i >= 30 else "train") for i in range(50)
    ]
    files = pictures(row[0] for row in rows)
    files["t.csv"] = csv(("file", "label", "patient_id", "split"), *rows)
    data = load_dataset(write_files(tmp_path / "given", files))
    val, test = (set(data.table(split)["group"]) for split in ("val", "test"))
    assert val and not val & test


@pytest.mark.parametrize("blank", ["Anonymous", "ANON", "000000", "De-identified"])
def test_an_anonymisers_word_is_no_patient(tmp_path, blank):
    assert "group" not in load_dataset(scans(tmp_path / "s", [blank] * 12, "ab" * 6)).table("test")


@pytest.mark.slow
def test_a_patient_has_one_key_in_every_dataset_and_no_id_is_stored(tmp_path):
    def keys(name, column):
        rows = [(f"{name}{i}.png", "ab"[i % 2], f"Secret{i // 2}") for i in range(20)]
        files = pictures(row[0] for row in rows) | {"t.csv": csv(("file", "label", column), *rows)}
        data = load_dataset(write_files(tmp_path / name, files))
        return {key for split in SPLITS for key in data.table(split)["patient_keys"]}

    assert len(first := keys("x", "patient_id")) == 10 and keys("y", "Subject") == first
    assert not keys("z", "lesion_id") & first
    stored = (path for path in store.store_dir().rglob("*") if path.is_file())
    assert not any(b"secret" in path.read_bytes().lower() for path in stored)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
@pytest.mark.parametrize("given", [False, True])
def test_a_picture_with_two_labels_is_left_out_and_listed(tmp_path, kind, given):
    train, test = ("train/", "test/") if given else ("", "")
    clean = in_folders([f"{split}{name}" for split in {train, test} for name in ("no", "yes")], 9)
    twice = {
        f"{train}no/1a.png": encoded(photograph("x"), "PNG"),
        f"{test}yes/1b.{kind}": encoded(photograph("x"), kind, quality=90),
    }
    data = load_dataset(write_files(tmp_path / "twice", clean | twice))
    left_out = store.describe(Path(data.info.source)).left_out
    assert len(left_out) == 2 and all(name in line for name in twice for line in left_out)
    assert data.info.checksum == load_dataset(write_files(tmp_path / "clean", clean)).info.checksum


def test_a_mirror_image_may_be_of_another_class(tmp_path):
    files = {f"left/{i}.png": encoded(photograph(i), "PNG") for i in range(12)}
    for i in range(12):
        mirrored = photograph(i).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
        files[f"right/{i}.png"] = encoded(mirrored, "PNG")
    assert len(load_dataset(write_files(tmp_path / "sides", files)).labels["train"]) == 16


def test_arrays_that_come_with_all_their_splits_keep_every_row(tmp_path):
    arrays = tiny_arrays()
    rows = [int(np.argmax(arrays["train_labels"] == c)) for c in (0, 1)]
    arrays["train_images"][rows[0]] = arrays["train_images"][rows[1]]
    np.savez(path := tmp_path / "whole.npz", **arrays)
    assert len(load_dataset(path, 20).labels["train"]) == 96
