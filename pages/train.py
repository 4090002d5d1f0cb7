"""Launch a job, and watch it."""

import streamlit as st

from aoc_app.core.access import read_only
from aoc_app.core.devices import unused_card
from aoc_app.ui.needs import own_data_is_gone
from aoc_app.ui.shell import open_page
from aoc_app.ui.views.jobs import job_list, training_history
from aoc_app.ui.views.predictions import import_button
from aoc_app.ui.views.train_form import train_form

selection = open_page()
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    st.title("Train", width="content", anchor=False)
    import_button(selection)

if (reason := unused_card()) and not read_only():
    st.warning(reason)
if read_only():
    st.info("This app is read-only, so it cannot train.")
    has_jobs = False
else:
    with st.container():
        if not own_data_is_gone(selection):
            train_form(selection)
    has_jobs = job_list()

if selection.run and selection.run.offers("training") and not has_jobs:
    training_history(selection.run)
