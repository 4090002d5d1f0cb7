"""The pictures that a cause may choose for its evidence."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from aoc_app.data.dataset import Dataset
from aoc_app.figures.charts import bars, chart, line, plain, whiskers
from aoc_app.figures.palette import ACCENT, GREY
from aoc_app.figures.picture import Picture

_HEIGHT, _BINS, _ACROSS = 230, 30, 7


def recalls(table: pd.DataFrame) -> go.Figure:
    """`table` names some images in each row, and gives their recall with its interval."""
    interval = whiskers(table["recall"], table["low"], table["high"])
    series = bars("", table["images"].tolist(), table["recall"], ACCENT, error_x=interval)
    return chart([series], "Recall", height=80 + 50 * len(table), xaxis_range=[0, 1.02])


def trade_off(table: pd.DataFrame, name: str, chosen: float) -> go.Figure:
    series = [
        line(name, table["bonus"], table["recall"], ACCENT),
        line("the rest, on average", table["bonus"], table["others"], GREY),
    ]
    mark = {"type": "line", "x0": chosen, "x1": chosen, "y0": 0, "y1": 1}
    shapes = [mark | {"line": {"color": GREY, "dash": "dot"}}]
    layout: dict[str, Any] = {"height": _HEIGHT, "yaxis_range": [0, 1.02], "shapes": shapes}
    return chart(series, "Bonus on the class's logit", "Recall", **layout)


def margins(table: pd.DataFrame, name: str) -> go.Figure:
    """A histogram for each label, as shares of its own images."""
    edges, series = np.histogram_bin_edges(table["margin"], _BINS), []
    for label, values in table.groupby("label")["margin"]:
        shares = np.histogram(values, edges)[0] / len(values)
        look = {"marker": {"color": ACCENT if label == name else GREY}, "opacity": 0.7}
        points = {"x": ((edges[:-1] + edges[1:]) / 2).tolist(), "y": shares.tolist()}
        series.append({"type": "bar", "name": plain(f"labelled {label}", 60), **points, **look})
    layout: dict[str, Any] = {
        "height": _HEIGHT,
        "barmode": "overlay",
        "bargap": 0,
        "yaxis_tickformat": ".0%",
    }
    return chart(series, plain(f"Margin for {name}", 60), "Share of images", **layout)


def side_by_side(dataset: Dataset, places: pd.DataFrame) -> Picture:
    """The first of `places` in each split."""
    picture = Picture(70 * _ACROSS, 190, "Training images above validation images")
    for y, (split, title) in zip(
        (0, 95), [("train", "Training"), ("val", "Validation")], strict=True
    ):
        with picture.panel(0, y, picture.width, 92):
            picture.text(0, y + 10, title, bold=True)
            for i, row in enumerate(places["index"][places["split"] == split].iloc[:_ACROSS]):
                picture.image(70 * i, y + 22, 66, dataset[split].images[row])
    return picture
