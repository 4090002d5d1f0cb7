"""Invented sources in the shapes that public medical image sets come in."""

import io
import json
import re
import subprocess
import sys
import tarfile
import zipfile
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pydicom
import pytest
from PIL import Image

from aoc_app import load_dataset
from aoc_app.core.paths import python_environment
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.formats.images import decode
from tests.formats.test_images import looked_up, png48, without_preamble
from tests.support import dicom, encoded, write_files, zip_of


def noise(key):
    return np.random.default_rng(zlib.crc32(str(key).encode())).integers(
        20, 236, (16, 16), np.uint8
    )


def pictures(names):
    """Each differs from the others. A name that has "mask" or "seg" in it gets a mask."""
    files = {}
    for name in names:
        values = noise(name)
        if re.search("mask|seg", name.rpartition("/")[2] + name.partition("/")[0]):
            values = np.zeros((16, 16), np.uint8)
            values[:, 12:] = 255 if "_1." in name else 0
            values[:8] = 0 if "_1." in name else 255
        files[name] = (
            dicom(values) if name.endswith("dcm") else encoded(Image.fromarray(values), "PNG")
        )
    return files


def in_folders(folders, count=4):
    return pictures(f"{folder}/{i}.png" for folder in folders for i in range(count))


def csv(*rows):
    return "".join(",".join(map(str, row)) + "\n" for row in rows).encode()


@pytest.fixture
def read(command, tmp_path, monkeypatch):
    """Runs `import-data` among these files."""

    def run(files, *arguments):
        monkeypatch.chdir(write_files(tmp_path / "source", files))
        result = command("import-data", *(arguments or ["."]))
        found = SimpleNamespace(said=result.err, stopped=result.status == 2)
        if not found.stopped:
            found.data = data = load_dataset(result.out.split()[-1])
            totals = sum(data.counts(split) for split in SPLITS).tolist()
            found.classes = dict(zip(data.info.class_names, totals, strict=True))
            found.sizes = [len(data.labels[split]) for split in SPLITS]
            found.splits = {file: split for split in SPLITS for file in data.files(split)}
        return found

    return run


def together(found, patient):
    """Whether all the files whose names share this pattern's match lie in one split."""
    pairs = {(re.search(patient, file)[0], split) for file, split in found.splits.items()}
    return len(pairs) == len(dict(pairs))


def test_masks_beside_their_images(read):
    names = [f"set_with_GT/{c}/{c} ({i})" for c in ("benign", "normal") for i in range(4)]
    files = [name + end for name in names for end in (".png", "_mask.png")]
    found = read(pictures([*files, "set_with_GT/benign/benign (0)_mask_1.png"]))
    assert found.classes == {"benign": 4, "normal": 4}
    for split in SPLITS:
        for file, mask in zip(found.data.files(split), found.data.masks(split), strict=True):
            assert mask[:14].all() and not mask[14:, :21].any()
            assert mask[14:, 21:].all() == file.endswith("benign (0).png")


@pytest.mark.parametrize("given", [False, True])
def test_masks_in_a_folder_of_their_own(read, given):
    files = in_folders(["photos/a", "photos/b"]) | pictures(["masks/a/0.png", "masks/b/9_seg.png"])
    found = read(files, "photos", "--masks", "masks") if given else read(files)
    assert found.classes == {"a": 4, "b": 4} and "9_seg.png is a mask with no" in found.said
    with_mask = [
        f
        for s in SPLITS
        for f, m in zip(found.data.files(s), found.data.masks(s), strict=True)
        if m.any()
    ]
    assert [file[-7:] for file in with_mask] == ["a/0.png"]


def test_masks_that_a_table_names(read):
    rows = [(f"{i}.png", i % 2, f"drawn/{i + 10}.png") for i in range(8)]
    files = pictures(row[0] for row in rows) | {"t.csv": csv(("scan", "label", "ROI file"), *rows)}
    found = read(files | {row[2]: pictures(["mask.png"])["mask.png"] for row in rows})
    assert "8 images have a mask" in found.said and "Left out" not in found.said


def test_masks_saved_as_jpeg_are_no_class(read):
    blob = Image.fromarray(noise(0)[:6, :6]).resize((32, 32)).point(lambda v: 255 * (v > 128))
    files = pictures(f"set/images/c{i}.jpg" for i in range(8))
    found = read(files | {f"set/masks/c{i}.jpg": encoded(blob, "JPEG") for i in range(8)})
    assert found.stopped and "only one class" in found.said


