"""A group is marked and an operating point saved, and both outlast the server."""

import os

import driver
from driver import click, faults, settle, visit
from playwright.sync_api import expect

from aoc_app.analysis.scores.screening import SCREENING
from tests.browser.browsing import button, choose, figure, query
from tests.planted import imported


def test_a_saved_operating_point_has_the_commands_test_scores(page, tmp_path, command):
    run = imported(tmp_path / "images", "labels")
    folders = {name: os.environ[name] for name in ("AOC_DATA_DIR", "AOC_RUNS_DIR")}
    point = page.get_by_role("slider", name="Operating point")
    with driver.serve(folders) as server:
        visit(page, f"{server.url}/failures?run={run.name}&tab=Mend")
        click(page.get_by_text("Screen for these"))
        expect(page.get_by_text("Favour a class")).to_have_count(0)
        choose(page, "Positive classes", "rare")
        page.keyboard.press("Escape")
        expect(point).to_have_attribute("aria-valuenow", "90")

        curve = figure(page, "operating point for sensitivity").locator("[data-stops] > rect")
        point.hover()
        page.mouse.down()
        curve.hover(position={"x": 12, "y": curve.bounding_box()["height"] / 2})
        page.mouse.up()
        page.wait_for_url("**sensitivity=*")
        settle(page)
        dragged = int(query(page)["sensitivity"])
        assert 45 <= dragged <= 55
        page.keyboard.press("PageUp")
        page.wait_for_url(f"**sensitivity={dragged + 10}*")
        settle(page)
        page.get_by_label("Name this rule").fill("triage")
        click(button(page, "Save rule"))
        expect(page.get_by_text("With “triage”")).to_be_visible()
        page.goto("about:blank")

    scores = command("evaluate", run.name, "--rule", "triage", "--json").json()["screening"]
    same = "--name", "triage", "--sensitivity", (dragged + 10) / 100
    assert "already has this rule" in command("rule", run.name, *same).err
    with driver.serve(folders) as server:
        visit(page, f"{server.url}/failures?run={run.name}&tab=Mend&question=screen")
        expect(point).to_be_visible()
        cells = page.get_by_role("row", name="With “triage”").get_by_role("cell")
        expect(cells).to_contain_text(
            [
                f"{scores[key]:.3f} ({scores[f'{key}_low']:.3f}–{scores[f'{key}_high']:.3f})"
                for key in SCREENING
            ]
        )
        assert faults(page) == []
        page.goto("about:blank")
