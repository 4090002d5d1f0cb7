"""One class on one screen: what would help it, why it fails, and what a threshold would trade."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import streamlit as st

from aoc_app.analysis.failures.causes.base import Cause
from aoc_app.analysis.failures.diagnosis import GOAL, Diagnosis, diagnose_class, observe, weakest
from aoc_app.analysis.failures.observations import Observations
from aoc_app.analysis.failures.other_runs import other_runs
from aoc_app.figures.failures import diagnosis as figures
from aoc_app.runs.collection.related import folds_of
from aoc_app.ui import controls, downloads
from aoc_app.ui.selection import OpenRun, Pinned, Selection
from aoc_app.ui.state import Field
from aoc_app.ui.views.failures.next_steps import next_step, open_images, open_rows
from aoc_app.ui.views.failures.trade import trades
from aoc_app.ui.views.failures.trials import trials
from aoc_app.ui.views.failures.type_usage import types_by_class
from aoc_app.ui.views.regions.misses import missed_by_region
from aoc_app.ui.views.regions.shortcuts import shortcuts
from aoc_app.ui.widgets import escape_markdown, plot, show


class _State:
    goal = Field(float, GOAL)
    cause = Field(str, lasts="run")
    more = Field(str)


def observations(selection: Selection, view: OpenRun) -> tuple[Observations, object]:
    """With a key that changes when a set of folds has finished."""
    folds = [fold.name for fold in folds_of(view.run, selection.runs)]
    others = [other.name for other in other_runs(view.run, selection.runs)]
    key = view.run.name, *folds, *others, *view.dataset.metadata("val")
    seen = view.cached_with_progress(
        ("observations", key),
        "Running the model on training and validation images",
        lambda report: observe(view.run, view.dataset, report),
    )
    return seen, key


def _pin(c: int | None) -> None:
    Pinned.pin.set(c)
    _State.cause.set(None)


def _picture(view: OpenRun, name: str, cause: Cause) -> None:
    drawn, key, reading = cause.drawn, f"evidence for {cause.cause}", cause.reading
    match cause.picture:
        case "examples":
            show(figures.side_by_side(view.dataset, drawn), key, reading)
        case "trade-off":
            plot(figures.trade_off(drawn, name, cause.figures["bonus"]), key, reading, table=drawn)
        case "margins":
            rule = "The model gives an image to this class where its margin is above 0."
            plot(figures.margins(drawn, name), key, f"{rule} {reading}", table=drawn)
        case "recalls":
            plot(figures.recalls(drawn), key, reading, table=drawn)


def _evidence(view: OpenRun, found: Diagnosis, cause: Cause) -> None:
    _picture(view, found.name, cause)
    st.caption("The causes are associations, not proof.")


def _images_buttons(found: Diagnosis, cause: Cause) -> None:
    """A working set lies in one split, so each split that holds some of them gets a button."""
    look: dict[str, Any] = {"type": "tertiary", "icon": ":material/image_search:"}
    for split, rows in cause.images.groupby("split")["index"]:
        shown = cause, split, f"behind “{cause.title}” for {found.name}", "loss"
        label = f"The {len(rows):,} {split} images behind it"
        st.button(label, on_click=open_images, args=shown, **look)
    if misses := found.shared_misses:
        label, title = f"{len(misses):,} that every run misses", f"of {found.name} that all miss"
        shared = misses, "val", title, "loss"
        st.button(label, help=found.shared, on_click=open_rows, args=shared, **look)


def _causes(selection: Selection, view: OpenRun, c: int, found: Diagnosis) -> Cause:
    causes = {cause.cause: cause for cause in found.causes}
    places = {one.cause: f"{place}. {one.title}" for place, one in enumerate(found.causes, 1)}
    look: dict[str, Any] = {"format_func": places.get, "label_visibility": "collapsed"}
    cause = causes[controls.choose("Cause", list(causes), _State.cause, **look)]
    certainty = f"**{cause.certainty.capitalize()}.** " if cause.cause != "unknown" else ""
    st.markdown(f"{certainty}{escape_markdown(cause.evidence)} *{escape_markdown(cause.advice)}*")
    with st.container(horizontal=True, vertical_alignment="center"):
        next_step(selection, view, c, cause)
        _images_buttons(found, cause)
    return cause


def _capsule_types(view: OpenRun) -> None:
    downloads.about(**view.images.about)
    types_by_class(view)


def _more(views: Mapping[str, Callable[[], None] | None], notes: str) -> None:
    """None is open at first, since each takes a screen of its own and some take seconds."""
    shown = [name for name, draw in views.items() if draw]
    opened = _State.more.among(shown, None)
    with st.container(key="more", horizontal=True, vertical_alignment="center"):
        if shown:
            look = {"options": shown, "label_visibility": "collapsed"}
            controls.bound(st.pills, "control more", opened, _State.more.set, "More", **look)
        st.caption("The test split is never used here.", width="content")
        with st.popover("Notes", type="tertiary", icon=":material/info:"):
            st.caption(escape_markdown(notes))
    if opened and (draw := views[opened]):
        draw()


def diagnosis(selection: Selection, view: OpenRun) -> None:
    downloads.about(split=None, image=None)
    seen, key = observations(selection, view)
    downloads.about(**seen.about)
    with st.container(key="diagnosis"):
        first, second, third = st.columns([3.8, 1.6, 5], vertical_alignment="bottom")
        with first:
            hint = "The weakest, until you pick one. Your pick stays pinned, also on Metrics."
            c = controls.select_class(
                "Class", view.names, Pinned.pin, weakest(seen), on_change=_pin, help=hint
            )
        with second:
            goal = controls.slider("Recall that you need", 0.05, 0.99, _State.goal, step=0.01)
        found = view.cached_with_progress(
            ("diagnosis", key, c, goal), "Diagnosing", lambda _: diagnose_class(seen, c, goal)
        )
        third.markdown(escape_markdown(found.summary))
        above, cause = st.container(), None
        if found.causes:
            left, right = st.columns([3, 2], gap="xsmall", border=True)
            with left:
                cause = _causes(selection, view, c, found)
            with right:
                trades(selection, view, seen, key, c)
        with above:  # drawn last, since it takes longest
            wants_folds = bool(cause and cause.step == "folds")
            warned = trials(selection, view, c, wants_folds, partial(_State.more.set, "Shortcuts"))
    held = "validation" if seen.out_of_fold is None else "validation and out-of-fold training"
    notes = [
        f"The held-out images are the {held} ones.",
        *(seen.images.notes if seen.images else []),
        *found.missing,
    ]
    offers = view.run.offers
    views = {
        "The cause's evidence": partial(_evidence, view, found, cause) if cause else None,
        "Misses by region": partial(missed_by_region, view, c) if offers("regions") else None,
        "Shortcuts": partial(shortcuts, selection, view) if warned else None,
        "Capsule types": partial(_capsule_types, view) if offers("activations") else None,
    }
    _more(views, " ".join(notes))
