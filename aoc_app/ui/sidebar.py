"""The sidebar: dataset, variant and run, then the split and the image."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import streamlit as st

from aoc_app.core.errors import UserError
from aoc_app.core.settings import SPLITS
from aoc_app.data.catalogue import catalogue, title_of
from aoc_app.data.images import SUFFIXES, read_image
from aoc_app.figures.gallery import portrait
from aoc_app.models.registry import VARIANTS
from aoc_app.runs.run import Run
from aoc_app.ui.selection import UPLOAD, Selection, View, select
from aoc_app.ui.views.galleries import paged_gallery
from aoc_app.ui.widgets import choose, choose_class, literal, show


def source_title(source: str) -> str:
    return title_of(source) if source in catalogue() else Path(source).name


def run_title(run: Run) -> str:
    short = Path(run.name).name.removeprefix(f"{run.record.variant}-")
    return short + (" (shipped)" if run.shipped else "" if run.record.finished else " (unfinished)")


def _picker(
    label: str,
    options: Sequence[str],
    value: str,
    pick: Callable[[Any], None],
    title: Callable[[str], str],
) -> None:
    key = f"sidebar {label}"
    st.session_state[key] = value
    st.selectbox(
        label, options, format_func=title, key=key, on_change=lambda: pick(st.session_state[key])
    )


def _close_on(action: Callable[[Any], object]) -> Callable[[Any], None]:
    def act(value: Any) -> None:
        action(value)
        st.session_state["close dialog"] = True

    return act


@st.dialog("Choose an image", width="large")
def _browse(view: View) -> None:
    if st.session_state.pop("close dialog", False):
        st.rerun()
    with st.container(horizontal=True):
        wanted = choose_class("True class", view.names, "browse class", None, placeholder="All")
        outcome = choose("Prediction", ["Any", "✓ Right", "✗ Wrong"], "browse outcome")
    labels, predicted = view.part.labels, view.logits().argmax(1)
    keep = np.full(len(labels), True) if wanted is None else labels == wanted
    if outcome != "Any":
        keep &= (predicted == labels) == (outcome == "✓ Right")
    pick = _close_on(lambda row: select(index=row))
    paged_gallery(view, np.flatnonzero(keep), "browse", lines=4, on_pick=pick)


@st.dialog("Upload an image")
def _upload(view: View) -> None:
    data = view.run.record.data
    file = st.file_uploader(f"It is squeezed to {data.size}×{data.size} pixels.", SUFFIXES)
    if file is not None:
        try:
            read_image(file, channels=data.channels, size=data.size)
        except UserError as error:
            st.error(literal(error))
        else:
            st.session_state[UPLOAD] = file
            st.rerun()


def _image(view: View) -> None:
    count = len(view.part)
    left, right = st.columns([2, 3], vertical_alignment="center")
    with left:
        show(portrait(view.image, 84), "portrait")
    if view.label is None:
        right.markdown(f"Your upload  \n**{literal(st.session_state[UPLOAD].name)}**")
    else:
        right.markdown(f"Image {view.index}  \n**{literal(view.names[view.label])}**")
    with st.container(horizontal=True, gap="xsmall"):
        for label, step in (("Previous", -1), ("Next", 1)):
            index = (view.index + step) % count
            st.button(label, on_click=select, kwargs={"index": index}, width="stretch", key=label)
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Browse", icon=":material/grid_view:", width="stretch"):
            _browse(view)
        if st.button("Upload", icon=":material/upload:", width="stretch"):
            _upload(view)


def draw(selection: Selection) -> None:
    source, variant = selection.source, selection.variant
    sources = dict.fromkeys(
        [*catalogue(), *(run.record.data.source for run in selection.usable), source]
    )
    trained = {run.record.variant for run in selection.runs_of(source)}
    _picker(
        "Dataset", list(sources), source, lambda s: selection.select_pair(s, variant), source_title
    )
    _picker(
        "Variant",
        list(dict.fromkeys([*VARIANTS, variant])),
        variant,
        lambda v: selection.select_pair(source, v),
        lambda v: v if v in trained else f"{v} (no run)",
    )
    if selection.run is None:
        return
    titles = {run.name: run_title(run) for run in selection.runs_of(source, variant)}
    if len(set(titles.values())) < len(titles):
        titles = {name: name for name in titles}
    _picker("Run", list(titles), selection.run.name, lambda r: select(run=r), titles.__getitem__)
    st.session_state["sidebar split"] = selection.split
    st.segmented_control(
        "Split",
        SPLITS,
        required=True,
        key="sidebar split",
        width="stretch",
        on_change=lambda: select(split=st.session_state["sidebar split"], index=None),
    )
    if selection.view:
        _image(selection.view)
