import hashlib
import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image
from sklearn import metrics as sk

from aoc_app import load_run
from aoc_app.core import devices
from aoc_app.core.paths import python_environment, shipped_dir
from aoc_app.inference.logits import logits_of
from aoc_app.runs.creating.request import Request

RUN = "phantoms/aoc-caps-tuned"
# Written by version 0.1, whose tests scored each of these runs on the whole validation split.
RELEASED = json.loads((Path(__file__).parents[1] / "fixtures" / "released-runs.json").read_bytes())


@pytest.mark.parametrize("words", ["--help", "train --help", "datasets", "variants", "runs"])
@pytest.mark.slow
def test_help_and_lists_do_not_load_torch(words):
    python = [sys.executable, "-X", "importtime", "-m", "aoc_app", *words.split()]
    done = subprocess.run(
        python, capture_output=True, text=True, env=python_environment(), check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported and "torch" not in imported


@pytest.mark.parametrize(
    ("what", "name"),
    [("datasets", "organamnist"), ("variants", "aoc-caps-avg-pool"), ("runs", RUN)],
)
def test_lists(command, what, name):
    assert name in [entry["name"] for entry in command(what, "--json").json()]
    assert name in command(what).out


@pytest.mark.slow
def test_the_train_pages_command_makes_the_same_run(command, tiny, tmp_path):
    settings = {"epochs": 1, "seed": 5, "learning_rate": 0.001, "batch_size": 32, "iterations": 3}
    settings |= {"alpha": 0.25, "cbam_kernel": 7, "mirror": True, "thin": ("class 0=0.5", "2=0.5")}
    request = Request(str(tiny), "aoc-caps-avg-pool", "balanced", "cpu", **settings)
    result = command(*shlex.split(request.command())[1:], "--out", tmp_path / "mine")
    record, expected = load_run(tmp_path / "mine").record, request.record()
    assert result.status == 0 and "epoch   1" in result.err and "accuracy" in result.out
    assert (record.model, record.training, record.data) == (
        expected.model,
        expected.training,
        expected.data,
    )
    assert (record.seed, record.train_counts, record.kernel) == (5, (24, 32, 8), "cpu")
    assert str(tmp_path / "mine") in [run["name"] for run in command("runs", "--json").json()]


@pytest.mark.slow
def test_evaluate_agrees_with_scikit_learn(command, tmp_path):
    scores = command("evaluate", RUN, "--json", "--predictions", tmp_path / "p.csv").json()
    table = pd.read_csv(tmp_path / "p.csv")
    assert list(table) == ["index", "label", "predicted", *(f"p{c}" for c in range(6))]
    assert scores["f1"] == pytest.approx(sk.f1_score(table.label, table.predicted, average="macro"))
    assert scores["auc"] == pytest.approx(
        sk.roc_auc_score(table.label, table.iloc[:, 3:], multi_class="ovr")
    )
    assert 0.90 <= scores["accuracy"] <= 0.97


def with_its_data(name, request):
    run = load_run(name)
    if not run.record.data.source.startswith(("phantoms", "shapes")):
        request.getfixturevalue("real_data")
    if run.dataset().info.checksum != run.record.data.checksum:
        assert run.record.data.source == "dermamnist"
        pytest.skip("this run was trained on a reconstruction")
    return run


@pytest.mark.slow
@pytest.mark.parametrize("name", RELEASED)
def test_a_released_run_keeps_its_weights_scores_and_logits(name, request):
    run = with_its_data(name, request)
    scores = json.dumps(run.metrics()["val"], sort_keys=True).encode()
    assert hashlib.sha256(run.weights + scores).hexdigest() == RELEASED[name]["files"]
    logits = logits_of(run.model, run.dataset()["val"].images[:16])
    assert logits == pytest.approx(np.array(RELEASED[name]["logits"]), abs=5e-3)


SHIPPED = {path.relative_to(shipped_dir()).as_posix() for path in shipped_dir().glob("*/*")}


@pytest.mark.slow
@pytest.mark.parametrize("name", [RUN, *sorted(SHIPPED - RELEASED.keys())])
def test_a_shipped_run_gives_its_stored_scores(command, name, request):
    run = with_its_data(name, request)
    found, stored = (
        command("evaluate", name, "--split", "val", "--json").json(),
        run.metrics()["val"],
    )
    assert (found["accuracy"], found["auc"]) == pytest.approx(
        (stored["accuracy"], stored["auc"]), abs=0.002
    )


def test_the_shipped_runs_stay_small():
    assert 0 < sum(path.stat().st_size for path in shipped_dir().rglob("*")) < 25e6


def test_trace_and_predict_tell_of_the_same_image(command, phantoms, tmp_path):
    Image.fromarray(phantoms["test"].images[7, ..., 0]).save(file := tmp_path / "seven.png")
    (answer,) = command("predict", RUN, file, "--json").json()
    command("trace", RUN, "--index", 7, "--out", tmp_path / "t.npz")
    trace = np.load(tmp_path / "t.npz")
    assert answer["probabilities"] == pytest.approx(
        torch.tensor(trace["logits"]).softmax(0).tolist(), abs=1e-4
    )
    assert (answer["file"], answer["predicted"]) == (str(file), trace["logits"].argmax())
    shapes = {"logits": (6,)}
    for branch, side in [("high1", 14), ("low1", 7), ("high2", 14), ("low2", 7)]:
        shapes |= {f"{branch}/{key}": (32, side, side) for key in ("features", "attended")}
        shapes |= {
            f"{branch}/channel_attention": (32,),
            f"{branch}/spatial_attention": (side, side),
        }
    for layer, w, i, j in [("conv1", 36, 72, 16), ("conv2", 16, 144, 16), ("class", 1, 256, 6)]:
        shapes |= {f"{layer}/votes": (w, i, j, 16), f"{layer}/child_activation": (w, i)}
        shapes |= {f"{layer}/assignment": (2, w, i, j), f"{layer}/activation": (2, w, j)}
        shapes |= {f"{layer}/{key}": (2, w, j, 16) for key in ("mean", "variance")}
    assert {key: trace[key].shape for key in trace} == shapes


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("train", "--dataset"),
        ("train --dataset nothing", "neither a file nor"),
        ("train --dataset gone.npz", "gone.npz"),
        ("train --dataset octmnist", "octmnist.npz"),
        ("train --dataset phantoms --variant x", "no variant 'x'"),
        ("train --dataset phantoms --recipe x", "no recipe 'x'"),
        ("train --dataset phantoms --epochs 0", "Epochs"),
        ("train --dataset phantoms --device cuda:99", "cuda:99"),
        ("train --dataset phantoms --thin face", "CLASS=SHARE"),
        ("train --dataset phantoms --thin cat=0.1", "no class 'cat'"),
        ("train --dataset phantoms --remedy class-layer", "--start-from"),
        (f"train --resume {RUN}", "has finished"),
        (f"train --resume {RUN} --epochs 3", "--epochs"),
        ("evaluate nowhere", "'nowhere' is not a run"),
        (f"evaluate {RUN} --split all", "no split 'all'"),
        (f"evaluate {RUN} --rule strict", "no rule named 'strict'"),
        (f"trace {RUN} --index -1 --out x.npz", "no image -1"),
        (f"predict {RUN} gone.png", "gone.png"),
    ],
)
def test_a_mistake_is_named_and_leaves_no_run(command, words, cause, tmp_path):
    result = command(*words.split())
    assert (result.status, result.out) == (2, "")
    assert cause in result.err
    assert not list(tmp_path.rglob("run.json"))


