"""Regions that may be shortcuts, for the user to judge, and a retraining without one."""

from dataclasses import replace

import streamlit as st

from aoc_app.analysis.regions.lending import lender_of
from aoc_app.analysis.regions.shortcuts import Pointed, point_out
from aoc_app.core.access import read_only
from aoc_app.core.devices import device_type
from aoc_app.core.errors import UserError
from aoc_app.figures.regions.marks import cut_outs
from aoc_app.jobs import queue
from aoc_app.jobs.estimate import estimate_run
from aoc_app.runs.creating.request import request_like
from aoc_app.runs.region_names import region_names
from aoc_app.ui import controls, loaders, navigation
from aoc_app.ui.selection import OpenRun, Selection
from aoc_app.ui.state import Field
from aoc_app.ui.widgets import complain, escape_markdown, show


class _State:
    region = Field(int, key="shortcut", lasts="run")


def _retrain(selection: Selection, found: Pointed, region: int) -> None:
    request = request_like(found.run, selection.source)
    earlier = request.without_region if request.regions_from == found.lender.name else ()
    request = replace(request, without_region=(*earlier, region), regions_from=found.lender.name)
    time = estimate_run(found.run.record, device_type("auto"))
    if st.button("Retrain with it painted over", help=f"It takes {time}."):
        queue.submit(request)
        navigation.go("train")
        st.rerun()


def shortcuts(selection: Selection, view: OpenRun) -> None:
    """Whichever class is in hand."""
    if not (lender := lender_of(view.run, view.dataset)):
        return
    lender = loaders.shared(lender)
    found = view.cached_with_progress(
        ("shortcuts", view.run.name, lender.name, lender.digest),
        "Looking for shortcuts",
        lambda report: point_out(view.run, lender, view.dataset, report),
    )
    whose = "" if lender == view.run else f" The regions are those of {lender.name}."
    if not found.shortcuts:
        st.caption(escape_markdown(f"No region is both relied on and one class's alone.{whose}"))
        return
    names, by_region = region_names(lender), {one.region: one for one in found.shortcuts}
    titles = {r: f"{names.numbered(r)}, in {view.names[by_region[r].label]}" for r in by_region}
    st.markdown("**A shortcut, or a true sign?**")
    region = controls.choose(
        "Region",
        list(titles),
        _State.region,
        format_func=lambda r: escape_markdown(titles[r]),
        label_visibility="collapsed",
    )
    one = by_region[region]
    st.markdown(escape_markdown(one.text(view.names)))
    rows = {"From the most relied on to the least": one.examples}
    show(
        cut_outs(found.images, found.outlines, region, rows),
        "shortcut",
        "Ink, a ruler or a dark corner is a shortcut, which new images may have on any class. "
        "A true sign of the disease gives the same figures, so judge by these cut-outs. They are "
        f"of training and validation images.{escape_markdown(whose)}",
    )
    if not read_only():
        try:
            if view.run.offers("training"):
                _retrain(selection, found, one.region)
        except UserError as error:
            complain(error)
        st.caption(
            "If it is a shortcut, keep the trial that paints it over, and expect lower scores on "
            "images that still give the class away. "
            "The gain shows on images from elsewhere. Painting cannot bring back what the model "
            "never learned of this class: that takes retraining."
        )
