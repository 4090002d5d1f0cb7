import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from aoc_app import UserError, load_dataset, load_run
from aoc_app.core.paths import python_environment
from aoc_app.core.settings.recipes import RECIPES, REMEDIES
from aoc_app.layers.routing.dynamic import margin_loss
from aoc_app.layers.routing.em import spread_loss
from aoc_app.models.registry import find_variant
from aoc_app.runs.budget import too_few_steps
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.status import STOP, Stopped, read_progress, training_lock
from aoc_app.training import graph
from aoc_app.training.epochs import Epochs
from aoc_app.training.learner import Learner
from aoc_app.training.loop import train
from aoc_app.training.losses import Objective
from aoc_app.training.process_group import ProcessGroup
from tests.support import tiny_arrays, wait_for

ONE_PROCESS = ProcessGroup(torch.device("cpu"))


def new_run(data, out=None, **settings):
    return create_run(Request(str(data), **{"epochs": 3, "batch_size": 16} | settings), out).folder


@pytest.fixture(scope="module")
def unbroken(tiny, tmp_path_factory):
    """The digest of the weights that `new_run(tiny)` ends with."""
    return train(new_run(tiny, tmp_path_factory.mktemp("unbroken")), ONE_PROCESS).digest


def test_it_learns_and_keeps_the_best_validation_epoch(tiny_run):
    history = tiny_run.history()
    assert tiny_run.metrics()["test"]["accuracy"] > 0.9
    assert tiny_run.record.selected_epoch == history["val_loss"].idxmin() + 1
    assert {path.name for path in tiny_run.folder.iterdir()} == {
        "run.json",
        "model.safetensors",
        "history.csv",
        "metrics.json",
        "seen.npz",
        "familiar.npz",
    }


def assert_the_history_has_the_stored_scores(run):
    """torchmetrics computes the one, and `aoc_app.metrics` the other."""
    row, stored = run.history().iloc[run.record.selected_epoch - 1], run.metrics()["val"]
    found = [row[f"val_{key}"] for key in ("accuracy", "recall", *(f"recall_{c}" for c in "012"))]
    expected = [stored["accuracy"], stored["recall"], *(c["recall"] for c in stored["per_class"])]
    assert found == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_torchmetrics_gives_the_stored_scores(tmp_path):
    arrays = tiny_arrays()
    arrays["val_labels"][::4] = 1  # so that no score is perfect
    np.savez(path := tmp_path / "noisy.npz", **arrays)
    run = train(new_run(path, variant="small-cnn"), ONE_PROCESS)
    assert 0.3 < run.metrics()["val"]["accuracy"] < 0.9
    assert_the_history_has_the_stored_scores(run)


@pytest.mark.parametrize("variant", ["aoc-caps", "aoc-caps-dynamic"])
@pytest.mark.slow
def test_the_papers_recipe_learns(tiny, variant):
    run = train(new_run(tiny, variant=variant, recipe="paper", epochs=8), ONE_PROCESS)
    assert run.metrics()["val"]["accuracy"] > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("recipe", find_variant("aoc-caps").recipes)
def test_the_saved_batch_norm_statistics_fit_the_saved_weights(tiny, recipe):
    run = train(new_run(tiny, recipe=recipe, batch_size=96, epochs=2), ONE_PROCESS)
    images = torch.tensor(load_dataset(tiny)["train"].images).permute(0, 3, 1, 2) / 255
    norm = next(part for part in run.model.modules() if isinstance(part, torch.nn.BatchNorm2d))
    inputs = []
    norm.register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    run.model(images)
    variance, mean = torch.var_mean(inputs[0], (0, 2, 3))
    slack = 0.5 if RECIPES[recipe].augment else 1e-3  # they are those of augmented images
    assert ((norm.running_mean - mean).abs() / variance.sqrt()).max() < slack
    assert (norm.running_var / variance).log().abs().max() < slack


@pytest.mark.parametrize(
    ("settings", "images", "size", "epochs", "batch_size"),
    [
        ({}, 7007, 28, 25, 48),
        ({}, 546, 28, 25, 24),
        ({"optimizer": "adamw"}, 7007, 28, 30, 96),
        ({"optimizer": "adamw"}, 546, 28, 30, 48),
        ({}, 112, 28, 75, 24),
        ({"batch_size": 96}, 112, 28, 300, 96),
        ({"epochs": 5}, 112, 28, 5, 24),
        ({"recipe": "paper"}, 112, 28, 120, 96),
        ({}, 7007, 224, 25, 48),
        ({}, 7007, 512, 25, 16),
        ({"recipe": "paper"}, 7007, 512, 120, 16),
        ({"batch_size": 96}, 7007, 512, 25, 96),
    ],
)
def test_the_default_budget_fits_the_data(settings, images, size, epochs, batch_size):
    recipe = Request("any", **settings).training(images, size)
    assert (recipe.epochs, recipe.batch_size) == (epochs, batch_size)


@pytest.mark.slow
def test_a_small_budget_of_the_users_own_is_warned_of(tiny, command):
    record = Request(str(tiny)).record()
    assert record.training.epochs * record.steps_per_epoch == 300
    assert too_few_steps(record.training, 96) is None
    assert "only 8 of the 150" in command("train", "--dataset", tiny, "--epochs", 2).err


