"""How good the run is, and where it is not."""

import streamlit as st

from aoc_app.ui.needs import explain_absence
from aoc_app.ui.shell import open_page
from aoc_app.ui.views import scores as views
from aoc_app.ui.widgets import tabs

selection = open_page()
run, view = selection.run, selection.view
st.title(f"Metrics on the {selection.split} split", anchor=False)

scores = view.scores() if view else run.metrics().get(selection.split) if run else None
if run and scores:
    if not view:
        copy = "" if scores["official_data"] else ", on an unofficial copy of the data"
        st.caption(f"The data is not here, so these are the scores stored with the run{copy}.")
    scored = views.Scored(run, scores, view)
    views.headline(scored)
    tabs(
        {
            "Confusion": lambda: views.confusion_and_images(scored),
            "By class": lambda: views.by_class(scored),
            "Curves": lambda: views.roc_and_precision(scored),
            "Calibration": lambda: views.calibration(scored),
        }
    )
if not view:
    explain_absence(selection)
