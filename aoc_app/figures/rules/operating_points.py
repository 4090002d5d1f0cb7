"""A point to drag along the ROC curve, beside what it does to 1,000 patients."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from aoc_app.analysis.rules.operating_points import Curve, Goal, Patients
from aoc_app.figures.palette import ACCENT, AMBER, GREY, RIGHT, WRONG
from aoc_app.figures.picture import WIDE, Picture

_LEFT, _TOP, _SIDE = 58, 14, 236
_CROWD, _PITCH, _ROW = (372, 34), 11, 50  # where the dots begin, their spacing, and a row of them
_OUTCOMES = {
    "✓ {:,} found": RIGHT,
    "✗ {:,} missed": WRONG,
    "✗ {:,} false alarms": AMBER,
    "✓ {:,} cleared": GREY,
}


def _place(sensitivity: float, specificity: float) -> tuple[float, float]:
    x, y = _LEFT + _SIDE * (1 - specificity), _TOP + _SIDE * (1 - sensitivity)
    return round(float(x), 1), round(float(y), 1)


def _axes(picture: Picture, curve: Curve) -> None:
    bottom = _TOP + _SIDE
    picture.rect(_LEFT, _TOP, _SIDE, _SIDE, stroke="currentColor", opacity=0.25)
    picture.line(*_place(0, 1), *_place(1, 0), stroke_dasharray="4 4", opacity=0.25)
    for tick in (0, 0.5, 1):
        x, y = _place(tick, tick)
        picture.text(_LEFT - 8, y, f"{tick:g}", "end", size=12, faint=True)
        picture.text(x, bottom + 12, f"{tick:g}", "middle", size=12, faint=True)
    picture.text(_LEFT + _SIDE / 2, bottom + 29, "Specificity", "middle", size=13)
    with picture.group(transform=f"translate(12 {_TOP + _SIDE / 2}) rotate(-90)"):
        picture.text(0, 0, "Sensitivity", "middle", size=13)
    places = dict.fromkeys(map(_place, *curve.rates(curve.cuts)))
    points = " ".join(f"{x},{y}" for x, y in places)
    picture.add("polyline", points=points, fill="none", stroke=ACCENT, stroke_width=2.5)


def _crowd(picture: Picture, crowds: Sequence[Patients]) -> None:
    """Each outcome is painted from the first dot to its own last one, under those before it."""
    width, height = _ROW * _PITCH, 1000 // _ROW * _PITCH
    with picture.group(*_CROWD):
        with picture.group(tag="defs"):
            tile: dict[str, Any] = {
                "width": _PITCH,
                "height": _PITCH,
                "patternUnits": "userSpaceOnUse",
            }
            with picture.group(tag="pattern", id="dot", **tile):
                picture.add("circle", cx=_PITCH / 2, cy=_PITCH / 2, r=4.2, fill="white")
            with picture.group(tag="mask", id="dots"):
                picture.rect(0, 0, width, height, "url(#dot)")
        with picture.group(mask="url(#dots)"):
            picture.rect(0, 0, width, height, GREY, opacity=0.35)
            ends = np.cumsum(crowds, 1)
            for outcome, colour in reversed(list(enumerate(_OUTCOMES.values()))[:3]):
                rows, rest = np.divmod(ends[:, outcome], _ROW)
                whole = [f"transform:scale(1,{n})" for n in rows]
                picture.rect(0, 0, width, _PITCH, colour, styles=whole)
                last = [
                    f"transform:translate(0,{n * _PITCH}px) scale({more},1)"
                    for n, more in zip(rows, rest, strict=True)
                ]
                picture.rect(0, 0, _PITCH, _PITCH, colour, styles=last)
        for outcome, (words, colour) in enumerate(_OUTCOMES.items()):
            x, y = (0, 120, 245, 410)[outcome] + 6, height + 20
            opacity = 0.35 if colour == GREY else None
            picture.add("circle", cx=x, cy=y, r=5.5, fill=colour, opacity=opacity)
            picture.text(x + 12, y, [words.format(crowd[outcome]) for crowd in crowds])


def operating_point(
    curve: Curve, stops: Sequence[tuple[Goal, float] | None], prevalence: float
) -> Picture:
    """A step for each goal with its threshold. None is one that cannot be had.

    The point lies on the curve, and its figures are cross-fitted."""
    picture = Picture(WIDE, _TOP + _SIDE + 40, "The ROC curve, and 1,000 patients")
    known = [step for step, stop in enumerate(stops) if stop]
    filled = [stop for one in stops if (stop := one or stops[known[0]])]
    places = list(map(_place, *curve.rates(np.array([threshold for _, threshold in filled]))))
    said = np.array([curve.cross_fitted(goal) for goal, _ in filled])
    sensitivity, specificity = said[:, curve.own].mean(1), 1 - said[:, ~curve.own].mean(1)
    crowds = [Patients.at(*two, prevalence) for two in zip(sensitivity, specificity, strict=True)]
    picture.steps = [f"For a {goal}. {c}" for (goal, _), c in zip(filled, crowds, strict=True)]
    with picture.panel(0, 0, _LEFT + _SIDE + 20, picture.height):
        _axes(picture, curve)
        right, low = _LEFT + _SIDE - 8, _TOP + _SIDE - 14
        picture.text(
            right, low - 40, [f"Goal: {g.aim} {g.value:g}" for g, _ in filled], "end", bold=True
        )
        picture.text(
            right, low - 20, [f"Expected sensitivity: {s:.3f}" for s in sensitivity], "end"
        )
        picture.text(right, low, [f"Expected specificity: {s:.3f}" for s in specificity], "end")
        reached = [place if stop else None for place, stop in zip(places, stops, strict=True)]
        with picture.group(data_stops=json.dumps(reached)):
            picture.rect(_LEFT - 12, _TOP - 12, _SIDE + 24, _SIDE + 24, "transparent")
            with picture.group(
                styles=[f"transform:translate({x}px,{y}px)" for x, y in places],
                role="slider",
                tabindex=0,
                aria_label="Operating point",
                aria_valuemin=known[0],
                aria_valuemax=known[-1],
            ):
                picture.add("circle", r=12, fill=ACCENT, fill_opacity=0.25, data_ring="")
                picture.add("circle", r=6.5, fill=ACCENT, stroke="white", stroke_width=2)
    with picture.panel(_CROWD[0], 0, _ROW * _PITCH + 10, picture.height):
        ill = crowds[0].found + crowds[0].missed
        picture.text(_CROWD[0], 18, f"1,000 patients, of whom {ill:,} are positive", bold=True)
        _crowd(picture, crowds)
    picture.table = pd.DataFrame(
        {"goal": str(filled[step][0]), "threshold_log_odds": filled[step][1]}
        | {"sensitivity": sensitivity[step], "specificity": specificity[step]}
        | {"prevalence": prevalence, **crowds[step]._asdict(), "split": "val"}
        for step in known
    )
    return picture
