"""How children were assigned to parents on the selected image."""

from aoc_app.ui.needs import heading, need_view
from aoc_app.ui.shell import open_page
from aoc_app.ui.views import capsules, routing
from aoc_app.ui.widgets import tabs

view = need_view(open_page())
heading("Routing", view)
tabs(
    {
        "Assignments": lambda: routing.assignments(view),
        "Step through": lambda: routing.step_by_step(view),
        "Parse tree": lambda: capsules.tree(view),
        "Capsule types": lambda: capsules.types(view),
        "Agreement": lambda: capsules.agreement(view),
    }
)
