"""What users stored with a release opens in every later one. Never remake these fixtures."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from aoc_app import load_dataset, load_run
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.groups import shared_groups
from aoc_app.data.stored.store import describe
from aoc_app.inference.logits import logits_of
from aoc_app.runs.saved_rules import load_rule

FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


def test_a_run_of_format_1_gives_the_same_predictions():
    run, expected = load_run(FORMAT_1 / "run"), json.loads((FORMAT_1 / "logits.json").read_bytes())
    dataset = run.dataset()
    assert dataset.info == run.record.data
    logits = logits_of(run.model, dataset["val"].images[:8])
    assert logits == pytest.approx(np.array(expected), abs=5e-3)
    assert (len(run.history()), list(run.metrics())) == (20, ["train", "val", "test"])
    assert load_rule(run, "rare first").bias[-1] == pytest.approx(np.log(30))


def test_a_stored_dataset_of_format_1_opens_whole(tmp_path):
    shutil.unpack_archive(FORMAT_1 / "dataset.zip", tmp_path / "stored")
    dataset = load_dataset(tmp_path / "stored")
    assert dataset.info.class_names == ("left", "middle", "naïve")
    for split in SPLITS:
        brightest = np.add.reduceat(dataset[split].images.mean((1, 3)), [0, 5, 10], 1).argmax(1)
        assert brightest.tolist() == dataset[split].labels.tolist() != []
    assert shared_groups(dataset, "test")[0].tolist() == []
    assert "gone" in describe(tmp_path / "stored").left_out[0]
