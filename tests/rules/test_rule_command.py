"""`rule` fits each kind on validation alone, saves it, and refuses what cannot be had."""

import io
import json
from dataclasses import replace

import numpy as np
import pytest
from scipy import special

import aoc_app
from aoc_app import UserError
from aoc_app.runs.collection.questions import mark_positive
from aoc_app.runs.collection.sharing import export_run, import_run
from aoc_app.runs.run import Run
from aoc_app.runs.saved_rules import load_rule, rule_file, rule_names
from tests.planted import imported

pytestmark = pytest.mark.slow
REQUESTS = {
    "class": {"calibrate": True, "balance": True, "recall": {"rare": 0.9}},
    "find": {"positive": "rare", "sensitivity": 0.8, "confidence": 0.9},
    "clear": {"positive": ["rare", 1], "specificity": 0.8},
    "cost": {"positive": "rare", "miss_cost": 5},
    "sets": {"coverage": 0.8},
}


@pytest.fixture
def run(tmp_path):
    return imported(tmp_path / "images", "labels")


def test_rules_ignore_the_test_labels_and_travel_with_their_run(run, monkeypatch):
    dataset = run.dataset()

    def fitted(split=None):
        labels = dataset.labels | ({split: np.roll(dataset.labels[split], 1)} if split else {})
        monkeypatch.setattr(Run, "dataset", lambda *_: replace(dataset, labels=labels))
        for name, request in REQUESTS.items():
            aoc_app.rule(run, name, replace=True, **request)
        return [load_rule(run, name) for name in REQUESTS]

    moved, rules = fitted("val"), fitted("test")
    assert rules == fitted() and all(a != b for a, b in zip(rules, moved, strict=True))
    copy = import_run(io.BytesIO(export_run(run)))
    assert [load_rule(copy, name) for name in REQUESTS] == rules
    # Earlier releases read format 1 alone, and would take any rule in it for one of a class.
    stored = [json.loads(rule_file(run, name).read_bytes()) for name in REQUESTS]
    assert [one["format_version"] for one in stored] == [1, 2, 2, 2, 2]


def test_the_command_saves_what_evaluate_then_applies(run, command):
    flags = "--positive", "rare", "--positive", "other", "--sensitivity", "0.9"
    saved = command("rule", run.name, "--name", "find", *flags, "--json").json()
    on_val, on_test = (aoc_app.evaluate(run, split=s, rule="find") for s in ("val", "test"))
    assert saved["screening"]["threshold"] == on_val["screening"]["threshold"]
    assert on_val["screening"]["sensitivity"] == 0.9
    assert "flatter" in " ".join(on_val.notes) and "flatter" not in " ".join(on_test.notes)
    said = special.softmax(on_test.logits, 1)[:, 1:].sum(1) >= saved["screening"]["threshold"]
    assert on_test["screening"]["sensitivity"] == said[run.dataset().labels["test"] > 0].mean()
    assert on_test["confusion"] == aoc_app.evaluate(run)["confusion"]

    mark_positive(run.record.data, ["rare"])
    for name, flags, words in [
        ("a", ["--recall", "RARE=1"], "recall 1 for rare"),
        ("b", ["--miss-cost", "3"], "miss cost 3 for rare"),
        ("c", ["--coverage", "0.9"], "coverage of 0.9"),
    ]:
        printed = command("rule", run.name, "--name", name, *flags)
        assert words in printed.out and "across the positive line" in printed.err


def test_a_rule_is_not_overwritten_unasked(run):
    aoc_app.rule(run, "Sets", coverage=0.8)
    assert "nothing was changed" in aoc_app.rule(run, "Sets", coverage=0.8)["notes"][-1]
    with pytest.raises(UserError, match=r"another rule named 'sets'.*--replace"):
        aoc_app.rule(run, "sets", coverage=0.9)
    assert load_rule(run, "sets").coverage == 0.8
    aoc_app.rule(run, "sets", coverage=0.9, replace=True)
    assert rule_names(run) == ["Sets"] and load_rule(run, "sets").coverage == 0.9


def test_impossible_requests_name_their_cause(run, tmp_path):
    rare = {"positive": "rare"}
    for request, words in [
        ({}, "Say what the rule is for"),
        ({"coverage": 0.9, "balance": True}, "--balance asks for a class, and --coverage"),
        ({"coverage": 0.9, "confidence": 0.9}, "--confidence asks for a yes or no"),
        ({"coverage": 0}, "above 0 and below 1"),
        ({"coverage": 1}, "above 0 and below 1"),
        ({"recall": "rare"}, "CLASS=R"),
        ({"recall": "odd=0.5"}, "no class 'odd'"),
        ({"recall": ["rare=0.5", "other=0.5"]}, "one class, not 2"),
        ({"sensitivity": 0.9}, "with --positive"),
        ({"positive": [0, 1, 2], "sensitivity": 0.9}, "every class"),
        (rare, "needs a goal"),
        (rare | {"sensitivity": 0.9, "miss_cost": 2}, "--sensitivity and --miss-cost"),
        (rare | {"sensitivity": 90}, "such as 0.9, not 90"),
        (rare | {"specificity": np.nan}, "not nan"),
        (rare | {"miss_cost": 0}, "must be above 0"),
        (rare | {"miss_cost": 2, "confidence": 0.9}, "no such target"),
        (rare | {"sensitivity": 1, "confidence": 0.9}, "No number of images"),
        (rare | {"sensitivity": 0.99, "confidence": 0.95}, "299 positive"),
    ]:
        with pytest.raises(UserError, match=words):
            aoc_app.rule(run, "x", **request)
    with pytest.raises(UserError, match="A rule's name"):
        aoc_app.rule(run, "../x", coverage=0.9)
    assert rule_names(run) == []
    only_test = imported(tmp_path / "other", "none", splits=("test",))
    with pytest.raises(UserError, match="no predictions for the val split"):
        aoc_app.rule(only_test, "x", coverage=0.9)
