"""Leaks, suspected labels and decision rules, on planted answers and on known counts."""

import io
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import special
from sklearn.metrics import log_loss

from aoc_app import UserError, load_dataset
from aoc_app.analysis.failures import image_table, named_csv, nearest, suspected_labels
from aoc_app.analysis.fitting import bonus_for_recall, fit_rule, fit_temperature
from aoc_app.analysis.leakage import find_copies
from aoc_app.data.groups import read_groups, shared_groups
from aoc_app.inference import splits
from aoc_app.inference.logits import logits_of
from aoc_app.runs.saved_rules import load_rule, save_rule


def test_planted_duplicates_are_found(phantoms):
    train, held = phantoms["train"].images, phantoms["val"].images[:200].copy()
    noise = np.random.default_rng(0).normal(0, 3, train[0].shape)
    held[3], held[4], held[5] = train[3000], train[40, :, ::-1], 0.8 * train[2500] + 20 + noise
    matches = find_copies(train, held)
    assert (np.flatnonzero(matches.exact).tolist(), np.flatnonzero(matches.near).tolist()) == (
        [3],
        [4, 5],
    )
    assert matches.row[3:6].tolist() == [3000, 40, 2500]


@pytest.mark.parametrize(
    ("name", "split", "count"),
    [("pneumoniamnist", "val", 8), ("pneumoniamnist", "test", 0), ("breastmnist", "test", 1)],
)
def test_the_known_exact_copies(real_data, name, split, count):
    dataset = load_dataset(name)
    assert find_copies(dataset["train"].images, dataset[split].images).exact.sum() == count


@pytest.mark.parametrize(("split", "count"), [("val", 348), ("test", 693)])
def test_the_known_shared_lesions_with_and_without_the_table(real_data, tmp_path, split, count):
    with_table, _ = shared_groups(load_dataset("dermamnist"), split)
    shipped, credit = shared_groups(
        load_dataset(shutil.copy(real_data / "dermamnist.npz", tmp_path)), split
    )
    assert len(with_table) == count and np.array_equal(with_table, shipped)
    assert "HAM10000" in credit


SIZES = {"train": 5, "val": 5, "test": 5}


@given(
    st.sampled_from([",", ";", "\t", ", "]),
    st.sampled_from(["\n", "\r\n", "\n\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from([str.upper, str.title, str]),
    st.sampled_from(["", "Lesions, by image\n\n"]),
    st.permutations(range(3)),
)
def test_a_groups_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, end, encoding, case, title, order
):
    rows = [
        ("split", "index", "group"),
        ("train", "0", "zoë"),
        ("", "", ""),
        ("test", "4", "zoë"),
        ("val", "1", "b"),
    ]
    text = title + end.join(separator.join(case(row[i]) for i in order) for row in rows)
    (path := tmp_path_factory.mktemp("table") / "a.groups.csv").write_bytes(text.encode(encoding))
    assert read_groups(path, SIZES) == {"train": {0: "zoë"}, "val": {1: "b"}, "test": {4: "zoë"}}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("split,index\ntrain,0", "no line with the headings"),
        ("split,index,group\ntrain,5,a", "line 2: the index is '5'"),
        ("split,index,group\n\nrest,0,a", "line 3: the split is 'rest'"),
        ("split,index,group\ntrain,0,a\ntrain,0,b", "line 3: image 0 of train already has another"),
    ],
)
def test_an_ambiguous_groups_table_is_refused(tmp_path, text, cause):
    (path := tmp_path / "a.groups.csv").write_text(text, encoding="utf-8")
    with pytest.raises(UserError, match=cause):
        read_groups(path, SIZES)


def test_planted_label_errors_are_suspected(shipped, phantoms):
    labels = phantoms["val"].labels.copy()
    planted = np.flatnonzero(labels == 0)[:20]
    labels[planted] = 1 + np.arange(20) % 5
    suspects = suspected_labels(logits_of(shipped.model, phantoms["val"].images), labels)
    assert np.isin(suspects[:15], planted).sum() >= 12


def test_the_image_table_and_its_export():
    logits, labels = np.log([[0.7, 0.2, 0.1], [0.5, 0.1, 0.4]]), np.array([0, 2])
    table = pd.read_csv(io.BytesIO(named_csv(image_table(logits, labels), ("=SUM(A1)", "b", "é"))))
    assert table["loss"].mean() == pytest.approx(
        log_loss(labels, np.exp(logits), labels=range(3)), abs=1e-5
    )
    assert table["margin"].tolist() == pytest.approx([0.5, -0.1])
    assert table["label_name"].tolist() == ["'=SUM(A1)", "é"]


def test_neighbours_come_from_the_rows_allowed():
    rows, distances = nearest(np.arange(6.0)[:, None], np.array([2.2]), np.arange(6) != 2, 2)
    assert (rows.tolist(), distances) == ([3, 1], pytest.approx([0.8, 1.2]))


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


def test_the_test_labels_change_no_fitted_value(shipped, phantoms):
    def fitted(split=None):
        labels = phantoms.labels | ({split: phantoms.labels[split][::-1]} if split else {})
        dataset = replace(phantoms, labels=labels, _splits={})
        return fit_rule(shipped, dataset, calibrate=True, prior_correction=0.5, target=(5, 0.9))

    assert fitted("test") == fitted() != fitted("val")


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


def test_the_cache_is_keyed_by_weights_and_data_and_bounded(
    shipped, tiny_run, phantoms, monkeypatch, tmp_path
):
    calls = []

    def ask(run, dataset):
        splits.cached(run, dataset, "key", lambda: calls.append(1) or {"x": np.zeros(1000)})

    monkeypatch.setattr(splits, "CACHE_BYTES", 20_000)
    for run, dataset in [
        (shipped, phantoms),
        (shipped, phantoms),
        (tiny_run, phantoms),
        (shipped, tiny_run.dataset()),
    ]:
        ask(run, dataset)
    assert len(calls) == 3
    assert len(list((tmp_path / "runs" / ".cache").iterdir())) == 2