def test_a_class_may_be_called_mask(read):
    assert read(in_folders(["set/mask", "set/no_mask"])).classes == {"mask": 4, "no_mask": 4}


def test_a_copy_nested_in_the_original(read):
    files = in_folders([f"xray/{split}/{c}" for split in SPLITS for c in "ab"], 2)
    found = read(files | {f"xray/{name}": content for name, content in files.items()})
    assert (found.classes, found.sizes) == ({"a": 6, "b": 6}, [4, 4, 4])
    assert found.said.count("is a copy of") == 12


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        (
            [f"set/{o}_image_sets/{o}_{k}" for o in ("colon", "lung") for k in "an"],
            "colon_a colon_n lung_a lung_n",
        ),
        ([f"fold_{i}/{c}" for i in range(2) for c in ("all", "hem")], "all hem"),
        (["covid/images", "normal/images"], "covid normal"),
        (["a/train", "a/test", "b/train", "b/test"], "a b"),
        (
            ["seg_train/seg_train/a", "seg_train/seg_train/b", "seg_pred/seg_pred", "seg_test/a"],
            "a b",
        ),
        (["train/a", "train/b", "test/unknown"], "a b"),
        (["a", "b", "test"], "a b"),
        (["ill images/p01", "well images/p02"], "ill images well images"),
        (["beaker", "test tube"], "beaker test tube"),
    ],
)
def test_the_class_is_found_at_its_level(read, folders, classes):
    assert " ".join(read(in_folders(f"all/{folder}" for folder in folders)).classes) == classes


def test_patients_folders_above_the_classes(read):
    found = read(in_folders([f"{patient}/{c}" for patient in range(9001, 9007) for c in "01"], 2))
    assert found.classes == {"0": 12, "1": 12} and together(found, r"\d{4}")
    assert "by class and group" in found.said


def test_patients_folders_are_never_the_classes(read):
    found = read(in_folders([f"patient{i}" for i in range(4)]))
    assert found.stopped and "--label-column" in found.said


@pytest.mark.slow
def test_a_level_of_coded_folders_within_the_classes_is_kept_together(read):
    folders = [f"s/{'ab'[p % 2]}/SOB/X-{p}/{power}X" for p in range(8) for power in (40, 100)]
    found = read(in_folders(folders, 2))
    assert found.classes == {"a": 16, "b": 16} and "Groups come from folder3" in found.said
    assert together(found, r"X-\d")
    assert read({}, ".", "--label-column", "folder4").classes == {"40X": 16, "100X": 16}


def test_classes_in_the_names_of_files(read):
    files = pictures(f"train/{c}.{i}.jpg" for c in ("cat", "dog") for i in range(5))
    assert "prefix (cat, dog). Name one with --label-column" in read(files).said
    assert read({}, ".", "--label-column", "prefix").classes == {"cat": 5, "dog": 5}


def test_classes_and_patients_later_in_the_names(read):
    files = pictures(f"all/CXR-{p + 100}-{i}_{p % 2}.png" for p in range(8) for i in range(2))
    assert re.search(r"name4 \(0, 1\).*--label-column", read(files).said)
    found = read({}, ".", "--label-column", "name4")
    assert found.classes == {"0": 8, "1": 8} and together(found, r"\d{3}")


def test_a_counter_in_the_names_is_not_taken_for_patients(read):
    found = read(pictures(f"{c}/{c}-{i}.png" for c in "abc" for i in range(8)))
    assert "No groups were known" in found.said


def test_coded_folders_are_doubted_and_a_table_of_them_labels_them(read):
    codes = [f"TCGA_49{p}1" for p in range(8)]
    assert "look like patients' numbers" in read(in_folders(codes, 4)).said
    rows = [(code, 60 + p, "ab"[p % 2]) for p, code in enumerate(codes)]
    found = read({"clinical.csv": csv(("Patient", "age", "outcome"), *rows)})
    assert found.classes == {"a": 16, "b": 16} and together(found, r"\d{4}")


def test_a_table_that_cannot_be_read_is_not_passed_over_in_silence(read):
    found = read(in_folders(["Base11", "Base12"]) | {"Base11/grades.xls": b"\xd0\xcf"})
    assert found.stopped and re.search("grades.xls may hold the labels.*as CSV", found.said)
    assert read({}, ".", "--label-column", "folder1").classes == {"Base11": 4, "Base12": 4}


