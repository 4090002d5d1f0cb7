"""The figures of the command `figure`, as downloads."""

from functools import partial

import streamlit as st

from aoc_app.core.arrays import Logits
from aoc_app.runs.collection.questions import Questions
from aoc_app.ui.downloads import file_stem
from aoc_app.ui.selection import OpenRun

_TYPES = {"svg": "image/svg+xml", "pdf": "application/pdf"}


def _content(view: OpenRun, logits: Logits, asked: Questions, name: str, kind: str) -> bytes:
    """Called on a click, outside the page's run."""
    from aoc_app.api import Evaluation
    from aoc_app.printing import page_of

    found = Evaluation(view.run, view.dataset, view.split, logits, [], None, asked)
    return page_of(found, name).content(f".{kind}")


def figures_button(view: OpenRun | None) -> None:
    if view is None:
        return
    menu = st.popover("Figures", icon=":material/print:", key="figures", on_change="rerun")
    if not menu.open:
        return
    from aoc_app.printing import figures_of  # Matplotlib is slow to load

    with menu, st.container(width=460):
        st.caption("For a paper: 85 mm wide, with real text. `aoc-caps figure` saves the same.")
        content = partial(_content, view, view.logits(), view.questions)
        for figure in figures_of(view.run):
            with st.container(horizontal=True, vertical_alignment="center"):
                st.markdown(figure["shows"], width="stretch")
                for kind, mime in _TYPES.items():
                    file = f"{file_stem(figure['name'], view.about)}.{kind}"
                    data = partial(content, figure["name"], kind)
                    st.download_button(kind.upper(), data, file, mime, file, on_click="ignore")
