"""Splits hold still, data is known by its content, and an import that fails leaves nothing."""

import errno
import shutil
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aoc_app import UserError, load_dataset
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.dataset import Dataset
from aoc_app.data.groups import shared_groups
from aoc_app.data.loading import load, matched
from aoc_app.data.own.importing import Options
from aoc_app.data.own.storing import pixels
from aoc_app.data.own.storing.splitter import linked, make_splits
from aoc_app.data.stored import store
from aoc_app.data.summary import warnings_about
from tests.datasets.test_layouts import csv, in_folders, pictures
from tests.support import photographs, write_files

RELEASED = Path(__file__).parents[1] / "fixtures/format-1/every-other-photograph.zip"
SHARES = {"val": 0.15, "test": 0.15}


def splits(dataset):
    return {key: split for split in SPLITS for key in dataset.hashes(split)}


def by_name(dataset):
    return {Path(file).name: split for split in SPLITS for file in dataset.files(split)}


@pytest.fixture
def folder(tmp_path):
    return write_files(tmp_path / "photos", pictures(f"{'ab'[i % 2]}/{i}.png" for i in range(40)))


@given(
    st.lists(
        st.tuples(st.integers(0, 4), st.sampled_from(["", "", *"abcdefgh"])),
        min_size=1,
        max_size=150,
    )
)
def test_the_splitter_keeps_groups_together_and_every_class_in_training(rows):
    labels, groups = (np.array(column) for column in zip(*rows, strict=True))
    found = make_splits(labels, linked(groups.tolist()), SHARES)
    assert all(len(set(found[groups == group])) == 1 for group in set(groups) - {""})
    assert set(labels[found == "train"]) == set(labels)
    assert np.array_equal(found, make_splits(labels, linked(groups.tolist()), SHARES))


@pytest.mark.slow
@given(st.lists(st.integers(3, 200), min_size=2, max_size=5))
def test_the_splitter_is_stratified(counts):
    labels = np.repeat(range(len(counts)), counts)
    found = make_splits(labels, np.arange(len(labels)), SHARES)
    for split in ("val", "test"):
        held = np.bincount(labels[found == split])
        assert held.min() >= 1 and held == pytest.approx(0.15 * np.array(counts), abs=1.2)


@pytest.mark.slow
@pytest.mark.parametrize("size", [28, 20])
def test_adding_removing_and_relabelling_moves_no_image(folder, size):
    before = by_name(load_dataset(folder))
    for i in (0, 2, 4, 6):
        (folder / f"a/{i}.png").rename(folder / f"b/{i}.png")
    (folder / "b/1.png").unlink()
    write_files(folder, pictures(f"a/0{i}.png" for i in range(20)))
    after = by_name(load_dataset(folder, size))
    assert {name: after[name] for name in before if name != "1.png"}.items() <= before.items()
    assert list(after.values()).count("test") == pytest.approx(0.15 * 59, abs=1.5)


@pytest.mark.slow
@pytest.mark.parametrize("size", [14, 28])
def test_a_source_that_format_1_stored_keeps_its_splits(tmp_path, size):
    shutil.unpack_archive(RELEASED, stored := store.store_dir() / "photos-0123abcd")
    files = {path: path.read_bytes() for path in stored.iterdir()}
    before = splits(load_dataset(stored))
    load_dataset(folder := write_files(tmp_path / "photos", photographs()), size)
    assert before.items() <= splits(load_dataset(folder, 14)).items()
    assert files == {path: path.read_bytes() for path in stored.iterdir()}


def test_a_first_import_gives_what_format_1_gave_and_then_stands_for_it(tmp_path):
    new = load_dataset(write_files(tmp_path / "photos", dict(list(photographs().items())[::2])), 14)
    shutil.unpack_archive(RELEASED, stored := store.store_dir() / "photos-0123abcd")
    old = load_dataset(stored)
    assert replace(old.info, source="", reader=2) == replace(new.info, source="")
    assert old.files("val") is None and store.find(old.info) == new.info.source
    assert store.current_sources() == [new.info.source]


@pytest.mark.slow
def test_shares_set_the_sizes_and_then_hold(folder):
    before = by_name(load_dataset(folder))
    wider = by_name(load(folder, Options(shares={"test": 0.4})))
    assert [list(wider.values()).count(split) for split in SPLITS] == [18, 6, 16]
    assert all(wider[name] == split for name, split in before.items() if split != "train")
    write_files(folder, pictures(["a/new.png"]))
    assert wider.items() <= by_name(load(folder, Options(shares={"test": 0.4}))).items()
    for shares in ({"val": 0}, {"val": 0.5, "test": 0.5}):
        with pytest.raises(UserError, match="--val-share"):
            load(folder, Options(shares=shares))


