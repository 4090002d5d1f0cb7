"""The command, Python, the form and the record all follow from one config."""

import inspect
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import aoc_app
from aoc_app import UserError, load_dataset, load_run
from aoc_app.core.paths import python_environment
from aoc_app.core.settings.flags import option
from aoc_app.runs.collection.related import are_siblings, repeats, same_training
from aoc_app.runs.creating.request import Request
from tests.support import photographs, write_files

QUICK = {"variant": "small-cnn", "epochs": 1, "progress": False}


def use_the_new_flag(tiny):
    """Runs in a copy of the package, in which only the config has been changed."""
    from dataclasses import replace

    from streamlit.testing.v1 import AppTest

    import aoc_app
    from aoc_app.cli import app
    from aoc_app.runs.collection.related import repeats
    from aoc_app.runs.collection.results import results_of
    from aoc_app.runs.creating.request import request_like

    words = ["--dataset", tiny, "--variant", "small-cnn", "--epochs", "1", "--smoothing", "0.25"]
    app(["train", *words], standalone_mode=False)
    typed = aoc_app.load_run("tiny/small-cnn-tuned-1")
    called = aoc_app.train(tiny, "small-cnn", epochs=1, smoothing=0.25, progress=False)
    assert typed.record.training.smoothing == 0.25 and repeats(typed.record, called.record)
    again = request_like(typed, tiny)
    assert "--smoothing 0.25" in again.command()
    assert "smoothing 0.25" in results_of([typed])["changes"].item()
    plain = replace(again, smoothing=None).record()
    assert not repeats(plain, typed.record)
    assert (plain.format_version, typed.record.format_version) == (1, 3)

    page = AppTest.from_string(
        "from aoc_app.ui import address, state\n"
        "from aoc_app.ui.views.train_form import train_form\n"
        "state.read('Train'); train_form(address.resolve()); state.write()",
        default_timeout=300,
    ).run()
    next(box for box in page.number_input if box.label == "Smoothing").set_value(0.5).run()
    assert page.code[0].value.endswith("--smoothing 0.5")


@pytest.mark.slow
def test_a_new_flag_needs_only_the_config(tiny, tmp_path):
    package = Path(aoc_app.__file__).parent
    copy = shutil.copytree(package, tmp_path / "aoc_app")
    flag = 'smoothing: float | None = flag("", "Smoothing", 0.0, 1.0, 0.1)'
    for name, before, line in [
        ("recipes.py", "    # A new field goes here", "smoothing: float = 0.0"),
        ("flags.py", "    skip_test: bool", flag),
    ]:
        text = (path := copy / "core/settings" / name).read_text(encoding="utf-8")
        assert text.count(before) == 1
        path.write_text(text.replace(before, f"    {line}\n{before}"), encoding="utf-8")
    shutil.copytree(load_run("phantoms/aoc-caps-tuned").folder, tmp_path / "checkpoints/phantoms/a")
    shutil.copy(package.parent / "checkpoints/measured.csv", tmp_path / "checkpoints")
    script = f"{inspect.getsource(use_the_new_flag)}\nuse_the_new_flag({str(tiny)!r})"
    environment = python_environment() | {"PYTHONPATH": str(tmp_path)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


@pytest.mark.slow
def test_python_takes_the_commands_data_flags(tmp_path, command):
    files = photographs()
    write_files(tmp_path / "pictures", {Path(name).name: data for name, data in files.items()})
    rows = [f"{Path(name).name},{Path(name).parent},{i % 2}" for i, name in enumerate(files)]
    (table := tmp_path / "table.csv").write_text("\n".join(["a,b,label", *rows]), encoding="utf-8")
    flags = {"images": tmp_path / "pictures", "file_column": "a", "label_column": "b"}
    shaping = {"size": 16, "val_share": 0.3, "keep_leaked": True}
    run = aoc_app.train(table, **flags, **shaping, **QUICK)
    assert run.class_names == ("left", "middle", "naïve")
    assert (run.record.data.size, len(run.dataset()["val"])) == (16, 18)
    request = Request(str(table), "small-cnn", epochs=1, **flags, **shaping)
    assert repeats(request.record(), run.record)

    words = [word for name, value in flags.items() for word in (option(name), value)]
    printed = command("evaluate", run.name, "--dataset", table, *words, "--keep-leaked", "--json")
    assert aoc_app.evaluate(run, table, keep_leaked=True, **flags) == printed.json()


def test_a_flag_that_cannot_apply_is_refused(tiny, shipped):
    for cause, call in {
        "read already": lambda: aoc_app.train(load_dataset(tiny), val_share=0.3),
        "no setting 'epoch'": lambda: aoc_app.train(tiny, epoch=3),
        "--label-column": lambda: aoc_app.train(resume=shipped, label_column="b"),
        "no setting 'size'": lambda: aoc_app.evaluate(shipped, tiny, size=16),
        "give that too": lambda: aoc_app.evaluate(shipped, label_column="b"),
    }.items():
        with pytest.raises(UserError, match=cause):
            call()


@pytest.mark.parametrize(
    ("change", "same", "repeat", "sibling"),
    [
        ({"learning_rate": 4e-3}, True, True, False),  # the recipe's own
        ({"device": "cpu"}, False, True, False),
        ({"skip_test": True}, False, True, False),
        ({"seed": 1}, False, False, True),
        ({"seed": 1, "epochs": 7}, False, False, False),
        ({"seed": 1, "mirror": True}, False, False, False),
        ({"seed": 1, "jitter": 2.0}, False, False, False),
        ({"seed": 1, "thin": ("0=0.5",)}, False, False, False),
    ],
)
def test_the_same_training(tiny, change, same, repeat, sibling):
    request = Request(str(tiny))
    a, b = request.record(), replace(replace(request, **change).record(), finished=True)
    assert (same_training(a, b), repeats(a, b), are_siblings(a, b)) == (same, repeat, sibling)
