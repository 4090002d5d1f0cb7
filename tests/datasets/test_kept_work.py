"""Corrections, marks and what was imported last are not lost."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from aoc_app import UserError, load_dataset
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.loading import import_dataset, load
from aoc_app.data.local.by_content import shared_rows
from aoc_app.data.local.by_name import _opened
from aoc_app.data.local.revisions import (
    changes_table,
    pending_changes,
    revise,
    set_pending_changes,
)
from aoc_app.data.own.importing import Options
from aoc_app.data.stored import store
from aoc_app.ui.selection import dataset_key
from tests.app.test_pages import check, opened, text_of
from tests.datasets.test_layouts import csv, pictures
from tests.runs.test_identity import untrained
from tests.support import tiny_arrays, write_files, zip_of

NAMES = [f"{'ab'[i % 2]}/{i}.png" for i in range(30)]


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "moles", pictures(NAMES))


def places(dataset):
    return {file: (s, i) for s in SPLITS for i, file in enumerate(dataset.files(s))}


def labels(dataset):
    names = dataset.info.class_names
    return {file: names[dataset.labels[s][i]] for file, (s, i) in places(dataset).items()}


def changed(dataset, **changes):
    """By the number in each file's name."""
    at = places(dataset)
    return {at[NAMES[int(key[1:])]]: change for key, change in changes.items()}


@pytest.mark.parametrize("size", [28, 20])
@pytest.mark.slow
def test_corrections_and_marks_outlast_one_more_file(folder, size):
    base = load_dataset(folder)
    first = revise(base, changed(base, _0=1, _1="exclude", _2="keep"))
    set_pending_changes(first, changed(first, _3=0, _4="exclude"))
    write_files(folder, pictures(["a/00.png"]))
    again = load_dataset(folder, size)
    assert labels(again) == labels(first) | {"a/00.png": "a"}
    assert changes_table(again).set_index("file")["keep"]["a/2.png"] == "yes"
    assert pending_changes(again) == changed(again, _3=0, _4="exclude")
    assert load_dataset(folder, size).info == again.info
    assert labels(load_dataset(first.info.source)) == labels(first)


@pytest.mark.slow
def test_corrections_follow_renamed_classes_and_yield_to_the_source(folder):
    base = load_dataset(folder)
    revise(base, changed(base, _0=1, _1=0))
    (folder / "c").mkdir()
    (folder / "b/1.png").rename(folder / "c/1.png")
    (folder / "a").rename(folder / "z")
    again = load_dataset(folder)
    assert (labels(again)["z/0.png"], labels(again)["c/1.png"]) == ("b", "c")
    assert "labels differ now: 1." in " ".join(store.describe(Path(again.info.source)).notices)


@pytest.mark.slow
def test_corrections_are_not_applied_to_another_question(tmp_path):
    rows = [(f"{i}.png", int(i < 8), int(i >= 22)) for i in range(30)]
    files = pictures(row[0] for row in rows) | {"t.csv": csv(("file", "mass", "fluid"), *rows)}
    source = write_files(tmp_path / "chests", files)
    mass = load_dataset(source, label_column="mass")
    revise(mass, {places(mass)["12.png"]: 1})
    assert labels(load_dataset(source, label_column="fluid"))["12.png"] == "0"


@pytest.mark.slow
def test_a_second_revision_of_the_base_holds_the_first(folder):
    base = load_dataset(folder)
    revise(base, changed(base, _0=1, _1="exclude", _2=1))
    second = revise(base, changed(base, _3=0))
    expected = labels(base) | {"a/0.png": "b", "a/2.png": "b", "b/3.png": "a"}
    assert labels(second) == {file: name for file, name in expected.items() if file != "b/1.png"}
    undone = revise(base, changed(base, _1="keep", _2=0))
    assert labels(undone) == expected | {"a/2.png": "a"} and places(undone) == places(base)


@pytest.mark.slow
def test_revisions_made_at_once_get_their_own_names_and_add_up(folder):
    base = load_dataset(folder)
    with ThreadPoolExecutor(3) as pool:
        made = list(pool.map(lambda row: revise(base, {("train", row): "exclude"}), range(3)))
    assert sorted(one.info.name for one in made) == ["moles-rev1", "moles-rev2", "moles-rev3"]
    assert len(changes_table(load_dataset("moles-rev3"))) == 3


