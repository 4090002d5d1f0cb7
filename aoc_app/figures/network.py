"""The whole network on one image. Each stage is a button that names its page."""

import numpy as np

from aoc_app.analysis.routing import grids, support
from aoc_app.analysis.spectra import strength
from aoc_app.core.trace import Trace
from aoc_app.figures.marks import Subject, class_bars, overlay, support_span, top_classes
from aoc_app.figures.picture import WIDE, Map, Picture
from aoc_app.metrics import softmax

_SIDE, _PITCH = 122, 162


def _heading(picture: Picture, title: str, detail: str, width: float = _SIDE) -> None:
    picture.text(width / 2 + 4, 12, title, "middle", bold=True)
    picture.text(width / 2 + 4, 29, detail, "middle", size=12, faint=True)


def _pair(picture: Picture, high: Map, low: Map, top: float) -> None:
    picture.heat(4, 40, 78, high, (0, top))
    picture.heat(74, 110, 52, low, (0, top))
    picture.text(86, 50, "high", size=12)
    picture.text(70, 152, "low", "end", size=12)


def _convolutions(picture: Picture, trace: Trace, subject: Subject) -> None:
    maps = {name: strength(branch.features) for name, branch in trace.branches.items()}
    maps |= {name: strength(stage) for name, stage in trace.stages.items()}
    top = max(float(values.max()) for name, values in maps.items() if name in trace.branches)
    gates = [trace.branches[name].spatial_attention for name in ("high1", "low1")]
    size, (channels, side, _) = len(subject.image), trace.stages["stem"].shape
    stages = [
        ("Pixels", f"{size}×{size}", "data"),
        (
            "Stem",
            f"{channels} maps, {side}×{side}"
            if 2 * side >= size
            else f"and stages, to {side}×{side}",
            "frequencies",
        ),
        ("Split", "fine and coarse", "frequencies"),
        ("Attention", "CBAM's spatial gates", "attention"),
        ("Exchange", "then gated again", "frequencies"),
        ("Merged", "plus the stem", "frequencies"),
    ]
    for i, (title, detail, page) in enumerate(stages):
        with picture.button(page, f"{title}: open {page.title()}", i * _PITCH, 0, _SIDE + 8, 166):
            _heading(picture, title, detail)
            if title == "Pixels":
                picture.image(4, 40, _SIDE, subject.image)
            elif title in ("Stem", "Merged"):
                picture.heat(4, 40, _SIDE, maps[title.lower()], (0, maps[title.lower()].max()))
            elif title != "Attention":
                stage = 1 if title == "Split" else 2
                _pair(picture, maps[f"high{stage}"], maps[f"low{stage}"], top)
            elif gates[0] is None or gates[1] is None:
                picture.text(65, 100, "none in this variant", "middle", size=13, faint=True)
            else:
                _pair(picture, gates[0].numpy(), gates[1].numpy(), 1)
        if i:
            picture.arrow(i * _PITCH - 28, 101, i * _PITCH - 4, 101)
    picture.numbers |= maps


def network(trace: Trace, subject: Subject) -> Picture:
    chances = softmax(trace.logits.numpy())
    classes = top_classes(chances, 7, subject.predicted, subject.label)
    row = 28 if max(len(subject.names[c]) for c in classes) > 18 else 21
    picture = Picture(WIDE, 200 + max(170, 48 + row * len(classes)), "The network on this image")
    _convolutions(picture, trace, subject)
    bend = f"M{5 * _PITCH + 65} 168V182H65V186"
    picture.add("path", d=bend, fill="none", stroke="currentColor", stroke_width=1.5, opacity=0.5)
    picture.arrow(65, 186, 65, 198)
    maps = support(trace, "class", subject.predicted)
    for i, (name, grid) in enumerate(grids(trace).items()):
        with picture.button("routing", f"{name}: open Routing", i * _PITCH, 198, _SIDE + 8, 166):
            _heading(
                picture,
                f"{name} capsules".capitalize(),
                f"{grid.types} types, {grid.side}×{grid.side}",
            )
            overlay(
                picture, 4, 40, _SIDE, subject.image, maps[name], support_span(maps[name]), grid
            )
        picture.arrow(i * _PITCH + 134, 299, (i + 1) * _PITCH - 4, 299)
    left = len(maps) * _PITCH
    width = min(WIDE - left, 520)
    columns = {"activation": 1 / (1 + np.exp(-trace.logits.numpy())), "probability": chances}
    with picture.button(
        "routing", "Class capsules: open Routing", left, 198, width, picture.height - 200
    ):
        picture.text(width / 2, 12, "Class capsules", "middle", bold=True)
        class_bars(picture, 0, 22, width, subject, columns, classes, row)
    picture.numbers |= columns | {f"support/{name}": values for name, values in maps.items()}
    return picture
