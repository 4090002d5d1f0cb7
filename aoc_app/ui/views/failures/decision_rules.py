"""Mend: rules are fitted and tried on validation, and scored on test only once they are saved."""

from typing import Any

import streamlit as st

from aoc_app.analysis.fitting import held_out
from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.rules import Rule, ScreeningRule, SetRule
from aoc_app.runs.saved_rules import load_rule, rule_names
from aoc_app.ui import controls, downloads
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.rules import classes, operating_points, saving, sets
from aoc_app.ui.widgets import complain, redact_paths

_TITLES = {"class": "Find this class", "screen": "Screen for these", "unsure": "Say when unsure"}
_VIEWS: dict[str, Any] = {"class": classes, "screen": operating_points, "unsure": sets}
_ANSWERS = {Rule: "class", ScreeningRule: "screen", SetRule: "unsure"}


class _State:
    question = Field(str, lasts="always", clears=["rule"])


def _question_of(view: OpenRun, name: str) -> str | None:
    try:
        return _ANSWERS[type(load_rule(view.run, name))]
    except UserError:  # it is listed all the same, to be deleted
        return None


def _saved_rule(view: OpenRun, names: list[str]) -> None:
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = controls.select(
            "Saved rules, on the test split", names, saving.Saved.rule, width=380
        )
        if not read_only():
            saving.offer_deletion(view, name)
    saving.say_error()
    rule = load_rule(view.run, name)
    if "test" not in view.run.splits or not len(view.dataset.labels["test"]):
        st.caption("This run has no test images to score it on.")
        return
    _VIEWS[_ANSWERS[type(rule)]].on_test(view, name, rule)
    saving.say_crossings(view, "test", rule)
    saving.note_images(view, "test")


def mend(view: OpenRun) -> None:
    downloads.about(split=None, image=None)
    view.logits("val")  # under a progress bar, which fitting does not have
    held_out(view.run, view.dataset)  # where there is nothing to fit to, it says so
    question = controls.choose(
        "What should a rule do?",
        list(_TITLES),
        _State.question,
        format_func=_TITLES.get,
        label_visibility="collapsed",
    )
    try:
        _VIEWS[question].ask(view)
    except UserError as error:  # a goal out of reach; its controls and the saved rules stay
        st.info(redact_paths(error))
    if names := rule_names(view.run):
        try:
            _saved_rule(view, sorted(names, key=lambda name: _question_of(view, name) != question))
        except UserError as error:
            complain(error)
