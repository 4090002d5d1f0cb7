"""Routing by agreement: the Shapes networks, their scenes, and AOC-Caps's map of an X-ray."""

from functools import cache
from typing import Any

import numpy as np

from aoc_app.data.shapes.geometry import BACKGROUND, COLOURS, OBJECTS, OUTLINES, SIZE
from aoc_app.data.shapes.scenes import TRAINED_TURN
from aoc_app.layers.parts import PARTS, UNIT
from aoc_app.lesson.measured import stored
from aoc_app.lesson.medical import support_shares, x_ray
from aoc_app.lesson.networks import browser_networks
from aoc_app.lesson.scenes import SCENES, whole


def _shapes() -> dict[str, Any]:
    parts = [
        {
            "name": name,
            "colour": COLOURS[name],
            "rings": [np.c_[np.real(ring), np.imag(ring)].tolist() for ring in OUTLINES[name]],
        }
        for name in PARTS
    ]
    objects = [
        {"name": name, "parts": [part._asdict() for part in whole(name, 0, 0, scale=1)]}
        for name in OBJECTS
    ]
    sizes = {"size": SIZE, "unit": UNIT, "trainedTurn": TRAINED_TURN}
    return sizes | {"background": BACKGROUND, "parts": parts, "objects": objects}


@cache
def data() -> dict[str, Any]:
    measured = stored()
    return {
        "shapes": _shapes(),
        "networks": browser_networks(),
        "measured": {key: measured[key] for key in ("capsules", "control", "cnn", "by_turn")},
        "xRay": x_ray(measured["x_ray"]),
        "support": support_shares(),
    }


def figures() -> dict[str, Any]:
    return stored()


def shown(show: dict[str, Any]) -> dict[str, Any]:
    """With the scenes in place of their names."""

    def scene(name: str) -> list[dict[str, float]]:
        return [part._asdict() for part in SCENES[name]]

    presets = [{"name": k, "scene": scene(name)} for k, name in show.get("presets", {}).items()]
    plain: dict[str, Any] = {"layers": [], "tools": [], "start": {}}
    return plain | show | {"scene": scene(show["scene"]), "presets": presets}
