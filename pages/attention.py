"""CBAM's gates, and whether they explain the prediction."""

from functools import partial

from aoc_app.ui.needs import explain_lack, heading, need_open_run
from aoc_app.ui.shell import open_page
from aoc_app.ui.views.attribution import attributions
from aoc_app.ui.views.features.gates import cbam_blocks
from aoc_app.ui.views.features.octaves import pick_octave
from aoc_app.ui.widgets import tabs

selection = open_page()
has_gates = selection.offers("attention")
if selection.run:
    need_open_run(selection, "model")
if selection.view:
    heading("Attention", selection.view, "cbam")
if not has_gates:
    explain_lack(selection, "attention")  # before any offer to train it
view = need_open_run(selection)
layer = pick_octave(view) if has_gates else -1

tabs(
    {
        "Gates": partial(cbam_blocks, view, layer) if has_gates else None,
        "Is attention an explanation?": partial(attributions, view, layer),
    }
)
