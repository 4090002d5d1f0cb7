"""The confusion matrix, the curves and the calibration, for print."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from matplotlib.patches import Rectangle

from aoc_app.analysis.scores.calibration import BINS, reliability
from aoc_app.analysis.scores.confusion import classes_to_show
from aoc_app.analysis.scores.curves import curves
from aoc_app.analysis.scores.intervals import Predictions, measure
from aoc_app.analysis.scores.screening import SIDES, screening_curves, screening_measures
from aoc_app.core.arrays import ClassNames
from aoc_app.core.errors import UserError
from aoc_app.figures.palette import ACCENT, WRONG, class_colours
from aoc_app.figures.printing.page import (
    FAINT,
    LINE,
    MARGIN,
    SIZE,
    WIDTH,
    Page,
    width_of,
    wrapped,
)
from aoc_app.figures.scores.calibration import reliability_diagram
from aoc_app.figures.scores.curves import precision_recall_chart, roc_chart
from aoc_app.metrics import crossings, group_odds
from aoc_app.rules import AnyRule, Rule, ScreeningRule

Texts = list[list[str]]
_RIGHT, _NAMES, _SMALLEST = WIDTH - MARGIN, 84, 6.0
_MOST_IN_A_KEY, _MOST_WITH_ZEROS = 20, 12  # classes


@dataclass(frozen=True)
class Scored:
    """`about` says which run and images the `cases` are of."""

    cases: Predictions
    names: ClassNames
    about: str
    positive: tuple[int, ...] = ()
    rule: AnyRule | None = None
    prevalence: float | None = None

    @property
    def group(self) -> str:
        return "; ".join(self.names[c] for c in self.positive)


def _fits(texts: Texts, cell: float, size: float) -> bool:
    """A number may reach a little into an empty cell beside it."""
    widths = [[len(text) * width_of("0", size) for text in row] for row in texts]
    gaps = (cell - (a + b) / 2 for row in widths for a, b in pairwise(row))
    return min(gaps, default=cell) >= 2 and max(map(max, widths)) <= cell + 1.5


def _cell_texts(counts: np.ndarray, shares: np.ndarray, cell: float) -> tuple[Texts, float, str]:
    """Counts where they fit, or else percentages; their size, and what they are."""
    ways = {
        "Cells give counts, and are shaded by their share of the row.": counts,
        "Cells give percentages of the row, and are blank under 0.5%.": np.round(100 * shares),
    }
    for meaning, values in ways.items():
        zero = "0" if values is counts and len(counts) <= _MOST_WITH_ZEROS else ""
        texts = [[f"{value:.0f}" if value else zero for value in row] for row in values]
        for size in (SIZE, _SMALLEST):
            if _fits(texts, cell, size):
                return texts, size, meaning
    return texts, size, meaning


def confusion_page(scored: Scored) -> Page:
    """Names stand beside the rows where there is room, and else in a key."""
    page, (logits, labels, _), names = Page(), scored.cases, scored.names
    np.add.at(whole := np.zeros((len(names),) * 2, int), (labels, logits.argmax(1)), 1)
    shown, positive = classes_to_show(whole), scored.positive
    counts = whole[np.ix_(shown, shown)]
    shares = counts / np.maximum(whole.sum(1)[shown, None], 1)
    lines = [wrapped(names[c], _NAMES, c in positive) for c in shown]
    longest = max(width_of(s, bold=c in positive) for i, c in enumerate(shown) for s in lines[i])
    numbers = width_of(str(max(shown)), bold=True) + 3
    left = MARGIN + longest + 4 + numbers
    roomy = (_RIGHT - left) / len(shown) >= max(width_of(str(counts.max())) + 2, 14)
    if not (beside := roomy and max(map(len, lines)) <= 4):
        left = MARGIN + numbers
    wide = (_RIGHT - left) / len(shown)
    tall = max(min(wide, 30), LINE * max(map(len, lines)) + 2 if beside else 0)
    heads = [wrapped(names[c], wide - 4, c in positive) for c in shown]
    is_named = beside and all(" ".join(h) == names[c] for h, c in zip(heads, shown, strict=True))
    if not (is_named := is_named and max(map(len, heads)) <= 3):
        heads = [[str(c)] for c in shown]
    texts, size, meaning = _cell_texts(counts, shares, wide)

    page.text(MARGIN, y := page.row(LINE + 1), "True class")
    page.text(max((left + _RIGHT) / 2, 90), y, "Predicted class", "center")
    y = page.row(LINE * max(map(len, heads)) + 2)
    for column, c in enumerate(shown):
        x = left + (column + 0.5) * wide
        page.text(
            x, y, heads[column], "center", size=SIZE if is_named else size, bold=c in positive
        )
    for row, true in enumerate(shown):
        y, bold = page.row(tall), true in positive
        if not is_named:
            page.text(left - 3, y, str(true), "right", size=size, bold=bold)
        if beside:
            page.text(left - 4 - numbers * (not is_named), y, lines[row], "right", bold=bold)
        for column, predicted in enumerate(shown):
            corner = left + column * wide + 0.4, y - tall / 2 + 0.4
            shade = 0.05 + 0.65 * shares[row, column] ** 0.7
            cell = Rectangle(corner, wide - 0.8, tall - 0.8, linewidth=0.6)
            cell.set_facecolor((ACCENT if true == predicted else WRONG, shade))
            if counts[row, column] and bold != (predicted in positive):
                cell.set_edgecolor("black")
            page.canvas.add_patch(cell)
            if text := texts[row][column]:
                x, ink = left + (column + 0.5) * wide, FAINT if text == "0" else "black"
                page.text(x, y, text, "center", size=size, colour=ink)
    page.y += 0 if beside else 4
    for c in () if beside else shown:
        y = page.paragraph(names[c], left + 1, bold=c in positive)
        page.text(left - 3, y, str(c), "right", bold=c in positive)

    said = [scored.about, meaning]
    if len(shown) < len(names):
        said.append(f"Of {len(names):,} classes, the {len(shown)} most confused are shown.")
    if scored.rule and not isinstance(scored.rule, Rule):
        said.append("The matrix is that of the likeliest class, which this rule does not change.")
    if positive:
        across = crossings(labels, logits.argmax(1), positive)
        said.append(
            f"Bold classes are positive. Framed cells cross that line: {across.missed:,} missed "
            f"and {across.false_alarms:,} false alarms."
        )
    page.caption(*said)
    return page.finish()


def _with_interval(value: float, low: float, high: float) -> str:
    return "–" if np.isnan(value) else f"{value:.2f} ({low:.2f}–{high:.2f})"


def _average_precision(curve: pd.DataFrame) -> str:
    steps = np.diff(curve["recall"].to_numpy(float), prepend=0)
    return f"{steps @ curve['precision'].to_numpy(float):.2f}" if len(curve) else "–"


def _key(page: Page, rows: Sequence[tuple[str, str, dict[str, str]]]) -> None:
    """A line's colour, its name, and its scores under their headings."""
    x, places, y = _RIGHT, {}, page.row(LINE + 1)
    for heading in reversed(rows[0][2]):
        page.text(x, y, heading, "right", bold=True)
        places[heading] = x
        x -= max(width_of(heading, bold=True), *(width_of(row[2][heading]) for row in rows)) + 6
    for colour, name, scores in rows:
        y = page.paragraph(name, MARGIN + 14, x)
        page.canvas.plot([MARGIN + 1, MARGIN + 10], [y, y], color=colour, linewidth=2)
        for heading, text in scores.items():
            page.text(places[heading], y, text, "right")


