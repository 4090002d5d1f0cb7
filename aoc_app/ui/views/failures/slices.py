"""Scores by metadata and image properties, the worst slices, shortcuts, and the background."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeVar

import pandas as pd
import streamlit as st

from aoc_app.analysis.failures.background import blanked_recall, map_shares
from aoc_app.analysis.failures.slices import (
    ALL_CLASSES,
    WORST_COLUMNS,
    bins,
    slice_facts,
    slice_table,
)
from aoc_app.analysis.regions.lending import column_note, lender_of, reliance_table
from aoc_app.analysis.scores.screening import SIDES
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.properties import PROPERTIES
from aoc_app.figures.failures.slices import scores_by_slice
from aoc_app.runs.region_names import region_names
from aoc_app.runs.run import Run
from aoc_app.ui import captions, controls, loaders, navigation
from aoc_app.ui.selection import OpenRun, Pinned
from aoc_app.ui.state import Field
from aoc_app.ui.widgets import escape_markdown, plot, show_table
from aoc_app.ui.working_set import WorkingSet

T = TypeVar("T")
_MOST_LISTED, _CHART = 8, "scores by slice"
_OF_THE_GROUP = {"auc": "AUC", "sensitivity": "sensitivity", "specificity": "specificity"}
_BLANKED = (
    "Recall, with part of each image turned to its background's mean colour. A class that is still "
    "found with no object is read from the background or the outline, or is the model's default. "
    "Blanked images are new to the model, so a fall alone proves little."
)
_SHARES = (
    "The share of each map that lies on the mask. A flat map scores the mask's area, and one that "
    "knows only where objects tend to be scores the same on other images' masks."
)
_RELIANCE = (
    "The class's scores when each region is painted over with the border's colour, with 95% "
    "intervals. A fall in AUC is something that the model needs to tell the class apart. Painted "
    "images are new to most models, and the recall can move for that reason alone."
)


class _State:
    question = Field(str, lasts="always", key="slices")
    by = Field(str)
    of = Field(str, key="slice_class")


@dataclass(frozen=True)
class _Slicer:
    view: OpenRun
    lender: Run | None
    positive: tuple[int, ...] = ()  # the group whose scores are shown in place of the classes'

    def cached(self, key: object, text: str, compute: Callable[[ProgressCallback], T]) -> T:
        view, lent = self.view, self.lender and self.lender.digest
        key = key, view.split, lent, *view.dataset.metadata(view.split)
        return view.cached_with_progress(key, text, compute)

    def facts(self) -> pd.DataFrame:
        measure = partial(slice_facts, self.view.dataset, self.view.split, self.lender, None)
        return self.cached("facts", "Measuring the images", measure)

    def table(self, by: str | None = None, cues: bool = False) -> pd.DataFrame:
        where = self.view.run, self.view.dataset, self.view.split
        return self.cached(
            ("slices", by, cues, self.positive),
            "Slicing",
            lambda report: slice_table(*where, by, cues, report, self.lender, self.positive),
        )


def _link(rows: list[int], origin: str, label: str) -> None:
    query = WorkingSet.of_rows(rows, origin, "loss").link | {"tab": "Gallery"}
    navigation.link("failures", escape_markdown(label), query, icon=":material/image_search:")


def _open_bar(view: OpenRun, facts: pd.DataFrame, own: pd.DataFrame) -> None:
    """The images that the bar counts: the class's own, or for precision, those taken for it."""
    if not (points := st.session_state[_CHART].selection.points):
        return
    column, words, name = own.iloc[points[0]["point_index"]][["column", "slice", "class"]]
    facts = facts.iloc[view.images.rows]
    inside = next(one for one in bins(facts[column]) if one.words == words).members(facts)
    images = WorkingSet.of_rows(view.images.rows[inside], f"where {column} is {words}", "loss")
    if name not in (ALL_CLASSES, SIDES[1]):
        side: dict[str, Any] = {
            ("true", "predicted")[points[0]["curve_number"]]: view.names.index(name)
        }
        images = replace(images, **side)
    navigation.go("failures", **images.link, tab="Gallery")


def _worst(slicer: _Slicer) -> pd.DataFrame:
    worst = slicer.table()
    if worst.empty:
        st.caption("No slice of any class does worse than chance would explain.")
        return worst
    if slicer.positive:  # missed positives first
        worst = worst.sort_values("class", ascending=False, kind="stable")
    whole = worst.drop(columns="indices")
    shown = whole[WORST_COLUMNS[:-3]]
    show_table(shown.head(_MOST_LISTED), "worst slices", 2, whole)
    st.caption(
        f"The slices with a surely lower recall than the rest of their class, after allowing for "
        f"the {worst['tried'][0]:,} that were tried."
        + " The positive group's recall is the sensitivity, and the rest's the specificity."
        * bool(slicer.positive)
    )
    return worst


