"""The dialog that makes a run from others."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from aoc_app.analysis.combining import combine
from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.inference.columns import usable_columns
from aoc_app.runs.run import Run
from aoc_app.ui import navigation
from aoc_app.ui.selection import OpenRun, Selection
from aoc_app.ui.widgets import complain, progress


def combine_and_compare(runs: Sequence[Run], **options: Any) -> None:
    """Opens the new run beside the selected one. Naming that would drop the pinned class."""
    with progress("Scoring the new run") as report:
        made = combine(runs, keep_leaked=runs[0].keep_leaked, report=report, **options)
    navigation.go("compare", against=made.name, index=None)
    st.rerun()


@st.dialog("Combine runs")
def _dialog(view: OpenRun, others: list[Run]) -> None:
    st.caption("The new run gives their mean log-probabilities. No network is trained.")
    first, runs = view.run, {run.name: run for run in others if run != view.run}
    chosen = [first, *(runs[name] for name in st.multiselect("With these runs", list(runs)))]
    data = first.record.data
    allowed = (data.mirror or data.turn) and any(run.offers("new images") for run in chosen)
    views = st.checkbox("Average over turns and mirror images (--views)", disabled=not allowed)
    columns, known_before = [], True
    counted = first.kind.counted_metadata
    if usable := [c for c in usable_columns(first, view.dataset) if c not in counted]:
        columns = st.multiselect("With this metadata (--column)", usable)
    if columns:
        known_before = st.checkbox(
            "These were known before the diagnosis",
            help="What is recorded afterwards gives the answer away, and new images will lack it.",
        )
    views = views and allowed
    ready = known_before and (len(chosen) > 1 or views or bool(columns))
    if st.button("Combine", type="primary", disabled=not ready):
        try:
            combine_and_compare(chosen, views=views, column=columns)
        except UserError as error:  # a dialog reruns without the shell, which would catch it
            complain(error)


def combine_button(selection: Selection) -> None:
    view = selection.view
    if view and not read_only() and st.button("Combine runs", icon=":material/merge:"):
        # A run at another size may be of the same images, as a probe on the originals is.
        sized = [
            run
            for run in selection.usable
            if set(run.class_names) == set(view.names)
            and run.record.data.size != view.run.record.data.size
        ]
        _dialog(view, [*selection.runs_of(selection.source), *sized])