@pytest.mark.slow
def test_groups_that_are_named_later_are_kept_together_and_then_hold(folder):
    def read(count):
        rows = [(f"{i}.png", "ab"[i % 2], i % 10) for i in range(count)]
        (folder / "t.csv").write_bytes(csv(("file", "label", "who"), *rows))
        return load(folder, Options(columns={"group": "who"}))

    load_dataset(folder)
    grouped = read(38)
    assert [len(shared_groups(grouped, split)[0]) for split in ("val", "test")] == [0, 0]
    assert "had to move" in " ".join(warnings_about(grouped))
    assert by_name(grouped).items() <= by_name(read(40)).items()


def test_a_class_that_is_too_small_to_measure_is_named(folder):
    write_files(folder, in_folders(["c"], 70))
    assert "in val or test: a (3), b (3)." in warnings_about(load_dataset(folder))[0]


@pytest.mark.slow
def test_a_copy_elsewhere_is_the_same_dataset(folder, tmp_path, monkeypatch):
    first = load_dataset(folder)
    copy = shutil.copytree(folder, tmp_path / "far/photos", copy_function=shutil.copy)
    assert load_dataset(copy).info == first.info and store.title(first.info.source) == "photos"
    monkeypatch.setenv("AOC_RUNS_DIR", str(tmp_path / "another machine"))
    renamed = load_dataset(copy.rename(tmp_path / "theirs"))
    assert store.find(first.info) == renamed.info.source == load_dataset("theirs").info.source


def test_an_unchanged_source_is_not_decoded_again(folder, monkeypatch):
    first = load_dataset(folder)
    monkeypatch.delattr(pixels, "decode_original")
    assert load_dataset(folder).info == first.info


def failing(monkeypatch, fails):
    def read_bytes(path):
        if path.suffix == ".png" and fails(int(path.stem)):
            raise OSError(errno.EIO, "Input/output error")
        return real(path)

    real = Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", read_bytes)


def test_a_source_that_vanishes_stores_nothing(folder, monkeypatch):
    failing(monkeypatch, lambda number: number > 9)
    with pytest.raises(UserError, match="nothing was stored"):
        load_dataset(folder)
    assert list(store.store_dir().iterdir()) == []


def test_a_failed_read_is_tried_again_at_once_and_by_the_next_import(folder, monkeypatch):
    failures = [7] + [8] * 3
    failing(monkeypatch, lambda number: number in failures and not failures.remove(number))
    assert len(by_name(load_dataset(folder))) == 39
    assert len(by_name(load_dataset(folder))) == 40


def test_what_a_killed_import_left_is_removed_but_not_a_live_draft(folder):
    write_files(
        store.store_dir(), {".x1y2z3ab/draft/pixels": b"x", ".draft-1/draft/images.npy": b"x"}
    )
    with store.drafting() as draft:
        source = load_dataset(folder).info.source
        assert draft.exists()
    assert [str(path) for path in store.store_dir().iterdir()] == [source]


def test_an_import_needs_no_more_disk_than_its_result(folder):
    def used(_):
        sizes.append(sum(p.stat().st_size for p in store.store_dir().rglob("*") if p.is_file()))

    sizes = []
    load(folder, Options(128), used)
    used(None)
    assert max(sizes) == sizes[-1] < 1.05 * 40 * 128 * 128


@pytest.mark.slow
@pytest.mark.parametrize("version", [1, 2])
def test_damaged_pixels_are_refused_and_importing_again_mends_them(folder, version):
    stored = Path(load_dataset(folder).info.source) if version == 2 else store.store_dir() / "old"
    if version == 1:
        shutil.unpack_archive(RELEASED, stored)
    path = stored / ("images.npy" if version == 2 else "test_images.npy")
    path.write_bytes(path.read_bytes()[:-9] + bytes(9))
    with pytest.raises(UserError, match=r"damaged.*have changed"):
        load_dataset(stored)["test"]
    assert load_dataset(folder)["test"].images[-1, -1, -9:].all()


def test_too_many_classes_are_refused_before_any_image_is_decoded(tmp_path):
    files = {f"{i}.png": b"no image" for i in range(1001)}
    files["t.csv"] = csv(("file", "label"), *((name, name[:-4]) for name in files))
    with pytest.raises(UserError, match="1,001 classes"):
        load_dataset(write_files(tmp_path / "many", files))


@pytest.mark.slow
def test_a_dataset_that_cannot_be_deleted_is_gone_all_the_same(folder, monkeypatch):
    stored = Path(load_dataset(folder).info.source)
    with monkeypatch.context() as windows:
        windows.setattr(shutil, "rmtree", lambda *_, **__: None)
        store.discard(stored)
        assert store.stored_folders() == [] and len(by_name(load_dataset(folder))) == 40
    load_dataset(folder, 14)
    assert not stored.exists()


def test_colour_is_turned_grey_a_few_images_at_a_time():
    images = np.broadcast_to(np.array([10, 200, 90], np.uint8), (60, 512, 512, 3))
    info = DataInfo("big", "big", ("a", "b"), 3, 512, "", False)
    colour = Dataset(info, dict.fromkeys(SPLITS, np.zeros(60, int)), lambda _: images)
    tracemalloc.start()
    grey = matched(colour, replace(info, channels=1))["test"].images
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (grey == 131).all() and peak < 1.5 * images.size
