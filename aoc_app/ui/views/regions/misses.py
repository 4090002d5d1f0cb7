"""On Diagnosis: a class's missed images against its found ones, region by region."""

import streamlit as st

from aoc_app.analysis.regions.misses import class_misses, counted_labels, rivals
from aoc_app.core.errors import Lacking
from aoc_app.figures.regions.marks import cut_outs
from aoc_app.figures.regions.misses import misses_picture
from aoc_app.inference.regions import split_regions
from aoc_app.runs.region_names import region_names
from aoc_app.ui import controls, downloads
from aoc_app.ui.selection import OpenRun, select
from aoc_app.ui.state import Field
from aoc_app.ui.views.regions.one_image import naming_note
from aoc_app.ui.widgets import escape_markdown, open_tab, show

_SHOWN = 12


class _State:
    rival = Field(int, key="taken_for", lasts="run")
    region = Field(int, key="missed_region", lasts="run")


def _explain(row: int) -> None:
    select(split="val", index=row)
    open_tab("Explain")


def missed_by_region(view: OpenRun, c: int) -> None:
    run, dataset, names = view.run, view.dataset, region_names(view.run)
    regions = view.cached_with_progress(
        ("regions", "val"),
        "Finding the regions of the val split",
        lambda report: split_regions(run, dataset, "val", report),
    )
    taken = rivals(regions, counted_labels(run, dataset), c)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown("**Missed against found, region by region**", width="content")
        rival = None
        if len(taken) > 1:
            rival = controls.select(
                "Taken for",
                list(taken),
                _State.rival,
                format_func=lambda other: f"Taken for {view.names[other]} ({taken[other]:,})",
                label_visibility="collapsed",
                width=440,
            )
    try:
        misses = view.cached_with_progress(
            ("misses", c, rival), "Comparing", lambda _: class_misses(run, dataset, c, rival)
        )
    except Lacking as reason:
        st.caption(escape_markdown(reason))
        return
    st.markdown(escape_markdown(" ".join(misses.sentences(view.names, names))))
    region = _State.region.among(range(len(misses.regions)), misses.leading)
    reading = (
        "Validation images, with 95% intervals that allow for known patients or lesions. A miss "
        "has less evidence by definition, so look at how the gap is shared. A ring is the region's "
        "share of the gap between the two classes. Click a region for its cut-outs. "
        f"{naming_note(names)}"
    )
    show(misses_picture(misses, names, region), "misses by region", reading, _State.region.set)
    downloads.table("areas and colours of misses", misses.traits)
    sides = {"Missed": misses.missed, "Found": misses.found}
    rows = {title: misses.examples(region, side, _SHOWN) for title, side in sides.items()}
    notes = {int(r): f"{misses.margins[r, region]:+z.1f}" for some in rows.values() for r in some}
    show(
        cut_outs(dataset["val"].images, regions.assignment, region, rows, notes, across=_SHOWN),
        "cut-outs of misses",
        "Taken evenly from the region's lowest evidence to its highest, which stands under each. "
        "Click one to explain it.",
        _explain,
    )
