"""What the questions share: a rule's images, its cost across the line, and saving it."""

from collections.abc import Callable
from functools import partial

import numpy as np
import streamlit as st

from aoc_app.analysis.rules.crossings import added_crossings
from aoc_app.analysis.scores.intervals import Predictions, scored_predictions
from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.rules import AnyRule
from aoc_app.runs.saved_rules import delete_rule, save_rule
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.scores.summary import images_note
from aoc_app.ui.widgets import complain, escape_markdown

_ERROR = "error of a rule"


class Saved:
    rule = Field(str, lasts="run")


def predictions(view: OpenRun, split: str) -> Predictions:
    return scored_predictions(view.images_of(split), view.dataset, view.logits(split))


def note_images(view: OpenRun, split: str) -> None:
    images = view.images_of(split)
    images_note(images, [escape_markdown(note) for note in images.notes])


def say_crossings(view: OpenRun, split: str, rule: AnyRule, said: np.ndarray | None = None) -> None:
    if added := added_crossings(rule, predictions(view, split), view.positive, said):
        st.caption(str(added))


def _store(action: Callable[[], None], shown: str | None) -> None:
    """From a callback, whose error has to wait for the page. Then the rule `shown` is open."""
    try:
        action()
    except UserError as error:
        st.session_state[_ERROR] = error
    else:
        Saved.rule.set(shown)


def say_error() -> None:
    if error := st.session_state.pop(_ERROR, None):
        complain(error)


def offer_saving(view: OpenRun, rule: AnyRule) -> None:
    def save() -> None:
        name = st.session_state["rule name"].strip()
        _store(partial(save_rule, view.run, name, rule), name)

    if read_only():
        return
    with (
        st.form("new rule", border=False),
        st.container(horizontal=True, vertical_alignment="bottom"),
    ):
        st.text_input(
            "Name this rule to save it and see its test scores", key="rule name", width=380
        )
        st.form_submit_button("Save rule", type="primary", on_click=save)
    say_error()


def offer_deletion(view: OpenRun, name: str) -> None:
    with st.popover("Delete", icon=":material/delete:", key=f"deleting {name}"):
        st.button(
            f"Delete “{escape_markdown(name)}” for good",
            type="primary",
            on_click=_store,
            args=(partial(delete_rule, view.run, name), None),
        )
