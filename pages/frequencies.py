"""The octave layer's high and low branches."""

import torch

from aoc_app.analysis.features.spectra import spectrum
from aoc_app.figures.features.branches import channels, exchange, spectra
from aoc_app.ui import controls
from aoc_app.ui.needs import heading, need_open_run
from aoc_app.ui.shell import open_page
from aoc_app.ui.state import Field
from aoc_app.ui.views.features.octaves import pick_octave
from aoc_app.ui.widgets import show, tabs

view = need_open_run(open_page(), "octaves")
heading("Frequencies", view, "octave")
trace = view.trace.at_octave(pick_octave(view))


class Channels:
    stage = Field(int)


def summary() -> None:
    show(
        exchange(trace, view.image),
        "exchange",
        "Each branch becomes the sum of a path from itself and a path from the other; the "
        "percentages are each path's share of the power that arrives.",
    )
    maps = {name: branch.features for name, branch in trace.branches.items()}
    maps["image"] = torch.tensor(view.image).permute(2, 0, 1)
    show(
        spectra({name: spectrum(values) for name, values in maps.items()}),
        "spectra",
        "If “low” really is low, its curves lie to the left of “high”. Part of that is forced: "
        "a grid of n cells cannot hold more than n/2 cycles along an axis.",
    )


def by_channel() -> None:
    stages = {1: "Before the exchange", 2: "After the exchange"}
    stage = controls.choose(
        "Stage", list(stages), Channels.stage, format_func=stages.get, label_visibility="collapsed"
    )
    reading = "Each tile is one channel's response over the image. All share one colour scale."
    show(channels(trace, stage), "channels", reading)


tabs({"Summary": summary, "By channel": by_channel})
