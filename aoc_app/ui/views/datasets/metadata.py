"""Searching by file name, and filtering by metadata."""

from dataclasses import replace
from functools import partial
from typing import Any

import pandas as pd
import streamlit as st

from aoc_app.core.settings.data import SPLITS
from aoc_app.data.metadata import chosen_range, chosen_values, condition, named_like
from aoc_app.ui import controls, state
from aoc_app.ui.selection import OpenRun, select
from aoc_app.ui.widgets import escape_markdown
from aoc_app.ui.working_set import WorkingSet

_MOST_COLUMNS, _MOST_VALUES = 30, 300


def _column_filter(view: OpenRun, chosen: WorkingSet, column: pd.Series, key: str) -> None:
    name, where = str(column.name), chosen.where or ()
    values = chosen_values(where, name)

    def change(new: list[Any]) -> None:
        others = [text for text in where if not chosen_values([text], name)]
        conditions = (*others, *(condition(name, value) for value in new))
        replace(chosen, where=conditions or None).activate(view)

    draw = partial(controls.bound, key=f"{key} where {name}", label=escape_markdown(name))
    if column.dtype == float:
        low, high = float(column.min()), float(column.max())
        span = next(filter(None, map(chosen_range, values)), (low, high))
        draw(
            st.slider,
            value=tuple(min(max(end, low), high) for end in span),
            on_change=lambda new: change([] if new == (low, high) else [new]),
            min_value=low,
            max_value=high,
            step=1.0 if (column.dropna() % 1 == 0).all() else (high - low) / 100,
            format="%g",
        )
    else:
        options = sorted(column.fillna("").value_counts().index[:_MOST_VALUES])
        draw(
            st.multiselect,
            value=[value for value in values if value in options],
            on_change=change,
            options=options,
            format_func=lambda value: value or "(missing)",
            placeholder="Any",
        )


def name_and_metadata_filters(view: OpenRun, chosen: WorkingSet, key: str) -> None:
    """Those that the dataset allows. A search looks through the whole split, past other filters."""
    metadata, has_files = view.dataset.metadata(view.split), view.dataset.files(view.split)
    varied = [name for name in metadata if metadata[name].nunique() > 1][:_MOST_COLUMNS]
    if not varied and not has_files:
        return
    with st.container(horizontal=True, vertical_alignment="center"):
        if has_files:
            controls.bound(
                st.text_input,
                f"{key} file",
                chosen.file or "",
                lambda text: find_file(view, text),
                "File name",
                placeholder="Search file names",
                icon=":material/search:",
                label_visibility="collapsed",
                width=260,
            )
        if varied:
            with st.popover("Metadata", icon=":material/filter_list:", key=f"{key} metadata"):
                for name in varied:
                    _column_filter(view, chosen, metadata[name], key)
        if chosen.where:
            st.caption(escape_markdown(", ".join(chosen.where)), width="content")


def find_file(view: OpenRun, text: str) -> None:
    """Goes to another split if only that has such a file."""
    found = WorkingSet(file=text.strip() or None)
    for split in dict.fromkeys([view.split, *SPLITS]) if found else ():
        if (named := named_like(view.dataset.files(split) or [], text)).any():
            state.change(**found.query)
            select(split=split, index=int(named.argmax()))
            return
    found.activate(view)
