"""One image, and each class's scores, before and after an intervention."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from aoc_app.analysis.regions.one_image import image_regions
from aoc_app.analysis.routing import grids, scaled_class_support
from aoc_app.core.arrays import Pixels
from aoc_app.core.trace import Trace
from aoc_app.figures.charts import grouped
from aoc_app.figures.marks import Subject, class_bars, overlay, support_span, top_classes
from aoc_app.figures.palette import GREY, WRONG
from aoc_app.figures.picture import WIDE, Picture
from aoc_app.figures.regions.marks import draw_regions
from aoc_app.metrics import softmax


def _support(picture: Picture, traces: list[Trace], images: list[Pixels], target: int) -> None:
    maps = [scaled_class_support(trace, target) for trace in traces]
    span, grid = support_span(*maps), grids(traces[0])["primary"]
    for i, image in enumerate(images):
        overlay(picture, i * 200, 22, 170, image, maps[i].values, span, grid)
    picture.legend(125, 198, 120, span, "support above average", "glow")
    picture.numbers["support"] = np.array([one.values for one in maps])


def _regions(picture: Picture, traces: list[Trace], images: list[Pixels]) -> None:
    maps = np.array([image_regions(trace).assignments[-1] for trace in traces])
    for i, image in enumerate(images):
        with picture.group(i * 200, 22):
            picture.image(0, 0, 170, image)
            draw_regions(picture, maps[i], 170, radius=9)
    picture.numbers["assignment"] = maps


def before_after(before: Trace, after: Trace, subject: Subject, changed: Pixels) -> Picture:
    traces = {"Before": before, "After": after}
    probabilities = {
        f"probability {k.lower()}": softmax(t.logits.numpy()) for k, t in traces.items()
    }
    classes = top_classes(
        probabilities["probability before"], 7, subject.label, int(after.logits.argmax())
    )
    picture = Picture(WIDE, max(228, 24 + 29 * len(classes)), "Before and after")
    with picture.panel(0, 0, 370, 228):
        for i, title in enumerate(traces):
            picture.text(i * 200 + 85, 10, title, "middle", bold=True)
        if before.evidence is None:
            _support(picture, [before, after], [subject.image, changed], subject.predicted)
        else:
            _regions(picture, [before, after], [subject.image, changed])
        picture.arrow(175, 107, 195, 107)
    with picture.panel(400, 0, 540, picture.height):
        class_bars(picture, 400, 0, 540, subject, probabilities, classes)
    picture.table = pd.DataFrame({"class": subject.names, **probabilities})
    picture.numbers |= probabilities
    return picture


def changed_scores(table: pd.DataFrame, score: str) -> go.Figure:
    """`score` is "AUC" or "recall", of a table of `class_changes`."""
    colours = {"before": GREY, "after": WRONG}
    series = {when: (table[f"{score} {when}"].to_numpy(), c) for when, c in colours.items()}
    title = score[0].upper() + score[1:]
    return grouped(series, tuple(table["class"]), title, xaxis_range=[0, 1])
