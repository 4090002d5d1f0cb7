"""Correcting labels, and what an image keeps of its identity."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from aoc_app import UserError, load_dataset
from aoc_app.core.settings.data import SPLITS
from aoc_app.data import dataset as datasets
from aoc_app.data.groups import shared_groups
from aoc_app.data.loading import import_dataset
from aoc_app.data.local.originals import original
from aoc_app.data.local.revisions import changes_table, revise
from aoc_app.data.own.importing import Options
from aoc_app.data.stored import store
from aoc_app.data.summary import summary, warnings_about
from tests.datasets.test_layouts import csv, noise, pictures
from tests.support import write_files, zip_of

ROWS = [(f"mole{i}.png", "ab"[i % 2], 20 + i) for i in range(20)]
FILES = pictures(row[0] for row in ROWS) | {"t.csv": csv(("file", "label", "age"), *ROWS)}


@pytest.fixture
def base(tmp_path):
    masks = pictures(f"mole{i}_mask.png" for i in range(0, 20, 3))
    return load_dataset(write_files(tmp_path / "moles", FILES | masks | {"lost.png": b""}))


def rows(dataset):
    """All that it holds of each file."""
    return {
        file: (
            split,
            dataset[split].labels[i],
            dataset[split].images[i].tobytes(),
            dataset.metadata(split)["age"][i],
            dataset.masks(split)[i].any(),
        )
        for split in SPLITS
        for i, file in enumerate(dataset.files(split))
    }


def revised(command, source, path, *table):
    path.write_bytes(csv(*table))
    result = command("revise", source, "--changes", path)
    return load_dataset(result.out.split()[-1]) if result.status == 0 else result.err


@pytest.mark.slow
@pytest.mark.parametrize("in_memory", [True, False])
def test_a_revision_changes_only_what_it_is_told_to(
    base, command, tmp_path, monkeypatch, in_memory
):
    if not in_memory:
        monkeypatch.setattr(datasets, "_IN_MEMORY_BYTES", 0)
    before, (moved, dropped) = rows(base), (base.files("test")[0], base.files("train")[1])
    other = 1 - before[moved][1]
    changes = ("File", "label", "exclude"), (moved[:-4], "AB"[other], ""), (dropped, "", "yes")
    new = revised(command, "moles", tmp_path / "changes.csv", *changes)
    expected = before | {moved: ("test", other, *before[moved][2:])}
    del expected[dropped]
    assert rows(new) == expected and rows(load_dataset("moles")) == before
    assert (new.info.name, new.info.changed_test_labels) == ("moles-rev1", 1)
    assert {path.name for path in Path(new.info.source).iterdir()} == {"dataset.json", "table.csv"}
    with pytest.raises(UserError, match="moles-rev1 uses its images"):
        store.discard(Path(base.info.source))


@pytest.mark.slow
def test_changes_add_up_and_export_as_a_table_that_makes_them_again(base, command, tmp_path):
    first = revise(base, {("train", 0): "exclude", ("val", 0): "keep"})
    second = revise(first, {("train", 0): 1 - int(first.labels["train"][0])})
    assert changes_table(second)["file"].tolist() == [
        *base.files("train")[:2],
        base.files("val")[0],
    ]
    command("revise", second.info.name, "--export", path := tmp_path / "changes.csv")
    assert command("revise", "moles", "--changes", path).out.split()[-1] == second.info.source


@pytest.mark.slow
@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ([("file", "label"), ("mole99.png", "a")], "line 2: moles has no image 'mole99.png'"),
        ([("file", "label"), ("mole1", "c")], "no class 'c'. Choose from: a, b"),
        ([("file", "label"), ("mole1", "a"), ("mole1", "b")], "line 3: an earlier line"),
        ([("file", "exclude"), ("mole1", "maybe")], "neither yes nor no"),
        ([("file", "label"), ("mole1", "b")], "as it is"),
        ([("file", "exclude"), *((f"mole{i}", 1) for i in range(0, 20, 2))], "only one class"),
        ([("name", "label"), ("mole1", "a")], "needs the headings"),
    ],
)
def test_changes_that_cannot_be_made_are_refused(base, command, tmp_path, table, cause):
    assert cause in revised(command, "moles", tmp_path / "changes.csv", *table)
    assert len(store.stored_folders()) == 1


def test_data_without_file_names_is_revised_by_split_and_index(tiny, command, tmp_path):
    table = ("split", "index", "label"), ("val", 2, "exclude")
    new, old = revised(command, tiny, tmp_path / "changes.csv", *table), load_dataset(tiny)
    assert np.array_equal(new["val"].images, np.delete(old["val"].images, 2, 0))


@pytest.mark.slow
def test_dermamnist_has_its_metadata_and_a_revision_keeps_it(real_data):
    derma = load_dataset("dermamnist")
    facts = derma.metadata("test")
    assert list(facts) == ["age", "sex", "localization", "dx_type"] and len(facts) == 2005
    melanoma = derma.labels["test"] == derma.info.class_names.index("melanoma")
    assert set(facts["dx_type"][melanoma]) == {"histo"}  # as HAM10000's authors state
    assert derma.metadata("train")["age"].isna().all()
    new = revise(derma, {("test", 1): "exclude"})
    assert new.metadata("test").equals(facts.drop(index=1).reset_index(drop=True))
    assert len(shared_groups(new, "test")[0]) == 692 and not new.info.official


def test_the_original_is_found_until_its_source_goes(base, tmp_path):
    new = revise(base, {("val", 0): "exclude"})
    name = new.files("val")[0]
    assert np.array_equal(np.array(original(new, "val", 0))[..., 0], noise(name))
    (tmp_path / "moles" / name).write_bytes(FILES[base.files("train")[0]])
    with pytest.raises(UserError, match="has changed"):
        original(new, "val", 0)
    shutil.rmtree(tmp_path / "moles")
    with pytest.raises(UserError, match=f"{name} is no longer in"):
        original(new, "val", 0)


def test_an_upload_is_kept_for_its_originals_unless_it_holds_dicom(tmp_path):
    def upload(files):
        (path := tmp_path / "upload.zip").write_bytes(zip_of(files))
        dataset = import_dataset(path, Options(keep_source=True))
        path.unlink()
        return dataset

    assert original(upload(FILES), "test", 0).size == (16, 16)
    with pytest.raises(UserError, match="DICOM files is not kept"):
        original(upload(pictures(f"{c}/{i}.dcm" for c in "ab" for i in range(4))), "test", 0)


def test_a_read_only_server_hides_names_metadata_and_originals(base, monkeypatch):
    monkeypatch.setenv("AOC_READ_ONLY", "1")
    assert (base.files("val"), list(base.metadata("val"))) == (None, [])
    assert base.image_name("val", 1) == "image 1"
    assert "t.csv" not in summary(base) and len(warnings_about(base)) == 1
    with pytest.raises(UserError, match="No original"):
        original(base, "val", 0)
    with pytest.raises(UserError, match="read-only"):
        revise(base, {("val", 0): "exclude"})
    monkeypatch.setenv("AOC_SHOW_PRIVATE", "1")
    assert base.image_name("val", 1).startswith("mole") and original(base, "val", 0)
