"""The sidebar: dataset, variant and run, then the split and the image."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.rows import Rows
from aoc_app.figures.datasets.originals import clickable_portrait
from aoc_app.figures.gallery import portrait
from aoc_app.runs.creating.folders import folder_name
from aoc_app.runs.run import Run
from aoc_app.ui import captions, controls, downloads, state, variants, working_set
from aoc_app.ui.address import resolve
from aoc_app.ui.needs import say_prediction
from aoc_app.ui.selection import (
    UPLOAD,
    OpenRun,
    Pinned,
    Selection,
    dataset_labels,
    field_key,
    read_upload,
    select,
)
from aoc_app.ui.views.galleries import filters, named_table, set_gallery
from aoc_app.ui.views.managing import manage
from aoc_app.ui.widgets import complain, component, escape_markdown, show
from aoc_app.ui.working_set import WorkingSet

_MOST_VALUES = 100  # that a field offers
_ORIGINAL, _OTHERS = "open the original", "open the other variants"


def run_title(run: Run) -> str:
    short = Path(run.name).name.removeprefix(f"{folder_name(run.record.variant)}-")
    return short + (" (shipped)" if run.shipped else "" if run.record.finished else " (unfinished)")


def _picker(label: str, titles: dict[str, str], value: str, pick: Callable[[Any], None]) -> None:
    more: dict[str, Any] = {"options": list(titles), "format_func": titles.get}
    controls.bound(st.selectbox, f"sidebar {label}", value, pick, label, **more)


@st.dialog("Choose an image", width="large", on_dismiss="rerun")
def _browse() -> None:
    # A dialog reruns by itself, and a search in it may have gone to another split.
    if st.session_state.pop("close dialog", False) or (view := resolve().view) is None:
        st.rerun()

    def pick(row: int) -> None:
        select(index=row)
        st.session_state["close dialog"] = True

    st.caption(f"The {escape_markdown(view.split)} split.")
    set_gallery(view, filters(view, "browse"), "browse", lines=4, on_pick=pick)
    component("escape", "escape.js")(key="escape")


@st.dialog("Upload an image")
def _upload(view: OpenRun) -> None:
    data = view.run.record.data
    file = st.file_uploader(f"It is squeezed to {data.size}×{data.size} pixels.")
    if file is not None:
        try:
            read_upload(file, view.run)
        except UserError as error:
            complain(error)
        else:
            st.session_state[UPLOAD] = file
            select(upload=file.file_id[:8])
            st.rerun()


def _remove_upload() -> None:
    del st.session_state[UPLOAD]
    select(upload=None)


def _upload_controls(view: OpenRun) -> None:
    file = st.session_state[UPLOAD]
    with st.container(horizontal=True, gap="small"):
        if view.upload is None and view.run.offers("new images"):
            back = {"upload": file.file_id[:8]}
            st.button("Show my image", type="tertiary", on_click=select, kwargs=back)
        st.button(
            "Remove upload", type="tertiary", icon=":material/close:", on_click=_remove_upload
        )


def _upload_answer(view: OpenRun) -> None:
    """For a combined run, which has no page of its own to show it on, and may need metadata."""
    known = view.dataset.metadata("val")
    for name in view.run.kind.metadata:
        values = known.get(name, pd.Series(dtype=object)).value_counts().index[:_MOST_VALUES]
        common: dict[str, Any] = {"key": field_key(name), "placeholder": "Not known"}
        if values.dtype == float:
            st.number_input(escape_markdown(name), value=None, step=1.0, format="%g", **common)
        else:
            label, options = escape_markdown(name), sorted(values)
            st.selectbox(label, options, None, accept_new_options=True, **common)
    table = view.upload_metadata
    try:
        notes = view.run.kind.unknown_values(view.run, table)
        say_prediction(view)
    except UserError as error:
        complain(error)
        return
    if empty := [name for name in table if table[name].isna().all()]:
        notes.append(f"That is without {', '.join(empty)}. Fill in what is known.")
    if notes:
        st.caption(escape_markdown(" ".join(notes)))


def _previous_and_next(rows: Rows) -> None:
    def walked() -> None:
        walk, counted = st.session_state["walk"]["walk"], st.session_state.setdefault("walked", {})
        index = int(state.query().get("index", 0))
        if by := walk["total"] - counted.get(walk["id"], 0):
            select(index=working_set.step(rows, index, by))
        counted[walk["id"]] = walk["total"]

    component("walk", "walk.html", "walk.css", "walk.js")(key="walk", on_walk_change=walked)


def _place_in_set(view: OpenRun, images: WorkingSet, rows: Rows) -> None:
    members = f"{len(rows):,} {escape_markdown(images.describe(view.names))}"
    if view.upload is None and view.index in rows:
        st.caption(f"**{rows.tolist().index(view.index) + 1:,}** of {members}")
    else:
        st.caption(f"Not one of the {members}")
    table = images.table(view)
    with st.container(horizontal=True, gap="small"):
        st.button("Clear", type="tertiary", icon=":material/close:", on_click=working_set.clear)
        files = view.dataset.files(view.split)
        downloads.button(
            "Export",
            "working set",
            lambda: named_table(view, table),
            view.about,
            files,
            view.images_of,
        )


def _ask_for_original(*_: object) -> None:
    st.session_state[_ORIGINAL] = True


def _image(view: OpenRun) -> None:
    left, right = st.columns([2, 3], vertical_alignment="center")
    with left:
        draw = clickable_portrait if view.upload is None else portrait
        show(draw(view.image, 84), "portrait", None, _ask_for_original, savable=False)
    if view.label is None:
        right.markdown(f"As the model sees  \n**{escape_markdown(st.session_state[UPLOAD].name)}**")
    else:
        right.markdown(f"Image {view.index}  \n**{escape_markdown(view.names[view.label])}**")
        if view.dataset.files(view.split):
            name = escape_markdown(view.dataset.image_name(view.split, view.index))
            right.button(f":blue[{name}]", "original", on_click=_ask_for_original, type="tertiary")
    if view.upload is not None and not view.run.offers("model"):
        _upload_answer(view)
    if st.session_state.pop(_ORIGINAL, False):
        from aoc_app.ui.views.datasets.originals import open_original

        open_original(view.dataset, view.split, view.index, view)
    images = WorkingSet.current(view)
    _previous_and_next(rows := images.rows(view))
    with st.container(gap=None, key="working set"):
        if images:
            _place_in_set(view, images, rows)
        if (pinned := Pinned.pin.among(range(len(view.names)), None)) is not None:
            label = f"Unpin {escape_markdown(view.names[pinned])}"
            st.button(
                label,
                type="tertiary",
                icon=":material/keep_off:",
                on_click=Pinned.pin.set,
                args=[None],
            )
        if UPLOAD in st.session_state:
            _upload_controls(view)
    with st.container(horizontal=True, gap="xsmall"):
        if st.button("Browse", icon=":material/grid_view:", width="stretch"):
            _browse()
        no_model = not view.run.offers("new images")
        if st.button("Upload", icon=":material/upload:", width="stretch", disabled=no_model):
            _upload(view)


def _run_picker(selection: Selection, chosen: Run) -> None:
    titles = {
        run.name: run_title(run) for run in selection.runs_of(selection.source, selection.variant)
    }
    if len(set(titles.values())) < len(titles):
        titles = {name: name for name in titles}
    _picker("Run", titles, chosen.name, lambda name: select(run=name))


def _variant_picker(selection: Selection) -> None:
    def pick(variant: str) -> None:
        if variant == _OTHERS:
            st.session_state[_OTHERS] = True
        else:
            selection.select_pair(selection.source, variant)

    labels = variants.listed(selection)
    if others := variants.folded(selection):
        labels[_OTHERS] = f"{len(others)} other variants…"
    _picker("Variant", labels, selection.variant, pick)
    if st.session_state.pop(_OTHERS, False):
        variants.choose_other(selection)


def draw(selection: Selection) -> None:
    source, variant = selection.source, selection.variant
    captions.begin(selection.run.name if selection.run else None, selection.split, selection.view)

    def pick_dataset(new: str) -> None:
        runs = selection.runs_of(new, variant) or selection.runs_of(new)
        selection.select_pair(new, runs[0].record.variant if runs else variant)

    _picker("Dataset", dataset_labels(selection), source, pick_dataset)
    _variant_picker(selection)
    if selection.run:
        _run_picker(selection, selection.run)
    controls.bound(
        st.segmented_control if len(selection.splits) <= len(SPLITS) else st.pills,
        "sidebar split",
        selection.split,
        lambda split: select(split=split, index=None),
        "Split",
        options=selection.splits,
        required=True,
        width="stretch",
    )
    if selection.view:
        _image(selection.view)
    if st.button("Share and manage runs", icon=":material/ios_share:", type="tertiary"):
        manage(selection)
    if selection.run and selection.run.offers("new images") and not read_only():
        outside = st.button("Outside test sets", icon=":material/add:", type="tertiary")
        if outside:
            from aoc_app.ui.views.datasets.outside import outside_dialog

            outside_dialog(selection.run)