def test_a_full_disk_leaves_no_broken_run_behind(tiny, tiny_run, tmp_path, monkeypatch):
    from aoc_app.core import files

    request, replace_file = Request(str(tiny), start_from=str(tiny_run.folder)), files._replace

    def full(draft, target):
        if target.name == "run.json":
            raise OSError(28, "No space left on device")
        replace_file(draft, target)

    for out in (tmp_path / "out", None):
        with monkeypatch.context() as patch, pytest.raises(UserError, match="No space left"):
            patch.setattr(files, "_replace", full)
            create_run(request, out)
    assert not [*tmp_path.glob("out/*"), *tmp_path.glob("runs/tiny/*")]
    (tmp_path / "out" / "run.json").touch()  # as an earlier version left it
    assert create_run(request, tmp_path / "out") == load_run(tmp_path / "out")


def test_the_losses_on_worked_examples():
    logits, label = torch.tensor([[0.7, 0.4, 0.1]]).logit(), torch.tensor([0])
    assert spread_loss(logits, label, 0.5).item() == pytest.approx(0.2**2)
    assert margin_loss(logits, label).item() == pytest.approx(0.2**2 + 0.5 * 0.3**2)
    even, rare = torch.zeros(1, 2), torch.tensor([1])
    expected = {
        "none": np.log(2),
        "logit-adjustment": np.log(10),
        "class-weights": 5 * np.log(2),
        "focal-loss": np.log(2) / 4,
    }
    for remedy, loss in expected.items():
        objective = Objective(replace(RECIPES["tuned"], remedy=remedy), spread_loss, (90, 10))
        assert objective(even, rare, 0.0).item() == pytest.approx(loss)


def test_thinning_and_balanced_sampling_shape_the_batches(tiny):
    def drawn(**settings):
        learner = Learner(
            Request(str(tiny), batch_size=4, thin=("CLASS 1=0.125",), **settings).record(),
            ONE_PROCESS,
        )
        epochs = Epochs(learner, load_dataset(tiny), lambda _: False)
        return torch.cat(
            [labels for e in range(10) for _, labels, _ in epochs.batches(e)]
        ).bincount()

    assert drawn(optimizer="adamw").tolist() == [480, 40, 160]
    roots = np.sqrt([48, 4, 16])
    assert drawn().tolist() == pytest.approx(680 * roots / roots.sum(), rel=0.1)
    assert drawn(remedy="balanced-sampling").tolist() == pytest.approx([680 / 3] * 3, rel=0.15)


@pytest.mark.slow
def test_retraining_the_class_layer_leaves_the_rest(tiny, tiny_run):
    assert "class-layer" in REMEDIES
    run = train(new_run(tiny, remedy="class-layer", start_from=str(tiny_run.folder)), ONE_PROCESS)
    before, after = tiny_run.model.state_dict(), run.model.state_dict()
    changed = {name.rsplit(".")[1] for name in before if not torch.equal(before[name], after[name])}
    assert changed == {"class"}


@pytest.mark.slow
def test_the_test_split_chooses_nothing(unbroken, tmp_path):
    arrays = tiny_arrays()
    arrays["test_labels"], arrays["test_images"] = (
        2 - arrays["test_labels"],
        255 - arrays["test_images"],
    )
    np.savez(other := tmp_path / "other.npz", **arrays)
    run = train(new_run(other, skip_test=True), ONE_PROCESS)
    assert run.digest == unbroken
    assert list(run.metrics()) == ["train", "val"]


@pytest.mark.slow
def test_a_stopped_run_resumes_to_the_same_weights(tiny):
    folder = new_run(tiny, epochs=4)
    with pytest.raises(Stopped):
        train(
            folder,
            ONE_PROCESS,
            lambda _, row: row and row["epoch"] == 2 and (folder / STOP).touch(),
        )
    assert len(load_run(folder).history()) == 2
    (folder / STOP).unlink()
    resumed, unbroken = train(folder, ONE_PROCESS), train(new_run(tiny, epochs=4), ONE_PROCESS)
    assert resumed.digest == unbroken.digest
    assert resumed.history()["train_loss"].equals(unbroken.history()["train_loss"])


@pytest.mark.slow
def test_a_killed_run_opens_and_resumes_to_the_same_weights(tiny, tiny_run):
    folder = new_run(tiny, epochs=8)
    words = [sys.executable, "-m", "aoc_app", "train", "--resume", folder, "--device", "cpu"]
    with subprocess.Popen(words, env=python_environment()) as process:
        wait_for((folder / "history.csv").exists)
        process.kill()
    assert not load_run(folder).record.finished
    assert load_run(folder).model(torch.rand(1, 3, 16, 16)).shape == (1, 3)
    assert train(folder, ONE_PROCESS).digest == tiny_run.digest


