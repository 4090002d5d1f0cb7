"""Recall and precision in each slice."""

import pandas as pd
import plotly.graph_objects as go

from aoc_app.figures.charts import bars, chart, whiskers
from aoc_app.figures.palette import ACCENT, AMBER, RIGHT

_ENDS = ("", "_low", "_high")


def scores_by_slice(table: pd.DataFrame, titles: dict[str, str]) -> go.Figure:
    """`table` holds one class's rows of `scores_by`, and `titles` the scores to draw."""
    labels = [f"{row.slice} ({row.images:,})" for row in table.itertuples()]
    series = [
        bars(title, labels, table[k], colour, error_x=whiskers(*(table[k + e] for e in _ENDS)))
        for (k, title), colour in zip(titles.items(), (ACCENT, AMBER, RIGHT), strict=False)
    ]
    height = 90 + (14 + 12 * len(titles)) * len(table)
    title = " and ".join(titles.values()).capitalize() if len(titles) < 3 else "Score"
    return chart(series, title, height=height, xaxis_range=[0, 1.02])
