"""Routing as an animation, in one window."""

from functools import partial

import streamlit as st

from aoc_app.figures.routing.stepper import MOST_DOTS, step_through, steps_of
from aoc_app.metrics import softmax
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.views.routing.focus import Focus, State, has_children, pick_window
from aoc_app.ui.widgets import open_tab, show

_PANELS = 3


def _parents(focus: Focus) -> dict[int, tuple[str, str]]:
    """The leading parents, with room made for the chosen one and for the true class."""
    subject, classes = focus.view.subject, focus.layer == "class"
    ranked = focus.ranked
    wanted = {ranked[0], focus.parent, subject.label if classes else None}
    shown = sorted(ranked, key=lambda parent: parent not in wanted)[:_PANELS]
    return {
        parent: (focus.parent_name(parent), focus.parent_colour(parent))
        for parent in sorted(shown, key=ranked.index)
    }


def _reading(focus: Focus) -> str:
    routing = focus.routing
    lines = [
        "A dot is a child's vote, in a stronger colour the more of the child is assigned here."
    ]
    if not routing.description.has_weights:
        lines.append("A child votes with its own pose, so every panel has the same dots.")
    elif routing.has_activations:
        lines.append("Active children are larger.")
    if routing.variance is None:
        lines.append("The arrow is the parent's output.")
    else:
        lines.append("The ellipse is the parent's Gaussian at 2σ.")
    if focus.layer == "class" and routing.description.readout:
        lines.append("The prediction is read from that in the last step, and not from the shares.")
    lines.append("Point at a dot to find its child in each panel, or click for its arithmetic.")
    if len(focus.children) > MOST_DOTS:
        which = "most active" if routing.has_activations else "evenly spread"
        lines.append(f"Only the {MOST_DOTS} {which} are drawn.")
    if routing.votes_by_iteration is not None:
        lines.append("Votes can change between iterations: these are the last.")
    return " ".join(lines)


def _open_arithmetic(focus: Focus, vote: list[int]) -> None:
    """At the iteration that was in view."""
    step = steps_of(focus.routing, of_classes=focus.layer == "class")[State.frame.value]
    State.iteration.set((step.assignment or 0) + 1)
    State.child.set(vote[0])
    State.parent.set(vote[1])
    open_tab("Arithmetic")


def stepper(view: OpenRun) -> None:
    focus, (left, right) = Focus(view), st.columns([19, 72])
    with left:
        pick_window(focus)
    with right:
        if has_children(focus):
            answer = softmax(view.trace.logits.numpy()) if focus.layer == "class" else None
            picture = step_through(focus.routing, focus.window, _parents(focus), answer)
            on_pick = partial(_open_arithmetic, focus)
            show(picture, "steps", _reading(focus), on_pick, frame=State.frame)
    if (description := focus.routing.description).equations:
        with st.expander("The parent's equations"):
            for equation in description.equations:
                st.latex(equation)
            st.caption(description.equations_note)