@pytest.mark.slow
@pytest.mark.parametrize(
    "file", ["resume.safetensors", "model.safetensors", "history.csv", "metrics.json"]
)
def test_a_full_disk_in_any_save_loses_nothing(tiny, unbroken, file, monkeypatch):
    from aoc_app.core import files

    folder, replace_file = new_run(tiny), files._replace

    def full(draft, target):
        if target.name == file and (folder / "history.csv").exists():
            raise OSError(28, "No space left on device")
        replace_file(draft, target)

    with monkeypatch.context() as patch, pytest.raises(UserError, match=f"{file}: No space left"):
        patch.setattr(files, "_replace", full)
        train(folder, ONE_PROCESS)
    assert not list(folder.glob(".*.part"))
    assert load_run(folder).model is not None
    assert train(folder, ONE_PROCESS).digest == unbroken


@pytest.mark.slow
def test_a_loss_that_is_not_finite_stops_at_its_step(tiny, monkeypatch):
    folder, forward, steps = new_run(tiny), Objective.forward, iter(range(99))

    def breaks_at_the_ninth_step(*given):  # a step asks twice: to learn, and for the history
        return forward(*given) * (np.nan if next(steps) // 2 == 8 else 1)

    monkeypatch.setattr(Objective, "forward", breaks_at_the_ninth_step)
    with pytest.raises(UserError, match="step 3 of epoch 2"):
        train(folder, ONE_PROCESS)
    assert all(p.isfinite().all() for p in load_run(folder).model.parameters())
    assert "finite" in read_progress(folder).error


@pytest.mark.parametrize("allocator", ["cuda", "torch", "numpy"])
def test_running_out_of_memory_names_a_batch_that_fits(tiny, allocator, monkeypatch):
    backprop = Learner.backprop

    def cramped(self, progress, pixels, *rest):
        if len(pixels) > 10:
            if allocator == "cuda":
                raise torch.OutOfMemoryError
            (torch.empty if allocator == "torch" else np.empty)(2**55)
        return backprop(self, progress, pixels, *rest)

    monkeypatch.setattr(Learner, "backprop", cramped)
    with pytest.raises(UserError, match="batch size of 8 fits"):
        train(new_run(tiny, batch_size=64), ONE_PROCESS)


def test_a_second_trainer_is_refused(tiny):
    with training_lock(folder := new_run(tiny)), pytest.raises(UserError, match="another process"):
        train(folder, ONE_PROCESS)


def test_changed_data_is_not_resumed_on(tmp_path):
    np.savez(path := tmp_path / "mine.npz", **tiny_arrays())
    folder = new_run(path)
    np.savez(path, **tiny_arrays((30, 30, 30)))
    with pytest.raises(UserError, match="has been rewritten"):
        train(folder, ONE_PROCESS)


@pytest.mark.parametrize("stale", [False, True])
def test_a_graph_is_kept_only_if_it_gives_a_plain_steps_gradients(
    tiny, stale, monkeypatch, recwarn
):
    learner = Learner(Request(str(tiny), batch_size=16).record(), ONE_PROCESS)
    epochs = Epochs(learner, load_dataset(tiny), lambda _: False)
    example, other = ([torch.tensor(0.5), *next(epochs.batches(e))] for e in (0, 1))
    monkeypatch.setattr(
        graph, "_capture", lambda step, seen: (lambda *_: step(*seen)) if stale else step
    )
    before = [buffer.clone() for buffer in learner.model.buffers()]
    assert (graph.graphed(learner.backprop, learner.model, example, other) is None) == stale
    assert any("CUDA graph" in str(warning.message) for warning in recwarn) == stale
    torch.testing.assert_close(list(learner.model.buffers()), before)


@pytest.mark.gpu
@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
def test_a_gpu_trains_with_triton_and_a_graph(tiny):
    run = train(new_run(tiny, epochs=8), ProcessGroup(torch.device("cuda:0")))
    assert (run.record.kernel, run.record.cuda_graph) == ("triton", True)
    assert run.metrics()["test"]["accuracy"] > 0.9


def torchrun(*words):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--nproc-per-node=2"]
    subprocess.run([*launcher, *map(str, words)], env=python_environment(), check=True, timeout=300)


@pytest.mark.slow
def test_two_processes_equal_one_and_resume(tiny, tiny_run, tmp_path):
    folder = new_run(tiny, batch_size=15)
    helped = {"remedy": "class-weights", "teacher": (str(tiny_run.folder),)}
    regions = new_run(tiny, variant="region-caps", batch_size=15, epochs=2, **helped)
    torchrun(Path(__file__).with_name("two_processes.py"), folder, regions, tmp_path / "found.json")
    found = json.loads((tmp_path / "found.json").read_bytes())
    assert found["gradient error"] < 1e-4
    assert found["validation error"] < 1e-4
    assert len(load_run(folder).history()) == 1
    torchrun("-m", "aoc_app", "train", "--resume", folder, "--device", "cpu")
    run = load_run(folder)
    assert (run.record.finished, run.record.world_size, len(run.history())) == (True, 2, 3)
    assert run.digest == found["unbroken weights"]
    regions = load_run(regions)
    assert (regions.record.world_size, regions.digest) == (2, found["unbroken regions"])
    for each in (run, regions):
        assert_the_history_has_the_stored_scores(each)
