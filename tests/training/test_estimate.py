"""How long training is said to take."""

import shutil

import pandas as pd
import pytest

from aoc_app.core.paths import runs_dir, shipped_dir
from aoc_app.jobs.estimate import training_seconds


def seconds_an_image(variant, size=28):
    few, many = (training_seconds(variant, images, size, "cpu")[0] for images in (1000, 2000))
    return (many - few) / 1000


def timed(variant):
    table = pd.read_csv(shipped_dir() / "measured.csv")
    return table[table["variant"] == variant]["ms_per_image"].median() / 1000


def test_with_no_run_it_goes_by_the_projects_timings():
    assert seconds_an_image("resnet18") == pytest.approx(timed("resnet18"))
    assert seconds_an_image("resnet18", 64) > seconds_an_image("resnet18")


def test_a_run_sets_the_pace_of_every_variant(tiny_run):
    folder = shutil.copytree(tiny_run.folder, runs_dir() / "tiny" / "mine")
    tiny_run.history().assign(images_per_second=10).to_csv(folder / "history.csv", index=False)
    size, slower = tiny_run.record.data.size, timed("resnet18") / timed("aoc-caps")
    assert seconds_an_image("aoc-caps", size) == pytest.approx(0.1)
    assert seconds_an_image("resnet18", size) == pytest.approx(0.1 * slower)
