"""The data and the figures that the three chapters on skin photographs share."""

import json
from functools import cache
from typing import Any

import pandas as pd

from aoc_app.core.paths import shipped_dir
from aoc_app.figures.palette import region_colour
from aoc_app.lesson.skin.measured import MOST_DETAIL, multiplications, stored
from aoc_app.lesson.skin.weights import RUN, browser_network
from aoc_app.runs.region_names import REGION_NAMES
from aoc_app.runs.run import load_run

# DermaMNIST's classes, in words that fit a figure.
CLASSES = (
    "actinic keratosis",
    "basal cell carcinoma",
    "benign keratosis",
    "dermatofibroma",
    "melanoma",
    "mole",
    "vascular lesion",
)


@cache
def data() -> dict[str, Any]:
    run = load_run(RUN)
    # The shipped names, whatever this user has called the regions.
    names = json.loads((run.folder / REGION_NAMES).read_text(encoding="utf-8"))["names"]
    skin = {
        "network": browser_network(run.model),
        "photographs": stored()["photographs"],
        "classes": CLASSES,
        "regions": [{"name": v["text"], "colour": region_colour(int(k))} for k, v in names.items()],
        "multiplications": multiplications(run.model),
        "mostDetail": MOST_DETAIL,
    }
    return {"skin": skin}


def figures() -> dict[str, Any]:
    counts = data()["skin"]["multiplications"]
    controls = pd.read_csv(shipped_dir() / "region_controls.csv", encoding="utf-8")
    trained_dice = controls.groupby("control")["dice"].mean()
    return stored() | {
        "saved": 1 - counts["octave"] / counts["full"],
        "trained_dice": trained_dice["one iteration"],
    }
