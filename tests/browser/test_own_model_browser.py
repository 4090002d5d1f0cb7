"""A researcher's own model: its predictions, or a pretrained network from the Train page."""

import re

import numpy as np
import pandas as pd
from driver import click, faults, open_page, settle, visit
from playwright.sync_api import expect
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import recall_score

from tests.browser.browsing import button, choose, figure, inspect, query
from tests.models.test_pretrained import CNN, weights_file


def test_scikit_learns_predictions_are_mended_and_compared(page, app, phantoms, shipped, tmp_path):
    names, tables = phantoms.info.class_names, []
    pixels = {s: phantoms[s].images.reshape(len(phantoms[s]), -1) / 255 for s in phantoms.labels}
    model = RidgeClassifier(10).fit(pixels["train"], phantoms.labels["train"])
    for split in ("val", "test"):
        logits = pd.DataFrame(model.decision_function(pixels[split]), columns=names)
        tables.append(logits.assign(split=split).reset_index())
    pd.concat(tables).to_csv(tmp_path / "ridge.csv", sep=";", decimal=",", index=False)
    recalls = recall_score(phantoms.labels["val"], model.predict(pixels["val"]), average=None)
    weakest = names[np.argmin(recalls)]

    visit(page, f"{app}/compare?run=phantoms/aoc-caps-tuned")
    button(page, "Import predictions").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "ridge.csv")
    page.get_by_role("dialog").get_by_role("button", name="Import", exact=True).click()
    expect(page.get_by_text("Metrics on the test split")).to_be_visible()
    settle(page)
    assert query(page)["run"] == "phantoms/ridge"
    expect(page.get_by_text(f"read as logits. Columns: {names[0]} → {names[0]};")).to_be_visible()
    open_page(page, "Failures")
    expect(page.get_by_role("combobox", name="Class", exact=True)).to_have_value(weakest)
    button(page, "Notes").click()
    expect(page.get_by_text("There are no predictions for the training images")).to_be_visible()
    page.keyboard.press("Escape")
    click(page.get_by_role("tab", name="Mend"))
    choose(page, "Favour a class", weakest)
    page.get_by_label("Name this rule").fill("fair")
    click(button(page, "Save rule"))

    open_page(page, "Compare")
    choose(page, "Run B", "phantoms/ridge@fair")
    choose(page, "More runs", re.compile("^phantoms.aoc-caps-tuned$"))
    accuracy = model.score(pixels["test"], phantoms.labels["test"])
    rows = page.get_by_test_id("stTable").locator("tbody tr")
    gain = shipped.metrics()["test"]["accuracy"] - accuracy
    expect(rows).to_contain_text([f"{accuracy:.3f}", "ridge@fair", f"{gain:+.3f}"])
    assert faults(page) == []


def test_a_timm_model_trains_and_shows_attributions(page, app, app_runs, tiny, tmp_path):
    (app_runs / "for-timm.npz").write_bytes(tiny.read_bytes())
    visit(page, f"{app}/data?tab=Your+own+data")
    page.locator("input[type=file]").set_input_files(app_runs / "for-timm.npz")
    button(page, "Read it").click()
    button(page, "Train on this").click()
    variant = page.get_by_test_id("stMain").get_by_role("combobox", name="Variant")
    variant.fill(CNN)
    page.get_by_role("option", name=CNN).click()
    for label, value in [("Input size", "48"), ("File of weights", weights_file(CNN, tmp_path))]:
        page.get_by_label(label).last.fill(str(value))
        page.keyboard.press("Enter")
        expect(page.get_by_test_id("stCode")).to_contain_text(str(value))
    choose(page, "Recipe", "linear")
    button(page, "Start training").click()
    inspect(page, "for-timm/timm-test_resnet-r160_in1k-linear-1")
    open_page(page, "Attention")
    expect(figure(page, "attributions")).to_contain_text("Grad-CAM")
    assert faults(page) == []
