import re
from xml.etree import ElementTree

import numpy as np
import pytest
from driver import open_page
from PIL import Image
from playwright.sync_api import expect
from scipy.special import expit

from aoc_app import load_run
from aoc_app.data.shapes.splits import probe_scenes
from aoc_app.inference.logits import trace_image
from aoc_app.lesson.networks import RUNS
from aoc_app.lesson.scenes import SCENES, Part, pixels_of
from aoc_app.lesson.steps import read_words
from tests.browser.browsing import button, downloaded
from tests.browser.lesson.conftest import PHONE
from tests.lesson.test_dynamic_claims import dynamic

STEPS = read_words("routing").steps
COMPUTE = """([role, scenes]) => {
  const { loadNetwork, runNetwork } = modules["routing/network.js"];
  const { render } = modules["routing/scene.js"];
  const network = loadNetwork(course.data.networks[role]);
  return scenes.map((scene) => {
    const pixels = render(course.data.shapes, scene);
    return { pixels: [...pixels], ...runNetwork(network, pixels) };
  });
}"""
DYNAMIC = """(scenes) => {
  const look = modules["routing/chapter.js"].createViewer(course.data);
  const { routeByAgreement } = modules["dynamic/agreement.js"];
  return scenes.map((scene) => routeByAgreement(look({ state: { scene } }).found).iterations);
}"""


def at(page, x, y):
    """Where a pixel of the scene is on the screen."""
    box = page.locator(".lesson .stage").bounding_box()
    return box["x"] + x / 48 * box["width"], box["y"] + y / 48 * box["height"]


def drag(page, start, end):
    page.mouse.move(*at(page, *start))
    page.mouse.down()
    page.mouse.move(*at(page, *end), steps=2)
    page.mouse.up()


def numbers(page):
    return page.locator(".lesson .panel text").all_text_contents()


def house(page):
    """Its activation, on the step where votes agree."""
    texts = numbers(page)
    return float(texts[texts.index("house") + 1])


def pull_the_house_apart(page):
    assert house(page) > 0.9
    triangle, _, flag, _ = SCENES[STEPS[3].show["scene"]]
    drag(page, (triangle.x, triangle.y), (40, 9))
    drag(page, (flag.x, flag.y), (6, 40))
    assert house(page) < 0.5


def random_scenes():
    for scenes in probe_scenes("val").values():
        for kinds, poses in zip(scenes.kind[:3], scenes.pose[:3], strict=True):
            yield [
                Part(kind, at.real, at.imag, float(np.angle(way, deg=True)), abs(way))
                for kind, (at, way) in zip(kinds.tolist(), poses.tolist(), strict=True)
                if kind >= 0
            ]


@pytest.mark.parametrize("role", RUNS)
def test_the_browser_computes_what_pytorch_does(offline, role):
    scenes, model = [*SCENES.values(), *random_scenes()], load_run(RUNS[role]).model
    results = offline.evaluate(COMPUTE, [role, [[p._asdict() for p in s] for s in scenes]])
    for scene, found in zip(scenes, results, strict=True):
        pixels = np.array(found["pixels"], np.uint8).reshape(48, 48, 3)
        off = np.abs(pixels.astype(int) - pixels_of(scene))
        assert off.max() <= 1 and off.mean() < 0.002  # a value may round the other way
        trace = trace_image(model, pixels)
        assert found["activations"] == pytest.approx(expit(trace.logits.numpy()), abs=1e-4)
        if role == "cnn":
            continue
        routing, rounds = trace.routing["class"], found["iterations"]
        rows = [4 * p["cell"] + p["kind"] for p in found["parts"]]
        assert sorted(rows) == routing.child_activation[0].nonzero().flatten().tolist()
        pairs = [
            ([p["presence"] for p in found["parts"]], routing.child_activation[0, rows]),
            (found["votes"], routing.votes[0, rows]),
            ([r["assignment"] for r in rounds], routing.assignment[:, 0, rows]),
            ([[o["activation"] for o in r["objects"]] for r in rounds], routing.activation[:, 0]),
            ([[o["mean"] for o in r["objects"]] for r in rounds], routing.mean[:, 0]),
        ]
        for mine, theirs in pairs:
            np.testing.assert_allclose(np.ravel(mine), theirs.flatten(), atol=1e-4, rtol=0)


def test_a_drag_in_the_file_offline_and_its_link(offline, file):
    offline.goto(f"{file}#step=4")
    pull_the_house_apart(offline)
    button(offline, "Show the answer").click()
    offline.keyboard.press("ArrowRight")
    expect(offline.locator("h1")).to_contain_text("5. ")
    offline.go_back()
    seen, other = numbers(offline), offline.context.new_page()
    other.goto(offline.url)
    assert numbers(other) == seen and house(other) < 0.5
    expect(other.locator(".answer")).to_be_visible()
    button(other, "Reset").click()
    assert house(other) > 0.9


def test_a_drag_in_the_app_needs_no_server_and_survives_a_reload(page, app):
    sent = []
    page.on("websocket", lambda socket: socket.on("framesent", sent.append))
    page.goto(f"{app}/lab?step=4")
    offer = button(page, "Download the lesson")
    expect(offer).to_be_visible()
    expect(page.locator(".lesson h1")).to_contain_text("4. ")
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.get_by_test_id("stSidebar")).to_be_hidden()
    page.get_by_role("tab", name="Lesson").click()  # it would take the arrow keys, but for the drag
    sent.clear()
    pull_the_house_apart(page)
    page.wait_for_url("**scene4=*")
    page.keyboard.press("ArrowRight")
    expect(page.locator(".lesson h1")).to_contain_text("5. ")
    assert sent == []
    page.go_back()
    expect(page.locator(".lesson h1")).to_contain_text("4. ")
    seen = numbers(page)
    page.reload()
    expect(page.locator(".lesson h1")).to_contain_text("4. ")
    assert numbers(page) == seen and house(page) < 0.5
    assert downloaded(page, offer).read().startswith(b"<!doctype html>")
    open_page(page, "Paper")
    open_page(page, "Lab")
    expect(page.locator(".lesson h1")).to_contain_text("4. ")
    assert numbers(page) == seen
    page.get_by_role("tab", name="Playground").click()
    expect(page.locator(".lesson h1")).to_have_text("Playground")


