"""The app in Chromium, with no data and no network."""

import io
import re
import shutil
import sys
import zipfile
from subprocess import run
from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest
from driver import PAGES, ROOT, click, faults, open_page, serve, settle, visit
from PIL import Image
from playwright.sync_api import expect
from support import photographs, wait_for, zip_of

from aoc_app import load_run
from aoc_app.inference.logits import trace_image

FIGURES = "[data-testid=stMain] .stage > svg, [data-testid=stMain] .js-plotly-plot"


@pytest.fixture(scope="module")
def app(tmp_path_factory, browser):
    folder = tmp_path_factory.mktemp("app")
    with serve(
        {"AOC_DATA_DIR": str(folder / "data"), "AOC_RUNS_DIR": str(folder / "runs")}
    ) as server:
        yield server.url


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def button(page, name):
    return page.get_by_role("button", name=name).locator("visible=true").first


def figure(page, key):
    return page.locator(f".st-key-{key.replace(' ', '-')} .viewer")


def choose(page, label, option):
    page.get_by_role("combobox", name=label).last.click()
    page.get_by_role("option", name=option).first.click()
    settle(page)


def downloaded(page, target):
    with page.expect_download() as download:
        target.click()
    return io.BytesIO(download.value.path().read_bytes())


@pytest.mark.parametrize("title", PAGES)
def test_a_deep_link_to_a_cold_server(page, title):
    with serve({}) as server:
        path = "" if title == "Overview" else title.lower()
        visit(page, f"{server.url}/{path}?run=phantoms/aoc-caps-avg-pool-tuned&split=val&index=11")
        expect(page.locator(FIGURES).first).to_be_visible()
        expect(page.get_by_test_id("stSidebar")).to_contain_text("Image 11")
        expect(page).to_have_title(f"{title} · AOC-Caps")
        assert faults(page) == []
        assert query(page)["run"] == "phantoms/aoc-caps-avg-pool-tuned"


def test_the_overview_opens_on_a_right_answer_and_leads_on(page, app):
    visit(page, app)
    expect(page.get_by_text("That is right.")).to_be_visible()
    button(page, "Attention: open").click()
    expect(page.get_by_role("heading", name="Attention")).to_be_visible()
    open_page(page, "Overview")
    button(page, "Why do rare classes fail?").click()
    expect(page.get_by_text("The weakest class is")).to_be_visible()


def test_from_a_cell_to_an_image_to_its_routing(page, app, phantoms, shipped):
    visit(page, f"{app}/metrics")
    button(page, "flower predicted as key").click()
    (
        thumbnail := figure(page, "cell").get_by_role("button", name="flower, predicted key").last
    ).wait_for()
    click(thumbnail)
    index = int(query(page)["index"])
    assert phantoms["test"].labels[index] == 1
    open_page(page, "Routing")
    page.reload()
    settle(page)
    assert query(page)["index"] == str(index)
    expect(page.get_by_text(re.compile("The model says key.*It is flower"))).to_be_visible()
    numbers = np.load(downloaded(page, button(page, "Download the numbers")))
    expected = trace_image(shipped.model, phantoms["test"].images[index]).routing["class"]
    assert numbers["assignments/assignment"] == pytest.approx(
        expected.assignment[-1, 0].numpy(), abs=1e-4
    )
    saved = Image.open(downloaded(page, figure(page, "assignments").get_by_text("Save picture")))
    assert saved.width == 1440 and len(saved.getcolors(10**6)) > 100


def test_browsing_and_uploading(page, app, phantoms, tmp_path):
    visit(page, app)
    button(page, "Browse").click()
    choose(page, "True class", "lifter")
    page.get_by_role("dialog").get_by_text("✗ Wrong").click()
    expect(figure(page, "browse").get_by_role("button", name="predicted lifter")).to_have_count(0)
    figure(page, "browse").get_by_role("button", name="lifter, predicted").first.click()
    expect(page.get_by_text("It is lifter.")).to_be_visible()
    expect(page.get_by_role("dialog")).to_have_count(0)

    (broken := tmp_path / "broken.png").write_bytes(b"not an image")
    face = phantoms["train"].images[phantoms["train"].labels == 0][0, ..., 0]
    Image.fromarray(face).resize((112, 112)).save(tmp_path / "mine.jpg")
    button(page, "Upload").click()
    page.locator("input[type=file]").set_input_files(broken)
    expect(page.get_by_text("broken.png is not a")).to_be_visible()
    page.locator("input[type=file]").set_input_files(tmp_path / "mine.jpg")
    expect(page.get_by_text("The model says face")).to_be_visible()
    open_page(page, "Routing")
    expect(page.get_by_test_id("stSidebar")).to_contain_text("mine.jpg")
    visit(other := page.context.new_page(), page.url)
    expect(other.get_by_test_id("stSidebar")).not_to_contain_text("mine.jpg")


