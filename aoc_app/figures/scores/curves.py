"""ROC and precision-recall curves, from the table of `analysis.curves`."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from aoc_app.analysis.scores.screening import SIDES
from aoc_app.core.arrays import ClassNames
from aoc_app.figures.charts import chart, guide, line
from aoc_app.figures.palette import ACCENT, class_colours


def _look(names: ClassNames, selected: Sequence[int]) -> tuple[Sequence[str], str, str]:
    """The colours, and the words for recall and precision. A group is no class, so it takes no
    class's colour."""
    if names == SIDES:
        return (ACCENT, ACCENT), "Sensitivity", "Positive predictive value"
    return class_colours(len(names), *selected), "Recall", "Precision"


def roc_chart(table: pd.DataFrame, names: ClassNames, selected: Sequence[int]) -> go.Figure:
    (colours, recall, _), series = _look(names, selected), []
    for c, curve in table.groupby("label"):
        x, y = np.r_[0, curve["false_positive_rate"]], np.r_[0, curve["recall"]]
        series.append(line(names[c], x, y, colours[c], mode="lines"))
    series.append(guide("", [0, 1], [0, 1]))
    look: dict[str, Any] = {"yaxis_range": [0, 1.02], "showlegend": len(series) > 2}
    return chart(series, "False positive rate", recall, height=400, **look)


def precision_recall_chart(
    table: pd.DataFrame, names: ClassNames, selected: Sequence[int]
) -> go.Figure:
    """In steps, so that the area is the average precision. A straight line would overstate it."""
    (colours, *titles), series = _look(names, selected), []
    for c, curve in table.groupby("label"):
        precision = curve["precision"].to_numpy()
        x, y = np.r_[0, curve["recall"]], np.r_[precision[0], precision]
        steps = line(names[c], x, y, colours[c], mode="lines")
        steps["line"]["shape"] = "vh"
        series.append(steps)
    return chart(series, *titles, height=400, yaxis_range=[0, 1.02])
