"""An .npz file stands for a run's data only while it is the same, and its classes go by name."""

from dataclasses import replace

import numpy as np
import pytest

from aoc_app import UserError, load_dataset
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.loading import load, matched
from aoc_app.data.own.importing import Options
from aoc_app.data.summary import two_label_warnings
from tests.runs.test_identity import untrained
from tests.support import photographs, tiny_arrays, write_files


def test_a_rewritten_file_does_not_replace_a_runs_data(tmp_path, command):
    np.savez(path := tmp_path / "mine.npz", **(arrays := tiny_arrays()))
    run, content, opened = untrained(path), path.read_bytes(), load_dataset(path)
    np.savez(path, **arrays | {"test_images": 255 - arrays["test_images"], "more": [1]})
    said = command("evaluate", run.name)
    assert said.status and "has been rewritten since the run was trained" in said.err
    with pytest.raises(UserError, match="rewritten since it was opened"):
        opened.read_images("test")
    path.write_bytes(content)
    assert np.array_equal(run.dataset()["test"].images, arrays["test_images"])


def test_a_picture_with_two_labels_is_named_and_keeps_its_rows(tmp_path):
    images = np.random.default_rng(0).integers(0, 256, (3, 4, 28, 28), np.uint8)
    images[1, 0], images[2, 3] = images[0, 0], images[0, 2]  # only the second changes its label
    arrays = {f"{split}_images": images[i] for i, split in enumerate(SPLITS)}
    np.savez(path := tmp_path / "mine.npz", **arrays, **{f"{s}_labels": [0, 1] * 2 for s in SPLITS})
    [warning] = two_label_warnings(dataset := load_dataset(path))
    assert warning.endswith("kept: 1. For example: train image 2 and test image 3.")
    assert len(dataset["test"]) == 4


def outside(folder, **more):
    images = np.random.default_rng(0).integers(0, 256, (4, 28, 28), np.uint8)
    np.savez(folder / "outside.npz", test_images=images, test_labels=[1, 1, 2, 2], **more)
    return folder / "outside.npz"


@pytest.mark.slow
def test_numbers_are_not_taken_for_named_classes(tmp_path):
    run = untrained(write_files(tmp_path / "photos", photographs()))
    with pytest.raises(UserError, match=r"numbers its classes.*class_names"):
        run.dataset(outside(tmp_path), "test")
    named = outside(tmp_path, class_names=[name.upper() for name in run.class_names[::-1]])
    assert run.dataset(named, "test").labels["test"].tolist() == [1, 1, 0, 0]


def test_numbers_fit_classes_that_are_named_by_them_and_published_ones(tmp_path, shipped, phantoms):
    found = shipped.dataset(outside(tmp_path), "test")
    assert found.labels["test"].tolist() == [1, 1, 2, 2]
    grades = replace(phantoms.info, class_names=("1", "2", "3"))
    numbered = load(outside(tmp_path), Options(scoring="test"))
    assert matched(numbered, grades).labels["test"].tolist() == [0, 0, 1, 1]


def test_dim_floats_stay_dim_for_a_run_on_ordinary_pictures(tmp_path, shipped):
    dim = np.random.default_rng(0).random((12, 28, 28), np.float32) / 10
    np.savez(path := tmp_path / "dim.npz", train_images=dim, train_labels=np.arange(12) % 2)
    assert shipped.dataset(path)["train"].images.mean() == pytest.approx(255 / 20, abs=1)
    assert load_dataset(path)["train"].images.mean() == pytest.approx(255 / 2, abs=4)
