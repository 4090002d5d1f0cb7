"""Measures what the lesson quotes, and builds docs/lesson.html.

python benchmarks/lesson.py            after a change to the lesson's words or code
python benchmarks/lesson.py --measure  after a change to its models; needs the two datasets
"""

import json
import sys

from driver import ROOT

from aoc_app import load_dataset
from aoc_app.lesson import measured
from aoc_app.lesson.comparison import false_objects
from aoc_app.lesson.page import lesson_file

X_RAY = 1  # the first validation image of pneumonia in which both lungs can be made out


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


if __name__ == "__main__":
    if "--measure" in sys.argv:
        measure()
    (ROOT / "docs" / "lesson.html").write_bytes(lesson_file().encode())
