"""A group is marked once for a user's data, however often that is read."""

import shutil

import pytest

import aoc_app
from aoc_app.data.local.revisions import revise
from aoc_app.runs.collection.questions import mark_positive, marked_positive
from tests.scores.reviewed import SICK, write_data


@pytest.mark.slow
def test_a_mark_outlasts_a_new_import_and_a_move(tmp_path):
    (folder := tmp_path / "ward" / "images").mkdir(parents=True)
    first = aoc_app.load_dataset(write_data(folder), 16)
    mark_positive(revise(first, {("train", 0): "exclude"}).info, SICK)
    moved = aoc_app.load_dataset(shutil.copytree(folder, tmp_path / "moved"), 16)
    larger = aoc_app.load_dataset(folder, 20)
    rows = (folder / "labels.csv").read_text("utf-8").splitlines()
    (folder / "labels.csv").write_text("\n".join(rows[:-2]), "utf-8")
    fewer = aoc_app.load_dataset(folder, 16)
    assert len({one.info.checksum for one in (first, larger, fewer)}) == 3
    assert {marked_positive(one.info) for one in (first, moved, larger, fewer)} == {(1, 3)}
    mark_positive(fewer.info, "severe")
    assert marked_positive(first.info) == (3,)

    namesake = shutil.copytree(folder, tmp_path / "other ward" / "images")
    assert marked_positive(aoc_app.load_dataset(namesake, 24).info) == ()