def curves_page(scored: Scored, roc: bool = True, precision: bool = True) -> Page:
    """Of the positive group, with the point at which it is decided, or else of each class."""
    page, cases, said = Page(), scored.cases, [scored.about]
    names: ClassNames
    if positive := scored.positive:
        rule = scored.rule if isinstance(scored.rule, ScreeningRule) else None
        answers = rule.decide(cases.logits) if rule else None
        found = screening_measures(cases, positive, answers, scored.prevalence)
        point = {name: measured.estimate.value for name, measured in found.items()}
        table = screening_curves(cases, positive, scored.prevalence)
        names, aucs = SIDES, {1: found["auc"].estimate}
        said.append(
            f"The dot is {'the rule' if rule else 'the likeliest class'}: sensitivity "
            f"{point['sensitivity']:.2f}, specificity {point['specificity']:.2f}."
        )
        if precision and scored.prevalence is not None:
            said.append(f"Precision is for a prevalence of {100 * scored.prevalence:g}%.")
    else:
        table, names = curves(cases.logits, cases.labels, scored.names), scored.names
        aucs = dict(enumerate(m.estimate for m in measure(cases, "auc", range(len(names)))))
        said.append("Each class is set against the rest.")
    if not len(table):
        raise UserError("These images are all of one kind, so there is no curve to draw.")
    weakest = sorted(aucs, key=lambda c: np.nan_to_num(aucs[c].value, nan=2))
    charts = [roc_chart] * roc + [precision_recall_chart] * precision
    width = WIDTH / len(charts)
    for i, draw in enumerate(charts):
        axes = page.chart(draw(table, names, weakest), i * width, width, height := 0.9 * width - 22)
        if positive:
            (axes.set_ylabel if draw is roc_chart else axes.set_xlabel)("Sensitivity")
            place = 1 - point["specificity"], point["sensitivity"]
            place = place if draw is roc_chart else (point["sensitivity"], point["ppv"])
            axes.plot(*place, "o", color="black", markersize=3.5, clip_on=False)
    page.y += height + 28
    colours, rows = class_colours(len(names), *weakest), []
    for c in aucs if len(aucs) <= _MOST_IN_A_KEY else weakest[:8]:
        scores = {"AUC (95% CI)": _with_interval(*aucs[c])} if roc else {}
        scores |= {"AP": _average_precision(table[table["label"] == c])} if precision else {}
        rows.append((colours[c], f"Positive: {scored.group}" if positive else names[c], scores))
    _key(page, rows)
    if len(set(colours)) < len(names):
        said.append(f"Of {len(names):,} classes, the 8 with the lowest AUC are in colour.")
    page.caption(*said, "AP is the average precision." * precision)
    return page.finish()


def calibration_page(scored: Scored) -> Page:
    page, (logits, labels, _) = Page(), scored.cases
    if scored.positive:
        odds = group_odds(logits, scored.positive)
        own = np.isin(labels, scored.positive).astype(int)
        found = reliability(np.column_stack([np.zeros_like(odds), odds]), own, of_class=1)
        whose = f"the positive group ({scored.group})"
    else:
        found, whose = reliability(logits, labels), "the predicted class"
    axes = page.chart(reliability_diagram(found, ACCENT), 0, WIDTH, 170)
    if scored.positive:
        axes.set_ylabel("Share that was positive")
    page.y += 170 + 24
    page.caption(
        scored.about,
        f"The probability of {whose}, in {BINS} bins. A larger dot holds more cases.",
        f"Expected calibration error: {found.error:.3f}.",
    )
    return page.finish()
