"""The region network in the browser, and the hands-on part of each chapter that runs it."""

import numpy as np
import pytest
import torch
from playwright.sync_api import expect

from aoc_app.core.intervention import Intervention
from aoc_app.layers.regions.painting import paint_over
from aoc_app.lesson.skin import edits
from tests.browser.browsing import button
from tests.lesson.skin import PHOTOGRAPHS, model, trace, with_dot, with_patch

COMPUTE = """(cases) => {
  const { loadRegionNetwork, runRegionNetwork } = modules["skin/region-network.js"];
  const edits = modules["skin/edits.js"];
  const network = loadRegionNetwork(course.data.skin.network);
  const images = modules["skin/chapter.js"].photographsOf(course.data.skin);
  return cases.map(({ photo, detail = 0, brush, at, ink, quarter, switches }) => {
    let paint = ink ? edits.withInkLine(edits.NO_PAINT) : edits.NO_PAINT;
    if (brush) paint = edits.stroked(paint, edits.BRUSHES[brush], at, at);
    let image = edits.withDetail(edits.painted(images[photo], paint), detail);
    if (quarter) {
      const { gate } = runRegionNetwork(network, image).branches.high2;
      image = edits.paintedOver(image, edits.quarterOf(gate, quarter));
    }
    const { logits, evidence, rounds, branches } = runRegionNetwork(network, image, switches);
    const gates = Object.values(branches).flatMap((b) => [...b.channelGate, ...b.gate.values]);
    const shares = rounds.flatMap(({ maps }) => maps.flatMap(({ values }) => [...values]));
    const means = rounds.slice(1).flatMap(({ regions }) => regions.flatMap(({ mean }) => mean));
    return { logits, evidence: evidence.flat(), gates, shares, means };
  });
}"""
BLOCKS = "high1", "low1", "high2", "low2"
SWITCHES = [
    *({"off": [part]} for part in ("high", "low", "high_to_low", "low_to_high")),
    *({"gating": {name: {"forced": how} for name in BLOCKS}} for how in ("open", "shut", "flat")),
    *({"gating": {"high2": {key: True}}} for key in ("withoutMean", "withoutMax")),
]


def cases():
    """What the browser is asked for, and the same image made in PyTorch."""
    at, first = {"x": 7, "y": 19}, PHOTOGRAPHS[:1]
    gate = trace(first).branches["high2"].spatial_attention
    yield from (({"photo": i}, image[None]) for i, image in enumerate(PHOTOGRAPHS))
    yield from (({"switches": switches}, first) for switches in SWITCHES)
    yield from (({"detail": n}, edits.with_detail(first, n)) for n in (-4, 3))
    yield from (({"quarter": q}, edits.without_quarter(first, gate, q)) for q in ("open", "shut"))
    yield {"ink": True}, edits.inked(first, edits.ink_line())
    yield {"brush": "pen", "at": at}, with_dot(first, **at)
    yield {"brush": "patch", "at": at}, with_patch(first, **at)


def test_the_browser_computes_what_pytorch_does(offline):
    asked, images = zip(*cases(), strict=True)
    results = offline.evaluate(COMPUTE, [{"photo": 0} | case for case in asked])
    for case, image, found in zip(asked, images, results, strict=True):
        theirs = trace(image, **case.get("switches", {})).of_image(0)
        routing, blocks = theirs.routing["regions"], theirs.branches.values()
        gates = [g.flatten() for b in blocks for g in (b.channel_attention, b.spatial_attention)]
        expected = {
            "logits": theirs.logits,
            "evidence": theirs.evidence,
            "gates": torch.cat(gates),
            "shares": routing.assignment[:, 0].mT,
            "means": routing.mean[:-1],
        }
        for key, value in expected.items():
            np.testing.assert_allclose(
                found[key], value.flatten(), atol=5e-4, err_msg=f"{key} {case}"
            )


@pytest.mark.parametrize("branch", ["high", "low"])
@torch.no_grad()
def test_a_branch_is_switched_off_as_in_the_app(branch):
    in_app = model()(PHOTOGRAPHS, None, Intervention(branch_off=branch))
    torch.testing.assert_close(trace(off=[branch]).logits, in_app)


def shows(page, logits):
    """The line under the photograph ends with the largest belief."""
    line = page.locator(".stage text").last
    expect(line).to_contain_text(f"{logits[0].softmax(0).max():.2f}")


def on_photograph(page, x, y):
    box = page.locator(".stage").bounding_box()
    return box["x"] + (60 + 15 * x) * box["width"] / 480, box["y"] + 15 * y * box["width"] / 480


def test_a_stroke_by_mouse_or_keys_reaches_the_network_and_the_address(offline, file):
    inked = trace(edits.inked(PHOTOGRAPHS[3:4], edits.ink_line())).logits
    offline.goto(f"{file}#chapter=lesion&step=4&paint-lesion4=999i")
    shows(offline, trace(PHOTOGRAPHS[3:4]).logits)
    offline.get_by_label("The photograph. Arrow keys").focus()
    for key in ["ArrowDown"] * 9 + ["ArrowLeft"] * 9 + ["Shift+ArrowRight"] * 11:
        offline.keyboard.press(key)
    shows(offline, inked)
    offline.wait_for_url("**paint-lesion4=620n14i14n14i14n14i94n*")
    offline.reload()
    shows(offline, inked)

    offline.goto(f"{file}#chapter=cbam&step=1")
    offline.mouse.click(*on_photograph(offline, 5.3, 22.3))
    shows(offline, trace(with_patch(PHOTOGRAPHS[:1], 5.3, 22.3)).logits)
    offline.get_by_label("Photograph 6: melanoma").click()
    shows(offline, trace(with_patch(PHOTOGRAPHS[5:6], 5.3, 22.3)).logits)


@torch.no_grad()
def test_the_switches_and_a_click_on_a_region_reach_the_network(offline, file):
    first = PHOTOGRAPHS[:1]
    gate = trace(first).branches["high2"].spatial_attention
    for step, name, logits in [
        ("octave&step=3", "Low→high", trace(first, off=["low_to_high"]).logits),
        ("cbam&step=3", "Most shut", trace(edits.without_quarter(first, gate, "shut")).logits),
        ("cbam&step=4", "Open", trace(first, **SWITCHES[4]).logits),
    ]:
        offline.goto(f"{file}#chapter={step}")
        button(offline.locator(".tools"), name).click()
        shows(offline, logits)

    offline.goto(f"{file}#chapter=cbam&step=2")
    button(offline.locator(".tools"), "Maximum map").click()
    gate = trace(first, gating={"high2": {"withoutMean": True}}).branches["high2"].spatial_attention
    expect(offline.locator(".panel")).to_contain_text(f"from {gate.min():.2f} to {gate.max():.2f}")

    offline.goto(f"{file}#chapter=lesion&step=3")
    offline.mouse.click(*on_photograph(offline, 12, 19))
    expect(offline.get_by_label("Paint over: Rim")).to_have_attribute("aria-pressed", "true")
    before, after = trace(first), trace(paint_over(first, model().cover(first, [2])))
    scores = before.logits, before.logits - before.evidence[:, 2], after.logits
    totals = offline.locator(".panel text").all_text_contents()[-5::2]
    expected = [float(each[0, 4] - each[0, 5]) for each in scores]
    assert [float(t.replace("−", "-")) for t in totals] == pytest.approx(expected, abs=0.051)
