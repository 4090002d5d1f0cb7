"""From a class that matters, through a trial that is kept, to its test scores."""

import re

from driver import PROJECTOR, click, faults, open_page, settle, visit
from playwright.sync_api import expect
from sklearn.metrics import average_precision_score

import aoc_app
from aoc_app.metrics import softmax
from tests.browser.browsing import button, choose, query
from tests.failures.trials.test_trials import with_columns
from tests.planted import imported


def test_from_a_pinned_class_through_a_kept_trial_to_its_test_scores(
    page, app, app_runs, tmp_path, monkeypatch
):
    monkeypatch.setenv("AOC_RUNS_DIR", str(app_runs))
    run = imported(tmp_path / "alike", "look-alike", with_columns)
    best = aoc_app.trials(run, "rare")[0]
    visit(page, f"{app}/failures?run={run.name}")
    choose(page, "Class", "other")
    expect(page.get_by_text("That meets the goal")).to_be_visible()
    choose(page, "Class", "rare")
    open_page(page, "Metrics")
    open_page(page, "Failures")
    page.reload()
    settle(page)
    assert query(page)["pin"] == "2"
    first = page.locator(".st-key-trials [data-testid=stHorizontalBlock]").nth(1)
    for text in best["trial"], "It helps", f"{best['gain'][0]:+.2f}":
        expect(first).to_contain_text(text)
    last = page.get_by_text("The test split is never used").bounding_box()
    assert last["y"] + last["height"] <= PROJECTOR["height"]

    click(button(page, re.compile(r"\d+ val images behind it")))
    expect(page.get_by_test_id("stSidebar")).to_contain_text("for rare")
    page.go_back()
    button(page, "Keep").click()
    for column in best["confirm"]:
        expect(page.get_by_text("gives the answer away")).to_be_visible()
        expect(button(page, "Make the run")).to_be_disabled()
        page.get_by_text(f"“{column}” was known before the diagnosis").click()
    button(page, "Make the run").click()
    expect(page).to_have_url(re.compile("against="))
    settle(page)
    made = aoc_app.load_run(query(page)["against"])
    assert query(page)["pin"] == "2" and query(page)["run"] == run.name
    assert made.kind.metadata == ("body part", "age")
    scores = [aoc_app.evaluate(one, progress=False)["accuracy"] for one in (run, made)]
    assert scores[1] > scores[0] + 0.1
    expect(page.get_by_test_id("stTable").first).to_contain_text(f"{scores[1]:.3f}")
    rare = run.dataset().labels["test"] == 2
    chances = softmax(aoc_app.evaluate(made, progress=False).logits)[:, 2]
    expect(
        page.get_by_text(f"to {average_precision_score(rare, chances):.2f} in B")
    ).to_be_visible()
    assert faults(page) == []


def test_a_threshold_is_a_trade_and_is_known_by_its_values(
    page, app, app_runs, tmp_path, monkeypatch
):
    monkeypatch.setenv("AOC_RUNS_DIR", str(app_runs))
    run = imported(tmp_path / "outvoted", "threshold")
    visit(page, f"{app}/failures?run={run.name}")
    expect(page.get_by_role("radio", name="1. Outvoted")).to_be_checked()
    click(button(page, "Save this rule"))
    expect(page.get_by_text("It helped")).to_have_count(0)
    click(page.get_by_role("link", name="Compare the two"))
    expect(page.get_by_test_id("stTable").first).to_contain_text("@favour rare")
    assert faults(page) == []
