"""How children were assigned to parents on the selected image."""

from functools import partial

import streamlit as st

from aoc_app.ui.needs import heading, need_open_run
from aoc_app.ui.shell import open_page
from aoc_app.ui.views.audit import audit_view
from aoc_app.ui.views.regions.one_image import regions_view
from aoc_app.ui.views.regions.one_region import region_view
from aoc_app.ui.views.routing.arithmetic import arithmetic
from aoc_app.ui.views.routing.assignments import assignments
from aoc_app.ui.views.routing.capsules import capsule_types
from aoc_app.ui.views.routing.stepper import stepper
from aoc_app.ui.views.routing.tree import tree
from aoc_app.ui.widgets import tabs

selection = open_page()
has_regions = selection.offers("regions")
view = need_open_run(selection, "regions" if has_regions else "routing")
about = view.trace.routing["regions" if has_regions else "class"].description
chapter = "dynamic" if about.kind == "dynamic" else "routing"
heading("Routing", view, "lesion" if has_regions else chapter)
if about.caveat:
    st.caption(about.caveat)
tabs(
    {
        "Regions": partial(regions_view, view) if has_regions else None,
        "One region": partial(region_view, view) if has_regions else None,
        "Assignments": None if has_regions else partial(assignments, view),
        "Step through": partial(stepper, view),
        "Arithmetic": partial(arithmetic, view),
        "Parse tree": None if has_regions else partial(tree, view),
        "Capsule types": partial(capsule_types, view) if view.run.offers("activations") else None,
        "Audit": partial(audit_view, view),
    }
)
