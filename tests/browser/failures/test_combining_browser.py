"""Metadata is combined with a run in the app, which then asks for it beside an upload."""

import pandas as pd
from driver import faults, settle, visit
from playwright.sync_api import expect

import aoc_app
from tests.browser.browsing import button, choose, query
from tests.support import photographs, write_files


def test_a_run_with_metadata_asks_for_it(page, app, app_runs, tmp_path, monkeypatch):
    monkeypatch.setenv("AOC_RUNS_DIR", str(app_runs))
    folder = write_files(tmp_path / "wards", files := photographs())
    wards = {"file": list(files), "ward": [f"ward {i // 20}" for i in range(60)], "age": range(60)}
    pd.DataFrame(wards).to_csv(folder / "facts.csv", index=False)
    flags = {"size": 16, "label_column": "folder1", "epochs": 1, "progress": False}
    run = aoc_app.train(folder, "small-cnn", **flags)

    visit(page, f"{app}/compare?run={run.name}")
    button(page, "Combine runs").click()
    for column in ("ward", "age"):
        choose(page, "With this metadata", column)
        page.get_by_text("No network is trained").click()
    combine = page.get_by_role("dialog").get_by_role("button", name="Combine", exact=True)
    expect(combine).to_be_disabled()
    page.get_by_text("known before the diagnosis").click()
    combine.click()
    page.wait_for_url("**against=**")
    made = aoc_app.load_run(query(page)["against"])

    visit(page, f"{app}/metrics?run={made.name}")
    button(page, "Upload").click()
    page.locator("input[type=file]").set_input_files(image := folder / next(iter(files)))
    sidebar = page.get_by_test_id("stSidebar")
    expect(sidebar).to_contain_text("That is without ward, age.")
    settle(page)
    choose(page, "ward", "ward 2")
    sidebar.get_by_label("age", exact=True).fill("55")
    page.keyboard.press("Enter")
    expect(sidebar).not_to_contain_text("That is without")
    [answer] = aoc_app.predict(made, image, value={"ward": "ward 2", "age": 55})
    expect(sidebar).to_contain_text(f"says {answer['class']} ({answer['probability']:.0%})")
    assert "ward 2" not in str(query(page))
    assert faults(page) == []