def table_of(*columns):
    rows = [(f"{i}.png", "ab"[i % 2], *(f"v{i}" for _ in columns)) for i in range(30)]
    return pictures(row[0] for row in rows) | {"t.csv": csv(("file", "label", *columns), *rows)}


@pytest.mark.slow
def test_each_run_keeps_the_groups_that_it_was_trained_with(tmp_path):
    source = write_files(tmp_path / "wards", table_of("ward", "site"))
    plain, grouped = load_dataset(source), load_dataset(source, group_column="ward")
    assert plain.info.checksum == grouped.info.checksum
    assert "group" in untrained(grouped.info.source).dataset().table("test")
    assert "group" not in untrained(plain.info.source).dataset().table("test")
    assert load_dataset("wards").info == grouped.info
    for data in (plain, grouped):
        revision = revise(data, {("val", 0): "keep"})
        assert ("group" in revision.table("test")) == (data is grouped)


@pytest.mark.slow
def test_an_upload_with_fewer_columns_is_the_one_shown(tmp_path):
    def upload(*columns):
        (path := tmp_path / "upload.zip").write_bytes(zip_of(table_of(*columns)))
        return import_dataset(path, Options(keep_source=True)).info.source

    for columns in [("site",), ("site", "scanner"), ("site",), ()]:
        source = upload(*columns)
        assert source in store.current_sources()
    app = opened("data", dataset=dataset_key(source), variant="small-cnn")
    assert "upload.zip was read as" in text_of(app) and "Metadata" not in text_of(app)


@pytest.mark.slow
def test_discarding_a_revision_asks_first(folder):
    revision = revise(load_dataset(folder), {("val", 0): "exclude"})
    stored = Path(revision.info.source)
    check(app := opened("data", dataset=dataset_key(str(stored)), variant="small-cnn"))

    def discard():
        return next(button for button in app.button if button.label.startswith("Discard"))

    assert discard().disabled and "go with moles-rev1: **1**" in text_of(app)
    app.checkbox(f"discard {stored.name}").check().run()
    check(discard().click().run())
    assert not stored.exists()


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["files", "arrays", "built in"])
def test_images_are_matched_by_their_source_at_any_size(folder, tmp_path, kind):
    source = {"files": folder, "arrays": tmp_path / "a.npz", "built in": "phantoms"}[kind]
    np.savez(tmp_path / "a.npz", **{k: v for k, v in tiny_arrays().items() if "test" not in k})
    small, large = load_dataset(source), load_dataset(source, 64)
    rows, others = shared_rows(small, large, "test")
    assert rows.tolist() == others.tolist() == list(range(len(large.labels["test"])))


@pytest.mark.slow
def test_a_run_on_a_revision_has_it_again_after_all_stored_data_is_lost(folder):
    base = load(folder, Options(shares={"test": 0.4}))
    run = untrained((data := revise(base, changed(base, _0=1, _1="exclude"))).info.source)
    before = labels(data), places(data)
    shutil.rmtree(store.store_dir())
    load_dataset(folder)
    assert (labels(run.dataset()), places(run.dataset())) == before


def test_an_npz_that_has_moved_is_found_once_it_is_read(tmp_path):
    np.savez(path := tmp_path / "a.npz", **tiny_arrays())
    run = untrained(path)
    moved = path.rename(tmp_path / "b.npz")
    with pytest.raises(UserError, match="again"):
        run.dataset()
    assert load_dataset(moved).info.checksum == run.dataset().info.checksum


@pytest.mark.parametrize("options", [Options(columns={"group": "ward"}), Options(finding="a")])
def test_an_option_that_cannot_be_applied_is_refused(folder, options):
    with pytest.raises(UserError, match=r"--(group-column|finding) cannot be applied"):
        load(load_dataset(folder).info.source, options)


@pytest.mark.parametrize("revised", [False, True])
@pytest.mark.slow
def test_a_run_whose_data_is_gone_says_to_import_it_again(folder, revised):
    base = load_dataset(folder)
    data = revise(base, {("val", 0): "exclude"}) if revised else base
    run = untrained(data.info.source)
    shutil.rmtree(base.info.source)
    _opened.cache_clear()  # as in a new process
    with pytest.raises(UserError, match="Import its images at 28 pixels again"):
        run.dataset()
    assert "Import its images at 28 pixels again" in text_of(opened("metrics", run=run.name))
    load_dataset(folder)
    assert run.dataset().info.checksum == data.info.checksum
