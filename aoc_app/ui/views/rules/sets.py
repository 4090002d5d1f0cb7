"""Say when unsure: prediction sets with a coverage for each class."""

import streamlit as st

from aoc_app.analysis.rules.sets import cross_fitted_sets, fit_sets, luck_note, too_few_notes
from aoc_app.analysis.scores.cross_fitting import CROSS_FITTED
from aoc_app.analysis.scores.sets import ASSUMPTION, coverage_table, deferral_text, set_scores
from aoc_app.figures.rules.sets import coverage_and_sizes
from aoc_app.rules import SetRule, Sets
from aoc_app.ui import controls, downloads
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.rules.saving import note_images, offer_saving, predictions, say_crossings
from aoc_app.ui.widgets import escape_markdown, show


class _State:
    coverage = Field(float, 0.9)


def _scores(
    view: OpenRun, split: str, rule: SetRule, reading: str, sets: Sets | None = None
) -> None:
    scores = set_scores(rule, predictions(view, split), sets)
    show(coverage_and_sizes(scores, view.names), f"{split} sets", reading)
    table = coverage_table(scores, view.names).assign(split=split, rule=rule.description)
    downloads.table(f"{split} coverage", table, latex=True)
    st.markdown(deferral_text(scores))


def on_test(view: OpenRun, name: str, rule: SetRule) -> None:
    reading = "Each class's coverage on the test split, with its 95% interval."
    _scores(view, "test", rule, f"{reading} {ASSUMPTION} `predict` takes it as `--rule`.")


def ask(view: OpenRun) -> None:
    coverage = controls.slider(
        "Each image gets a set of classes. How often must it hold the true one?",
        0.5,
        0.99,
        _State.coverage,
        step=0.01,
        width=460,
    )
    held = predictions(view, "val")
    rule = fit_sets(held, coverage)
    if notes := too_few_notes(rule, held, view.names):
        st.warning(escape_markdown(" ".join(notes)))
    sets, luck = cross_fitted_sets(rule, held), escape_markdown(luck_note(rule, held, view.names))
    _scores(view, "val", rule, f"On validation. {CROSS_FITTED} {ASSUMPTION} {luck}", sets)
    offer_saving(view, rule)
    say_crossings(view, "val", rule, sets)
    note_images(view, "val")
