"""How good the run is, and where it is not."""

from functools import partial

import streamlit as st

from aoc_app.analysis.scores.confusion import findings
from aoc_app.runs.provenance import provenance
from aoc_app.runs.scored import left_out_notes, stored_notes, stored_scores
from aoc_app.ui.needs import explain_absence
from aoc_app.ui.selection import Pinned
from aoc_app.ui.shell import open_page
from aoc_app.ui.views.datasets.leakage import leak_switch
from aoc_app.ui.views.failures.slices import slices
from aoc_app.ui.views.scores.calibration import calibration
from aoc_app.ui.views.scores.confusion import finding_buttons, matrix_and_images
from aoc_app.ui.views.scores.curves import roc_and_precision
from aoc_app.ui.views.scores.printing import figures_button
from aoc_app.ui.views.scores.questions import answers, questions_button
from aoc_app.ui.views.scores.summary import against_baseline, by_class
from aoc_app.ui.widgets import escape_markdown, tabs

selection = open_page()
run, view = selection.run, selection.view
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    title = f"Metrics on the {escape_markdown(selection.split)} split"
    st.title(title, width="content", anchor=False)
    questions_button(view)
    figures_button(view)

scores, notes = None, []
if view:
    leak_switch(view)
    scores = view.scores()
    notes = [*left_out_notes(scores), *view.images.doubts]
elif run and (scores := stored_scores(run, selection.split)):
    st.caption("The data is not here, so these are the scores stored with the run.")
    notes = stored_notes(run, scores)

if run and scores:
    if history := " ".join([*provenance(run).notes, *notes]):
        st.caption(escape_markdown(history))
    finding_buttons(findings(scores, pinned=Pinned.pin.value), view, "Confusion")
    against_baseline(run, scores, view)
    if view:
        answers(view)
    tabs(
        {
            "Confusion": partial(matrix_and_images, scores, run.class_names, view),
            "By class": partial(by_class, run, scores, view),
            "Slices": partial(slices, view) if view else None,
            "Curves": partial(roc_and_precision, view) if view else None,
            "Calibration": partial(calibration, view) if view else None,
        }
    )
if not view:
    explain_absence(selection)
