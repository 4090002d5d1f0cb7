"""The terms of the `legible` recipe, and what the shipped runs made of them."""

import numpy as np
import pandas as pd
import pytest
import torch

from aoc_app import UserError, build_model, load_run
from aoc_app.analysis.audit import audit
from aoc_app.analysis.promises import verdict
from aoc_app.core.grid import Grid
from aoc_app.core.paths import shipped_dir
from aoc_app.core.settings.recipes import RECIPES
from aoc_app.models.registry import find_variant
from aoc_app.training.legible import contrast, position_loss, presence_loss, with_legibility
from aoc_app.training.losses import Objective


@pytest.mark.parametrize(("ground", "spot"), [(0.1, 0.9), (0.9, 0.1)])
def test_contrast_finds_a_bright_spot_and_a_dark_one(ground, spot):
    images = torch.full((1, 3, 16, 16), ground)
    images[..., 3:6, 9:12] = spot
    cue = contrast(images, Grid("primary", 8, 1, origin=0, step=2, span=7)).view(8, 8)
    assert cue[2, 5] == cue.max() == pytest.approx(3 * 0.8**2)
    assert cue[5:].max() < 1e-9


def test_lowering_every_activation_gains_nothing():
    cue = torch.tensor([[0.0, 1, 3, 0]])
    flat, fitting = torch.ones(1, 4, 2), cue[..., None].expand(1, 4, 2) / 3
    assert position_loss(fitting, cue) == pytest.approx(0, abs=1e-6)
    expected = 0.25 * np.log(0.25 * 4) + 0.75 * np.log(0.75 * 4)
    for scale in (1, 0.01):
        assert position_loss(scale * flat, cue) == pytest.approx(expected, abs=1e-5)


def test_a_shift_of_all_logits_is_not_free():
    logits, labels = torch.tensor([[4.0, -4, -4]]), torch.tensor([0])
    assert presence_loss(logits, labels) < 0.1 < 2 < presence_loss(logits + 5, labels)


def test_a_blank_image_gives_finite_gradients():
    model = build_model("aoc-caps-dynamic", 1, 3, image_size=14)
    with_legibility(model, torch.zeros(2, 1, 14, 14), torch.tensor([0, 1]))[1].sum().backward()
    assert all(p.grad.isfinite().all() for p in model.parameters())


@pytest.mark.parametrize("variant", ["resnet18", "aoc-caps-idpa", "parts-caps"])
def test_a_variant_that_cannot_use_the_recipe_refuses_it(variant):
    with pytest.raises(UserError, match="legible"):
        find_variant(variant).recipe("legible")


def test_the_shipped_run_is_more_legible_than_tuned_and_says_how(shipped):
    tuned, legible = audit(shipped), audit(load_run("phantoms/aoc-caps-legible"))
    assert legible.measures["absent_activation"].value < 0.1
    assert legible.measures["support_auc"].value > 0.8 > tuned.measures["support_auc"].value
    assert "trained to follow contrast" in verdict(legible, "support").sentence


def test_the_controls_table_holds_the_shipped_runs_scores(shipped):
    table = pd.read_csv(shipped_dir() / "routing_control.csv", index_col=["iterations", "seed"])
    for run in (shipped, load_run("phantoms/aoc-caps-tuned-1-iteration")):
        row, scores = table.loc[run.record.model.iterations, run.record.seed], run.metrics()["val"]
        assert row.to_dict() == pytest.approx({name: scores[name] for name in row.index}, abs=1e-4)


def test_an_epoch_whose_absent_classes_are_off_is_preferred():
    logits, labels = torch.tensor([[4.0, -4], [-4, 4]]), torch.tensor([0, 1])
    tuned, legible = (Objective(RECIPES[name], None, (1, 1)) for name in ("tuned", "legible"))
    assert tuned.validation(logits + 5, labels) == pytest.approx(tuned.validation(logits, labels))
    assert legible.validation(logits + 5, labels) > legible.validation(logits, labels) + 0.5
