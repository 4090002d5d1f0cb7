"""The classes are the real ones, or the import stops and asks."""

import io
import json
from collections import Counter
from pathlib import Path, PurePosixPath

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from aoc_app import UserError, load_dataset
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.formats.tables import SUFFIXES, decoded, readings
from aoc_app.data.local.originals import original
from aoc_app.data.metadata import metadata_table
from aoc_app.data.own.files import File, SourceFiles, files_in
from aoc_app.data.own.manifest.infer import Answers, infer_manifest
from tests.support import encoded, write_files


def layout_of(names, tables=(), **options):
    """Of a source in memory. Nothing is decoded, so each image's content is its name."""
    contents = {name: name.encode() for name in names} | dict(tables)
    files = [
        File(Path("source"), PurePosixPath(name), len(content), 0, lambda content=content: content)
        for name, content in contents.items()
    ]
    found = SourceFiles(files, [file for file in files if file.path.suffix in SUFFIXES])
    return infer_manifest(found, Answers(**options))


def classes_of(*arguments, **options):
    return Counter(item.label for item in layout_of(*arguments, **options).items)


def in_folders(*folders, count=4):
    return [f"{folder}/im{at}x{i}.png" for at, folder in enumerate(folders) for i in range(count)]


def table(headings, rows):
    return "\n".join([headings, *("\t".join(map(str, row)) for row in rows)]).encode()


def labelled(labels, heading="label"):
    rows = [(f"im{i}.png", label) for i, label in enumerate(labels)]
    return [name for name, _ in rows], {"t.tsv": table(f"file\t{heading}", rows)}


def parquet(columns, features=None):
    metadata = features and {"huggingface": json.dumps({"info": {"features": features}})}
    pq.write_table(pa.table(columns, metadata=metadata), content := io.BytesIO(), row_group_size=5)
    return content.getvalue()


@pytest.mark.parametrize(
    ("folders", "level", "classes"),
    [
        ("siteA/ill siteA/well siteB/ill siteB/well", "folder2", "ill well"),
        ("siteA/ill siteB/well", "folder2", "ill well"),
        ("train/x/0 train/x/1 test/y/0 test/y/1 train/y/0", "folder2", "0 1"),
        ("lung/aca lung/scc colon/polyp", "folder1", "colon lung"),
        ("skin-001/skin/a skin-001/skin/b skin-002/skin/b skin-002/skin/c", "folder3", "a b c"),
        ("a/patient1/ill a/patient2/well b/patient3/ill", "folder3", "ill well"),
        ("n101 n102 n103 n104 n105 n106", "folder1", "n101 n102 n103 n104 n105 n106"),
    ],
)
def test_it_asks_which_folders_are_the_classes(folders, level, classes):
    names = in_folders(*folders.split())
    with pytest.raises(UserError, match=f"--label-column.*'{level}'"):
        layout_of(names)
    assert sorted(classes_of(names, named={"label": level})) == classes.split()


@pytest.mark.parametrize(
    "folders",
    [
        "ill/40X ill/100X well/40X well/100X",
        "ill ill/extra well",
        "ill/ill well/well",
        "ill/patient1 ill/patient2 well/patient3",
        "ill well no_label",
        "train/ill train/well train/_unlabeled",
        "labelled/ill labelled/well Unlabeled",
        "ill well ill/@eaDir",
    ],
)
def test_ordinary_folders_need_no_answer(folders, tmp_path):
    write_files(tmp_path, {name: name.encode() for name in in_folders(*folders.split())})
    with files_in(tmp_path) as files:
        items = infer_manifest(SourceFiles(files), Answers()).items
    assert {item.label for item in items} == {"ill", "well"}
    assert not any("@" in str(item.file.path) for item in items)


def test_a_run_that_is_scored_tells_the_level_and_the_finding():
    names = in_folders("siteA/ill", "siteB/ill", "siteB/well")
    assert classes_of(names, run_classes=("ill", "well")) == {"ill": 8, "well": 4}
    found = classes_of(*labelled(["a|b", "b", "a"]), run_classes=("a", "not a"))
    assert found == {"a": 2, "not a": 1}


