"""Change one forward pass, and see what the prediction does."""

from typing import Literal

import pandas as pd
import streamlit as st
import torch

from aoc_app.analysis.features.interventions import class_changes, largest_changes
from aoc_app.analysis.routing import grids
from aoc_app.analysis.scores.intervals import scored_predictions
from aoc_app.core.intervention import Intervention
from aoc_app.core.progress import ProgressCallback
from aoc_app.figures.features.branches import BRANCHES
from aoc_app.figures.features.interventions import before_after, changed_scores
from aoc_app.inference.splits import split_logits
from aoc_app.models.base import erase
from aoc_app.models.registry import find_variant
from aoc_app.ui import controls, loaders
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.audit import support_reading, trust_note
from aoc_app.ui.widgets import escape_markdown, plot, show

# Each intervention, and the part of a model that it needs besides a routing.
_NEEDS = {
    "Branch off": "octaves",
    "Iterations": "iterations",
    "Uniform routing": "model",
    "Silence a type": "routing",
    "Erase a patch": "model",
    "Open a gate": "attention",
}
_READINGS = {
    "AUC": "Ranking, with any shift of the logits taken out. A bar that shrinks is lost evidence.",
    "recall": "Decisions. These also move when the logits merely shift, and nothing is lost.",
}


class Interventions:
    change = Field(str, lasts="always", clears=["whole"])
    branch = Field(str)
    iterations = Field(int, 1)
    layer = Field(str, clears=["type"])
    type = Field(int, 0)
    top, left, side = Field(int), Field(int), Field(int)
    gate = Field(str)
    whole = Field(bool, False, lasts="run")  # whether the whole split is scored too


def whole_split(view: OpenRun, intervention: Intervention) -> None:
    """Each class's AUC, and then its recall, before and after."""

    def measure(report: ProgressCallback) -> pd.DataFrame:
        after = split_logits(
            view.run, view.dataset, view.split, report=report, intervention=intervention
        )
        before, labels, groups = scored_predictions(view.images, view.dataset, view.logits())
        return class_changes(before, after[view.images.rows], labels, groups, view.names)

    table = view.cached_with_progress(
        ("class changes", view.split, intervention),
        f"Making the change on the whole {view.split} split",
        measure,
    )
    st.markdown(escape_markdown(largest_changes(table)))
    for (score, reading), column in zip(_READINGS.items(), st.columns(2), strict=True):
        with column:
            key = f"changed {score}"
            plot(changed_scores(table, score), key, reading, table=table, of_image=False)


def show_intervention(view: OpenRun, intervention: Intervention) -> None:
    image = view.image
    if intervention.erased:
        image = (
            erase(torch.tensor(image).movedim(-1, 0).float(), *intervention.erased)
            .movedim(0, -1)
            .byte()
            .numpy()
        )
    name = escape_markdown(view.names[view.subject.predicted])
    drawn = f"Amber is the support for {name}, the first prediction."
    if view.run.offers("regions"):
        drawn = "A region is outlined where it leads."
    show(
        before_after(
            view.trace, loaders.trace(view.run, view.image, intervention), view.subject, image
        ),
        "change",
        f"{drawn} The weights stay as they were trained: only this pass is changed. "
        + support_reading(view),
    )


def _choose_intervention(view: OpenRun) -> Intervention:
    variant, size, state = find_variant(view.run.record.variant), len(view.image), Interventions
    kinds = [kind for kind, part in _NEEDS.items() if variant.has(part)]
    kind = controls.choose("Change", kinds, state.change, label_visibility="collapsed")
    if _NEEDS[kind] in ("octaves", "attention") and (count := view.trace.octave_count) > 1:
        st.caption(f"This changes the last of the {count} AOC layers.")
    with st.container(horizontal=True, gap="medium"):
        if kind == "Branch off":
            branches: list[Literal["high", "low"]] = ["high", "low"]
            return Intervention(branch_off=controls.choose("Switch off", branches, state.branch))
        if kind == "Iterations":
            trained = view.run.record.model.iterations
            label, most = f"Iterations (trained with {trained})", max(5, trained)
            return Intervention(
                iterations=controls.slider(label, 1, most, state.iterations, width=400)
            )
        if kind == "Silence a type":
            layers = grids(view.trace)
            layer = controls.choose("Layer", list(layers), state.layer)
            silenced = controls.slider("Type", 0, layers[layer].types - 1, state.type)
            return Intervention(silenced=(layer, silenced))
        if kind == "Erase a patch":
            top = controls.slider("Top", 0, size - 1, state.top, size // 3)
            left = controls.slider("Left", 0, size - 1, state.left, size // 3)
            side = controls.slider("Side", 1, size, state.side, size // 3)
            return Intervention(erased=(top, left, side))
        if kind == "Open a gate":
            title = BRANCHES.__getitem__
            gate = controls.select(
                "Block", list(BRANCHES), state.gate, format_func=title, width=400
            )
            return Intervention(open_gate=gate)
        st.caption("Every child stays shared equally among the parents, at every iteration.")
        return Intervention(uniform_routing=True)


def interventions(view: OpenRun) -> None:
    intervention = _choose_intervention(view)
    show_intervention(view, intervention)
    trust_note(view, "regions" if view.run.offers("regions") else "support")
    if controls.toggle(f"Make this change on the whole {view.split} split", Interventions.whole):
        whole_split(view, intervention)
