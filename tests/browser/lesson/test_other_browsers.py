"""The file in Firefox and in WebKit, which is Safari's engine. Each is skipped where it is absent.

They need `pip install selenium`, and a display such as `xvfb-run` gives. Firefox needs
`geckodriver`, and WebKit Debian's `webkit2gtk-driver`.
"""

import io
import os
import shutil
import urllib.request

import numpy as np
import pytest
from PIL import Image

from aoc_app.lesson.measured import stored
from tests.browser.lesson.test_course_browser import FIGURE, LAYOUT, steps

webdriver = pytest.importorskip("selenium.webdriver")
wait = pytest.importorskip("selenium.webdriver.support.wait")

# WebKit's test browser asks where to save, so a file is also read from the link that offers it.
WATCH = """window.errors = [];
addEventListener('error', (event) => errors.push(event.message));
addEventListener('unhandledrejection', (event) => errors.push(String(event.reason)));
const { click } = HTMLAnchorElement.prototype;
HTMLAnchorElement.prototype.click = function () {
  window.offered = this.href;
  if (navigator.userAgent.includes('Firefox')) click.call(this);
};"""


def need(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def firefox(downloads):
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox") or need("firefox-esr")
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(downloads))
    return webdriver.Firefox(options, webdriver.FirefoxService(need("geckodriver")))


def webkit(downloads):
    service = webdriver.WebKitGTKService(need("WebKitWebDriver"))
    if not os.environ.get("DISPLAY"):
        pytest.skip("WebKit needs a display")
    return webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module", params=[firefox, webkit])
def other(request, downloads, file):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "localhost,127.0.0.1")
        with request.param(downloads) as browser:
            browser.set_window_size(1280, 800)
            browser.get(file)
            bars = browser.execute_script("return [1280 - innerWidth, 800 - innerHeight]")
            browser.set_window_size(1280 + bars[0], 720 + bars[1])
            browser.execute_script(WATCH)
            yield browser
            assert browser.execute_script("return errors") == []


def find(browser, selector):
    return browser.find_element("css selector", selector)


def on_root(browser, function):
    return browser.execute_script(f"return ({function})(document.querySelector('.lesson'))")


def until(browser, script):
    return wait.WebDriverWait(browser, 60, 0.05).until(lambda _: browser.execute_script(script))


def open_step(browser, address, title):
    browser.execute_script("location.hash = arguments[0]", address)
    until(browser, f"return document.querySelector('h1').textContent.includes({title!r})")


def test_every_step_fits(other):
    open_step(other, "step=1", steps()[0]["title"])
    found = []
    for step in steps():
        assert step["title"] in find(other, "h1").text
        if step["question"]:
            find(other, ".choices button").click()
        find(other, "[data-act=answer]").click()
        found += [f"{step['id']}: {fault}" for fault in on_root(other, LAYOUT)]
        webdriver.ActionChains(other).send_keys(webdriver.Keys.ARROW_RIGHT).perform()
    assert found == []


def title_of(identifier):
    return next(step["title"] for step in steps() if step["id"] == identifier)


@pytest.mark.parametrize(("chapter", "y"), [("dynamic", -20), ("lesion", 0), ("rare", 0)])
def test_a_drag_changes_the_figure_and_the_address(other, chapter, y):
    open_step(other, f"chapter={chapter}", title_of(f"-{chapter}1"))
    before, hand = on_root(other, FIGURE), webdriver.ActionChains(other, duration=0)
    hand.move_to_element_with_offset(find(other, ".stage"), -30, y).click_and_hold()
    hand.move_by_offset(30, -20).move_by_offset(30, -20).release().perform()
    until(other, f"return location.hash.includes('-{chapter}1=')")
    assert on_root(other, FIGURE) != before


def saved_png(browser):
    browser.execute_script("window.offered = null")
    find(browser, "[data-act=png]").click()
    with urllib.request.urlopen(until(browser, "return window.offered")) as data:
        return Image.open(io.BytesIO(data.read())).convert("RGB")


def test_a_saved_png_holds_the_x_ray_in_sharp_pixels(other, downloads):
    open_step(other, "step=10&map10=-1", title_of("10"))
    # The stage is 960 pixels wide there. Off the cells' centres, only sharp pixels are right.
    places = (16 + (np.arange(28) + 0.2) * 960 / 28).astype(int)
    saved = np.array(saved_png(other))[np.ix_(places, places)][..., 0]
    assert np.abs(saved - np.array(stored()["x_ray"]["pixels"])).max() <= 2
    if other.name == "firefox":
        wait.WebDriverWait(other, 60).until(lambda _: (downloads / "lesson-10.png").exists())


def test_a_saved_png_of_many_images_looks_like_the_screen(other):
    open_step(other, "chapter=cbam&step=3", title_of("-cbam3"))
    saved = saved_png(other)
    screen = Image.open(io.BytesIO(other.get_screenshot_as_png())).convert("RGB")
    for name, box in {".stage": (16, 16, 976, 976), ".panel": (1024, 16, 1864, 976)}.items():
        x, y, width, height = map(find(other, name).rect.get, ("x", "y", "width", "height"))
        shown = screen.crop((x, y, x + width, y + height))
        small = [np.array(each.resize((12, 12)), float) for each in (shown, saved.crop(box))]
        assert np.abs(small[0] - small[1]).max() < 40
