"""The scenes that the lesson's steps open on."""

from typing import NamedTuple

import numpy as np

from aoc_app.core.arrays import Pixels
from aoc_app.data.shapes.geometry import OBJECTS, compose, layout
from aoc_app.data.shapes.rendering import render
from aoc_app.data.shapes.scenes import NONE, Scenes
from aoc_app.layers.parts import PARTS


class Part(NamedTuple):
    """As the page holds it: in pixels and clockwise degrees."""

    kind: int  # an index into PARTS
    x: float
    y: float
    turn: float
    scale: float


Scene = list[Part]


def part(name: str, x: float, y: float, turn: float, scale: float = 1.1) -> Part:
    return Part(PARTS.index(name), x, y, turn, scale)


def whole(name: str, x: float, y: float, turn: float = 0, scale: float = 1.1) -> Scene:
    """An object's four parts, rounded as the page rounds them."""
    pose = np.array([x + 1j * y, scale * np.exp(1j * np.radians(turn))])
    parts = compose(pose, layout()[list(OBJECTS).index(name)]).tolist()
    return [
        Part(kind, round(at.real, 1), round(at.imag, 1), round(np.angle(way, deg=True)), scale)
        for kind, (at, way) in enumerate(parts)
    ]


def _crooked(scene: Scene) -> Scene:
    """A little out of place, so that the four ghosts can be told apart before they merge."""
    slips = [(-0.4, -0.4, -7), (0.3, 0.3, 4), (0.6, -0.3, 6), (0.7, -0.2, -5)]
    return [
        p._replace(x=round(p.x + dx, 1), y=round(p.y + dy, 1), turn=p.turn + turn)
        for p, (dx, dy, turn) in zip(scene, slips, strict=True)
    ]


def pixels_of(scene: Scene) -> Pixels:
    kind, x, y, turn, scale = np.array(scene, float).reshape(1, -1, 5).transpose(2, 0, 1)
    pose = np.stack([x + 1j * y, scale * np.exp(1j * np.radians(turn))], -1)
    no_objects = np.zeros((1, len(OBJECTS), 2), complex)
    return render(Scenes(kind.astype(int), pose, np.full(kind.shape, NONE), no_objects))[0]


_STRAYS = [part("block", 36, 20, 170), part("flag", 42, 35, 80)]
SCENES: dict[str, Scene] = {
    "none": [],
    "house": whole("house", 24, 24, scale=1.2),
    "crooked house": _crooked(whole("house", 24, 24, scale=1.2)),
    "house in pieces": [
        part("triangle", 21, 22, 0, 1.2),
        part("block", 9, 41, 180, 1.2),
        part("flag", 7, 9, 0, 1.2),
        part("drop", 41, 40, 0, 1.2),
    ],
    "scrambled": [
        part("triangle", 31, 30, 150, 1.2),
        part("block", 27, 17, 50, 1.2),
        part("flag", 19, 31, -100, 1.2),
        part("drop", 17, 20, 160, 1.2),
    ],
    "house and strays": [*_crooked(whole("house", 14, 22, -10)), *_STRAYS],
    "small house": whole("house", 22, 26),
    "house and a stray": [*whole("house", 22, 26), part("drop", 41, 8, 100)],
    "four blocks": [part("block", x, y, 0) for x in (12, 36) for y in (12, 36)],
    "turned boat": whole("boat", 24, 24, 150),
    "boat and strays": [
        *whole("boat", 21, 27, 150),
        part("triangle", 39, 9, 20),
        part("flag", 8, 8, 100),
        part("drop", 41, 39, -40),
    ],
    "house and boat": [*whole("house", 13, 17, -10, 1), *whole("boat", 33, 33, 10, 1)],
    # The rocket's nose lies 6 pixels from where the fish's tail belongs.
    "one triangle for two": [*whole("rocket", 15, 24, 90, 1), *whole("fish", 36.6, 24, 0, 1)[1:]],
    "boat in a corner": whole("boat", 14, 34, 180),
    "boat in pieces": [
        part("triangle", 40, 40, 90),
        part("block", 9, 8, 0),
        part("flag", 41, 9, -20),
        part("drop", 7, 40, 150),
    ],
}
