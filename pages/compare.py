"""Two runs on the same images."""

import numpy as np
import streamlit as st

from aoc_app.analysis.intervals import recall_changes
from aoc_app.core.access import read_only
from aoc_app.figures.confusion import confusion_change
from aoc_app.figures.diagnosis import paired_changes
from aoc_app.figures.experiments import evidence
from aoc_app.ui import loaders, navigation
from aoc_app.ui.needs import need_view
from aoc_app.ui.selection import View
from aoc_app.ui.shell import open_page
from aoc_app.ui.views.galleries import paged_gallery
from aoc_app.ui.views.scores import score_table
from aoc_app.ui.widgets import literal, plot, show, tabs

selection = open_page()
first = need_view(selection)
others = {run.name: run for run in selection.runs_of(selection.source) if run != first.run}
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    st.title("Compare", width="content", anchor=False)
    st.markdown(f"**A** is {literal(first.run.name)}, and **B** is")
    name = st.selectbox(
        "Run B",
        others,
        key="against",
        bind="query-params",
        label_visibility="collapsed",
        persist_state="session",
    )
if name is None:
    st.info("This dataset has no other run to compare with.")
    if not read_only():
        st.button("Train another", type="primary", on_click=navigation.go, args=["train"])
    st.stop()

run = loaders.shared(others[name])
second = View(run, run.dataset(), first.split, first.index, first.upload)
score_table({"A": first.scores(), "B": second.scores()})
labels, before, after = first.part.labels, first.logits().argmax(1), second.logits().argmax(1)


def by_class() -> None:
    left, right = st.columns(2)
    with left:
        plot(
            paired_changes(recall_changes(before, after, labels, len(first.names)), first.names),
            "recall change",
            "B less A, with a paired 95% interval. One that crosses zero may be chance, "
            "and another seed would move both runs too.",
        )
    with right:
        a, b = (np.array(view.scores()["confusion"]) for view in (first, second))
        reading = "B's counts less A's. Plus is better on the diagonal, and minus is better off it."
        show(confusion_change(a, b, first.names), "confusion change", reading)


def images() -> None:
    left, right = st.columns(2)
    fixed, broken = (before != labels) & (after == labels), (before == labels) & (after != labels)
    for column, title, rows in ((left, "Fixed", fixed), (right, "Broken", broken)):
        with column:
            st.markdown(f"**{title} by B: {rows.sum()}**")
            paged_gallery(second, np.flatnonzero(rows), title.lower(), lines=1, across=6)
    entries = [
        (f"Run {letter}", view.trace, view.subject)
        for letter, view in (("A", first), ("B", second))
    ]
    show(evidence(entries), "both", "The selected image in each run. Amber is where each looks.")


tabs({"By class": by_class, "Images fixed and broken": images})
