"""The confusion matrix, the images of one cell, and findings that lead to them."""

from typing import get_args

import numpy as np
import streamlit as st

from aoc_app.analysis.scores.confusion import (
    MOST_SHOWN,
    Cell,
    Confusion,
    Remark,
    confused_pairs,
    findings,
    likeliest_mistake,
)
from aoc_app.core.arrays import ClassNames
from aoc_app.figures.scores.confusion import Normalised, confusion
from aoc_app.metrics import Scores
from aoc_app.ui import captions, controls, navigation
from aoc_app.ui.selection import OpenRun, Pinned
from aoc_app.ui.state import Field
from aoc_app.ui.views.galleries import set_gallery
from aoc_app.ui.widgets import escape_markdown, open_tab, show
from aoc_app.ui.working_set import WorkingSet


class _State:
    normalised = Field(str, lasts="always")
    shown = Field(tuple[int, ...], (), key="classes")
    cell = Field(tuple[int, int])  # only without the data, where there is no working set


def _images_of(cell: Cell) -> WorkingSet:
    return WorkingSet(true=cell[0], predicted=cell[1], order="loss")


def _pick(view: OpenRun | None, cell: Cell) -> None:
    if view:
        _images_of(cell).open_in(view.split)
    else:
        _State.cell.set(cell)


def chosen_cell(scores: Scores, view: OpenRun | None) -> Cell:
    """The working set's, or else the weakest class's most common mistake."""
    counts, fallback = (
        np.array(scores["confusion"]),
        findings(scores, pinned=Pinned.pin.value)[0].cell,
    )
    if view is None:
        return _State.cell.among(set(np.ndindex(counts.shape)), fallback)
    images = WorkingSet.current(view)
    if images.true is None:
        return fallback
    if images.predicted is not None:
        return images.true, images.predicted
    if images.outcome == "right":
        return images.true, images.true
    return images.true, likeliest_mistake(counts, images.true)


def finding_buttons(
    found: list[Remark], view: OpenRun | None, tab: str, key: str = "finding"
) -> None:
    """Each makes its images the working set, and opens `tab`."""

    def show_images(cell: Cell) -> None:
        _pick(view, cell)
        open_tab(tab)

    with st.container(gap=None):
        for i, finding in enumerate(found):
            st.button(
                escape_markdown(finding.text),
                key=f"{key}{i}",
                type="tertiary",
                icon=":material/image_search:",
                size="small",
                on_click=show_images,
                args=[finding.cell],
            )


def _cell_images(view: OpenRun, cell: Cell) -> None:
    images = _images_of(cell)
    set_gallery(view, images, "cell", lines=2, across=5, note=None)
    if not len(rows := images.rows(view)):
        return
    index = view.index if view.index in rows else int(rows[0])
    query = images.query | {"index": index}
    with st.container(horizontal=True):
        navigation.link(
            "failures",
            f"Explain {escape_markdown(view.dataset.image_name(view.split, index))}",
            query | {"tab": "Explain"},
            icon=":material/troubleshoot:",
        )
        if view.run.offers("routing") or view.run.offers("regions"):
            navigation.link("routing", "See its routing", query, icon=":material/alt_route:")


def _narrowed(counts: Confusion, names: ClassNames, view: OpenRun | None) -> list[int]:
    """With too many classes for one matrix, the user picks some, or a confused pair."""
    more = {"format_func": names.__getitem__, "placeholder": "Those that are confused most"}
    shown = controls.select_many("Classes in the matrix", range(len(names)), _State.shown, **more)
    pairs = [
        Remark(f"{counts[a, b]:,} of {counts[a].sum():,} “{names[a]}” go to “{names[b]}”.", (a, b))
        for a, b in confused_pairs(counts, MOST_SHOWN // 2)
    ]
    st.markdown("**The most confused pairs**")
    finding_buttons(pairs, view, "Confusion", "pair")
    return shown[:MOST_SHOWN]


def matrix_and_images(scores: Scores, names: ClassNames, view: OpenRun | None) -> None:
    counts, cell = np.array(scores["confusion"]), chosen_cell(scores, view)
    if view:
        captions.note(view.images.text)
    left, right = st.columns([54, 40])
    with left:
        matrix = st.container()
        normalised = controls.choose(
            "Show",
            get_args(Normalised),
            _State.normalised,
            label_visibility="collapsed",
            size="small",
        )
        st.caption("Right answers lie on the diagonal. Click a cell to see its images.")
        shown = _narrowed(counts, names, view) if len(names) > MOST_SHOWN else []
    with matrix:
        positive = view.positive if view else ()
        picture = confusion(counts, names, normalised, cell, shown=shown, positive=positive)
        show(picture, "confusion", on_pick=lambda picked: _pick(view, tuple(picked)))
    with right:
        true, predicted = (escape_markdown(names[c]) for c in cell)
        st.markdown(f"**{true}**, predicted as **{predicted}**")
        if view:
            _cell_images(view, cell)
        else:
            st.caption("This needs the images themselves.")
