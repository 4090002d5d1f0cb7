"""The figures for a paper."""

import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from sklearn import metrics

import aoc_app
from aoc_app import UserError
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.figures.printing.page import Page, print_style
from aoc_app.figures.printing.scores import Scored, confusion_page, curves_page
from aoc_app.rules import ScreeningRule
from aoc_app.runs.saved_rules import save_rule

ODD = "$5 to $10 <b>&", "Chronic_lymphocytic_leukaemia_smear_of_2024", "a very long name " * 3


def texts(svg):
    return [one.text for one in ElementTree.fromstring(svg).findall(".//{*}text")]


def scored(classes, images=3000):
    random = np.random.default_rng(0)
    labels = random.integers(0, classes, images)
    logits = random.normal(size=(images, classes)) + 3 * np.eye(classes)[labels]
    names = (*ODD, *(f"class {c}" for c in range(3, classes)))[:classes]
    return Scored(Predictions(logits, labels), names, "Some images.")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("draw", "classes"),
    [(confusion_page, 2), (confusion_page, 7), (confusion_page, 20), (curves_page, 20)],
)
def test_all_text_is_whole_legible_and_apart(draw, classes):
    with print_style():
        page = draw(given := scored(classes))
        renderer = FigureCanvasAgg(page.figure).get_renderer()
        boxes = [text.get_window_extent(renderer) for text in page.canvas.texts]
    assert page.figure.get_figwidth() * 25.4 == pytest.approx(85)
    assert min(text.get_fontsize() for text in page.canvas.texts) >= 6
    assert all(page.figure.bbox.count_contains(box.corners()) == 4 for box in boxes)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    written = "".join(text.get_text() for text in page.canvas.texts).replace(" ", "")
    assert all(name.replace(" ", "") in written for name in given.names)


@pytest.mark.slow
def test_the_numbers_are_scikit_learns(shipped, command, tmp_path):
    found = aoc_app.evaluate(shipped, split="val", progress=False)
    logits, labels = found.logits, found.dataset.labels["val"]
    out = tmp_path / "matrix.svg"
    assert command("figure", shipped.name, "confusion", "--split", "val", "--out", out).status == 0
    written = texts(out.read_bytes())
    for row in metrics.confusion_matrix(labels, logits.argmax(1)):
        assert f"|{'|'.join(map(str, row))}|" in "|".join(written)
    assert f"{len(labels):,} val images" in " ".join(written) and "<image" not in out.read_text()

    save_rule(shipped, "few", ScreeningRule(classes=6, positive=(1, 2), threshold=3))
    chance, own = np.exp(logits[:, 1:3]).sum(1) / np.exp(logits).sum(1), np.isin(labels, (1, 2))
    page = aoc_app.figure(shipped, "roc", split="val", rule="few", out=tmp_path / "roc.pdf")
    *curve, dot = page.canvas.child_axes[0].lines
    assert metrics.auc(*curve[0].get_data()) == pytest.approx(
        metrics.roc_auc_score(own, chance), abs=2e-4
    )
    said = chance >= 1 / (1 + np.exp(-3))
    assert dot.get_xydata()[0] == pytest.approx([said[~own].mean(), said[own].mean()])
    assert "under the rule few" in " ".join(texts(page.svg())) and page.svg() == page.svg()
    assert re.match(rb"%PDF.*/FontFile2", (tmp_path / "roc.pdf").read_bytes(), re.DOTALL)


@pytest.mark.slow
def test_every_listed_figure_of_a_region_run_is_drawn(real_data, command):
    name = "pneumoniamnist/region-caps-tuned"
    listed = [one["name"] for one in command("figure", name, "--json").json()]
    assert {"confusion", "curves", "calibration", "regions"} <= set(listed)
    for figure in listed:
        page = aoc_app.figure(name, figure, split="val", positive="pneumonia")
        assert "524 val images" in " ".join(texts(page.svg()))
    assert page.svg().count("<image") == 6


def test_what_cannot_be_drawn_is_refused(shipped, command):
    assert "regions" not in command("figure", shipped.name).out
    for words, cause in [
        (("regions", "--out", "a.svg"), "no region capsules"),
        (("pie", "--out", "a.svg"), "confusion"),
        (("curves", "--out", "a.png"), "a.svg"),
        (("curves",), "--out"),
    ]:
        done = command("figure", shipped.name, *words)
        assert done.status == 2 and cause in done.err


@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_pdf_is_refused_where_it_would_lose_a_letter(monkeypatch):
    monkeypatch.setattr("aoc_app.figures.printing.page._face_with", lambda character: None)
    with print_style():
        (page := Page()).paragraph("瘤")
    assert texts(page.finish().svg()) == ["瘤"]
    with pytest.raises(UserError, match="No font on this machine has '瘤'"):
        page.content(".pdf")
