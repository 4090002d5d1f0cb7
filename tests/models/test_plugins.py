"""The user's own model: registered in a notebook, or installed as a package."""

import ast
import json
import subprocess
import sys

import pytest
from aoc_caps_example.cnn import TinyCnn
from driver import ROOT
from torch import nn

import aoc_app
from aoc_app import UserError, build_model, load_run, register_variant
from aoc_app.jobs.queue import job_of, submit
from aoc_app.layers.routing.registry import ALGORITHMS
from aoc_app.models import plugins
from aoc_app.runs.creating.request import Request
from aoc_app.runs.listing import list_runs
from tests.app.test_pages import opened, text_of, tour
from tests.support import wait_for


def forget_plugins(patch):
    patch.setattr(plugins, "_registered", {})
    patch.setattr(plugins, "_loaded", {})


@pytest.fixture(autouse=True)
def no_plugins(monkeypatch):
    forget_plugins(monkeypatch)
    yield
    ALGORITHMS.pop("k-means", None)


@pytest.mark.slow
def test_the_example_package_trains_as_a_job_and_is_named_when_absent(tiny, command, tmp_path):
    flags = [
        "--quiet",
        "--no-deps",
        "--no-index",
        "--no-build-isolation",
        "--no-compile",
        "--target",
    ]
    pip = [sys.executable, "-m", "pip", "install", *flags, site := tmp_path / "site"]
    subprocess.run([*pip, ROOT / "examples" / "plugin"], check=True)
    with pytest.MonkeyPatch.context() as patch:
        forget_plugins(patch)
        patch.syspath_prepend(site)
        patch.setenv("PYTHONPATH", str(site))
        assert {"tiny-cnn", "k-means-caps"} < {
            v["name"] for v in command("variants", "--json").json()
        }
        name = submit(Request(str(tiny), "tiny-cnn", epochs=8, batch_size=16)).name
        wait_for(lambda: not job_of(load_run(name)).active)
        accuracy = load_run(name).metrics()["test"]["accuracy"]
        assert accuracy > 0.9 and opened("failures", run=name, tab="Map").get("plotly_chart")
        assert not any(part._forward_hooks for part in load_run(name).model.modules())
    assert "the plug-in aoc-caps-example" in command("evaluate", name).err
    metrics = opened("metrics", run=name)
    assert f"{accuracy:.3f}" in metrics.table[0].value.to_string()
    said = []
    tour(name, ["metrics", "attention", "routing"], lambda app, *_: said.append(text_of(app)))
    assert all("the plug-in aoc-caps-example" in text for text in said)
    command("export", name, "--out", tmp_path / "run.zip")
    assert not command("import-run", tmp_path / "run.zip").status
    assert not command("report", name, "--out", tmp_path / "report.html").status


@pytest.mark.slow
def test_a_run_cannot_name_code_and_a_broken_plugin_is_named(tiny, command, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("raise SystemError('imported')", "utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    register_variant("mine", TinyCnn)
    path = aoc_app.train(tiny, "mine", epochs=1).folder / "run.json"
    record = json.loads(path.read_bytes()) | {"variant": "planted:Model", "plugin": "planted"}
    path.write_text(json.dumps(record), "utf-8")
    error = command("evaluate", path.parent).err
    assert "the plug-in planted, which is not installed" in error and "imported" not in error
    (info := tmp_path / "broken-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: broken\nVersion: 1\n", "utf-8")
    (info / "entry_points.txt").write_text(f"[{plugins.GROUP}]\nb = planted:register\n", "utf-8")
    forget_plugins(monkeypatch)
    listed = command("variants")
    assert "aoc-caps-large" in listed.out and "broken (planted:register) failed" in listed.err


@pytest.mark.slow
def test_a_module_with_no_feature_layer_opens_and_says_what_one_would_add(tiny):
    def linear(num_classes):
        return nn.Sequential(nn.Flatten(), nn.LazyLinear(num_classes))

    register_variant("linear", linear, epochs=3)
    run = aoc_app.train(tiny, "linear", epochs=3)
    assert run.model.class_layer is run.model.network[1]
    tour(run.name, ["overview", "attention"])
    assert "with a `feature_layer`" in text_of(opened("failures", run=run.name, tab="Map"))


def test_mistakes_in_a_model_are_named_before_a_run_is_made(tiny):
    for message, (build, more) in {
        r"shape \(2, 3\), not \(2, 5\)": (lambda in_channels: TinyCnn(in_channels, 5), {}),
        "cannot take images": (lambda num_classes: TinyCnn(1, num_classes), {}),
        "missing a required argument: 'width'": (lambda width: None, {}),
        "no feature layer 'conv'.*features": (TinyCnn, {"feature_layer": "conv"}),
        "not a model itself": (TinyCnn(3, 3), {}),
        "no setting 'lr'": (TinyCnn, {"lr": 1}),
    }.items():
        with pytest.raises(UserError, match=message):
            register_variant("mine", build, **more)
            aoc_app.train(tiny, "mine")
    assert all(run.shipped for run in list_runs().runs)
    with pytest.raises(UserError, match="already a variant"):
        register_variant("aoc-caps", TinyCnn)
    register_variant("mine", TinyCnn, feature_layer="classes.1")
    assert build_model("mine", 3, 2).feature_layer is None  # a vector has no Grad-CAM


@pytest.mark.slow
def test_python_and_the_commands_give_the_same(tiny, command, tmp_path, capsys):
    register_variant("mine", TinyCnn)
    run = aoc_app.train(tiny, "mine", epochs=2, thin={"class 0": 0.5}, out=tmp_path / "a")
    assert "100%" in capsys.readouterr().err
    words = "--variant", "mine", "--epochs", 2, "--thin", "0=0.5", "--out", tmp_path / "b"
    command("train", "--dataset", tiny, *words)
    assert load_run(tmp_path / "b").weights == run.weights
    assert aoc_app.evaluate(run) == command("evaluate", tmp_path / "b", "--json").json()
    assert "trained on 72 of these 96" in aoc_app.evaluate(run, tiny, "train").notes[-1]


@pytest.mark.slow
def test_an_interrupted_run_says_how_to_go_on_and_does(tiny, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    register_variant("mine", TinyCnn)
    with (
        monkeypatch.context() as patch,
        pytest.raises(KeyboardInterrupt, match="resume='tiny/mine"),
    ):
        patch.setattr("aoc_app.training.epochs.history_row", interrupt)
        aoc_app.train(tiny, "mine", epochs=2)
    assert len(aoc_app.train(resume="tiny/mine-tuned-1").history()) == 2


@pytest.mark.slow
def test_the_example_notebook_runs_and_its_cells_end_in_figures(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cells = json.loads((ROOT / "examples" / "your-model.ipynb").read_bytes())["cells"]
    names, shown = {}, []
    for cell in (cell for cell in cells if cell["cell_type"] == "code"):
        body = ast.parse("".join(cell["source"])).body
        last = body.pop() if isinstance(body[-1], ast.Expr) else None
        exec(compile(ast.Module(body, []), cell["id"], "exec"), names)
        if last:
            value = eval(ast.unparse(last), names)
            shown.append((getattr(value, "_repr_html_", None) or value._repr_svg_)())
    assert ["<svg" in each for each in shown] == [True, True, True, False, True, True]
    assert sorted(path.suffix for path in tmp_path.glob("paper/*")) == [".csv"] * 4 + [".pdf"] * 4
    assert names["capsules"]["auc"] > names["mine"]["auc"] > 0.7