NAMES = in_folders("siteA", "siteB")
FILES = [Path(name).name for name in NAMES]
TASKS = [
    {"id": i, "file_upload": file, "annotations": [{"result": [{"value": {"choices": ["a"]}}]}]}
    for i, file in enumerate(FILES)
]
EXPORTS = {
    "annotations.xml": "".join(f'<image name="{f}"><tag label="a"/></image>' for f in FILES),
    "export.json": json.dumps(TASKS),
    "labels.json": json.dumps({"classes": ["a"], "labels": {f[:-4]: 0 for f in FILES}}),
    "samples.json": json.dumps({"samples": [{"filepath": name} for name in NAMES]}, indent=1),
    "grades.ods": "",
    "by patient.csv": "who,label\n1,a\n2,b\n3,a\n4,b",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_a_file_that_may_hold_the_labels_is_named(name):
    beside = {name: EXPORTS[name].encode()}
    for names in (NAMES, FILES):
        with pytest.raises(UserError, match=f"{name}.*(as CSV|column of file names)"):
            layout_of(names, beside)
    assert classes_of(NAMES, beside, named={"label": "folder1"}) == {"siteA": 4, "siteB": 4}


def test_files_that_describe_the_classes_or_one_image_raise_no_question():
    beside = {
        "labels.txt": b"siteA\nsiteB",
        "classes.csv": b"id,label\n0,first\n1,second",
        "info.json": b'{"0": "siteA"}',
    }
    beside |= {name.replace("png", "mat"): b"" for name in NAMES}
    assert classes_of(NAMES, beside) == {"siteA": 4, "siteB": 4}


def test_a_parquet_table_beside_folders_gives_the_labels():
    beside = {"labels.parquet": parquet({"file": FILES, "label": [*"aaabbbb", None]})}
    assert classes_of(NAMES, beside) == {"a": 3, "b": 4}
    with pytest.raises(UserError, match=r"labels\.parquet is not a readable Parquet file"):
        layout_of(NAMES, {"labels.parquet": beside["labels.parquet"][:-20]})


def test_a_hugging_face_dataset_in_shards(tmp_path):
    names, files, random = ["dark", "bright"], {}, np.random.default_rng(0)
    features = {"image": {"_type": "Image"}, "labels": {"_type": "ClassLabel", "names": names}}
    shards = {"train-00000-of-00002": "0.png", "train-00001-of-00002": None, "test-0": "a/0.png"}
    for shard, path in shards.items():
        pixels = [random.integers(0, 100, (9, 9), np.uint8) + 150 * (i % 2) for i in range(7)]
        images = [{"bytes": encoded(Image.fromarray(p), "PNG"), "path": path} for p in pixels]
        columns = {"image": images, "labels": [0, 1, 0, 1, 0, 1, -1]}
        files[f"data/{shard}.parquet"] = parquet(columns, features)
    data = load_dataset(write_files(tmp_path / "hub", files))
    assert data.info.class_names == ("bright", "dark") and data.counts("test").tolist() == [3, 3]
    assert (data.counts("train") + data.counts("val")).tolist() == [6, 6]
    for split in SPLITS:
        assert all(("test-0" in file) == (split == "test") for file in data.files(split))
        assert np.array_equal(data[split].images.mean((1, 2, 3)) < 125, data[split].labels)
    assert original(data, "test", 0).size == (9, 9)
    one = load_dataset(tmp_path / "hub/data/test-0.parquet")
    assert sum(len(one.labels[split]) for split in SPLITS) == 6


@pytest.mark.parametrize(
    "both",
    [
        *("Effusion|Mass", "Mass; Effusion", "Effusion, Mass", "Effusion+Mass", "Effusion Mass"),
        *("['Effusion', 'Mass']", '{"choices":["Effusion","Mass"]}', "Effusion and mass"),
    ],
)
def test_several_findings_are_no_class(both):
    source = labelled([both, "Effusion", "Mass", "Mass", "No Finding"])
    with pytest.raises(UserError, match=r"--finding: 'Effusion', 'Mass', 'No Finding'\.$"):
        layout_of(*source)
    labels = [item.label for item in layout_of(*source, finding="effusion").items]
    assert labels == ["Effusion"] * 2 + ["not Effusion"] * 3
    with pytest.raises(UserError, match="No image has the finding 'Hernia'"):
        layout_of(*source, finding="Hernia")


def test_a_finding_is_found_in_a_column_or_in_rows_of_its_own():
    rows = [("0.png", 1, 1), ("1.png", 0, 1), ("2.png", 0, "")]
    names, wide = [row[0] for row in rows], {"t.tsv": table("file\tMass\tEdema", rows)}
    assert classes_of(names, wide, finding="mass") == {"Mass": 1, "not Mass": 2}
    assert classes_of(names, wide, finding="Edema") == {"Edema": 2, "not Edema": 1}
    rows = [("0.png", "Edema"), ("0.png", "Mass"), ("1.png", "Edema"), ("2.png", "Mass")]
    long = {"t.tsv": table("file\tlabel", rows)}
    assert classes_of(names, long, finding="Mass") == {"Mass": 2, "not Mass": 1}


@pytest.mark.parametrize(
    "labels",
    [
        ["melanoma, in situ", "melanoma", "nevus"],
        ["3+3", "3+4", "4+3"],
        ["no tumor", "tumor"],
        ["+", "-"],
    ],
)
def test_a_name_may_hold_a_separator(labels):
    assert list(classes_of(*labelled(labels))) == labels


def test_a_missing_label_is_no_class():
    layout = layout_of(*labelled(["a", "b", "NA", "nan", "#N/A", "?", "unlabeled"]))
    assert [item.label for item in layout.items] == ["a", "b"] and len(layout.left_out) >= 5


@pytest.mark.parametrize(
    "folders",
    [
        "train/normal train/tumor test/normal test/tumors",
        "train/normal train/tumor val/normal val/cancer",
        "no_tumor notumor glioma",
    ],
)
def test_one_class_under_two_names_is_refused(folders):
    with pytest.raises(UserError, match=r"[Gg]ive them one name"):
        layout_of(in_folders(*folders.split()))


def test_a_rare_class_may_be_missing_from_a_split():
    names = in_folders("train/a", "test/a", "train/b") + in_folders("test/c", count=1)
    assert classes_of(names) == {"a": 8, "b": 4, "c": 1}


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("utf-8", "α β"),
        ("gbk", "正常 肺炎"),
        ("cp1254", "sağlıklı hasta"),
        ("cp1252", "naïve 37°"),
        ("big5", "良性腫瘤 惡性黑色素瘤"),
        ("shift_jis", "正常 肺炎"),
        ("euc-kr", "정상 폐렴"),
        ("cp1251", "норма пневмония"),
        ("cp1252", "kératose nævus"),
        ("utf-16", "α naïve"),
    ],
)
def test_labels_are_read_letter_for_letter(encoding, labels):
    names, tables = labelled(labels.split() * 10)
    saved = {"t.tsv": tables["t.tsv"].decode().encode(encoding)}
    assert list(classes_of(names, saved)) == labels.split()


