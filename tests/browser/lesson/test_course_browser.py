"""Walks the whole course, whatever its chapters are."""

from pathlib import Path

import numpy as np
import pytest
from driver import PROJECTOR, click, faults, visit
from playwright.sync_api import expect
from sklearn.metrics import confusion_matrix

from aoc_app.lesson.page import course
from tests.browser.browsing import button
from tests.browser.lesson.conftest import PHONE
from tests.lesson.test_rare_claims import SCORES, TRUTH

LAYOUT = Path(__file__).with_name("layout.js").read_text(encoding="utf-8").split("\n", 1)[1]
FIGURE = "(root) => root.querySelector('.stage').innerHTML + root.querySelector('.panel').innerHTML"
FOCUSED = """() => {
  const each = document.activeElement;
  return each.closest('footer') ? null : each.matches('input, .stage [tabindex]:not([data-set])');
}"""


def steps():
    return [step for chapter in course()["chapters"] for step in chapter["steps"]]


def keys_change_the_figure(page):
    """Tabs on from the answer's button, and presses each control until the figure answers."""
    root = page.locator(".lesson")
    before = root.evaluate(FIGURE)
    while True:
        page.keyboard.press("Tab")
        if (takes_arrows := page.evaluate(FOCUSED)) is None:
            return False
        page.keyboard.press("ArrowLeft" if takes_arrows else "Enter")
        if root.evaluate(FIGURE) != before:
            return True


@pytest.mark.parametrize("viewport", [PROJECTOR, PHONE], ids=["projector", "phone"])
def test_every_step_fits_in_both_themes_and_works_by_keyboard(offline, viewport):
    offline.set_viewport_size(viewport)
    root, keyboard, found = offline.locator(".lesson"), offline.keyboard, []
    for step in steps():
        assert step["title"] in offline.locator("h1").text_content()
        if step["question"]:
            offline.locator(".choices button").nth(step["right"]).press("Enter")
        seen = root.evaluate(LAYOUT)
        offline.locator("[data-act=answer]").press("Enter")
        answer = offline.locator(".answer").text_content()
        assert len(answer) > 20 and answer.startswith("✓") == bool(step["question"])
        for theme in ("dark", "light"):
            offline.emulate_media(color_scheme=theme)
            seen += root.evaluate(LAYOUT)
        if viewport == PROJECTOR:
            keyboard.press("Enter")  # hides the answer, which may fix the figure as it is
            seen += [] if keys_change_the_figure(offline) else ["no key changes the figure"]
        found += [f"{step['id']}: {fault}" for fault in dict.fromkeys(seen)]
        offline.get_by_role("button", name="Next").evaluate("(next) => next.focus()")
        keyboard.press("Enter")
    assert found == []
    expect(offline.get_by_role("button", name="Next")).to_be_disabled()


def test_chapters_and_pages_link_to_each_other_and_every_step_fits_the_app(page, app):
    visit(page, f"{app}/routing?run=phantoms/aoc-caps-dynamic-tuned")
    click(page.get_by_role("link", name="Lesson: Dynamic routing against EM"))
    expect(page.locator(".chapters [aria-current]")).to_have_text("Dynamic routing against EM")
    button(page, "Routing by agreement").click()
    for tab in ("Playground", "Lesson"):  # the server still has the chapter that the link named
        click(page.get_by_role("tab", name=tab))
    page.locator(".lesson h1").click()
    found = []
    for step in steps():
        expect(page.locator(".lesson h1")).to_contain_text(step["title"])
        for control in (".choices button", "[data-act=answer]"):
            page.locator(control).evaluate_all("([first]) => first?.click()")
        found += [f"{step['id']}: {fault}" for fault in page.locator(".lesson").evaluate(LAYOUT)]
        page.keyboard.press("ArrowRight")
    assert found == []
    button(page, "Routing by agreement").click()
    page.locator(".lesson .page a").click()  # to the run that the student came from
    expect(page.get_by_role("link", name="Lesson: Dynamic routing against EM")).to_be_visible()
    assert faults(page) == []


def test_a_dragged_threshold_counts_as_scikit_learn_does(offline, file):
    offline.goto(f"{file}#chapter=rare")
    grip = offline.locator(".stage .grab").bounding_box()
    x, y = grip["x"] + grip["width"] / 2, grip["y"] + 200
    offline.mouse.move(x, y)
    offline.mouse.down()
    offline.mouse.move(x - 50, y)
    offline.mouse.up()
    offline.wait_for_url("**threshold-rare1=-*")
    threshold = float(offline.url.rpartition("=")[2])
    cleared, alarms, missed, hits = np.ravel(confusion_matrix(TRUTH, threshold <= SCORES))
    shown = offline.locator(".stage text").all_text_contents()[-4:]
    counts = [int(text.split()[1]) for text in shown]
    assert counts == [missed, hits, cleared, alarms]
    link = offline.get_by_role("link", name="Failures")
    expect(link).to_have_attribute("href", "http://localhost:8501/failures?tab=Mend")
    button(offline, "Credits").click()
    expect(offline.get_by_role("dialog")).to_contain_text("non-commercial")
