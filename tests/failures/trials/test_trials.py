"""Trials of metadata and of other runs, on predictions in which "rare" looks like "common"."""

import shlex

import numpy as np
import pytest
from sklearn.metrics import average_precision_score

import aoc_app
from aoc_app.analysis.failures.trials.base import Change
from aoc_app.analysis.failures.trials.results import report_tables
from aoc_app.jobs import queue
from aoc_app.metrics import softmax
from aoc_app.runs.collection.questions import mark_positive
from tests.app.test_pages import check, opened, text_of
from tests.planted import imported

pytestmark = pytest.mark.slow


def with_columns(table):
    """Two that tell the rare class from the others, and one that tells nothing."""
    random, rare = np.random.default_rng(0), table["label"] == "rare"
    part = np.where(rare ^ (random.random(len(table)) < 0.1), "leg", "back")
    age = np.round(random.normal(50 + 20 * rare, 9))
    return table.assign(**{"body part": part, "age": age, "luck": random.normal(size=len(table))})


def knowing(data, strength, **options):
    """A run that knows so much of the labels."""
    random = np.random.default_rng(strength)
    logits = {
        f"{split}_logits": strength * np.eye(3)[labels] + random.normal(size=(len(labels), 3))
        for split, labels in data.labels.items()
    }
    return aoc_app.import_predictions(logits, data, **options)


def kept(command, row):
    """The run that a trial's command makes."""
    return aoc_app.load_run(command(*shlex.split(row["command"])[1:], "--json").json()["name"])


def precision(run, c):
    logits = aoc_app.evaluate(run, split="val", progress=False).logits
    return average_precision_score(run.dataset().labels["val"] == c, softmax(logits)[:, c])


def test_what_was_planted_helps_and_each_command_makes_what_was_measured(tmp_path, command):
    run = imported(tmp_path / "a", "look-alike", with_columns)
    wise, blind = knowing(run.dataset(), 3, out=tmp_path / "wise one"), knowing(run.dataset(), 0)
    mark_positive(run.record.data, ["rare"])
    answer = command("trials", run.name, "--class", "rare", "--json")
    rows = {row["trial"]: row for row in answer.json()}
    assert {words for words, row in rows.items() if row["helps"]} == {
        f"The mean with {wise.name}",
        "The column body part",
        "The column age",
        "The columns body part and age",
    }
    assert {f"The mean with {blind.name}", "The column site", "The column luck"} < rows.keys()
    gains = [row["gain"][0] for row in rows.values()]
    assert gains == sorted(gains, reverse=True)
    assert "known before the diagnosis" in answer.err and "probe" in answer.err
    assert [r for r in aoc_app.trials(run) if r["class"] == "rare"] == answer.json()

    missed = 60 - aoc_app.evaluate(run, split="val", progress=False)["confusion"][2][2]
    for words in f"The mean with {wise.name}", "The columns body part and age", "The column luck":
        made, row = kept(command, rows[words]), rows[words]
        assert precision(made, 2) - precision(run, 2) == pytest.approx(row["gain"][0])
        assert precision(made, 0) - precision(run, 0) == pytest.approx(row["others"]["common"])
        found = made.metrics()["val"]["confusion"][2][2]
        assert 60 - found - missed == row["added_mistakes"]["missed"]
    assert aoc_app.trials(run, "rare") == answer.json()  # what was kept is no new trial
    assert "The column luck" not in [row["trial"] for row in aoc_app.trials(made, "rare")]
    assert "To keep: aoc-caps combine" in command("trials", run.name).out
    [table] = report_tables(run, run.dataset(), [2])
    assert "The mean with wise one" in table["trial"].tolist()


def test_the_test_labels_change_no_trial(tmp_path, monkeypatch):
    def turned(table):
        table, tested = with_columns(table), table["split"] == "test"
        table.loc[tested, "label"] = np.roll(table["label"][tested], 1)
        return table

    found = []
    for name, change in ("a", with_columns), ("b", turned):
        monkeypatch.setenv("AOC_RUNS_DIR", str(tmp_path / name / "runs"))
        run = imported(tmp_path / name / "data", "look-alike", change)
        knowing(run.dataset(), 0)
        found.append(aoc_app.trials(run))
    assert found[0] == found[1] and len(found[0]) == 6 * 3


def test_random_columns_do_not_help_and_few_images_cannot_tell(tmp_path):
    def noise(table):
        random, rare = np.random.default_rng(0), table.query("split == 'val' and label == 'rare'")
        table.loc[rare.index[6:], "split"] = "test"
        return table.assign(**{f"c{i}": random.choice(list("xyz"), len(table)) for i in range(20)})

    rows = aoc_app.trials(imported(tmp_path / "a", "look-alike", noise))
    assert len(rows) == 21 * 3 and not any(row["helps"] for row in rows)
    assert {row["verdict"] for row in rows if row["class"] == "rare"} == {"6 images cannot tell."}


def test_what_is_missing_is_named_and_the_rest_work(tmp_path, command, monkeypatch):
    run = imported(tmp_path / "a", "look-alike")
    knowing(run.dataset(), 3).weights_file.write_bytes(b"damaged")
    monkeypatch.setattr("aoc_app.analysis.failures.trials.probe.find_spec", lambda _: None)
    found = aoc_app.trials(run, 2, slow=True)
    assert [row["trial"] for row in found] == ["The column site"]
    assert sum("pip install timm" in text for text in found.untried) == 2
    assert any("predictions.npz" in text for text in found.untried)
    bare = imported(tmp_path / "c", "none", lambda table: table.drop(columns="site"))
    assert "No quick trial applies" in command("trials", bare.name).err
    tested = imported(tmp_path / "b", "none", splits=["test"])
    assert "no predictions for validation" in command("trials", tested.name).err


def test_a_run_that_holds_this_one_or_sees_more_is_no_other_model(tmp_path):
    run = imported(tmp_path / "a", "look-alike", with_columns)
    wise, blind = knowing(run.dataset(), 3), knowing(run.dataset(), 0)
    pair = aoc_app.combine(run, blind)
    aoc_app.combine(pair, wise)
    aoc_app.combine(blind, column="age")

    def others(of):
        return {row["trial"] for row in aoc_app.trials(of, 2) if row["kind"] == "other-run"}

    assert others(run) == {f"The mean with {one.name}" for one in (wise, blind)}
    assert others(pair) == {f"The mean with {wise.name}"}


def test_changes_add_up():
    first, second = Change(("a",), columns=("age",)), Change(views=True, columns=("sex", "age"))
    assert first + second == Change(("a",), True, ("age", "sex"))


def test_the_page_counts_crossings_and_queues_a_slow_trial_but_not_for_visitors(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(queue, "_start_runner", lambda: None)
    run = imported(tmp_path / "a", "look-alike", with_columns)
    mark_positive(run.record.data, ["rare"])
    app = opened("failures", run=run.name, pin="2")
    added = aoc_app.trials(run, 2)[0]["added_mistakes"]
    assert f"{-added['missed']} fewer missed" in text_of(app)

    def press(label):
        check(next(button for button in app.button if button.label == label).click().run())

    press("Try")
    assert len(queue.waiting()) == 1 and "In the queue" in text_of(app)
    press("Stop")
    assert not queue.waiting()
    monkeypatch.setenv("AOC_READ_ONLY", "1")
    monkeypatch.setenv("AOC_SHOW_PRIVATE", "1")
    app = opened("failures", run=run.name, pin="2")
    assert "It helps" in text_of(app)
    assert {"Keep", "Try", "Save this rule"}.isdisjoint(button.label for button in app.button)