def test_a_job_outlives_a_reload_and_the_app_and_stops_and_resumes(page, tiny_run, tmp_path):
    shutil.copytree(tiny_run.folder, tmp_path / "runs" / "tiny" / "first")
    folder = tmp_path / "runs" / "tiny" / "aoc-caps-avg-pool-tuned-1"

    def epochs():
        return pd.read_csv(folder / "history.csv")["epoch"].tolist()

    with serve({}) as server:
        visit(page, f"{server.url}/?run=tiny/first")
        choose(page, "Variant", "aoc-caps-avg-pool")
        expect(page.get_by_text("It takes about")).to_be_visible()
        button(page, "Train this").click()
        page.get_by_text("More settings").click()
        page.get_by_label("Epochs").fill("3000")
        page.get_by_label("Epochs").press("Enter")
        expect(page.get_by_test_id("stCode")).to_contain_text("aoc-caps-avg-pool --epochs 3000")
        button(page, "Start training").click()
        expect(page.get_by_text(re.compile(r"Epoch \d+ of 3000, .* left"))).to_be_visible()
        page.reload()
        button(page.get_by_test_id("stMain"), "Stop").click()
        expect(page.get_by_text("stopped", exact=True)).to_be_visible()
        before = len(epochs())
        button(page, "Resume").click()
        expect(page.get_by_text("running", exact=True)).to_be_visible()
    wait_for(lambda: len(epochs()) > before + 1)  # with no app at all
    with serve({}) as server:
        page.goto(f"{server.url}/train")
        button(page.get_by_test_id("stMain"), "Stop").click()
        expect(page.get_by_text("stopped", exact=True)).to_be_visible()
        button(page, "Inspect").click()
        expect(page.get_by_text("Metrics on the test split")).to_be_visible()
        assert query(page)["run"] == "tiny/aoc-caps-avg-pool-tuned-1"
    assert epochs() == list(range(1, len(epochs()) + 1))


def test_picking_a_window_and_playing_the_animation(page, app):
    visit(page, f"{app}/routing?tab=Step+through")
    click(page.get_by_text("conv1", exact=True))
    button(page, "Window 0, 5").click()
    expect(page.get_by_text("Window 0, 5. Click")).to_be_visible()
    settle(page)
    steps = figure(page, "steps")
    dot = steps.locator("[data-link='9']")
    before = dot.first.get_attribute("style")
    page.context.set_offline(True)
    steps.get_by_role("button", name="Play").click()
    expect(steps).to_contain_text("Iteration 2. E-step")
    steps.get_by_role("button", name="Pause").click()
    page.context.set_offline(False)
    assert dot.first.get_attribute("style") != before
    dot.first.dispatch_event("pointerover")
    expect(steps.locator(".lit")).to_have_count(3)
    click(dot.first)
    expect(page.get_by_role("combobox", name="Child")).to_have_value(re.compile("^9: primary"))


def test_the_whole_lesson(page, app):
    visit(page, app)
    button(page, "Learn routing").click()
    for step in range(1, 9):
        expect(page.get_by_role("heading", name=f"{step}. ")).to_be_visible()
        settle(page)
        assert faults(page) == []
        drawn = page.locator(FIGURES).first
        if step in (2, 3, 7):
            before = drawn.inner_html()
            page.get_by_role("slider").press("End")
            settle(page)
            after = drawn.inner_html()
            link = page.get_by_role("link", name="A link to this step").evaluate("a => a.href")
            visit(other := page.context.new_page(), link)
            assert before != after == other.locator(FIGURES).first.inner_html()
            other.close()
        if step < 8:
            button(page, "Next step").first.click()
    expect(page.get_by_text(re.compile("✗ It is"))).to_be_visible()


def test_an_intervention_in_one_tab_never_shows_in_another(page, app):
    visit(other := page.context.new_page(), f"{app}/?index=3")
    before = figure(other, "network").inner_html()
    visit(page, f"{app}/lab?tab=Interventions&index=3")
    numbers = np.load(downloaded(page, button(page, "Download the numbers")))
    assert not np.allclose(
        numbers["change/probability before"], numbers["change/probability after"]
    )
    visit(other, other.url)
    assert figure(other, "network").inner_html() == before


