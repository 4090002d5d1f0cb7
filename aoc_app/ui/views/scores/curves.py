"""ROC and precision-recall curves."""

import numpy as np
import streamlit as st

from aoc_app.analysis.scores.confusion import weakest_classes
from aoc_app.analysis.scores.curves import curves
from aoc_app.analysis.scores.questions import cases_of
from aoc_app.analysis.scores.screening import SIDES, screening_curves
from aoc_app.figures.scores.curves import precision_recall_chart, roc_chart
from aoc_app.ui import captions, controls
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.scores.confusion import chosen_cell
from aoc_app.ui.views.scores.questions import open_predictions
from aoc_app.ui.widgets import plot

_GROUP, _CLASSES = "The positive group", "Each class"
_CHARTS = {"roc": roc_chart, "precision and recall": precision_recall_chart}
_OF_CLASSES = (
    "ROC: the nearer the top left corner, the better a class is ranked above the rest.",
    "Precision against recall shows what ROC hides: a rare class's false alarms.",
)
_OF_THE_GROUP = (
    "Each threshold on the sum of the group's probabilities is a point. The false positive rate is "
    "1 − specificity.",
    "How many of the alarms are true, at each sensitivity.",
)


class _State:
    of = Field(str, key="curves")


def roc_and_precision(view: OpenRun) -> None:
    questions, scores = view.questions, view.scores()
    cases, group = cases_of(open_predictions(view), questions), questions.positive
    look = {"label_visibility": "collapsed", "size": "small"}
    if group and controls.choose("Of", (_GROUP, _CLASSES), _State.of, None, **look) == _CLASSES:
        group = ()
    names = SIDES if group else view.names
    selected = [chosen_cell(scores, view)[0], *weakest_classes(np.array(scores["confusion"]))[:3]]
    table = view.cached_with_progress(
        ("curves", view.split, group, questions),
        "Drawing",
        lambda _: (
            screening_curves(cases, group, questions.prevalence)
            if group
            else curves(cases.logits, cases.labels, names)
        ),
    )
    unit = " By patient or lesion." if questions.per_group else ""
    captions.note(view.images.text)
    readings = _OF_THE_GROUP if group else _OF_CLASSES
    for column, (key, draw), reading in zip(st.columns(2), _CHARTS.items(), readings, strict=True):
        if group and questions.prevalence and draw is precision_recall_chart:
            reading += f" The prevalence is {100 * questions.prevalence:g}%."
        with column:
            figure = draw(table, names, selected)
            plot(figure, key, reading + unit, table=table, name="curves")
