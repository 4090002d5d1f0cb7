import json
import re
from pathlib import Path

import numpy as np
import pytest

from aoc_app import load_dataset, load_run
from aoc_app.analysis.routing.parsing import accuracy_by_turn, parsing_scores
from aoc_app.lesson.chapters import CHAPTERS
from aoc_app.lesson.exercise import load_exercise
from aoc_app.lesson.measured import measure_x_ray, stored
from aoc_app.lesson.networks import RUNS
from aoc_app.lesson.page import course

DOCS = Path(__file__).parents[2] / "docs"


def test_the_built_copy_is_current_small_and_self_contained(command, tmp_path):
    assert not command("lesson", "--out", tmp_path / "lesson.html").status
    page = (tmp_path / "lesson.html").read_text(encoding="utf-8")
    current = page == (DOCS / "lesson.html").read_text(encoding="utf-8")
    assert current, "run benchmarks/lesson.py"
    assert len(page.encode()) < 3_000_000
    namespace, link_to_the_app = "http://www.w3.org/2000/svg", "http://localhost:8501/"
    assert set(re.findall(r"https?://[^\"']+", page)) == {namespace, link_to_the_app}


@pytest.mark.slow
@pytest.mark.parametrize("role", RUNS)
def test_the_quoted_scores_are_the_models(role):
    found = parsing_scores(load_run(RUNS[role]).model, "test")
    assert found == pytest.approx(stored()[role], abs=0.003)


@pytest.mark.slow
def test_the_cnns_quoted_curve_is_its_own():
    found = accuracy_by_turn(load_run(RUNS["cnn"]).model, "test")
    assert found == pytest.approx(stored()["by_turn"]["cnn"], abs=0.03)


def test_the_stored_maps_are_those_of_the_stored_x_ray():
    x_ray = stored()["x_ray"]
    found = measure_x_ray(np.array(x_ray["pixels"], np.uint8)[..., None])
    for recipe, kept in x_ray["maps"].items():
        again = found["maps"][recipe]
        for key in ("support", "activations", "start", "step"):
            np.testing.assert_allclose(again[key], kept[key], atol=0.01)
        assert again["predicted"] == kept["predicted"]


def test_the_x_ray_is_a_validation_image_of_pneumonia(real_data):
    val = load_dataset("pneumoniamnist")["val"]
    same = (val.images[..., 0] == stored()["x_ray"]["pixels"]).all((1, 2))
    assert val.labels[same].tolist() == [1]


def solved_notebook():
    """The notebook's code, with each stub replaced by the solution that is folded under it."""
    cells = json.loads((DOCS / "lesson.ipynb").read_text(encoding="utf-8"))["cells"]
    sources, code = ["".join(cell["source"]) for cell in cells], []
    for cell, source, following in zip(cells, sources, [*sources[1:], ""], strict=True):
        if "NotImplementedError" in source:
            solution = re.search(r"```python\n(.*?)```", following, re.DOTALL)[1]
            code += [solution, source.splitlines()[-1]]
        elif cell["cell_type"] == "code":
            code.append(source)
    return "\n".join(code)


def test_the_notebooks_solutions_pass_and_route_as_the_model_does(capsys):
    names = {}
    exec(solved_notebook(), names)
    assert "Your E-step gives the model's shares" in capsys.readouterr().out
    assert names["activation"] == pytest.approx(load_exercise().activation[-1], abs=1e-3)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ("shares * presence[:, None]", "1 + 0 * shares", "`mass` is"),
        ("(squares + scene.prior)", "squares", "`variance` is"),
        ("return mass, mean,", "return mass, mean.T[0],", "should have the shape"),
        ("np.log(activation) - ", "-", "`shares` is"),
        ("claim / claim.sum(1,", "claim / claim.sum(0,", "`shares` is"),
    ],
)
def test_a_students_mistake_is_named(right, wrong, message):
    with pytest.raises(AssertionError, match=message):
        exec(solved_notebook().replace(right, wrong), {})


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_stands_alone_and_ends_with_a_prediction(name):
    (chapter,) = course((name,))["chapters"]
    last = chapter["steps"][-1]
    assert last["question"] and 0 <= last["right"] < len(last["choices"]) > 1
    page = chapter["page"]
    assert page["address"].partition("?")[0] == page["name"].lower()
    assert (DOCS.parent / "pages" / f"{page['name'].lower()}.py").exists()
    for step in chapter["steps"]:
        assert step["caption"] or step["frames"]
        assert not re.search(r"\b(Drag|Click|Press|Tab)\b", step["caption"]), "it is saved"
