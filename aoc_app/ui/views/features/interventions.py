"""Change one forward pass, and see what the prediction does."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal, TypeVar

import pandas as pd
import streamlit as st
import torch

from aoc_app.analysis.features import strongest
from aoc_app.analysis.features.interventions import class_changes, largest_changes
from aoc_app.analysis.routing import grids
from aoc_app.analysis.scores.intervals import scored_predictions
from aoc_app.core.intervention import Intervention
from aoc_app.core.progress import ProgressCallback
from aoc_app.figures.features.branches import BRANCHES
from aoc_app.figures.features.interventions import before_after, changed_scores
from aoc_app.inference.logits import trace_image
from aoc_app.inference.splits import split_logits
from aoc_app.models.base import erase
from aoc_app.models.registry import find_variant
from aoc_app.ui import controls, loaders
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.audit import support_reading, trust_note
from aoc_app.ui.widgets import escape_markdown, plot, show

T = TypeVar("T")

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
    iterations = Field(int)
    layer = Field(str, clears=["type"])
    type: Field[tuple[int, ...] | None] = Field(tuple[int, ...], None)
    top, left, side = Field(int), Field(int), Field(int)
    gate: Field[tuple[str, ...] | None] = Field(tuple[str, ...], None)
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
    after = loaders.trace(view.run, view.image, intervention)
    moved = strongest.change(view.trace.logits.numpy(), after.logits.numpy())
    unmoved = "**No probability moves by as much as 0.01.** " if moved < 0.01 else ""
    show(
        before_after(view.trace, after, view.subject, image),
        "change",
        f"{unmoved}{drawn} The weights stay as they were trained: only this pass is changed. "
        + support_reading(view),
    )


def _searched(view: OpenRun, key: object, search: Callable[[strongest.LogitsUnder], T]) -> T:
    def logits_under(intervention: Intervention) -> strongest.ImageLogits:
        return trace_image(view.run.model, view.image, intervention).logits.numpy()

    return view.cached_with_progress(
        ("strongest change", key, view.image.tobytes()),
        "Finding the setting that changes this image most",
        lambda _: search(logits_under),
    )


def _strongest(view: OpenRun, name: str, settings: Sequence[Any]) -> Any:
    """Of these values for a field of `Intervention`, the one that changes this image most."""
    candidates = [Intervention(**{name: setting}) for setting in settings]
    order = _searched(view, name, lambda under: strongest.strongest_first(under, candidates))
    return settings[order[0]]


def _choose_several(
    view: OpenRun,
    label: str,
    parts: Sequence[T],
    field: Field[tuple[T, ...] | None],
    changing: Callable[[tuple[T, ...]], Intervention],
    **more: Any,
) -> Intervention:
    chosen = field.value
    if chosen is None or not set(chosen) <= set(parts):
        search = partial(strongest.enough_to_see, parts=parts, changing=changing)
        chosen = _searched(view, changing(tuple(parts)), search)
    controls.bound(
        st.pills,
        f"control {field.key}",
        list(chosen),
        lambda picked: field.set(tuple(sorted(picked))),
        label,
        options=parts,
        selection_mode="multi",
        help="It opens on as many as it takes to change this image's prediction plainly.",
        **more,
    )
    return changing(chosen)


def _choose_intervention(view: OpenRun) -> Intervention:
    """A setting that the address leaves open is the one that changes this image most."""
    variant, size, state = find_variant(view.run.record.variant), len(view.image), Interventions
    kinds = [kind for kind, part in _NEEDS.items() if variant.has(part)]
    kind = controls.choose("Change", kinds, state.change, label_visibility="collapsed")
    if _NEEDS[kind] in ("octaves", "attention") and (count := view.trace.octave_count) > 1:
        st.caption(f"This changes the last of the {count} AOC layers.")
    with st.container(horizontal=True, gap="medium"):
        if kind == "Branch off":
            branches: list[Literal["high", "low"]] = ["high", "low"]
            start = _strongest(view, "branch_off", branches)
            return Intervention(
                branch_off=controls.choose("Switch off", branches, state.branch, start)
            )
        if kind == "Iterations":
            trained = view.run.record.model.iterations
            label, most = f"Iterations (trained with {trained})", max(5, trained)
            start = _strongest(view, "iterations", [1, most])
            return Intervention(
                iterations=controls.slider(label, 1, most, state.iterations, start, width=400)
            )
        if kind == "Silence a type":
            layers = grids(view.trace)
            layer = controls.choose("Layer", list(layers), state.layer)
            return _choose_several(
                view,
                "Silent types",
                range(layers[layer].types),
                state.type,
                lambda types: Intervention(silenced=(layer, types)),
            )
        if kind == "Erase a patch":
            top, left, side = _strongest(view, "erased", strongest.patches(size))
            top = controls.slider("Top", 0, size - 1, state.top, top)
            left = controls.slider("Left", 0, size - 1, state.left, left)
            side = controls.slider("Side", 1, size, state.side, side)
            return Intervention(erased=(top, left, side))
        if kind == "Open a gate":
            return _choose_several(
                view,
                "Open blocks",
                list(BRANCHES),
                state.gate,
                lambda gates: Intervention(open_gate=gates),
                format_func=BRANCHES.__getitem__,
            )
        st.caption("Every child stays shared equally among the parents, at every iteration.")
        return Intervention(uniform_routing=True)


def interventions(view: OpenRun) -> None:
    intervention = _choose_intervention(view)
    show_intervention(view, intervention)
    trust_note(view, "regions" if view.run.offers("regions") else "support")
    if controls.toggle(f"Make this change on the whole {view.split} split", Interventions.whole):
        whole_split(view, intervention)
