"""Pictures of experiments on one image: before and after, two objects, and attribution maps."""

from collections.abc import Sequence

import numpy as np

from aoc_app.analysis.routing import class_support, grids
from aoc_app.core.trace import Trace
from aoc_app.figures.marks import Subject, class_bars, overlay, support_span, top_classes
from aoc_app.figures.picture import WIDE, Map, Picture, Pixels
from aoc_app.metrics import softmax


def before_after(before: Trace, after: Trace, subject: Subject, changed: Pixels) -> Picture:
    traces = {"Before": before, "After": after}
    chances = {f"probability {k.lower()}": softmax(t.logits.numpy()) for k, t in traces.items()}
    classes = top_classes(
        chances["probability before"], 7, subject.label, int(after.logits.argmax())
    )
    picture = Picture(WIDE, max(228, 24 + 29 * len(classes)), "Before and after")
    maps = [class_support(trace, subject.predicted) for trace in traces.values()]
    span = support_span(*maps)
    for i, (title, image) in enumerate(zip(traces, (subject.image, changed), strict=True)):
        picture.text(i * 200 + 85, 10, title, "middle", bold=True)
        overlay(picture, i * 200, 22, 170, image, maps[i], span, grids(before)["primary"])
    picture.arrow(175, 107, 195, 107)
    picture.legend(125, 198, 120, span, "support, times the mean", "glow")
    class_bars(picture, 400, 0, 540, subject, chances, classes)
    picture.numbers = chances | {"support": np.array(maps)}
    return picture


def two_objects(
    trace: Trace, both: Subject, images: Sequence[Pixels], classes: Sequence[int]
) -> Picture:
    picture, chances = Picture(WIDE, 260, "Two objects at once"), softmax(trace.logits.numpy())
    for i, (image, c) in enumerate(zip(images, classes, strict=True)):
        picture.image(0, 24 + i * 102, 94, image, tip=both.names[c])
        picture.arrow(100, 71 + i * 102, 124, 100 + i * 44)
    picture.text(228, 10, "Both at once", "middle", bold=True)
    picture.image(130, 24, 196, both.image)
    first, second = (class_support(trace, c) for c in classes)
    lean = (first - second) / np.maximum(first + second, 1e-9)
    reach = max(float(np.nanmax(np.abs(lean))), 0.01)
    picture.text(448, 10, "Which class each position feeds", "middle", bold=True)
    overlay(
        picture,
        350,
        24,
        196,
        both.image,
        lean,
        (-reach, reach),
        grids(trace)["primary"],
        "two-way glow",
    )
    picture.legend(
        398, 228, 100, (-reach, reach), "second image's class … first image's", "two-way glow"
    )
    class_bars(
        picture, 580, 0, 360, both, {"probability": chances}, top_classes(chances, 7, *classes)
    )
    picture.numbers = {"lean": lean, "probabilities": chances}
    return picture


def attribution_maps(image: Pixels, maps: dict[str, Map]) -> Picture:
    """The maps have different units, so each has its own scale."""
    picture, side = Picture(WIDE, 200, "Attribution maps"), 142
    picture.text(side / 2, 10, "Image", "middle", bold=True)
    picture.image(0, 22, side, image)
    for i, (name, values) in enumerate(maps.items(), 1):
        x, reach = i * 159, float(np.quantile(np.abs(values), 0.995))
        signed, lowest = values.min() < 0, 1 if name == "Routing" else float(values.min())
        span, scale = ((-reach, reach), "two-way glow") if signed else ((lowest, reach), "glow")
        picture.text(x + side / 2, 10, name, "middle", bold=True)
        overlay(picture, x, 22, side, image, values, span, scale=scale)
        picture.legend(
            x + 40, 170, side - 80, span, "against … for" if signed else "less … more", scale
        )
    picture.numbers = dict(maps)
    return picture


def reconstructions(image: Pixels, drawn: Pixels, changed: Pixels) -> Picture:
    picture = Picture(WIDE, 196, "The image, and what the decoder draws")
    panels = {"Image": image, "Redrawn from the capsule": drawn, "With your changes": changed}
    for i, (title, pixels) in enumerate(panels.items()):
        picture.text(i * 210 + 85, 10, title, "middle", bold=True)
        picture.image(i * 210, 22, 170, pixels)
        if i:
            picture.arrow(i * 210 - 33, 107, i * 210 - 7, 107)
    picture.numbers = {"reconstruction": drawn, "changed": changed}
    return picture


def evidence(entries: Sequence[tuple[str, Trace, Subject]]) -> Picture:
    """A row for each titled image: its pixels, attention, routing map and probabilities."""
    picture, side = (
        Picture(WIDE, 22 + 140 * len(entries), "Attention and routing, side by side"),
        132,
    )
    maps = {
        i: class_support(trace, subject.predicted)
        for i, (_, trace, subject) in enumerate(entries)
        if trace.routing
    }
    gates = [trace.last_gate for _, trace, _ in entries]
    levels = [float(end) for gate in gates if gate is not None for end in gate.aminmax()]
    gate_span = min(levels, default=0), max(levels, default=1)
    for x, title in ((140, "Image"), (282, "CBAM's gate"), (424, "Routing")):
        picture.text(x + side / 2, 10, title, "middle", bold=True)
    for i, (title, trace, subject) in enumerate(entries):
        y, chances = 22 + 140 * i, softmax(trace.logits.numpy())
        picture.paragraph(0, y + side / 2, title, 130)
        picture.image(140, y, side, subject.image)
        if (gate := gates[i]) is None:
            picture.text(282 + side / 2, y + side / 2, "none", "middle", faint=True)
        else:
            overlay(picture, 282, y, side, subject.image, gate.numpy(), gate_span)
        if i in maps:
            span, grid = support_span(*maps.values()), grids(trace)["primary"]
            overlay(picture, 424, y, side, subject.image, maps[i], span, grid)
        else:
            picture.text(424 + side / 2, y + side / 2, "none", "middle", faint=True)
        class_bars(
            picture,
            570,
            y,
            370,
            subject,
            {"probability": chances},
            top_classes(chances, 3, subject.label),
            34,
        )
        picture.numbers[f"{i}/probabilities"] = chances
    picture.numbers |= {f"{i}/support": values for i, values in maps.items()}
    return picture
