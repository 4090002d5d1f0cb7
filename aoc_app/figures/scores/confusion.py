"""A confusion matrix whose cells can be clicked, with each class's scores beside it."""

from collections.abc import Sequence
from itertools import product
from typing import Any, Literal

import numpy as np

from aoc_app.analysis.scores.confusion import Cell, Confusion, classes_to_show, confusion_table
from aoc_app.core.arrays import ClassNames
from aoc_app.figures.palette import ACCENT, RIGHT, WRONG, class_colours
from aoc_app.figures.picture import Picture, wrap

Normalised = Literal["Counts", "By true class", "By prediction", "Of all"]
_MISSED, _FALSE_ALARMS = "positives missed", "false alarms"
_AXES = {"By true class": 1, "By prediction": 0, "Of all": None}


def _frame(
    every: ClassNames, shown: Sequence[int], width: float, label: str
) -> tuple[Picture, float, float, float]:
    """The labelled, empty grid, with its left edge and its cells' width and height."""
    names, colours = [every[c] for c in shown], class_colours(len(every), *shown)
    count, longest = len(names), max(map(len, names))
    left = min(max(7 * longest + 40, 76), 178)  # at least as wide as the captions beside it
    wide = min(max((width - left - 46) / count, 30), 100)
    lines = max(len(wrap(name, left - 30, 12.5)) for name in names)
    tall = max(min(250 / count, 64), 14 * lines + 4, 24)
    picture = Picture(max(width, left + wide * count + 46), 66 + tall * count, label)
    some = "" if count == len(every) else f" ({count} of {len(every):,} are shown)"
    picture.text(
        left + wide * count / 2, 8, f"Predicted class{some}", "middle", size=13, faint=True
    )
    picture.text(left - 6, 28, "True class", "end", size=13, faint=True)
    for c, colour in enumerate(colours[c] for c in shown):
        y, x = 42 + (c + 0.5) * tall, left + (c + 0.5) * wide
        picture.paragraph(left - 28, y, names[c], left - 30, "end", size=12.5)
        chips: list[tuple[float, float]] = [(left - 13, y)]
        if 6.5 * longest < wide:
            picture.text(x, 28, names[c], "middle", size=12.5)
        else:
            chips.append((x, 28))
        for cx, cy in chips:
            picture.add("circle", cx=cx, cy=cy, r=9.5, fill=colour, tip=names[c])
            picture.text(
                cx,
                cy,
                str(shown[c]),
                "middle",
                size=12 if shown[c] < 100 else 9,
                bold=True,
                fill="white",
            )
    return picture, left, wide, tall


def _crossing(true: int, predicted: int, positive: Sequence[int]) -> str:
    if (true in positive) == (predicted in positive):
        return ""
    return _MISSED if true in positive else _FALSE_ALARMS


def _corner(picture: Picture, right: float, top: float, crossing: str) -> None:
    points = f"{right - 8:g},{top:g} {right:g},{top:g} {right:g},{top + 8:g}"
    fill = "currentColor" if crossing == _MISSED else "none"
    picture.add("polygon", points=points, fill=fill, stroke="currentColor")


def _crossings_key(picture: Picture, counts: Confusion, positive: Sequence[int]) -> None:
    inside, y = np.isin(np.arange(len(counts)), positive), picture.height + 6
    for x, crossing, side in (14, _MISSED, inside), (190, _FALSE_ALARMS, ~inside):
        _corner(picture, x, y - 4, crossing)
        picture.text(x + 8, y, f"{crossing}: {counts[side][:, ~side].sum():,}", size=13)
    picture.height += 18


def confusion(
    counts: Confusion,
    names: ClassNames,
    normalised: Normalised = "Counts",
    selected: Cell | None = None,
    width: float = 520,
    shown: Sequence[int] = (),
    positive: Sequence[int] = (),
) -> Picture:
    """A click reports [true, predicted]. Of many classes it draws those `shown`, or else the most
    confused. Shares and scores are still of the whole matrix.

    Mistakes across the line round a `positive` group get a corner: filled for a miss, and open for
    a false alarm."""
    shown = shown or classes_to_show(counts, selected or ())
    picture, left, wide, tall = _frame(names, shown, width, "Confusion matrix")
    # Counts are shaded by row too: otherwise the largest class is all that one sees.
    shares = counts / np.maximum(counts.sum(_AXES.get(normalised, 1), keepdims=True), 1)
    shades = shares / shares.max() if normalised == "Of all" else shares
    for (row, true), (column, predicted) in product(enumerate(shown), repeat=2):
        count, shade = counts[true, predicted], float(shades[true, predicted])
        tip = f"{names[true]} predicted as {names[predicted]}: {count}"
        x, y = left + column * wide, 42 + row * tall
        crossing = _crossing(true, predicted, positive) if count else ""
        tip += f" ({crossing})" if crossing else ""
        with picture.button([true, predicted], tip, x, y, wide - 2, tall - 2):
            colour = ACCENT if true == predicted else WRONG
            picture.rect(0, 0, wide - 2, tall - 2, colour, opacity=0.04 + 0.76 * shade**0.7)
            text = str(count) if normalised == "Counts" else f"{shares[true, predicted]:.0%}"
            look: dict[str, Any] = {"size": 13, "bold": true == predicted, "faint": not count}
            picture.text(wide / 2 - 1, tall / 2 - 1, text, "middle", **look)
            if crossing:
                _corner(picture, wide - 4, 2, crossing)
    if selected and set(selected) <= set(shown):
        x, y = left + shown.index(selected[1]) * wide, 42 + shown.index(selected[0]) * tall
        picture.selection(x, y, wide - 2, tall - 2, "currentColor")
    right, bottom = left + wide * len(shown) + 4, 52 + tall * len(shown)
    picture.text(right, 28, "recall", size=13, faint=True)
    picture.text(left - 6, bottom, "precision", "end", size=13, faint=True)
    for place, c in enumerate(shown):
        recall, precision = (
            f"{counts[c, c] / total:.2f}" if total else "–"
            for total in (counts[c].sum(), counts[:, c].sum())
        )
        picture.text(right, 41 + (place + 0.5) * tall, recall, size=13)
        picture.text(left + (place + 0.5) * wide, bottom, precision, "middle", size=13)
    picture.table = confusion_table(counts, names)
    if positive:
        _crossings_key(picture, counts, positive)
    return picture


def confusion_change(
    before: Confusion, after: Confusion, names: ClassNames, width: float = 460
) -> Picture:
    support = np.maximum(before.sum(1), 1)
    shown = classes_to_show(np.abs(after - before) + np.diag(support))
    picture, left, wide, tall = _frame(names, shown, width, "The change in the confusion matrix")
    change = (after - before)[np.ix_(shown, shown)]
    shares = np.abs(change) / support[shown, None]
    shares /= shares.max() or 1
    for (true, predicted), step in np.ndenumerate(change):
        x, y, better = left + predicted * wide, 42 + true * tall, (step > 0) == (true == predicted)
        shade = 0.05 + 0.7 * shares[true, predicted] ** 0.7
        colour = "currentColor" if not step else RIGHT if better else WRONG
        picture.rect(x, y, wide - 2, tall - 2, colour, opacity=shade)
        text = f"{step:+d}" if step else "0"
        picture.text(x + wide / 2 - 1, y + tall / 2 - 1, text, "middle", size=13, faint=not step)
    picture.height -= 22
    table = confusion_table(before, names).rename(columns={"images": "before"})
    picture.table = table.assign(after=after.ravel())
    return picture
