"""Mend and the commands take every kind of rule, on every kind of run."""

import numpy as np
import pytest

import aoc_app
from aoc_app.runs.collection.questions import mark_positive
from aoc_app.runs.saved_rules import load_rule, rule_file
from tests.app.test_pages import check, opened, text_of
from tests.planted import imported

pytestmark = pytest.mark.slow


def test_each_question_shows_its_own_controls_and_saves_the_commands_rule(tmp_path):
    run = imported(tmp_path / "images", "labels")

    def mend(**query):
        check(app := opened("failures", run=run.name, tab="Mend", **query))
        return app

    assert "count as positive" in text_of(mend(question="screen"))
    mark_positive(run.record.data, ["rare"])
    for query, request in [
        ({"question": "unsure", "coverage": "0.8"}, {"coverage": 0.8}),
        ({"question": "screen", "aim": "miss cost", "miss_cost": "4"}, {"miss_cost": 4}),
        ({"question": "screen", "holds": "0.9"}, {"sensitivity": 0.9, "confidence": 0.9}),
    ]:
        app, name = mend(**query), next(iter(request))
        assert not app.main.toggle
        next(box for box in app.text_input if box.key == "rule name").set_value(name)
        check(app := next(b for b in app.button if b.label == "Save rule").click().run())
        assert text_of(app).count("across the positive line") == 2  # on val, and on test
        aoc_app.rule(run, "again", replace=True, **request)
        assert load_rule(run, name) == load_rule(run, "again")

    rule_file(run, "again").write_text('{"format_version": 2, "kind": "sets"}', encoding="utf-8")
    impossible = {"question": "screen", "holds": "0.99", "sensitivity": "99", "rule": "again"}
    app = opened("failures", run=run.name, tab="Mend", **impossible)
    assert "459 positive" in text_of(app) and "is damaged" in text_of(app)
    assert any(button.label.startswith("Delete") for button in app.button)


def test_rounded_probabilities_of_a_combined_or_imported_run_reach_their_goal(tmp_path):
    first = imported(tmp_path / "images", "labels")
    dataset, random = first.dataset(), np.random.default_rng(0)
    chances = {
        f"{split}_probabilities": np.array(
            [random.dirichlet(1 + 2 * np.eye(3)[c]).round(2) for c in dataset.labels[split]]
        )
        for split in ("val", "test")
    }
    rounded = aoc_app.import_predictions(chances, dataset)
    for run in (rounded, aoc_app.combine(first, rounded)):
        aoc_app.rule(run, "find", positive=["other", "rare"], sensitivity=0.8)
        aoc_app.rule(run, "sets", coverage=0.8)
        find, sets = (aoc_app.evaluate(run, split="val", rule=name) for name in ("find", "sets"))
        assert 0.8 <= find["screening"]["sensitivity"] < 0.85
        assert all(0.8 <= share < 0.87 for share in sets["sets"]["coverage"])
