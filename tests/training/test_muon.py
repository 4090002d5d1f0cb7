"""Muon, the drawing of rare classes, and runs that keep the optimiser they were trained with."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import aoc_app
from aoc_app import UserError, load_run
from aoc_app.models.registry import find_variant
from aoc_app.runs.collection.results import results_of
from aoc_app.runs.creating.request import Request, request_like
from aoc_app.training.epochs import systematic_sample
from aoc_app.training.losses import Objective
from aoc_app.training.optimizers import Muon, learning_rate, orthogonalized
from tests.support import tiny_arrays


@pytest.mark.parametrize("shape", [(16, 40), (40, 16)])
def test_a_step_keeps_the_singular_vectors_and_evens_out_their_values(shape):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    in_their_basis = left.mT @ orthogonalized(matrices) @ right.mT
    values = in_their_basis.diagonal(dim1=1, dim2=2)
    assert values.min() > 0.65 and values.max() < 1.25
    assert (in_their_basis - values.diag_embed()).abs().max() < 1e-4


def test_a_convolution_moves_as_torchs_muon_moves_its_matrix():
    torch.manual_seed(0)
    start = torch.randn(16, 8, 3, 3).contiguous(memory_format=torch.channels_last)
    ours, theirs = torch.nn.Parameter(start.clone()), torch.nn.Parameter(start.flatten(1).clone())
    muon = Muon([ours], weight_decay=0.5)
    muon.param_groups[0]["lr"] = 0.01
    # Our step is twice as large as torch's, at the same decay.
    reference = torch.optim.Muon([theirs], 0.02, 0.25, 0.9, adjust_lr_fn="match_rms_adamw")
    for gradient in torch.randn(3, *start.shape):
        ours.grad, theirs.grad = gradient, gradient.flatten(1)
        muon.step(), reference.step()
    assert (ours.flatten(1) - theirs).norm() < 0.03 * (ours - start).norm()  # torch's is bfloat16


def test_the_rate_rises_and_then_falls_along_a_line_to_zero():
    recipe = find_variant("aoc-caps").recipe("tuned")
    rates = [learning_rate(recipe, at) / recipe.learning_rate for at in (0, 0.05, 0.2875, 1)]
    assert rates == pytest.approx([0.04, 1, 0.75, 0])


def test_each_image_is_drawn_as_often_as_expected_to_within_one():
    random = np.random.default_rng(0)
    chances = random.dirichlet(np.ones(50))
    counts = [
        np.bincount(systematic_sample(chances, 120, random), minlength=50) for _ in range(400)
    ]
    assert np.abs(counts - 120 * chances).max() < 1
    assert np.mean(counts, 0) == pytest.approx(120 * chances, abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("recipe", "expected"), [("tuned", 0.1), ("balanced", 0.5)])
def test_drawing_a_rare_class_more_often_leaves_its_probability_true(tmp_path, recipe, expected):
    """The images say nothing, so the right answer is the prior. A quarter of the draws are rare."""
    random, arrays = np.random.default_rng(0), {}
    for split, count in {"train": 1000, "val": 20, "test": 20}.items():
        arrays[f"{split}_images"] = random.integers(0, 256, (count, 14, 14), np.uint8)
        arrays[f"{split}_labels"] = (np.arange(count) % 10 == 0).astype(int)
    np.savez(path := tmp_path / "noise.npz", **arrays)
    flags = {"recipe": recipe, "optimizer": "muon", "epochs": 1, "batch_size": 8}
    run = aoc_app.train(path, "small-cnn", **flags, progress=False)
    images = torch.tensor(arrays["test_images"])[:, None] / 255
    assert run.model(images).softmax(1)[:, 1].mean().item() == pytest.approx(expected, abs=0.07)
    if recipe == "tuned":  # the history is of the split, and not of the draws
        assert run.history()["train_accuracy"].item() == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize(("name", "true_logits"), [("tuned", [0.9, 0.1]), ("balanced", [0.5, 0.5])])
def test_validation_favours_the_logits_that_the_recipe_should_learn(name, true_logits):
    objective = Objective(find_variant("aoc-caps").recipe(name), None, (90, 10))
    right, labels = torch.tensor([true_logits] * 2).log(), torch.tensor([0, 1])
    assert objective.validation(right, labels) == pytest.approx(np.log(2))
    for shift in (-0.5, 0.5):
        assert objective.validation(right + torch.tensor([0, shift]), labels) > np.log(2)


@pytest.mark.parametrize("name", ["aoc-caps-tuned", "aoc-caps-legible"])
def test_a_run_from_before_muon_repeats_with_its_own_settings(name):
    run = load_run(f"phantoms/{name}")
    request = replace(request_like(run, "phantoms"), start_from=None)
    assert request.record().training == run.record.training
    assert "--optimizer adamw" in request.command()


def test_a_muon_run_repeats_and_is_not_pooled_with_adamws(tiny, tiny_run, shipped):
    assert request_like(tiny_run, str(tiny)).record().training == tiny_run.record.training
    assert ["Muon" in words for words in results_of([tiny_run, shipped])["changes"]] == [
        True,
        False,
    ]


def test_an_optimizer_that_cannot_apply_is_refused(tmp_path):
    np.savez(path := tmp_path / "tiny.npz", **tiny_arrays())
    with pytest.raises(UserError, match="paper recipe has its own optimizer"):
        Request(str(path), recipe="paper", optimizer="muon").record()
    with pytest.raises(UserError, match="muon"):
        Request(str(path), optimizer="moun").record()