def test_a_table_beside_an_archive_of_its_images(read):
    rows = [(f"I_{i}.png", i % 2) for i in range(8)]
    files = {"t.csv": csv(("file", "label"), *rows), "i.zip": zip_of(pictures(dict(rows)))}
    assert (stop := read(files)).stopped and "give --images" in stop.said
    assert read({}, ".", "--images", "i.zip").classes == {"0": 4, "1": 4}


def test_named_columns_that_are_all_zero_make_a_class(read):
    rows = [(f"I_{i}", float(i % 3 == 0), float(i % 3 == 1)) for i in range(12)]
    files = pictures(f"I_{i}.jpg" for i in range(13))
    files["truth.csv"] = csv(("image_id", "mel", "sk"), *rows, ("I_12", "", ""))
    found = read(files, ".", "--label-column", "mel,sk")
    assert found.classes == {"mel": 4, "none": 4, "sk": 4} and "'I_12' has no label" in found.said


@pytest.mark.parametrize("source", [".", "labels.json"])
def test_a_json_list_beside_json_that_is_no_table(read, source):
    rows = [{"file": f"site{i // 4}/{i % 4}.png", "label": "xy"[i % 2]} for i in range(8)]
    files = in_folders(["site0", "site1"]) | {"boxes.json": b'{\n"0": [1, 2]}'}
    files["labels.json"] = json.dumps(rows, indent=1).encode()
    assert read(files, source).classes == {"x": 4, "y": 4}


def test_class_names_that_differ_by_split(read):
    folders = [f"{split}/{c}" for split in ("train", "valid") for c in ("aca_T2", "cell_T2")]
    found = read(in_folders([*folders, "test/aca", "test/cell"], 1))
    assert found.stopped and re.search("'aca' of test has no training.*'aca_T2'", found.said)


def test_a_tar_file(read):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in in_folders(["set/a", "set/b"]).items():
            (entry := tarfile.TarInfo(f"./{name}")).size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    found = read({"set.tar.gz": packed.getvalue()}, "set.tar.gz")
    assert (found.classes, found.data.info.name) == ({"a": 4, "b": 4}, "set")
    assert "cut.tar.gz" in (cut := read({"cut.tar.gz": packed.getvalue()[:900]}, "cut.tar.gz")).said
    assert cut.stopped


def test_copies_share_a_split_and_two_labels_are_reported(read):
    files = in_folders(["no", "yes"], 8)
    files |= {name.replace(".", " - Copy."): content for name, content in files.items()}
    found = read(files | {"yes/extra.png": files["no/0.png"]})
    assert set(found.splits) == set(files) - {"no/0.png", "no/0 - Copy.png"}
    assert all(found.splits[n.replace(" - Copy", "")] == found.splits[n] for n in found.splits)
    assert re.search("two labels: no/0.* is 'no' and yes/extra.png is 'yes'", found.said)


@pytest.mark.parametrize("source", ["truth.csv", "."])
def test_one_hot_labels_with_a_second_table_of_facts(read, source):
    rows = [(f"I_{i}", *(float(i % 3 == c) for c in range(4))) for i in range(12)]
    files = pictures(f"Training_Input/I_{i}.jpg" for i in range(12))
    files["truth.csv"] = csv(("image", "MEL", "NV", "BCC", "UNK"), *rows)
    files["facts.csv"] = csv(("image", "age_approx"), *((f"I_{i}", i) for i in range(12)))
    found = read(files, source)
    assert found.classes == {"BCC": 4, "MEL": 4, "NV": 4}
    assert list(found.data.metadata("val")) == (["age_approx"] if source == "." else [])


