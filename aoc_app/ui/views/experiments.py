"""The Lab's experiments on the selected image."""

from typing import Any

import numpy as np
import streamlit as st
import torch

from aoc_app.analysis.equivariance import CHANGES, POSE_PARTS, pose_probe, superimpose, sweep
from aoc_app.analysis.routing import grids
from aoc_app.analysis.survey import class_means
from aoc_app.core.intervention import Intervention
from aoc_app.figures.branches import BRANCHES
from aoc_app.figures.charts import bars, chart, line
from aoc_app.figures.diagnosis import grouped
from aoc_app.figures.experiments import before_after, two_objects
from aoc_app.figures.gallery import portrait
from aoc_app.figures.marks import Subject
from aoc_app.figures.palette import ACCENT, GREY, WRONG
from aoc_app.inference.splits import split_logits
from aoc_app.models.base import erase
from aoc_app.models.registry import find_variant
from aoc_app.ui import loaders
from aoc_app.ui.selection import View
from aoc_app.ui.widgets import choose, choose_class, literal, plot, show

# Each intervention, and the part of a model that it needs.
_CHANGES = {
    "Branch off": "octaves",
    "Iterations": "iterations",
    "Uniform routing": "routing",
    "Silence a type": "routing",
    "Erase a patch": "routing",
    "Open a gate": "attention",
}


def changed_recall(view: View, change: Intervention) -> tuple[np.ndarray, np.ndarray]:
    """Each class's recall on the selected split, before and after."""
    after = view.slow(
        ("logits", view.split, change),
        f"Making the change on the whole {view.split} split",
        lambda report: split_logits(
            view.run, view.dataset, view.split, report=report, change=change
        ),
    )
    labels, count = view.part.labels, len(view.names)
    return (
        class_means(view.logits().argmax(1) == labels, labels, count),
        class_means(after.argmax(1) == labels, labels, count),
    )


def show_change(view: View, change: Intervention) -> None:
    image = view.image
    if change.erased:
        image = (
            erase(torch.tensor(image).movedim(-1, 0).float(), *change.erased)
            .movedim(0, -1)
            .byte()
            .numpy()
        )
    show(
        before_after(view.trace, loaders.trace(view.run, view.image, change), view.subject, image),
        "change",
        f"Amber is the support for {literal(view.names[view.subject.predicted])}, the first "
        "prediction. The weights stay as they were trained: only this pass is changed.",
    )


