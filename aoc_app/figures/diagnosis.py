"""Figures of where and why a run fails."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from aoc_app.analysis.calibration import Reliability
from aoc_app.data.dataset import Split
from aoc_app.figures.charts import bars, chart, guide, line, log_x, plain, whiskers
from aoc_app.figures.palette import ACCENT, class_colours
from aoc_app.figures.picture import WIDE, Picture

Names = tuple[str, ...]


def recall_by_count(table: pd.DataFrame, counts: tuple[int, ...]) -> go.Figure:
    series = []
    for c, colour in enumerate(class_colours(len(table))):
        name, *estimate = table.loc[c, ["name", "recall", "recall_low", "recall_high"]]
        marks: dict[str, Any] = {
            "marker": {"size": 11},
            "error_y": whiskers(*([value] for value in estimate)),
        }
        series.append(line(name, [counts[c]], estimate[:1], colour, **marks))
    return chart(
        series, "Training images", "Recall", yaxis_range=[0, 1.05], showlegend=False, **log_x()
    )


def recall_by_epoch(history: pd.DataFrame, names: Names, selected: int | None) -> go.Figure:
    series = [
        line(names[c], history["epoch"], history[f"val_recall_{c}"], colour)
        for c, colour in enumerate(class_colours(len(names), selected))
    ]
    return chart(series, "Epoch", "Validation recall", yaxis_range=[0, 1.05], side_legend=True)


def reliability_diagram(found: Reliability, colour: str) -> go.Figure:
    marks: dict[str, Any] = {
        "marker": {"size": (5 + 18 * np.sqrt(found.count / found.count.max())).tolist()}
    }
    marks |= {"text": [f"{count} images" for count in found.count]}
    series = [guide("", [0, 1], [0, 1]), line("", found.claimed, found.observed, colour, **marks)]
    return chart(series, "Probability given", "Share that was right", showlegend=False)


def referral(referred: np.ndarray, error: np.ndarray) -> go.Figure:
    axes: dict[str, Any] = {
        "xaxis_tickformat": ".0%",
        "yaxis_tickformat": ".0%",
        "yaxis_rangemode": "tozero",
    }
    return chart(
        [line("error", referred, error, ACCENT)],
        "Referred to a person",
        "Error on the rest",
        **axes,
    )


def embedding_map(
    points: np.ndarray, table: pd.DataFrame, names: Names, selected: int | None
) -> go.Figure:
    """Each point's custom data is its row."""
    series, right = [], (table["label"] == table["predicted"]).to_numpy()
    for c, colour in enumerate(class_colours(len(names), selected)):
        for good in (True, False):
            rows = np.flatnonzero((table["label"] == c) & (right == good))
            marker = {
                "color": colour,
                "size": 5 if good else 7,
                "symbol": "circle" if good else "x",
            }
            series.append(
                {"type": "scatter" if len(points) < 6000 else "scattergl", "mode": "markers"}
                | {
                    "name": plain(names[c]),
                    "legendgroup": str(c),
                    "showlegend": good,
                    "marker": marker,
                }
                | {
                    "x": points[rows, 0].astype(float).round(2).tolist(),
                    "y": points[rows, 1].astype(float).round(2).tolist(),
                }
                | {"customdata": rows.tolist(), "hovertemplate": "Image %{customdata}"}
            )
    hidden: dict[str, Any] = {"xaxis_visible": False, "yaxis_visible": False}
    return chart(series, "", height=300, side_legend=True, dragmode="lasso", **hidden)


def paired_changes(changes: np.ndarray, names: Names) -> go.Figure:
    series = bars("", names, changes[:, 0], class_colours(len(names)), error_x=whiskers(*changes.T))
    return chart(
        [series],
        "Change in recall",
        height=70 + 38 * len(names),
        xaxis_zeroline=True,
        xaxis_tickformat="+.0%",
    )


def grouped(
    values: Mapping[str, tuple[np.ndarray, str]], names: Names, title: str, **layout: Any
) -> go.Figure:
    """A bar for each class and each entry of `values`, which come with their colours."""
    series = [bars(name, names, column, colour) for name, (column, colour) in values.items()]
    return chart(series, title, height=90 + 38 * len(names), **layout)


def type_usage(usage: np.ndarray, names: Names) -> Picture:
    """`usage` is by class and type. Each type is shown against its mean over the classes."""
    relative = usage - np.nanmean(usage, 0)
    reach, row = max(float(np.nanmax(np.abs(relative))), 1e-3), 28
    picture = Picture(WIDE, 54 + row * len(names), "The use of capsule types, by class")
    wide = 640 / usage.shape[1]
    picture.heat(290, 20, 640, relative, (-reach, reach), "signed", h=row * len(names))
    picture.text(280, 9, "Capsule type", "end", size=13, faint=True)
    for kind in range(usage.shape[1]):
        picture.text(290 + (kind + 0.5) * wide, 9, str(kind), "middle", size=13)
    for c, name in enumerate(names):
        picture.paragraph(280, 20 + (c + 0.5) * row, name, 280, "end", size=13)
    picture.legend(
        550,
        26 + row * len(names),
        120,
        (-reach, reach),
        "activation, against the type's mean",
        "signed",
    )
    picture.numbers = {"usage": usage}
    return picture


def copies(train: Split, held: Split, rows: np.ndarray, twins: np.ndarray, split: str) -> Picture:
    picture = Picture(WIDE, 160, "Held-out images above their training twins")
    for y, title, part, members in ((0, split, held, rows), (80, "train", train, twins)):
        picture.text(0, y + 32, title)
        for i, row in enumerate(members[:12]):
            picture.image(50 + 72 * i, y, 64, part.images[row])
            picture.text(82 + 72 * i, y + 72, str(row), "middle", size=12, faint=True)
    picture.numbers = {"held_out": rows, "train": twins}
    return picture