@pytest.mark.slow
def test_folders_that_cannot_be_written_to(command, tiny, tmp_path):
    (tmp_path / "runs").touch()  # permissions would not stop root
    result = command("train", "--dataset", tiny)
    assert result.status == 2 and f"Cannot make a run at {tmp_path / 'runs'}" in result.err
    assert command("report", RUN, "--split", "val", "--out", tmp_path / "r.html").status == 0


@pytest.mark.slow
def test_a_finished_run_is_never_overwritten(command, tiny, tiny_run):
    result = command("train", "--dataset", tiny, "--out", tiny_run.folder)
    assert result.status == 2 and "already holds a run" in result.err
    assert load_run(tiny_run.folder).record == tiny_run.record


@pytest.mark.slow
@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("run.json", lambda text: text[:50], "damaged"),
        ("run.json", lambda text: json.dumps(json.loads(text) | {"seed": "x"}).encode(), "seed"),
        ("run.json", lambda text: b'{"format_version": 99}', "Upgrade"),
        ("model.safetensors", lambda content: content[:999], "damaged"),
    ],
)
def test_a_damaged_run_is_named_and_the_others_work(
    command, tiny_run, tmp_path, file, spoil, cause
):
    folder = shutil.copytree(tiny_run.folder, tmp_path / "runs" / "tiny" / "copy")
    (folder / file).write_bytes(spoil((folder / file).read_bytes()))
    result = command("evaluate", "tiny/copy")
    assert result.status == 2 and file in result.err and cause in result.err
    assert RUN in command("runs").out


def test_an_unusable_card_is_explained(monkeypatch):
    monkeypatch.setattr(devices, "cuda_trouble", lambda card: "the driver is too old")
    monkeypatch.setattr(shutil, "which", lambda name: name)
    assert devices.pick_device("auto").type == "cpu"
    assert (
        "NVIDIA card is present but cannot be used: the driver is too old" in devices.unused_card()
    )