def _choose_change(view: View) -> Intervention:
    variant, size = find_variant(view.run.record.variant), len(view.image)
    kinds = [kind for kind, part in _CHANGES.items() if variant.has(part)]
    kind = choose("Change", kinds, f"change of {kinds}", label_visibility="collapsed")
    with st.container(horizontal=True, gap="medium"):
        if kind == "Branch off":
            return Intervention(branch_off=choose("Switch off", ["high", "low"], "branch"))
        if kind == "Iterations":
            trained = view.run.record.model.iterations
            return Intervention(
                iterations=st.slider(f"Iterations (trained with {trained})", 1, 5, 1, width=400)
            )
        if kind == "Silence a type":
            layers = grids(view.trace)
            layer = choose("Layer", list(layers), f"silenced of {list(layers)}")
            return Intervention(silenced=(layer, st.slider("Type", 0, layers[layer].types - 1)))
        if kind == "Erase a patch":
            top, left = (st.slider(name, 0, size - 1, size // 3) for name in ("Top", "Left"))
            return Intervention(erased=(top, left, st.slider("Side", 1, size, size // 3)))
        if kind == "Open a gate":
            return Intervention(
                open_gate=st.selectbox(
                    "Block", BRANCHES, format_func=BRANCHES.__getitem__, width=400
                )
            )
        st.caption("Every child stays shared equally among the parents, at every iteration.")
        return Intervention(uniform_routing=True)


def interventions(view: View) -> None:
    change = _choose_change(view)
    show_change(view, change)
    if st.button(f"Make this change on the whole {view.split} split"):
        st.session_state["changed split"] = change
    if st.session_state.get("changed split") == change:
        before, after = changed_recall(view, change)
        recalls = {"before": (before, GREY), "after": (after, WRONG)}
        figure = grouped(recalls, view.names, "Recall", xaxis_range=[0, 1])
        plot(figure, "changed recall", "A class whose bar shrinks depends on what was changed.")


def two_at_once(view: View) -> None:
    first = view.subject.predicted if view.label is None else view.label
    labels = view.part.labels
    others = [c for c in np.unique(labels).tolist() if c != first]
    if not others:
        st.info("This split has no image of another class.")
        return
    with st.container(horizontal=True):
        second = st.selectbox("Lay over it an image of", others, format_func=view.names.__getitem__)
        rows = np.flatnonzero(labels == second)
        row = rows[st.number_input("Which one", 1, len(rows)) - 1]
        apart = st.slider("Pixels apart", 0, len(view.image) // 2, len(view.image) // 4)
    images = [
        np.roll(image, shift, 1)
        for image, shift in (
            (view.image, -(apart // 2)),
            (view.part.images[row], apart - apart // 2),
        )
    ]
    both = superimpose(*images, on_black=view.dataset.info.phantoms)
    trace = loaders.trace(view.run, both)
    show(
        two_objects(
            trace,
            Subject(both, view.names, None, int(trace.logits.argmax())),
            images,
            [first, second],
        ),
        "two objects",
        f"Amber positions support {literal(view.names[first])} more, and blue ones "
        f"{literal(view.names[second])}. If routing separates the objects, each takes its own "
        "colour. The model was trained on single objects, so it may not.",
    )


def _probe(view: View, target: int) -> None:
    split = "val" if view.split == "train" else view.split
    scores = view.slow(
        ("probe", split, target),
        "Fitting the probes",
        lambda report: pose_probe(view.run.model, view.dataset, target, split, report),
    )
    series = [
        bars(name, POSE_PARTS, values, colour, text=[f"{v:.2f}" for v in values])
        for (name, values), colour in zip(scores.items(), (ACCENT, GREY), strict=True)
    ]
    plot(
        chart(series, f"R² on the {split} split", height=280),
        "probe",
        "A linear map is fitted on this class's training images, from the class capsule's pose or "
        "from the pooled convolutional features. 1 is the true pose, and 0 a guess.",
    )


def equivariance(view: View) -> None:
    subject = view.subject
    with st.container(horizontal=True, gap="medium"):
        change = choose("Change", list(CHANGES), "sweep")
        unit, amounts, neutral = CHANGES[change]
        amount = st.select_slider(
            unit[0].upper() + unit[1:] if unit[0].isascii() else unit, amounts.tolist(), neutral
        )
        first = subject.predicted if view.label is None else view.label
        target = choose_class("Class capsule", view.names, f"followed {first}", first, width=200)
    found = view.slow(
        ("sweep", view.image.tobytes(), change),
        "Sweeping",
        lambda _: sweep(view.run.model, view.image, change),
    )
    marker = {"type": "line", "x0": amount, "x1": amount, "yref": "paper", "y0": 0, "y1": 1}
    look: dict[str, Any] = {
        "shapes": [marker | {"line": {"color": GREY, "dash": "dot"}}],
        "height": 330,
    }
    left, middle, right = st.columns([2, 4, 5])
    with left:
        show(portrait(found.images[amounts.tolist().index(amount)]), "swept")
    with middle:
        moved = (found.poses - found.poses[amounts.tolist().index(neutral)])[:, target].T
        series = [
            line(f"entry {h}", amounts, entry, subject.colours[target], opacity=0.6)
            for h, entry in enumerate(moved)
        ]
        plot(
            chart(series, unit, "Change in the pose", showlegend=False, **look),
            "pose sweep",
            "A line for each entry of the pose. Equivariance: they move with the object.",
        )
    with right:
        series = [
            line(name, amounts, chances, colour)
            for name, chances, colour in zip(
                view.names, found.probabilities.T, subject.colours, strict=True
            )
        ]
        plot(
            chart(series, unit, "Probability", **look),
            "probability sweep",
            "Invariance: these stay level.",
        )
    if view.dataset.info.phantoms and st.toggle(
        "Can the true pose be read from the class capsule?"
    ):
        _probe(view, target)