def test_folders_that_are_there_in_two_letter_cases(read):
    files = pictures(f"Part_{i // 6}/I_{i}.jpg" for i in range(12))
    table = csv(("lesion_id", "image_id", "dx"), *((i // 2, f"I_{i}", i // 6) for i in range(12)))
    files |= {name.replace("P", "p"): content for name, content in files.items()}
    found = read({"all.zip": zip_of(files | {"metadata.csv": table})}, "all.zip")
    assert found.classes == {"0": 6, "1": 6}


@pytest.mark.slow
def test_each_image_in_two_formats_and_two_columns_of_labels(read):
    files = pictures(
        n for i in range(16) for n in (f"jpeg/train/p{i // 2}_{i}.jpg", f"train/p{i // 2}_{i}.dcm")
    )
    rows = [(f"p{i // 2}_{i}", i // 2, "unknown", i // 8) for i in range(16)]
    files["train.csv"] = csv(("image_name", "patient_id", "diagnosis", "target"), *rows)
    assert "both 'diagnosis' and 'target'" in read(files, "train.csv").said
    label = "--label-column", "target"
    for arguments, suffix in [(["train.csv"], "jpg"), ([".", "--images", "train"], "dcm")]:
        found = read({}, *arguments, *label)
        assert found.classes == {"0": 8, "1": 8} and together(found, r"p\d")
        assert all(file.endswith(suffix) for file in found.splits)


@pytest.mark.parametrize("arguments", [["."], ["train.csv"], [".", "--file-column", "id_code"]])
def test_a_competition_with_unlabelled_test_images(read, arguments):
    train, test = [f"a{i:x}" for i in range(12)], [f"b{i:x}" for i in range(4)]
    files = pictures(
        [*(f"train_images/{n}.png" for n in train), *(f"test_images/{n}.png" for n in test)]
    )
    files["train.csv"] = csv(("id_code", "diagnosis"), *((n, i % 3) for i, n in enumerate(train)))
    files["test.csv"] = csv(["id_code"], *([n] for n in test))
    files["sample_submission.csv"] = csv(("id_code", "diagnosis"), *((n, 0) for n in test))
    assert read(files, *arguments).classes == {"0": 4, "1": 4, "2": 4}


def test_the_only_other_column_is_the_label(read):
    rows = [(f"{p}_{eye}", p % 2) for p in range(10, 18) for eye in ("left", "right")]
    files = pictures(f"train/{name}.jpeg" for name, _ in rows)
    found = read(files | {"trainLabels.csv": csv(("image", "level"), *rows)}, "trainLabels.csv")
    assert found.classes == {"0": 8, "1": 8} and together(found, r"\d\d")


def test_unknown_headings_and_several_labels_in_a_cell(read):
    findings = "No Finding", "Effusion", "Mass", "Effusion|Mass"
    rows = [(f"{i // 2:04}_{i % 2}.png", findings[i // 6], i % 2, i // 2, "") for i in range(24)]
    files = pictures(f"images_00{i // 8}/images/{row[0]}" for i, row in enumerate(rows))
    files["Entry.csv"] = csv(
        ("Image Index", "Finding Labels", "Follow-up #", "Patient ID", ""), *rows
    )
    stop = read(files)
    assert stop.stopped and re.search("Entry.csv.*--label-column: 'Finding Labels'", stop.said)
    named = ".", "--file-column", "Image Index", "--label-column", "Finding Labels"
    stop = read({}, *named)
    assert stop.stopped and re.search(r"'Effusion\|Mass'.*--finding: 'Effusion'", stop.said)
    found = read({}, *named, "--finding", "mass")
    assert found.classes == {"Mass": 12, "not Mass": 12}
    assert together(found, r"\d{4}_")


@pytest.mark.slow
def test_a_table_for_each_split_with_patients_in_the_paths(read):
    files = {}
    for split, patients in (("train", range(9)), ("valid", range(9, 12))):
        rows = [
            (f"set/{split}/patient{p:03}/study{s}/view.jpg", "Frontal", "", p % 3 - 1.0)
            for p in patients
            for s in (1, 2)
        ]
        files |= pictures(row[0] for row in rows)
        files[f"set/{split}.csv"] = csv(("Path", "Frontal/Lateral", "No Finding", "Edema"), *rows)
    assert (stop := read(files)).stopped and "train.csv" in stop.said
    for source, sizes in ((".", [12, 6, 6]), ("set/train.csv", [6, 6, 6])):
        found = read({}, source, "--label-column", "Edema")
        assert (list(found.classes), found.sizes) == (["-1", "0", "1"], sizes)
        assert together(found, r"patient\d+")


def test_tables_without_headings_that_name_folders(read):
    files = {}
    for split, patients in (("train", range(8)), ("valid", range(8, 10))):
        rows = [(f"v1/{split}/XR_{p // 2 % 2}/patient{p}/study_{p % 2}/", p % 2) for p in patients]
        files |= in_folders([row[0][:-1] for row in rows], 2) | {
            f"v1/{split}_studies.csv": csv(*rows)
        }
    found = read(files)
    assert found.classes == {"0": 10, "1": 10} and together(found, r"patient\d")
    assert all((split == "val") == ("valid" in file) for file, split in found.splits.items())


def test_dicom_is_grouped_by_a_patient_id_that_is_never_stored(read, tmp_path):
    files = {
        f"{'ab'[i // 12]}/IM{i // 3}x{i}": dicom(noise(i), PatientID=f"Secret{i // 3}")
        for i in range(24)
    }
    assert together(read(files), r"IM\d")
    assert not any(
        b"Secret" in p.read_bytes() for p in (tmp_path / "runs").rglob("*") if p.is_file()
    )


def test_a_patient_column_beside_a_lesion_column(read):
    rows = [(f"p{i // 4}_{i}.png", i // 16, i // 2, i // 4) for i in range(32)]
    files = pictures(row[0] for row in rows)
    found = read(files | {"t.csv": csv(("file", "label", "lesion_id", "Subject ID"), *rows)})
    assert together(found, r"p\d")


def test_given_splits_that_share_patients(read):
    rows = [(f"{i}.png", i % 2, f"P{i % 4}", SPLITS[i // 4]) for i in range(12)]
    files = pictures(row[0] for row in rows)
    found = read(files | {"t.csv": csv(("file", "label", "patient_id", "split"), *rows)}, "t.csv")
    assert found.sizes == [4, 4, 4] and "overlap: 4 of the 4 test images" in found.said


@pytest.mark.parametrize("tables", ["in each folder", "one", "lists"])
def test_what_lies_under_test_is_never_trained_on(read, tables):
    rows = {
        split: [(f"{i}.png", i % 2) for i in range(n)] for split, n in (("train", 8), ("test", 6))
    }
    whole = [(f"{split}/{name}", label) for split in rows for name, label in rows[split]]
    files = pictures(name for name, _ in whole)
    files |= {
        "in each folder": {
            f"{s}/metadata.csv": csv(("file_name", "label"), *rows[s]) for s in rows
        },
        "one": {"metadata.csv": csv(("file_name", "label"), *whole)},
        "lists": {f"{s}.txt": csv(*rows[s]).replace(b",", b" ") for s in rows},
    }[tables]
    found = read(files)
    assert found.classes == {"0": 7, "1": 7}
    assert all((split == "test") == file.startswith("test") for file, split in found.splits.items())


@pytest.mark.parametrize("source", [".", "train/metadata.jsonl"])
def test_json_lines(read, source):
    lines = "".join(json.dumps({"file_name": f"{i}.png", "label": i % 2}) + "\n" for i in range(8))
    files = in_folders(["train"], 8) | {"train/metadata.jsonl": lines.encode()}
    assert read(files, source).classes == {"0": 4, "1": 4}


def test_a_labelling_tools_export(read):
    rows = [(i, 1, "ab"[i % 2], f"/data/upload/1/a1b2c30{i}-mole%20{i}.jpg") for i in range(8)]
    files = pictures(f"photos/mole {i}.jpg" for i in range(8))
    files["export.csv"] = csv(("id", "annotator", "choice", "image"), *rows)
    assert read(files, "export.csv", "--label-column", "choice").classes == {"a": 4, "b": 4}


@pytest.mark.parametrize("source", ["set.csv", "."])
def test_a_table_without_headings_that_gives_splits(read, source):
    rows = [
        (word, f"{word}{i}.png", i % 2)
        for word in ("TRAIN", "VALIDATION", "TEST")
        for i in range(2)
    ]
    found = read(pictures(f"set/{row[1]}" for row in rows) | {"set.csv": csv(*rows)}, source)
    assert (found.classes, found.sizes) == ({"0": 3, "1": 3}, [2, 2, 2])


def test_a_sheet_that_declares_too_few_rows(read):
    book, rows = openpyxl.Workbook(), [(f"{i}.png", "ab"[i % 2]) for i in range(10)]
    for row in [("file", "label"), *rows]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        parts = {
            n: archive.read(n).replace(b'ref="A1:B11"', b'ref="A1:B7"') for n in archive.namelist()
        }
    assert any(b'ref="A1:B7"' in part for part in parts.values())
    files = pictures(name for name, _ in rows) | {"labels.xlsx": zip_of(parts)}
    assert read(files, "labels.xlsx").classes == {"a": 5, "b": 5}


def test_a_table_is_joined_to_class_folders_as_typed_metadata(read):
    files = pictures(f"photos/{'ab'[i % 2]}/{i}.png" for i in range(8))
    ages = ["61,5", "NA", "40", "unknown", "", "7", "7", "7"]
    lines = [f"{i};{age};{'unknown' if i else ''};00{i};x" for i, age in enumerate(ages)]
    files["facts.csv"] = "\n".join(["Image;age;sex;ward;label", *lines]).encode()
    data = read(files, "photos", "--metadata", "facts.csv").data
    rows = {
        Path(f).stem: row
        for s in SPLITS
        for f, row in zip(data.files(s), data.metadata(s).to_dict("records"), strict=True)
    }
    assert [rows[str(i)]["age"] for i in range(6)] == pytest.approx(
        [61.5, np.nan, 40, np.nan, np.nan, 7], nan_ok=True
    )
    assert rows["2"] == {"age": 40, "sex": "unknown", "ward": "002", "label (table)": "x"}
    assert np.isnan(rows["0"]["sex"]) and data.info.class_names == ("a", "b")


def test_a_metadata_value_is_one_value_however_it_is_typed(read):
    sites = ["back", "Back", "back.", "back", "face", "FACE ", "face", "A+"]
    rows = [(f"{i}.png", i % 2, site) for i, site in enumerate(sites)]
    files = pictures(row[0] for row in rows) | {"t.csv": csv(("file", "label", "site"), *rows)}
    data = read(files).data
    found = sorted(site for split in SPLITS for site in data.metadata(split)["site"])
    assert found == ["A+", *["back"] * 4, *["face"] * 3]


def test_sixteen_bit_images_share_one_scale_which_predict_can_apply(read):
    files = {
        f"{name}/{i}.png": encoded(
            Image.fromarray((noise(i) / 235 * peak).astype(np.uint16)), "PNG"
        )
        for name, peak in (("dim", 4000), ("bright", 4400))
        for i in range(4)
    }
    data = read(files).data
    seen = {
        f: image for s in SPLITS for f, image in zip(data.files(s), data[s].images, strict=True)
    }
    assert seen["bright/0.png"].mean() / seen["dim/0.png"].mean() == pytest.approx(1.1, abs=0.01)
    for name, image in seen.items():
        again = decode(files[name], name, channels=1, size=28, pixel_range=data.info.pixel_range)
        assert np.array_equal(again, image)


JPEG_12_BIT = Path(pydicom.__file__).parent / "data/test_files/JPGExtended.dcm"
DEEP = noise(0).astype(np.uint16)
ODD_FILES = {
    "48 bits.png": lambda: png48(DEEP * 16),
    "IMG_1.HEIC": lambda: encoded(Image.fromarray(noise(0)), "JPEG"),
    "bare.dcm": without_preamble,
    "no width.dcm": lambda: dicom(DEEP * 16, WindowCenter=0, WindowWidth=0),
    "lut.dcm": lambda: dicom(DEEP * 257, VOILUTSequence=looked_up(0, np.arange(65536), 16)),
}


def test_odd_files_come_out_mid_grey_or_are_left_out_with_a_reason(read):
    page = Image.fromarray(noise(0))
    files = {f"a/{name}": make() for name, make in ODD_FILES.items()} | in_folders(["b"])
    files["a/stack.tif"] = encoded(page, "TIFF", save_all=True, append_images=[page] * 2)
    found = read(files | {"a/12 bits.dcm": JPEG_12_BIT.read_bytes()})
    assert found.classes == {"a": len(ODD_FILES), "b": 4}
    assert "3 pages" in found.said and "JPEG Extended" in found.said
    means = np.concatenate([found.data[split].images.mean((1, 2, 3)) for split in SPLITS])
    assert means == pytest.approx(128, abs=15)


@pytest.mark.slow
def test_dicom_is_read_from_a_folder_that_holds_one_named_dl(tmp_path):
    write_files(tmp_path, {"dl/notes": b"", "scan.dcm": dicom(noise(0))})
    script = "from aoc_app.data.formats.dicom import *; read_dicom(open('scan.dcm', 'rb').read())"
    subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=python_environment(), check=True
    )
