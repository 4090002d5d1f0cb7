"""Why a class fails: find its cause, see its images, and try a remedy."""

from functools import partial

import streamlit as st

from aoc_app.ui.needs import chapter_link, need_open_run, needing
from aoc_app.ui.shell import open_page
from aoc_app.ui.state import Page
from aoc_app.ui.views.failures.decision_rules import mend
from aoc_app.ui.views.failures.diagnosis import diagnosis
from aoc_app.ui.views.failures.embedding_map import map_and_lasso
from aoc_app.ui.views.failures.gallery import filtered_gallery
from aoc_app.ui.views.failures.neighbours import explain_image
from aoc_app.ui.views.failures.suspected_labels import suspects
from aoc_app.ui.widgets import escape_markdown, tabs

selection = open_page()
view = need_open_run(selection)
has_diagnosis, split = "val" in view.run.splits, escape_markdown(view.split)
on_diagnosis = has_diagnosis and Page.tab.value in (None, "Diagnosis")
title = "Why does a class fail?" if on_diagnosis else f"Failures on the {split} split"
with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
    title = "Mend with a rule" if Page.tab.value == "Mend" else title
    st.title(title, width="content", anchor=False)
    if on_diagnosis:
        chapter_link("rare")
if not has_diagnosis:
    st.caption(
        ":material/info: There is no Diagnosis tab, since this run has no predictions for the "
        "validation split. Import its predictions again with those of the validation images."
    )

tabs(
    {
        "Diagnosis": partial(diagnosis, selection, view) if has_diagnosis else None,
        "Gallery": partial(filtered_gallery, view),
        "Map": needing("features", selection, partial(map_and_lasso, view)),
        "Explain": needing("features", selection, partial(explain_image, view)),
        "Suspected labels": partial(suspects, selection, view),
        "Mend": partial(mend, view),
    }
)
