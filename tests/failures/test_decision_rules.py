"""Fitting, applying, saving and deleting decision rules."""

import shutil
from dataclasses import replace
from urllib.parse import parse_qsl

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import special

from aoc_app import UserError, load_run
from aoc_app.analysis.fitting import bonus_for_recall, fit_rule, fit_temperature
from aoc_app.core.paths import runs_dir
from aoc_app.inference import splits
from aoc_app.rules import Rule
from aoc_app.runs.record import write_record
from aoc_app.runs.saved_rules import delete_rule, load_rule, rule_files, rule_names, save_rule
from tests.app.test_pages import opened, text_of


def test_a_planted_temperature_is_recovered():
    random = np.random.default_rng(0)
    logits = 2 * random.normal(size=(6000, 4))
    labels = random.multinomial(1, special.softmax(logits, 1)).argmax(1)
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)


@given(st.integers(0, 99), st.integers(0, 20))
def test_the_bonus_reaches_the_recall_and_no_less_would(seed, twentieths):
    logits, labels = np.random.default_rng(seed).normal(size=(90, 3)), np.arange(90) % 3
    bonus = bonus_for_recall(logits, labels, 1, twentieths / 20)

    def recall(added):
        return ((logits + np.array([0, added, 0])).argmax(1)[labels == 1] == 1).mean()

    assert recall(bonus) >= twentieths / 20
    assert bonus == 0 or recall(bonus - 2e-4) < twentieths / 20


@pytest.mark.slow
def test_the_test_labels_change_no_fitted_value(shipped, phantoms):
    def fitted(split=None):
        labels = phantoms.labels | ({split: phantoms.labels[split][::-1]} if split else {})
        dataset = replace(phantoms, labels=labels)
        return fit_rule(shipped, dataset, calibrate=True, prior_correction=0.5, target=(5, 0.9))

    assert fitted("test") == fitted() != fitted("val")


@pytest.mark.slow
def test_a_saved_rule_is_applied_on_request(shipped, phantoms, command, tmp_path):
    rule = fit_rule(shipped, phantoms, target=(5, 1.0))
    save_rule(shipped, "All lifters", rule)
    assert load_rule(shipped, "all lifters") == rule
    assert not list(shipped.folder.glob("rules"))
    for name in ("ALL LIFTERS", "../up"):
        with pytest.raises(UserError, match="name"):
            save_rule(shipped, name, rule)
    scores = command(
        "evaluate", shipped.name, "--split", "val", "--rule", "All lifters", "--json"
    ).json()
    assert (
        scores["per_class"][5]["recall"] == 1 > shipped.metrics()["val"]["per_class"][5]["recall"]
    )
    missed = (splits.split_logits(shipped, phantoms, "val").argmax(1) != 5) & (
        phantoms["val"].labels == 5
    )
    Image.fromarray(phantoms["val"].images[missed][0, ..., 0]).save(file := tmp_path / "missed.png")
    assert (
        command("predict", shipped.name, file, "--rule", "All lifters", "--json").json()[0][
            "predicted"
        ]
        == 5
    )


def test_unusable_settings_are_refused(tiny_run):
    dataset = tiny_run.dataset()
    for settings, words in [
        ({"target": (3, 0.8)}, "0 to 2, not 3"),
        ({"target": (-1, 0.8)}, "not -1"),
        ({"target": ("rare", 0.8)}, "not 'rare'"),
        ({"target": (1, 80)}, "from 0 to 1"),
        ({"target": (1, -0.5)}, "from 0 to 1"),
        ({"target": (1, np.nan)}, "from 0 to 1"),
        ({"target": 0}, "a class's number and a recall"),
        ({"prior_correction": np.nan}, "must be a number"),
    ]:
        with pytest.raises(UserError, match=words):
            fit_rule(tiny_run, dataset, **settings)
    other = replace(dataset, info=replace(dataset.info, class_names=("a", "b")))
    with pytest.raises(UserError, match="has 2 classes"):
        fit_rule(tiny_run, other)


def test_a_rule_refuses_what_it_cannot_use():
    for columns in (1, 4):  # one column would be broadcast
        with pytest.raises(UserError, match="for 3 classes"):
            Rule(bias=(0, 1, 0)).apply(np.zeros((5, columns)))
    with pytest.raises(UserError, match="above 0"):
        Rule(bias=(0, 0), temperature=-1)
    with pytest.raises(UserError, match="finite"):
        Rule(bias=(0, np.nan))


def test_a_rule_can_be_deleted_even_if_damaged(shipped, monkeypatch):
    for name in ("kept", "Spoilt"):
        save_rule(shipped, name, Rule(bias=(0,) * 6))
    spoilt = next(path for path in rule_files(shipped) if path.stem == "Spoilt")
    spoilt.write_text('{"format_version": 1, "temperature": 0, "bias": []}', encoding="utf-8")
    with pytest.raises(UserError, match=r"Spoilt\.json is damaged"):
        load_rule(shipped, "spoilt")
    delete_rule(shipped, "spoilt")
    with pytest.raises(UserError, match="no rule named"):
        delete_rule(shipped, "spoilt")
    monkeypatch.setenv("AOC_READ_ONLY", "1")
    with pytest.raises(UserError, match="read-only"):
        delete_rule(shipped, "kept")
    assert rule_names(shipped) == ["kept"]


@pytest.fixture
def own_run(tiny_run):
    return load_run(shutil.copytree(tiny_run.folder, runs_dir() / "tiny" / "mine"))


def labelled(widgets, start):
    return next(widget for widget in widgets if widget.label.startswith(start))


def save_as(app, name):
    labelled(app.text_input, "Name this rule").set_value(name)
    return labelled(app.button, "Save rule").click().run()


@pytest.mark.slow
def test_mend_saves_only_what_was_asked_for(own_run):
    app = opened("failures", run=own_run.name, tab="Mend")
    labelled(app.toggle, "Temperature scaling").set_value(True).run()
    save_as(app, "No rule")
    rule = load_rule(own_run, "No rule")
    assert rule.temperature != 1 and not any(rule.bias)
    assert "changes 0 test predictions" in text_of(app)
    assert app.table[1].value.index.tolist() == ["No rule", "With “No rule”"]
    assert "already has a rule named" in text_of(save_as(app, "no RULE"))

    labelled(app.button, "Delete “No rule”").click().run()
    assert rule_names(own_run) == [] and len(app.table) == 1


@pytest.mark.slow
def test_picking_a_class_keeps_the_recall(own_run):
    app = opened("failures", run=own_run.name, tab="Mend", favour="0")
    labelled(app.slider, "Reach this recall").set_value(0.35).run()
    labelled(app.selectbox, "Favour a class").set_value(2).run()
    assert labelled(app.slider, "Reach this recall").value == 0.35


@pytest.mark.slow
def test_retraining_starts_from_the_open_run(own_run):
    write_record(own_run.folder, replace(own_run.record, thinned={"class 2": 0.5}))
    links = opened("failures", run=own_run.name, tab="Mend").get("page_link")
    [link] = [link for link in links if "retrain" in link.proto.label]
    command = opened("train", **dict(parse_qsl(link.proto.query_string))).code[0].value
    assert "--remedy logit-adjustment" in command and "--thin 'class 2=0.5'" in command
