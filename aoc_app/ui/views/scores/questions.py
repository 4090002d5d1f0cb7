"""Marking a positive group or grades, and the scores that follow from them."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from aoc_app.analysis.scores.intervals import Predictions, scored_predictions
from aoc_app.analysis.scores.questions import cases_of, headings, question_notes, question_table
from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.groups import image_groups
from aoc_app.runs.collection.questions import (
    Classes,
    mark_grades,
    mark_positive,
    offered_positive,
    published_grades,
    readable_rules,
    usual_order,
)
from aoc_app.runs.scored import FITTED_HERE
from aoc_app.ui import controls
from aoc_app.ui.selection import Asked, OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.widgets import escape_markdown, show_table

Mark = Callable[[DataInfo, Classes | None], None]


def open_predictions(view: OpenRun) -> Predictions:
    return scored_predictions(view.images, view.dataset, view.logits())


def _keep(view: OpenRun, mark: Mark, field: Field[Any], classes: Sequence[int]) -> None:
    """From a callback. No classes remove the mark."""
    if read_only():
        field.set(tuple(classes))
        return
    try:
        mark(view.run.record.data, classes or None)
    except UserError as error:
        st.toast(escape_markdown(error), icon=":material/error:")


def mark_group(view: OpenRun, key: str = "positive group") -> tuple[int, ...]:
    """The choice of the dataset's positive group, which is kept as soon as it is made."""

    def keep(classes: Sequence[int]) -> None:
        _keep(view, mark_positive, Asked.positive, classes)

    names, group = view.names, view.positive
    controls.bound(
        st.multiselect,
        key,
        list(group),
        keep,
        "Positive classes",
        options=range(len(names)),
        format_func=names.__getitem__,
        max_selections=len(names) - 1,
        select_all=False,
        placeholder="None are marked",
        help="Such as the malignant ones. It holds for every run of this dataset.",
    )
    if (offer := offered_positive(view.run.record.data)) and group in ((), offer.classes):
        if not group:
            st.button(f"Mark {offer.title}", f"{key} offer", on_click=keep, args=[offer.classes])
        st.caption(offer.note)
    return group


def prevalence_input(view: OpenRun) -> float | None:
    prevalence = view.questions.prevalence
    controls.bound(
        st.number_input,
        "prevalence in percent",
        prevalence and min(max(100 * prevalence, 0.001), 99.999),
        lambda percent: Asked.prevalence.set(percent and round(percent / 100, 8)),
        "Another prevalence, in %",
        min_value=0.001,
        max_value=99.999,
        step=1.0,
        format="%g",
        placeholder="As in these images",
        help="The predictive values where this many of a hundred patients are positive.",
    )
    return prevalence


def _mark_grades(view: OpenRun) -> None:
    def keep(classes: Sequence[int]) -> None:
        _keep(view, mark_grades, Asked.grades, classes)

    def move(place: int, c: int) -> None:
        rest = [other for other in grades if other != c]
        keep([*rest[:place], c, *rest[place:]])

    names, grades = view.names, view.questions.grades
    published = bool(published_grades(view.run.record.data))
    controls.bound(
        st.toggle,
        "ordered",
        bool(grades),
        lambda on: keep(usual_order(names) if on else ()),
        "The classes are ordered grades",
        disabled=published,
    )
    for place, c in enumerate(() if published else grades[:-1]):
        controls.bound(
            st.selectbox,
            f"grade {place}",
            c,
            partial(move, place),
            "Then" if place else "The lowest grade",
            options=grades[place:],
            format_func=names.__getitem__,
        )


def questions_button(view: OpenRun | None) -> None:
    if view is None:
        return
    with st.popover("Screening and grades", icon=":material/stethoscope:"), st.container(width=420):
        if mark_group(view):
            prevalence_input(view)
        if image_groups(view.dataset, view.split) is not None:
            controls.toggle("Score by patient or lesion", Asked.per_group)
        if len(view.names) > 2:
            _mark_grades(view)


def titled(text: pd.DataFrame, prevalence: float | None = None) -> pd.DataFrame:
    """For `show_table`: the scores get their `headings`, and their intervals go grey."""
    text = text.replace(r" (\\\(.*\d\\\))$", r" :gray[\1]", regex=True)
    return text.rename(columns=headings(prevalence))


def answers(view: OpenRun) -> None:
    """The group's and the grades' scores. Where none is marked there is nothing to show."""
    questions = view.questions
    if not (questions.positive or questions.grades):
        return
    predictions, rules = open_predictions(view), readable_rules(view.run)
    table, notes = view.cached_with_progress(
        ("answers", view.split, questions, *rules.items()),
        "Scoring",
        lambda _: (
            question_table(predictions, questions, rules),
            question_notes(
                cases_of(predictions, questions), replace(questions, per_group=False), view.names
            ),
        ),
    )
    shown = table if questions.positive or questions.per_group else table.drop(columns="decided_by")
    whole = table.assign(notes=" ".join(notes))
    name = "screening" if questions.positive else "grades"
    show_table(shown, name, 3, whole, partial(titled, prevalence=questions.prevalence))
    if view.split == "val" and len(table) > 1 + questions.per_group:
        notes = [*notes, FITTED_HERE]
    st.caption(escape_markdown(" ".join(notes)))
