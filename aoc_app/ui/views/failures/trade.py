"""Two ways to trade other classes' recall for one class's: a bonus, and the balanced recipe."""

from dataclasses import replace

import streamlit as st

from aoc_app.analysis.failures import next_steps
from aoc_app.analysis.failures.observations import Observations
from aoc_app.analysis.failures.trade import Trade, trade
from aoc_app.analysis.scores.compare import ComparedRun
from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.metrics import Crossings, crossings
from aoc_app.runs.creating.request import request_like
from aoc_app.runs.saved_rules import rule_names, save_rule
from aoc_app.ui import navigation
from aoc_app.ui.selection import OpenRun, Selection
from aoc_app.ui.views.failures.next_steps import alike, measured_outcome, offer_training
from aoc_app.ui.widgets import escape_markdown, redact_paths

_CROSS_FITTED = "Each held-out image is decided under a bonus that was fitted without its group."


def _from_to(pair: tuple[float, float]) -> str:
    return "{:.2f} → {:.2f}".format(*pair)


def added_mistakes(added: Crossings) -> list[str]:
    """Such as "4 fewer missed" and "1 more false alarm"."""
    alarms = "false alarm" + "s" * (abs(added.false_alarms) != 1)
    return [
        f"{abs(count):,} {'more' if count > 0 else 'fewer'} {what}" if count else f"no more {what}"
        for count, what in [(added.missed, "missed"), (added.false_alarms, alarms)]
    ]


def _bonus(view: OpenRun, c: int, found: Trade) -> None:
    (_, low, high), images = found.change, (found.labels == c).sum()
    text = (
        f"**A bonus** of {found.bonus:.1f}: recall {_from_to(found.recall)} "
        f":gray[({images:,} images allow a change of {low:+.2f} to {high:+.2f})], "
        f"accuracy {_from_to(found.accuracy)}"
    )
    if view.positive:
        old, new = (crossings(found.labels, s, view.positive) for s in (found.before, found.after))
        added = Crossings(new.missed - old.missed, new.false_alarms - old.false_alarms)
        text += f". Positive group: {', '.join(added_mistakes(added))}."
    else:
        text += f", and {found.false_alarms:,} more images wrongly given to it."
    st.markdown(text)
    name, rule = next_steps.favouring_rule(view.run, c, found.bonus)
    if name in rule_names(view.run):
        query = {"against": ComparedRun(view.run, name).name, "index": None}
        navigation.link("compare", f"Saved as “{escape_markdown(name)}”. Compare the two", query)
    elif not read_only():
        st.button("Save this rule", on_click=save_rule, args=(view.run, name, rule))


def _balanced(selection: Selection, view: OpenRun, c: int) -> None:
    title, record = "**The balanced recipe**", view.run.record
    runs = [
        r for r in alike(selection, view) if r.record.recipe == "balanced" and not r.record.fold
    ]
    if record.recipe == "balanced":
        st.markdown(f"{title} makes such a trade in training, and this run has it.")
    elif done := [run for run in runs if run.record.finished]:
        found = measured_outcome(view, c, ComparedRun(done[-1]))
        st.markdown(
            f"{title} ({escape_markdown(done[-1].folder.name)}): recall {_from_to(found.recall)}, "
            f"accuracy {_from_to(found.accuracy)}."
        )
    else:
        st.markdown(f"{title} makes such a trade in training.")
        if view.run.offers("training"):
            same = request_like(view.run, selection.source)
            request = replace(same, recipe="balanced", skip_test=True)
            offer_training("Train it", view, request, runs)


def trades(selection: Selection, view: OpenRun, seen: Observations, key: object, c: int) -> None:
    held = seen.held
    st.markdown("**A threshold is a trade,** and changes no ranking.", help=_CROSS_FITTED)
    found = view.cached_with_progress(
        ("trade", key, c),
        "Fitting a bonus",
        lambda _: trade(held.logits, held.labels, held.groups, c),
    )
    try:
        if found.bonus:
            _bonus(view, c, found)
        else:
            st.markdown("No bonus wins this class more recall than it takes from the others.")
        _balanced(selection, view, c)
    except UserError as error:
        st.caption(redact_paths(error))
