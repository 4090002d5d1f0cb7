"""From scores to the images behind them, and on to a decision rule."""

import re

import numpy as np
import pandas as pd
import pytest
from driver import click, faults, open_page, settle, visit
from PIL import Image
from playwright.sync_api import expect

from aoc_app.inference.logits import trace_image
from tests.browser.browsing import button, choose, downloaded, figure, query


def sidebar(page):
    return page.get_by_test_id("stSidebar")


def tab(page, name):
    click(page.get_by_role("tab", name=name))


def reload(page):
    page.reload()
    settle(page)


def table(page, name):
    return pd.read_csv(downloaded(page, button(page, f"{name} (CSV)")))


def test_from_a_cell_to_its_images_and_their_routing(page, app, phantoms, shipped):
    stored, names = shipped.metrics()["test"], shipped.class_names
    count = stored["confusion"][names.index("flower")][names.index("key")]
    visit(page, f"{app}/metrics?run={shipped.name}")
    click(button(page, "flower predicted as key"))
    tab(page, "By class")
    reload(page)
    tab(page, "Confusion")
    expect(sidebar(page)).to_contain_text(f"1 of {count} flower images predicted as key")
    rows = table(page, "Cell images")["index"].tolist()
    assert len(rows) == count > 1
    scores = table(page, "Scores")
    assert set(scores["run"]) == {shipped.name}
    assert scores["value"][0] == pytest.approx(stored["accuracy"])
    assert table(page, "Confusion")["images"].tolist() == np.ravel(stored["confusion"]).tolist()

    click(page.get_by_role("link", name=f"Explain image {rows[0]}"))
    expect(page.get_by_role("tab", selected=True)).to_have_text("Explain")
    expect(figure(page, "evidence")).to_contain_text("The nearest that")
    expect(page.get_by_text("A larger class is nearer by its size alone")).to_be_visible()
    click(button(page, "Next mistake"))
    assert query(page)["index"] == str(rows[1])

    click(page.get_by_role("link", name="Open in Routing"))
    expect(page.get_by_text(re.compile("The model says key.*It is flower"))).to_be_visible()
    numbers = np.load(downloaded(page, button(page, "Download the numbers")))
    expected = trace_image(shipped.model, phantoms["test"].images[rows[1]]).routing["class"]
    assert numbers["assignments/assignment"] == pytest.approx(
        expected.assignment[-1, 0].numpy(), abs=1e-4
    )
    saved = Image.open(downloaded(page, figure(page, "assignments").get_by_text("Save picture")))
    drawn = figure(page, "assignments").locator(".stage > svg").get_attribute("viewBox").split()
    assert saved.width == 2 * (float(drawn[2]) + 16)  # doubled, with a margin of 8 on each side
    assert len(saved.getcolors(10**6)) > 100


def test_from_the_weakest_class_to_a_rule_and_an_export(page, app, shipped):
    weakest = min(shipped.metrics()["test"]["per_class"], key=lambda entry: entry["recall"])
    name = weakest["name"]
    visit(page, f"{app}/failures?run={shipped.name}&tab=Gallery")
    click(button(page, f"The weakest class is “{name}”"))
    choose(page, "First", "Lowest margin")
    click(figure(page, "gallery").get_by_role("button", name=f"{name}, predicted").last)
    expect(sidebar(page)).to_contain_text(f"{name} images predicted as")

    tab(page, "Mend")
    choose(page, "Favour a class", name)
    page.get_by_role("slider", name="Reach this recall").press("End")
    settle(page)
    tab(page, "Gallery")
    images = table(page, "Gallery images")
    assert int(query(page)["index"]) in images["index"].tolist()
    assert set(images["label_name"]) == {name} and images["margin"].is_monotonic_increasing
    reload(page)
    tab(page, "Mend")
    expect(page.get_by_text(f"the rule (recall 1 for {name})")).to_be_visible()

    page.get_by_label("Name this rule").fill("rare first")
    click(button(page, "Save rule"))
    expect(page.get_by_text("With “rare first”")).to_be_visible()
    row = page.get_by_role("row", name=name).last.inner_text()
    before, after = map(float, re.findall(r"\d\.\d\d", row)[:2])
    assert after > before == round(weakest["recall"], 2)
    button(page.get_by_test_id("stMain"), "Delete").click()
    button(page, "Delete “rare first” for good").click()
    expect(page.get_by_text("With “rare first”")).to_have_count(0)


def test_a_lasso_is_the_working_set(page, app, phantoms, shipped):
    visit(page, f"{app}/failures?run={shipped.name}&tab=Map")
    box = page.locator(".js-plotly-plot .nsewdrag").bounding_box()
    corners = [(0.02, 0.02), (0.5, 0.02), (0.5, 0.98), (0.02, 0.98), (0.02, 0.05)]
    for i, (x, y) in enumerate(corners):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=5)
        if not i:
            page.mouse.down()
    page.mouse.up()
    expect(sidebar(page)).to_contain_text("in the lasso")
    settle(page)
    points, chosen = table(page, "Map").set_index("index"), table(page, "Chosen images")["index"]
    assert 0 < len(chosen) < len(points) == len(phantoms["test"])
    assert points["x"][chosen].max() < points["x"].drop(chosen).median()

    click(figure(page, "chosen").get_by_role("button", name=f"Image {chosen[3]}:"))
    open_page(page, "Overview")
    reload(page)
    click(button(page, "Next"))
    expect(sidebar(page)).to_contain_text(f"5 of {len(chosen):,} images in the lasso")
    assert query(page)["index"] == str(chosen[4])


def test_the_deletion_plot_stays_readable_on_a_narrow_page(page, app):
    page.set_viewport_size({"width": 800, "height": 720})
    visit(page, f"{app}/attention?tab=Is+attention+an+explanation%3F&split=val&index=1")
    assert faults(page) == []
    assert page.locator(".st-key-deletion .nsewdrag").bounding_box()["width"] > 220
    assert figure(page, "attributions").get_by_text("CBAM low1").bounding_box()["height"] > 12
    curves = table(page, "Deletion")
    assert len(curves) == 9 * 21 and set(curves["image"]) == {1}