def _scores(slicer: _Slicer) -> None:
    view, facts = slicer.view, slicer.facts()
    columns = [name for name, values in facts.items() if values.notna().any()]
    left, right = st.columns([2, 3], gap="medium")
    pinned = Pinned.pin.among(range(len(view.names)), None)
    subjects = [SIDES[1]] * bool(view.positive) + [ALL_CLASSES, *view.names]
    if _State.of.among(subjects, subjects[0] if pinned is None else None) == SIDES[1]:
        slicer, pinned = replace(slicer, positive=view.positive), None
    with right:
        worst = _worst(slicer)
    first = worst if pinned is None else worst[worst["class"] == view.names[pinned]]
    usual = (columns[0], ALL_CLASSES if pinned is None else view.names[pinned])
    column, name = usual if first.empty else first.iloc[0][["column", "class"]]
    with left:
        with st.container(horizontal=True):
            column = controls.select("By", columns, _State.by, column)
            name = controls.select("Of", subjects, _State.of, SIDES[1] if slicer.positive else name)
        table = slicer.table(column)
        titles = {"recall": "recall", "precision": "precision"}
        titles = {"recall": "accuracy"} if name == ALL_CLASSES else titles
        titles = _OF_THE_GROUP if slicer.positive else titles
        reading = "With 95% intervals, and the number of images in brackets."
        if column in PROPERTIES:
            reading += f" The {column} is {PROPERTIES[column]}."
        elif slicer.lender and column not in view.dataset.metadata(view.split):
            reading += f" {escape_markdown(column_note(column, slicer.lender, view.dataset))}"
        reading += " Click a bar to see its images."
        if (own := table[table["class"] == name]).empty:
            st.info("This split has no image of that class.")
            return
        clicks: dict[str, Any] = {
            "on_select": partial(_open_bar, view, facts, own),
            "selection_mode": "points",
        }
        plot(scores_by_slice(own, titles), _CHART, reading, table=table, **clicks)
        listed = worst["class"].isin(SIDES if slicer.positive else [name])
        for _, row in worst[listed & (worst["column"] == column)].iterrows():
            where, of = f"where {column} is {row['slice']}", row["class"]
            kind = f"{of.strip('()')} images" if slicer.positive else "images"
            _link(row["indices"], f"of {of} {where}", f"See the {row['images']:,} {kind} {where}")


def _shortcuts(slicer: _Slicer) -> None:
    if (table := slicer.table(cues=True)).empty:
        st.info("No column or image property predicts a class in training.")
        return
    shown = table.drop(columns="indices")
    show_table(shown.drop(columns="images_without").head(_MOST_LISTED), "shortcuts", 2, shown)
    st.caption(
        "Each cue holds for that share of the class's training images, and of the others'. A model "
        "that leans on it has a lower recall without it, and more false alarms with it. A cue may "
        "also be a true sign of the class."
    )
    if rows := table["indices"][0]:
        cue = f"{table['column'][0]} is not {table['slice'][0]}"
        label = f"See the {len(rows):,} images of {table['class'][0]} where {cue}"
        _link(rows, f"of {table['class'][0]} where {cue}", label)


def _reliance(slicer: _Slicer) -> None:
    view, lender = slicer.view, slicer.lender
    assert lender
    measure = partial(reliance_table, view.run, lender, view.dataset, view.split)
    table = slicer.cached("reliance", "Painting each region over", measure)
    classes, names = list(table["class"].unique()), region_names(lender)
    pinned = Pinned.pin.among(range(len(view.names)), None)
    usual = view.names[pinned] if pinned is not None and view.names[pinned] in classes else None
    name = controls.select("Of", classes, _State.of, usual, width=440)
    own = table[table["class"] == name].drop(columns=["class", "images"]).round(3)
    own = own.rename(columns=lambda column: column.replace("auc", "AUC"))
    show_table(own.assign(region=own["region"].map(names.numbered)), "reliance", 3, table)
    st.caption(f"{_RELIANCE} The regions are those of {escape_markdown(lender.name)}.")


def _background(slicer: _Slicer) -> None:
    view = slicer.view
    left, right = st.columns([3, 2], gap="medium")
    for column, measure, name, reading in [
        (left, blanked_recall, "recall when blanked", _BLANKED),
        (right, map_shares, "maps on the mask", _SHARES),
    ]:
        compute = partial(measure, view.run, view.dataset, view.split)
        with column:
            key = name, view.split, view.dataset.info.source
            show_table(view.cached_with_progress(key, f"Measuring {name}", compute), name, 2)
            st.caption(reading)


def slices(view: OpenRun) -> None:
    views = {"Scores by slice": _scores, "Shortcuts": _shortcuts}
    if view.run.offers("model") and view.dataset.masks(view.split) is not None:
        views["Object or background"] = _background
    if (lender := lender_of(view.run, view.dataset)) and view.run.offers("model"):
        views["Reliance on regions"] = _reliance
    captions.note(view.images.text)
    slicer = _Slicer(view, lender and loaders.shared(lender))
    look = {"label_visibility": "collapsed", "size": "small"}
    views[controls.choose("Show", list(views), _State.question, None, **look)](slicer)
