"""Starting the app, and its sidebar."""

import sys
import zipfile
from subprocess import run

import psutil
import pytest
from driver import PAGES, ROOT, click, faults, open_page, serve, visit
from PIL import Image
from playwright.sync_api import expect

from tests.browser.browsing import FIGURES, button, query


@pytest.mark.parametrize("title", PAGES)
def test_a_deep_link(page, app, title):
    path = "" if title == "Overview" else title.lower()
    visit(page, f"{app}/{path}?run=phantoms/aoc-caps-avg-pool-tuned&split=val&index=11")
    drawn = {
        "Paper": "table",
        "Lab": "[data-testid=stMain] svg:visible",
        "Failures": "button:has-text('Keep'):visible",  # it opens on the trials
    }
    expect(page.locator(drawn.get(title, FIGURES)).first).to_be_visible()
    expect(page.get_by_test_id("stSidebar")).to_contain_text("Image 11")
    expect(page).to_have_title(f"{title} · AOC-Caps")
    assert faults(page) == []
    assert query(page)["run"] == "phantoms/aoc-caps-avg-pool-tuned"


def test_an_upload_stays_until_it_is_removed(page, app, phantoms, tmp_path):
    (broken := tmp_path / "broken.png").write_bytes(b"not an image")
    face = phantoms["train"].images[phantoms["train"].labels == 0][0, ..., 0]
    Image.fromarray(face).resize((112, 112)).save(tmp_path / "mine.jpg")
    Image.fromarray(255 - face).save(tmp_path / "negative.png")
    sidebar, warning = page.get_by_test_id("stSidebar"), "far from the training images"
    visit(page, app)
    button(page, "Upload").click()
    page.locator("input[type=file]").set_input_files(broken)
    expect(page.get_by_text("broken.png is not a")).to_be_visible()
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.jpg")
    expect(sidebar).to_contain_text("mine.jpg")
    expect(page.get_by_text("The model says face")).to_be_visible()
    open_page(page, "Routing")
    click(sidebar.get_by_text("val", exact=True))
    expect(sidebar).to_contain_text("mine.jpg")
    expect(page.get_by_text(warning)).to_have_count(0)
    visit(other := page.context.new_page(), page.url)
    expect(other.get_by_test_id("stSidebar")).not_to_contain_text("mine.jpg")
    other.close()
    click(button(page, "Next"))
    click(button(page, "Show my image"))
    expect(sidebar).to_contain_text("mine.jpg")
    click(button(page, "Remove upload"))
    expect(sidebar).not_to_contain_text("mine.jpg")
    button(page, "Upload").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "negative.png")
    expect(page.get_by_test_id("stMain")).to_contain_text(warning)


def test_the_wheel_runs_outside_the_checkout(page, tmp_path):
    run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    before = set(site.rglob("*"))
    command = [sys.executable, "-m", "aoc_app", "app", "--read-only", "--port"]
    with serve(
        {"PYTHONPATH": str(site), "PYTHONDONTWRITEBYTECODE": "1"}, command, tmp_path
    ) as server:
        visit(page, f"{server.url}/train?index=11")  # a deep link to a server that has just started
        expect(page.get_by_test_id("stSidebar")).to_contain_text("Image 11")
        expect(page.get_by_text("This app is read-only")).to_be_visible()
        open_page(page, "Overview")
        expect(button(page, "Learn routing")).to_have_css("background-color", "rgb(26, 108, 176)")
        assert str(site) in " ".join(psutil.Process(server.process.pid).cmdline())
    assert set(site.rglob("*")) == before