def test_the_knob_the_keyboard_and_the_buttons(offline, file):
    def flag_row():
        texts = numbers(offline)
        rows = np.reshape(texts[texts.index("size") + 1 :], (-1, 5))
        return [float(text.rstrip("°")) for text in rows[2, 1:4]]

    offline.goto(f"{file}#step=2&scene2=0_8_8_0_1*1_40_8_0_1*2_24_30_0_1.1")
    drag(offline, (24, 21.5), (36, 30))
    assert flag_row() == pytest.approx([24, 30, 90], abs=8)
    offline.get_by_label("flag. Arrow keys").focus()
    for key in ["ArrowLeft"] * 10 + ["Shift+ArrowRight"] * 4:
        offline.keyboard.press(key)
    x, y, turn = flag_row()
    assert (x, y) == pytest.approx((14, 30), abs=1) and turn == pytest.approx(130, abs=10)
    expect(offline.locator("h1")).to_contain_text("2. ")
    offline.keyboard.press("Delete")
    expect(offline.locator("[data-part]")).to_have_count(2)
    button(offline, "Add a drop").click()
    expect(offline.locator("[data-part]")).to_have_count(3)
    button(offline, "Remove").click()
    expect(offline.locator("[data-part]")).to_have_count(2)
    offline.mouse.click(*at(offline, 8, 8))
    offline.keyboard.press("Delete")
    expect(offline.locator("[data-part]")).to_have_count(1)


def test_a_finger_drags_a_part_with_its_result_in_sight_and_elsewhere_scrolls(browser, file):
    def touch(kind, *places):
        points = [dict(zip("xy", at(page, *place), strict=True)) for place in places]
        cdp.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    def hold(first, *others):
        touch("Start", first)
        for place in others:
            touch("Move", place)

    with browser.new_context(viewport=PHONE, has_touch=True, offline=True) as context:
        page = context.new_page()
        page.goto(f"{file}#step=2&scene2=1_30_30_0_1.1")
        cdp, panel = context.new_cdp_session(page), page.locator(".panel")
        expect(panel).not_to_be_in_viewport(ratio=0.5)
        hold((30, 30), (20, 20), (10, 10))
        page.wait_for_url("**scene2=1_10_10_*")
        expect(panel).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("scrollY") == 0
        touch("End")
        top = "document.querySelector('.stage').getBoundingClientRect().top"
        page.wait_for_function(f"{top} < 9")
        expect(panel).to_be_in_viewport(ratio=0.99)
        scrolled = page.evaluate("scrollY")
        hold((40, 10), (40, 25), (40, 40))
        touch("End")
        page.wait_for_function(f"scrollY < {scrolled - 20}")


def test_the_steps_survive_a_damaged_empty_or_crowded_scene(offline, file):
    crowd = "*".join(
        f"{i % 4}_{6 + 12 * (i % 4)}_{8 + 15 * (i // 4)}_{40 * i}_1" for i in range(12)
    )
    ids = [*range(1, 12), *(f"-dynamic{n}" for n in range(1, 4))]
    for scene in ["damaged", "", crowd]:
        keys = "&".join(f"answer{n}=1&scene{n}={scene}&frame{n}=99" for n in ids)
        offline.goto(f"{file}#step=-3&{keys}")
        for step in [*STEPS, *read_words("dynamic").steps[:3]]:
            assert step.title in offline.locator("h1").text_content()
            assert not re.search("NaN|undefined", offline.locator(".lesson").inner_html())
            offline.keyboard.press("ArrowRight")


def test_the_browser_routes_by_agreement_as_pytorch_does(offline):
    scenes = [scene for scene in SCENES.values() if scene]
    results = offline.evaluate(DYNAMIC, [[p._asdict() for p in scene] for scene in scenes])
    for scene, rounds in zip(scenes, results, strict=True):
        found = [[each["activation"] for each in step["objects"]] for step in rounds]
        np.testing.assert_allclose(found, dynamic(scene).presence, atol=0.005, rtol=0)


def test_play_pauses_and_runs_to_the_result_and_the_figure_saves_with_its_caption(offline, file):
    offline.clock.install(time=0)
    offline.emulate_media(reduced_motion="reduce")
    offline.goto(f"{file}#step=7")
    offline.clock.pause_at(3600)
    button(offline, "Play").click()
    offline.clock.run_for(2_500)
    button(offline, "Pause").click()
    offline.clock.run_for(4_000)
    expect(offline.locator(".caption")).to_contain_text("Round 2")
    button(offline, "Play").click()
    offline.clock.run_for(8_000)
    offline.clock.resume()
    result = STEPS[6].frames[-1]
    expect(offline.locator(".caption")).to_have_text(result)
    svg = ElementTree.parse(downloaded(offline, button(offline, "Save as SVG"))).getroot()
    assert result in " ".join(svg.itertext())
    assert Image.open(downloaded(offline, button(offline, "Save as PNG"))).width > 1800
    offline.goto(f"{file}#step=1")
    svg = ElementTree.parse(downloaded(offline, button(offline, "Save as SVG"))).getroot()
    assert STEPS[0].caption in " ".join(svg.itertext()) and "Drag" not in " ".join(svg.itertext())
