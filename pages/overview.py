"""The whole network on the selected image."""

import streamlit as st

from aoc_app.data.catalogue import find_entry
from aoc_app.figures.network import network
from aoc_app.models.registry import find_variant
from aoc_app.runs.region_names import region_names
from aoc_app.ui import navigation
from aoc_app.ui.needs import heading, need_open_run
from aoc_app.ui.shell import open_page
from aoc_app.ui.views.audit import support_reading, trust_note
from aoc_app.ui.views.regions.one_image import SHOWCASE
from aoc_app.ui.widgets import escape_markdown, show

view = need_open_run(open_page(), "model")
is_trained = view.run.offers("training")
variant = view.run.record.variant if is_trained else "a combined run"
heading(f"Inside {'AOC-Caps' if variant == 'aoc-caps' else escape_markdown(variant)}", view)
reading = [
    "Follow the arrows, and click any stage to open it. In the first stages, brighter is a "
    "stronger response."
]
if has_regions := view.run.offers("regions"):
    reading.append(
        "Below, the regions are found from the pixels, and each reads the merged features under it."
    )
elif view.trace.routing:
    reading.append("Amber marks the capsules that routing passed on to the predicted class.")
    reading.append(support_reading(view))
if (count := view.trace.octave_count) > 1:
    reading.append(f"Split to Merged show the last of the {count} AOC layers.")
if not is_trained:
    reading.append(escape_markdown(view.run.kind.notes[0]))
elif variant != "aoc-caps":
    reading.append(escape_markdown(find_variant(variant).summary))
show(
    network(view.trace, view.subject, region_names(view.run)),
    "network",
    " ".join(reading),
    lambda link: navigation.go(link[0], **link[1]),
)
trust_note(view, "regions" if has_regions else "support")
with st.container(horizontal=True):
    if has_showcase := find_entry("dermamnist").present and not has_regions:
        st.button(
            "See routing on a skin lesion",
            type="primary",
            icon=":material/visibility:",
            on_click=navigation.go,
            args=["routing"],
            kwargs=SHOWCASE,
        )
    st.button(
        "Learn routing",
        type="secondary" if has_showcase else "primary",
        icon=":material/school:",
        on_click=navigation.go,
        args=["lab"],
        kwargs={"chapter": "routing"},
    )
    st.button(
        "Why do rare classes fail?",
        icon=":material/troubleshoot:",
        on_click=navigation.go,
        args=["failures"],
    )