def test_from_the_weakest_class_to_a_rule_and_an_export(page, app):
    scores = load_run("phantoms/aoc-caps-tuned").metrics()["test"]["per_class"]
    weakest = min(scores, key=lambda entry: entry["recall"])
    visit(page, f"{app}/failures")
    click(button(page, f"The weakest class is “{weakest['name']}”"))
    click(figure(page, "gallery").get_by_role("button", name=f"{weakest['name']}, predicted").first)
    index = int(query(page)["index"])
    page.get_by_role("tab", name="Explain").click()
    expect(page.get_by_text(f"images of the true class, {weakest['name']}")).to_be_visible()
    expect(figure(page, "evidence")).to_contain_text("The nearest that")
    click(page.get_by_role("link", name="Open in Routing"))
    expect(page.get_by_text(f"It is {weakest['name']}.")).to_be_visible()
    open_page(page, "Failures")
    click(page.get_by_role("tab", name="Mend"))
    page.get_by_role("slider", name="Reach this recall").press("End")
    settle(page)
    page.get_by_label("Name this rule").fill("rare first")
    button(page, "Save rule").click()
    expect(page.get_by_text("No rule")).to_be_visible()
    row = page.get_by_role("row", name=weakest["name"]).last.inner_text()
    before, after = map(float, re.findall(r"\d\.\d\d", row)[:2])
    assert after > before == round(weakest["recall"], 2)
    click(page.get_by_role("tab", name="Gallery"))
    table = pd.read_csv(downloaded(page, button(page, "Export these")))
    assert index in table["index"].tolist() and set(table["label_name"]) == {weakest["name"]}


@pytest.mark.parametrize(
    ("address", "tick"), [("metrics?tab=By+class", "200"), ("compare?tab=Cost", "20")]
)
def test_a_log_axis_writes_its_ticks_in_full(page, app, address, tick):
    visit(page, f"{app}/{address}")
    expect(page.locator(".xtick").get_by_text(tick, exact=True)).to_be_visible()


def test_the_cost_charts_hold_every_dot_and_name(page, app):
    visit(page, f"{app}/compare?tab=Cost")
    expect(page.locator(".js-plotly-plot")).to_have_count(2)
    for plot in page.locator(".js-plotly-plot").all():
        area = plot.locator(".nsewdrag").bounding_box()
        assert plot.locator(".scatterlayer .point").count() >= 20
        for mark in plot.locator(".scatterlayer .point, .textpoint text").all():
            box = mark.bounding_box()
            assert area["x"] <= box["x"] <= area["x"] + area["width"] - box["width"]


def test_a_lasso_fills_the_gallery(page, app):
    visit(page, f"{app}/failures?tab=Map")
    box = page.locator(".js-plotly-plot .nsewdrag").bounding_box()
    corners = [(0.02, 0.02), (0.5, 0.02), (0.5, 0.98), (0.02, 0.98), (0.02, 0.05)]
    for i, (x, y) in enumerate(corners):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=5)
        if not i:
            page.mouse.down()
    page.mouse.up()
    table = pd.read_csv(downloaded(page, button(page, "Export these")))
    points = np.load(downloaded(page, button(page, "Download the numbers")))
    assert 0 < len(table) < 1220
    assert set(points["lasso/index"]) <= set(table["index"])


def test_from_a_messy_zip_to_a_confusion_matrix_and_routing(page, tmp_path):
    files = {
        f"Holiday/{name}".replace("left", "*l* <b>"): data for name, data in photographs().items()
    }
    files |= {
        "__MACOSX/._x": b"x",
        "Holiday/middle/Thumbs.db": b"x",
        "Holiday/middle/cut.jpg": b"x",
    }
    (tmp_path / "my photos.zip").write_bytes(zip_of(files))
    with serve({}) as server:
        visit(page, f"{server.url}/data?tab=Your+own+data")
        page.locator("input[type=file]").set_input_files(tmp_path / "my photos.zip")
        button(page, "Read it").click()
        expect(page.get_by_text("3 classes of 28×28 colour images; 42 train")).to_be_visible()
        expect(page.get_by_text("Holiday/middle/cut.jpg is not a")).to_be_visible()
        expect(page.get_by_role("cell", name="*l* <b>")).to_be_visible()
        button(page, "Train on this").click()
        button(page, "Start training").click()
        button(page, "Inspect").click(timeout=180_000)
        button(page, "naïve predicted as naïve: 3").click()
        figure(page, "cell").get_by_role("button", name="naïve, predicted naïve").first.click()
        expect(page.get_by_test_id("stSidebar")).to_contain_text("naïve")
        open_page(page, "Routing")
        expect(figure(page, "assignments")).to_contain_text("*l* <b>")
        button(page, "Share and manage runs").click()
        assert b"Confusion matrix" in downloaded(page, button(page, "Report as HTML")).read()
        page.get_by_text("Yes, delete this run").click()
        button(page, "Delete").click()
        expect(page.get_by_text("The model says face")).to_be_visible()
    assert not list(tmp_path.rglob("run.json"))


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
        visit(page, f"{server.url}/train")
        expect(page.get_by_text("This app is read-only")).to_be_visible()
        open_page(page, "Overview")
        expect(button(page, "Learn routing")).to_have_css("background-color", "rgb(26, 108, 176)")
        assert str(site) in " ".join(psutil.Process(server.process.pid).cmdline())
    assert set(site.rglob("*")) == before
