"""The diagnosis, on faults that are planted."""

from dataclasses import replace

import numpy as np
import pytest

import aoc_app
from aoc_app.analysis.failures.causes.base import CAUSES
from aoc_app.analysis.failures.causes.labels import fit_noise
from aoc_app.analysis.failures.diagnosis import diagnose_class
from aoc_app.analysis.failures.observations import without_zeros
from tests.planted import NAMES, imported, observed

FAULTS = [cause for cause in CAUSES if cause != "unknown"]


def named(seen, c=2, **more):
    return [cause.cause for cause in diagnose_class(seen, c, **more).causes]


@pytest.mark.slow
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("fault", FAULTS)
def test_the_planted_cause_comes_first(fault, training):
    seen = observed(fault, training=training)
    assert named(seen)[0] == fault
    assert named(seen, 1) == []
    assert any("training images" in note for note in diagnose_class(seen, 2).missing) != training


def test_a_class_that_meets_its_goal_has_no_cause():
    seen = observed()
    assert [named(seen, c) for c in range(3)] == [[]] * 3
    assert named(observed("slice"), goal=0.2) == []


def test_too_few_held_out_images_say_how_many_more_would_tell():
    seen = observed()
    others, own = (np.flatnonzero(seen.val.labels == c) for c in (1, 2))
    for rows, more in [(own[:4], 26), (own[:0], 30)]:
        val = seen.val[np.r_[others, rows]].less(np.array([0, 0, 20]))
        [cause] = [
            cause
            for cause in diagnose_class(replace(seen, val=val), 2).causes
            if cause.cause != "threshold"
        ]
        assert cause.cause == "unknown" and cause.figures["more_images"] == more


def test_one_patients_many_images_are_not_a_slice():
    seen = observed("slice")
    groups = np.where(seen.val.facts["site"] == "B", 0, seen.val.groups)
    assert "slice" not in named(replace(seen, val=replace(seen.val, groups=groups)))


def test_wrong_labels_are_told_from_overlap_with_the_same_confusion():
    random, own = np.random.default_rng(0), np.arange(400) < 200
    flipped = random.random(400) < 0.25
    noisy = fit_noise(random.normal(4 * (own != flipped) - 2), own)
    assert noisy.p < 1e-6 and noisy.rates == pytest.approx([0.25, 0.25], abs=0.06)
    assert ((noisy.wrong > 0.5) == flipped).mean() > 0.95
    assert fit_noise(random.normal(1.35 * own), own).p > 0.05


def test_probabilities_of_zero_have_no_arbitrary_logarithm():
    probabilities = np.array([[1, 0], [0.95, 0.05], [0, 1]])
    tamed = [without_zeros(np.log(probabilities.clip(floor))) for floor in (1e-7, 1e-30)]
    assert tamed[0] == pytest.approx(tamed[1], abs=1e-6)
    assert np.exp(tamed[0].min()) == pytest.approx(0.025)


@pytest.mark.slow
def test_changing_the_test_labels_changes_no_diagnosis(tmp_path):
    def reversed_on_test(table):
        test = table["split"] == "test"
        return table.assign(label=table["label"].where(~test, np.roll(table["label"], 1)))

    runs = imported(tmp_path / "a", "slice"), imported(tmp_path / "b", "slice", reversed_on_test)
    accuracies = [run.metrics()["test"]["accuracy"] for run in runs]
    assert accuracies[0] > 0.8 > 0.2 > accuracies[1]
    assert aoc_app.diagnose(runs[0]) == aoc_app.diagnose(runs[1])


@pytest.mark.slow
def test_the_command(tmp_path, command):
    run = imported(tmp_path / "a", "slice")
    found = command("diagnose", run.name, "--json").json()
    assert found == aoc_app.diagnose(run) and [one["class"] for one in found] == list(NAMES)
    assert found[1]["causes"] == [] and found[2]["causes"][0]["cause"] == "slice"
    assert "Where site is B" in found[2]["causes"][0]["evidence"]
    assert command("diagnose", run.name, "--class", "RARE", "--json").json() == found[2:]
    assert "1. possible slice: Where site is B" in command("diagnose", run.name).out
    assert "Choose from: common" in command("diagnose", run.name, "--class", "x").err
    assert "between 0 and 1" in command("diagnose", run.name, "--goal", 80).err
    only_test = imported(tmp_path / "b", "none", splits=["test"])
    assert "never made on the test split" in command("diagnose", only_test.name).err
