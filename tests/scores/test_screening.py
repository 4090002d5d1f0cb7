"""A positive group, another prevalence, patients and grades, against scikit-learn."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import special
from sklearn import metrics

import aoc_app
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.analysis.scores.screening import screening_curves, screening_scores
from aoc_app.core.errors import UserError
from aoc_app.data.catalogue import find_entry
from aoc_app.data.local.revisions import revise
from aoc_app.report import html_report
from aoc_app.rules import ScreeningRule, SetRule
from aoc_app.runs.collection import questions
from aoc_app.runs.saved_rules import save_rule
from tests.scores.reviewed import FROM_THE_LOWEST, NAMES, SICK, reviewed, write_data

FLAGS = [word for name in SICK for word in ("--positive", name)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("graded"))


@pytest.fixture
def case(folder):
    return reviewed(folder)


def screening_of(table, said=None):
    own = table["label"].isin(SICK)
    said = table[list(NAMES)].idxmax(axis=1).isin(SICK) if said is None else said
    return {
        "auc": metrics.roc_auc_score(own, table[SICK].sum(axis=1)),
        "sensitivity": metrics.recall_score(own, said),
        "specificity": metrics.recall_score(~own, ~said),
        "ppv": metrics.precision_score(own, said),
        "npv": metrics.precision_score(~own, ~said),
    }


def kappa_of(table, order=FROM_THE_LOWEST):
    pair = table["label"], table["predicted"]
    return metrics.cohen_kappa_score(*pair, labels=order, weights="quadratic")


def assert_scores(found, expected):
    assert {key: found[key] for key in expected} == pytest.approx(expected)
    assert all(found[f"{key}_low"] <= found[key] <= found[f"{key}_high"] for key in expected)


def test_a_group_and_grades_add_keys_and_change_none(case, command):
    plain = command("evaluate", case.run.name, "--json").json()
    found = command("evaluate", case.run.name, *FLAGS, "--ordered", "--json").json()
    assert found == aoc_app.evaluate(case.run, positive=SICK, ordered=True)
    screening, ordinal = found.pop("screening"), found.pop("ordinal")
    assert found == plain
    assert_scores(screening, screening_of(case.test))
    true, called = (case.test[key].map(FROM_THE_LOWEST.index) for key in ("label", "predicted"))
    under = (true - called >= 2).mean()
    assert_scores(ordinal, {"kappa": kappa_of(case.test), "under_called": under})
    assert ordinal["grades"] == FROM_THE_LOWEST
    stated = aoc_app.evaluate(case.run, ordered=NAMES)["ordinal"]
    assert stated["kappa"] == pytest.approx(kappa_of(case.test, list(NAMES)))
    assert f"{screening['ppv']:.3f}" in command("evaluate", case.run.name, *FLAGS).out


def test_another_prevalence_is_as_if_the_images_were_weighted(case):
    own, said = (case.test[key].isin(SICK) for key in ("label", "predicted"))
    weight = np.where(own, 0.02 / own.sum(), 0.98 / (~own).sum())
    expected = screening_of(case.test) | {
        "ppv": metrics.precision_score(own, said, sample_weight=weight),
        "npv": metrics.precision_score(~own, ~said, sample_weight=weight),
    }
    assert_scores(aoc_app.evaluate(case.run, positive=SICK, prevalence=0.02)["screening"], expected)
    logits = np.log(case.test[list(NAMES)].to_numpy())
    curve = screening_curves(Predictions(logits, case.test["label"].map(NAMES.index)), (1, 3), 0.02)
    middle = curve.iloc[len(curve) // 2]
    called = case.test[SICK].sum(axis=1) >= middle["threshold"] - 1e-9
    precision = metrics.precision_score(own, called, sample_weight=weight)
    assert middle["precision"] == pytest.approx(precision)


def test_a_patient_is_scored_once_for_each_label(case, command):
    done = command("evaluate", case.run.name, *FLAGS, "--per-group", "--json")
    found = done.json()
    cases = case.test.groupby(["patient", "label"])[list(NAMES)].mean().reset_index()
    pair = cases["label"], cases[list(NAMES)].idxmax(axis=1)
    assert found["confusion"] == metrics.confusion_matrix(*pair).tolist()
    assert [found[key] for key in ("images", "groups", "cases", "mixed_groups")] == [96, 48, 49, 1]
    assert_scores(found["screening"], screening_of(cases))
    assert "several labels: 1" in done.err


def test_rules_answer_beside_the_largest_logit(case, command, tmp_path):
    threshold = float(special.logit(0.3))
    save_rule(case.run, "wary", ScreeningRule(classes=4, positive=(1, 3), threshold=threshold))
    save_rule(case.run, "unsure", SetRule(coverage=0.9, thresholds=(threshold,) * 4))
    plain, file = aoc_app.evaluate(case.run), tmp_path / "details.csv"
    found = command("evaluate", case.run.name, "--rule", "wary", "--details", file, "--json").json()
    said = case.test[SICK].sum(axis=1) >= 0.3
    assert_scores(found["screening"], screening_of(case.test, said))
    assert found["confusion"] == plain["confusion"]
    details = pd.read_csv(file)
    assert details["positive"].tolist() == said.tolist()
    assert details["positive (table)"].eq("a column of the user's").all()

    found, held = aoc_app.evaluate(case.run, rule="unsure"), case.test[list(NAMES)] >= 0.3
    coverage = [held[name][case.test["label"] == name].mean() for name in NAMES]
    assert found["sets"]["coverage"] == pytest.approx(coverage) and "screening" not in found
    assert found.details()["set"].str.contains("severe").tolist() == held["severe"].tolist()
    assert "coverage" in found._repr_html_()
    with pytest.raises(UserError, match="screens for moderate, severe"):
        aoc_app.evaluate(case.run, rule="wary", positive="severe")

    questions.mark_positive(case.run.record.data, SICK)
    report = html_report(case.run)
    assert f"{screening_of(case.test, said)['npv']:.3f}" in report.split("Rule wary")[1][:300]
    assert "The sets of the rule unsure" in report and "positives missed" in report


def test_a_mark_holds_for_revisions_until_it_is_removed(case, shipped):
    data = case.run.record.data
    questions.mark_positive(data, ["Severe", 1])
    questions.mark_grades(data, FROM_THE_LOWEST[::-1])
    found = aoc_app.evaluate(case.run)
    assert found["screening"]["positive"] == SICK and found["ordinal"]["grades"][0] == "severe"
    revised = revise(case.run.dataset(), {("train", 0): "exclude"})
    assert questions.marked_positive(revised.info) == (1, 3)
    assert questions.marked_positive(replace(data, source="other", checksum="0" * 32)) == ()
    questions.mark_positive(data, None)
    assert {"screening", "ordinal"} & set(aoc_app.evaluate(case.run)) == {"ordinal"}

    questions.mark_positive(shipped.record.data, 2)
    larger = aoc_app.load_run("phantoms_64/aoc-caps-tuned")
    assert questions.marked_positive(larger.record.data) == (2,)


def test_the_catalogue_knows_its_sets(shipped):
    derma = aoc_app.load_run("dermamnist/aoc-caps-tuned").record.data
    offered = [derma.class_names[c].split()[0] for c in questions.offered_positive(derma).classes]
    assert offered == ["actinic", "basal", "melanoma"] and not questions.marked_grades(derma)
    names = find_entry("retinamnist").class_names
    retina = replace(shipped.record.data, name="retinamnist", class_names=names)
    assert questions.asked(retina).grades == (0, 1, 2, 3, 4)


@pytest.mark.parametrize(
    ("names", "order"),
    [
        (("grade 1", "grade 10", "grade 2"), (0, 2, 1)),
        (("Mild", "Moderate", "No_DR", "Proliferate_DR", "Severe"), (2, 0, 1, 4, 3)),
        (("high", "low", "medium"), (1, 2, 0)),
        (("nodule", "low", "b"), (0, 1, 2)),
    ],
)
def test_grades_are_ordered_by_their_names(names, order):
    assert questions.usual_order(names) == order


def test_equal_sums_of_rounded_probabilities_tie():
    random = np.random.default_rng(0)
    hundredths = (100 * random.dirichlet([1, 1, 1], 300)).round().clip(1)
    labels = random.integers(0, 3, 300)
    found = screening_scores(Predictions(np.log(hundredths / 100), labels), (0, 1))
    expected = metrics.roc_auc_score(labels < 2, hundredths[:, :2].sum(1))
    assert found["auc"] == pytest.approx(expected, abs=1e-12)


def test_impossible_requests_name_their_cause(case, command, tiny):
    for flags, cause in [
        ([word for name in NAMES for word in ("--positive", name)], "every class"),
        (["--positive", "grave"], "no class 'grave'"),
        *(([*FLAGS, "--prevalence", p], "between 0 and 1") for p in ("0", "1", "2", "nan")),
        (["--prevalence", "0.1"], "--positive"),
        (["--grade", "none", "--grade", "mild"], "lacks: moderate, severe"),
    ]:
        done = command("evaluate", case.run.name, *flags)
        assert done.status == 2 and cause in done.err and not done.out
    with pytest.raises(UserError, match="holds no class"):
        aoc_app.evaluate(case.run, positive=[])

    arrays = dict(np.load(tiny))
    arrays["test_labels"] = arrays["test_labels"] * 0
    np.savez(file := case.run.folder.parent / "one class.npz", **arrays)
    data = aoc_app.load_dataset(file)
    logits = np.random.default_rng(0).normal(size=(len(data["test"]), len(data.info.class_names)))
    run = aoc_app.import_predictions({"test_logits": logits}, data)
    with pytest.raises(UserError, match="no patient or lesion"):
        aoc_app.evaluate(run, per_group=True)
    with pytest.raises(UserError, match="None of the scored images are positive"):
        aoc_app.evaluate(run, positive=1)
    questions.mark_positive(data.info, 1)  # which must not keep the other scores from the user
    assert aoc_app.evaluate(run)["screening"]["auc"] is None


def test_compare_by_class_and_across_the_line(case, folder, command):
    better = reviewed(folder, seed=1, signal=3)
    line = "compare", case.run.name, better.run.name, *FLAGS, "--ordered"
    first, second = command(*line, "--json").json()
    before, after = screening_of(case.test), screening_of(better.test)
    assert_scores(second, {"screening_auc": after["auc"], "ppv": after["ppv"]})
    gains = {f"{key}_change": after[key] - before[key] for key in ("sensitivity", "specificity")}
    assert_scores(second, gains | {"kappa_change": kappa_of(better.test) - kappa_of(case.test)})
    assert first["kappa_change"] is None and second["screening_auc_change_low"] > 0

    recalls = [
        metrics.recall_score(one.test["label"], one.test["predicted"], average=None)
        for one in (case, better)
    ]
    assert [one["name"] for one in second["per_class"]] == list(NAMES)
    changes = [one["recall_change"] for one in second["per_class"]]
    assert changes == pytest.approx(recalls[1] - recalls[0])
    table, _ = aoc_app.compare([case.run, better.run], by_class=True)
    assert table["recall"].tolist() == pytest.approx(np.column_stack(recalls).ravel())
    assert "severe" in command(*line).out
    pooled, _ = aoc_app.compare([case.run, better.run], per_group=True)
    assert pooled["accuracy"][0] == aoc_app.evaluate(case.run, per_group=True)["accuracy"]


def test_slices_follow_the_group(case):
    table = aoc_app.slices(case.run, "site", split="test", positive=SICK).set_index("slice")
    for site, part in case.test.groupby("site"):
        assert_scores(table.loc[site], screening_of(part))