def test_utf_8_is_read_however_late_its_first_accent_comes():
    text = "file,label\n" + "a.png,benign\n" * 20_000 + "b.png,nævus"
    assert decoded(text.encode()) == text


def test_tables_as_r_excel_and_pandas_write_them():
    names = [f"{i:04}.png" for i in range(998, 1002)]
    rows = [f'"{i + 1}" "{name}" "{"ab"[i % 2]}"' for i, name in enumerate(names)]
    from_r = "\n".join(['"file" "label"', *rows])
    from_excel = "sep=;\nimage_id;label\n998;a\n999;b\n1000;a\n1001;b"
    from_pandas = ",label,age\n0998.png,a,4\n0999.png,b,5\n1000.png,a,6\n1001.png,b,7"
    for name, text in (("r.txt", from_r), ("excel.csv", from_excel), ("pandas.csv", from_pandas)):
        items = layout_of(names, {name: text.encode()}).items
        assert [item.label for item in items] == list("abab")
    assert next(readings(from_excel.encode(), Path("t.csv")))[0] == (2, ["image_id", "label"])


def test_labels_for_each_lesions_folder_beside_facts_for_each_image():
    names = [f"input/IL_{i // 2}/I_{i}.jpg" for i in range(12)]
    truth = table("lesion_id\tBCC\tMEL", [(f"IL_{i}", i % 2, 1 - i % 2) for i in range(6)])
    facts = [(f"IL_{i // 2}", ("clinical", "dermoscopic")[i % 2], f"I_{i}") for i in range(12)]
    tables = {"truth.tsv": truth, "facts.tsv": table("lesion_id\tkind\tisic_id", facts)}
    assert classes_of(names, tables) == {"BCC": 6, "MEL": 6}
    # By lesion, the rows cannot say which image is of which kind.
    items = layout_of(names, tables, named={"file": "lesion_id"}).items
    assert {item.metadata["kind"] for item in items} == {""}


@pytest.mark.parametrize(
    "cells", [("60,5", "1.060"), ("60.5", "1,060"), ("60,5", "1\xa0060"), ("60.5", "1'060.0")]
)
def test_a_column_of_metadata_shows_what_separates_its_thousands(cells):
    found, _ = metadata_table([{"weight": cell} for cell in cells])
    assert found["weight"].tolist() == [60.5, 1060]


def test_a_qualifier_after_a_comma_is_no_second_finding():
    names = ["melanoma", "melanoma, NOS", "nevus", "nevus, NOS"]
    assert sorted(item.label for item in layout_of([f"{n}/1.png" for n in names]).items) == names
