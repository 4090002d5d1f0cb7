"""What a rule's validation figures say is what new images get, even of a class with 12 images."""

import numpy as np
import pytest
from sklearn.metrics import recall_score

import aoc_app
from aoc_app.analysis.fitting import Steps, held_out
from aoc_app.analysis.rules.operating_points import Curve, Goal
from aoc_app.analysis.rules.sets import cross_fitted_sets, fit_sets
from aoc_app.analysis.scores.cross_fitting import folds_of
from aoc_app.analysis.scores.intervals import Predictions
from tests.planted import imported
from tests.rules.test_promises_hold import patients


def test_a_fold_holds_whole_groups_and_few_of_a_rare_class():
    held = patients(np.random.default_rng(0), [80, 30, 10], grouped=True)
    folds = folds_of(held)
    assert sorted(np.concatenate([rows for _, rows in folds])) == list(range(len(held.labels)))
    for others, rows in folds:
        assert not set(others.groups) & set(held.groups[rows])
        assert len(set(held.groups[rows][held.labels[rows] == 2])) == 1


@pytest.mark.slow
def test_the_figures_are_those_of_new_images(tiny_run):
    random = np.random.default_rng(0)
    new, steps, goal = patients(random, [0, 0, 5000]), Steps(target=(2, 1)), Goal("sensitivity", 1)
    said, got = [], []
    for _ in range(60):
        held = patients(random, [40, 20, 10])
        own, curve, sets = held.labels == 2, Curve(held, (2,)), fit_sets(held, 0.9)
        found = steps.cross_fitted(tiny_run, held).argmax(1) == 2
        each = found, curve.cross_fitted(goal), cross_fitted_sets(sets, held)[:, 2]
        said.append([one[own].mean() for one in each])
        found = steps.fit(tiny_run, held).decide(new.logits) == 2
        each = found, curve.rule(goal, "abc").decide(new.logits), sets.decide(new.logits)[:, 2]
        got.append([one.mean() for one in each])
    # Each rule finds all ten of the images that it was fitted to.
    assert np.mean(said, 0) == pytest.approx([0.9] * 3)
    assert np.mean(got, 0) == pytest.approx([10 / 11] * 3, abs=0.03)


@pytest.mark.slow
def test_patients_with_many_images_in_training_count_against_a_promise(tmp_path):
    def with_patients(table):
        together = (table["split"] == "train") & (table["label"] == "rare")
        return table.assign(patient=table["file"].mask(together, "one"))

    request = {"positive": "rare", "sensitivity": 0.8, "confidence": 0.9}
    with pytest.raises(aoc_app.UserError, match="one patient may have several"):
        aoc_app.rule(imported(tmp_path / "images", "labels", with_patients), "sure", **request)


def test_a_lone_image_is_left_to_the_largest_logit(tiny_run):
    held = Predictions(np.array([[3.0, 0, 0], [2, 0, 0], [1, 0, 0.5]]), np.array([0, 0, 2]))
    for cases in (held, held._replace(groups=np.zeros(3, int))):
        assert not Curve(cases, (2,)).cross_fitted(Goal("sensitivity", 1))[2]
        assert Steps(True, 0, (2, 1)).cross_fitted(tiny_run, cases)[2].argmax() == 0


@pytest.mark.slow
def test_the_command_gives_the_cross_fitted_figures(tmp_path):
    run = imported(tmp_path / "images", "labels")
    held = held_out(run, run.dataset())
    said = Steps(target=(2, 1)).cross_fitted(run, held).argmax(1)
    recall = aoc_app.rule(run, "all", recall={"rare": 1})["by_class"][2]["recall_after"]
    assert recall == recall_score(held.labels, said, average=None)[2] < 1
    assert aoc_app.rule(run, "find", positive="rare", sensitivity=1)["screening"]["missed"] >= 1
    fitted = aoc_app.evaluate(run, split="val", rule="find")
    assert fitted["screening"]["missed"] == 0
