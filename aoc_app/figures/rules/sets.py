"""Each class's coverage against its promise, beside the sizes of the sets."""

from typing import Any

import numpy as np

from aoc_app.core.arrays import ClassNames
from aoc_app.figures.palette import ACCENT, GREY, class_colours
from aoc_app.figures.picture import WIDE, Picture, wrap

_NAMES, _AXIS, _SIZES = 200, 260, 640  # two widths, and where the second panel begins
_TOP, _MOST_BARS = 34, 7


def _coverage(picture: Picture, scores: dict[str, Any], names: ClassNames, row: float) -> None:
    lowest = min(low for low in [*scores["coverage_low"], 0.5] if low is not None)
    lowest, bottom = np.floor(10 * lowest) / 10, _TOP + row * len(names)

    def x(share: float) -> float:
        return float(_NAMES + 10 + _AXIS * (share - lowest) / (1 - lowest))

    picture.text(x(lowest), 12, "The share whose set holds their class", bold=True)
    picture.line(x(scores["target"]), _TOP - 4, x(scores["target"]), bottom, stroke_dasharray="4 3")
    picture.line(x(lowest), bottom, x(1), bottom)
    picture.text(x(lowest), bottom + 12, f"{lowest:g}", "middle", size=12, faint=True)
    asked = f"{scores['target']:g} asked"
    picture.text(x(scores["target"]), bottom + 12, asked, "middle", size=12, faint=True)
    for c, (name, colour) in enumerate(zip(names, class_colours(len(names)), strict=True)):
        y = _TOP + row * (c + 0.5)
        value, low, high = (scores[f"coverage{end}"][c] for end in ("", "_low", "_high"))
        picture.paragraph(_NAMES, y, name, _NAMES, "end", size=13)
        said = "no images" if value is None else f"{value:.2f} ({low:.2f}–{high:.2f})"
        picture.text(x(1) + 14, y, "in every set" if scores["too_few"][c] else said, size=13)
        if value is not None:
            picture.line(x(low), y, x(high), y, stroke=colour, stroke_width=2.5, opacity=1)
            picture.add("circle", cx=x(value), cy=y, r=5, fill=colour)


def _sizes(picture: Picture, sizes: list[int]) -> None:
    counts = np.trim_zeros(np.array(sizes), "b").tolist()
    labels = ["none", *map(str, range(1, _MOST_BARS))]
    if len(counts) > _MOST_BARS:
        counts[_MOST_BARS - 1 :] = [sum(counts[_MOST_BARS - 1 :])]
        labels[-1] += " or more"
    picture.text(_SIZES, 12, "Images, by the classes in their set", bold=True)
    for size, count in enumerate(counts):
        y, length = _TOP + 22 * size, 170 * count / max(counts)
        picture.text(_SIZES + 56, y + 9, labels[size], "end", size=13)
        picture.rect(_SIZES + 64, y + 1, length, 16, ACCENT if size == 1 else GREY)
        picture.text(_SIZES + 70 + length, y + 9, f"{count:,}", size=13)


def coverage_and_sizes(scores: dict[str, Any], names: ClassNames) -> Picture:
    """`scores` are those of `set_scores`."""
    row = 2 + max(14 * max(len(wrap(name, _NAMES, 13)) for name in names), 22)
    height = _TOP + max(row * len(names) + 24, 22 * min(len(names) + 1, _MOST_BARS))
    picture = Picture(WIDE, height, "Each class's coverage, and the sizes of the sets")
    with picture.panel(0, 0, _SIZES - 20, height):
        _coverage(picture, scores, names, row)
    with picture.panel(_SIZES, 0, WIDE - _SIZES, height):
        _sizes(picture, scores["sizes"])
    return picture
