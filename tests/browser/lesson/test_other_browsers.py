"""The file in Firefox and in WebKit, which is Safari's engine. Each is skipped where it is absent.

They need `pip install selenium`, and a display such as `xvfb-run` gives. Firefox needs
`geckodriver`, and WebKit Debian's `webkit2gtk-driver`.
"""

import io
import os
import shutil
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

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


def first_of(chapter):
    return next(step for step in steps() if step["id"] == f"-{chapter}1")["title"]


@pytest.mark.parametrize("chapter", ["dynamic", "lesion", "rare"])
def test_a_drag_changes_the_figure_and_the_address(other, chapter):
    open_step(other, f"chapter={chapter}", first_of(chapter))
    before, start = on_root(other, FIGURE), other.find_elements("css selector", ".stage .grab")
    hand = webdriver.ActionChains(other, duration=0)
    hand.click_and_hold(start[0] if start else find(other, ".stage"))
    hand.move_by_offset(-30, -20).move_by_offset(-30, -20).release().perform()
    until(other, f"return location.hash.includes('-{chapter}1=')")
    assert on_root(other, FIGURE) != before


def test_a_saved_png_holds_the_image_that_is_on_the_screen(other, downloads):
    open_step(other, "step=10&map10=-1", steps()[9]["title"])
    find(other, "[data-act=png]").click()
    with urllib.request.urlopen(until(other, "return window.offered")) as data:
        saved = Image.open(io.BytesIO(data.read())).convert("L")
    x_ray = np.array(other.execute_script("return course.data.xRay.pixels"))
    # The stage is 960 pixels wide there. Off the cells' centres, only sharp pixels are right.
    places = (16 + (np.arange(28) + 0.2) * 960 / 28).astype(int)
    assert np.abs(np.array(saved)[np.ix_(places, places)] - x_ray).max() <= 2
    if other.name == "firefox":
        wait.WebDriverWait(other, 60).until(lambda _: Path(downloads, "lesson-10.png").exists())
