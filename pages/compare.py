"""Runs on the same images."""

from functools import partial

import streamlit as st

from aoc_app.ui.shell import open_page
from aoc_app.ui.views.predictions import import_button
from aoc_app.ui.views.scores import compare, comparison
from aoc_app.ui.views.scores.combining import combine_button
from aoc_app.ui.views.scores.questions import questions_button
from aoc_app.ui.widgets import tabs

selection = open_page()
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    st.title("Compare", width="content", anchor=False)
    import_button(selection)
    combine_button(selection)
    questions_button(selection.view)
pair = compare.pick_pair(selection)
tabs(
    {
        "Scores": partial(comparison.scores, pair),
        "By class": partial(comparison.by_class, pair),
        "Images fixed and broken": partial(compare.images, pair),
        "Insides": partial(compare.insides, pair),
    },
)
