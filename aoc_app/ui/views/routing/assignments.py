"""One window's assignments, where a parent's children lie, and how decided the children are."""

from itertools import cycle

import streamlit as st

from aoc_app.analysis.routing import entropy, held_shares, percent
from aoc_app.analysis.survey import SAMPLE, entropy_by_class
from aoc_app.figures.palette import ACCENT, AMBER, GREY, WRONG
from aoc_app.figures.routing import assignments as figures
from aoc_app.ui import controls
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.audit import support_reading, trust_note
from aoc_app.ui.views.routing.focus import Focus, State, has_children, pick_window
from aoc_app.ui.widgets import escape_markdown, plot, show


class _State:
    all_windows = Field(bool, True)
    entropy = Field(bool, False)


def _entropy_charts(focus: Focus) -> None:
    view, (left, right) = focus.view, st.columns(2)
    layers = zip(view.trace.routing.items(), cycle((GREY, ACCENT, WRONG, AMBER)))
    with left:
        plot(
            figures.entropy_chart((name, entropy(one).numpy(), c) for (name, one), c in layers),
            "entropy",
            "This image, by layer. At 1 every child is shared equally; at 0 each has one parent.",
        )
    with right:
        by_class = view.cached_with_progress(
            ("entropy by class", view.split),
            "Tracing images of each class",
            lambda report: entropy_by_class(view.run.model, view.part, len(view.names), report),
        )[focus.layer]
        plot(
            figures.entropy_chart(zip(view.names, by_class, view.subject.colours, strict=True)),
            "entropy by class",
            f"The {focus.layer} layer by true class, over up to {SAMPLE} images of each.",
            of_image=False,
        )


def _pick_iteration(focus: Focus) -> int:
    """Counted from 0."""
    count = len(focus.routing.assignment)
    if count > 1:
        return (
            controls.choose("Iteration", range(1, count + 1), State.iteration, count, size="small")
            - 1
        )
    return 0


def _window(focus: Focus, iteration: int, window: int | None) -> None:
    view, routing = focus.view, focus.routing
    reading = ["Each column is a child, shared out among the rows. Click a row to map it below."]
    if iteration == 0 and routing.description.starts_uniform:
        reading.append("The first shares are equal.")
    if len(routing.assignment) < len(view.trace.routing["class"].assignment):
        reading.append("This layer stops early: later passes would not reach the classes in time.")
    if focus.layer == "class" and routing.description.readout:
        reading.append("The prediction is read from the classes' poses, and not from their shares.")
    where = view.trace, view.subject, focus.layer
    picture = figures.assignments(*where, focus.window, iteration, focus.parent)
    show(picture, "assignments", " ".join(reading), State.parent.set)
    name, last = escape_markdown(focus.parent_name(focus.parent)), len(routing.assignment) - 1
    held = percent(held_shares(view.trace, focus.layer, window, iteration)[focus.parent])
    weak = focus.layer == "class" and iteration == last and support_reading(view, focus.parent)
    reading = [
        f"Amber positions give {name} more support than the average position does.",
        weak or f"It holds {held} of the weight. A parent that holds less has a fainter map.",
    ]
    show(
        figures.support_maps(*where, focus.parent, window, iteration), "support", " ".join(reading)
    )
    trust_note(view, "support")


def assignments(view: OpenRun) -> None:
    focus, (left, right) = Focus(view), st.columns([19, 72])
    with left:
        pick_window(focus)
        if controls.toggle("Plot the entropy", _State.entropy, help="How undecided children are"):
            with right:
                _entropy_charts(focus)
            return
        iteration, several = _pick_iteration(focus), len(focus.wiring.windows) > 1
        everywhere = several and controls.toggle("Map all windows", _State.all_windows)
    with right:
        if has_children(focus):
            _window(focus, iteration, None if everywhere else focus.window)
