"""Marking a group on Metrics, and the pages that follow it."""

import pytest

import aoc_app
from aoc_app.core.access import READ_ONLY
from aoc_app.runs.collection.questions import marked_grades, marked_positive
from aoc_app.ui import downloads
from tests.app.test_pages import check, opened, text_of
from tests.scores.reviewed import SICK, reviewed, write_data

pytestmark = pytest.mark.slow


def offered(app, name):
    table = app.session_state[downloads._OFFERED].tables.get(name)
    return table() if callable(table) else table


def test_the_pages_follow_the_mark(tmp_path):
    (folder := tmp_path / "graded").mkdir()
    run, other = (reviewed(write_data(folder), seed).run for seed in (0, 1))
    app = opened("metrics", run=run.name)
    assert offered(app, "screening") is None
    app.multiselect("positive group").set_value([3, 1]).run()
    app.toggle("ordered").set_value(True).run()
    app.selectbox("grade 0").set_value(0).run()
    data = run.record.data
    assert (marked_positive(data), marked_grades(data)) == ((1, 3), (0, 2, 1, 3))

    asked = {"run": run.name, "prevalence": "0.02", "per_group": "true"}
    expected = aoc_app.evaluate(run, prevalence=0.02, per_group=True)
    for page, tab, name, column, value in [
        ("metrics", "Slices", "scores by slice", "class", "(positive)"),
        ("metrics", "Curves", "curves", "label_name", "(positive)"),
        ("metrics", "By class", "screening", "ppv", expected["screening"]["ppv"]),
        ("compare", "Scores", "comparison", "kappa", expected["ordinal"]["kappa"]),
        ("compare", "By class", "comparison by class", "f1", expected["per_class"][0]["f1"]),
    ]:
        check(app := opened(page, tab=tab, against=other.name, **asked), tab)
        assert value in [pytest.approx(cell) for cell in offered(app, name)[column]], tab

    app = opened("metrics", run=run.name)
    assert f"Positive: {'; '.join(SICK)}." in text_of(app)
    app.multiselect("positive group").set_value([]).run()
    assert marked_positive(data) == () and offered(app, "screening") is None


def test_a_read_only_app_keeps_the_group_in_the_address(shipped, monkeypatch):
    monkeypatch.setenv(READ_ONLY, "1")
    app = opened("metrics", run=shipped.name, positive="0,1,2,3,4,5", prevalence="7")
    assert offered(app, "screening") is None
    app.multiselect("positive group").set_value([0, 2]).run()
    auc = aoc_app.evaluate(shipped, positive=[0, 2])["screening"]["auc"]
    assert offered(app, "screening")["screening_auc"].tolist() == [auc]
    assert marked_positive(shipped.record.data) == ()
