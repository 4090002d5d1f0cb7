"""Measures what the lesson quotes, and builds docs/lesson.html.

python benchmarks/lesson.py            after a change to the lesson's words or code
python benchmarks/lesson.py --measure  after a change to its models; needs the two datasets
python benchmarks/lesson.py --latency  times every drag, stroke and slider, and fails over 100 ms
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from driver import PROJECTOR, ROOT, launch
from playwright.sync_api import Page, sync_playwright

from aoc_app import load_dataset
from aoc_app.lesson import measured
from aoc_app.lesson.comparison import false_objects
from aoc_app.lesson.page import course, lesson_file

X_RAY = 1  # the first validation image of pneumonia in which both lungs can be made out
LIMIT_MS, MOVES = 100, 30
# Notes the milliseconds from a move of the pointer to the end of the frame that shows its result.
# A move that changes neither figure is not counted.
TIME_MOVES = """window.waits = [];
let changed = false;
const watcher = new MutationObserver(() => (changed = true));
const all = { subtree: true, attributes: true, childList: true, characterData: true };
for (const figure of document.querySelectorAll('.stage, .panel')) watcher.observe(figure, all);
addEventListener('pointermove', ({ timeStamp }) => {
  changed = false;
  window.shown = new Promise((done) => requestAnimationFrame(() => setTimeout(done))).then(() => {
    if (changed) waits.push(performance.now() - timeStamp);
  });
}, true)"""


def measure() -> None:
    x_ray = load_dataset("pneumoniamnist")["val"].images[X_RAY]
    figures = measured.measure_shapes() | {
        "x_ray": measured.measure_x_ray(x_ray),
        "false_objects": false_objects(),
        "rare": measured.measure_rare_class(),
    }
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
    lines = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in rounded.items()]
    measured.STORED.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")


def drag(page: Page, selector: str) -> list[float]:
    """There and back across the first such element, from its middle."""
    if not page.locator(selector).count():
        return []
    box = page.locator(selector).first.bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x, y)
    page.mouse.down()
    page.evaluate("shown.then(() => (waits = []))")
    for turn in np.linspace(0, 4 * np.pi, MOVES + 1)[1:]:
        page.mouse.move(x + 80 * np.sin(turn), y + 3 * turn)
        page.evaluate("shown")
    page.mouse.up()
    return page.evaluate("waits")


def time_moves() -> None:
    worst = 0.0
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        (file := Path(folder, "lesson.html")).write_text(lesson_file(), encoding="utf-8")
        page = launch(playwright).new_page(viewport=PROJECTOR)
        page.goto(file.as_uri())
        page.evaluate(f"() => {{ {TIME_MOVES} }}")
        for chapter in course()["chapters"]:
            for number in range(1, len(chapter["steps"]) + 1):
                page.goto(f"{file.as_uri()}#chapter={chapter['name']}&step={number}")
                on_stage = drag(page, ".stage [data-part]") or drag(page, ".stage")
                for kind, waits in {"drag": on_stage, "slider": drag(page, "input")}.items():
                    if waits:
                        middle, high = np.percentile(waits, [50, 95])
                        worst = max(worst, high)
                        print(
                            f"{chapter['name']} {number}, {kind}: {middle:.0f} ms, 95%: {high:.0f}"
                        )
    print(f"The slowest step's 95th percentile is {worst:.0f} ms.")
    sys.exit(int(worst > LIMIT_MS))


if __name__ == "__main__":
    if "--latency" in sys.argv:
        time_moves()
    if "--measure" in sys.argv:
        measure()
    (ROOT / "docs" / "lesson.html").write_bytes(lesson_file().encode())
