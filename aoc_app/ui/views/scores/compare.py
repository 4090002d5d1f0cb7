"""Runs on the same images: choosing them, and two of them image by image."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import streamlit as st

from aoc_app.analysis.scores.compare import (
    ComparedRun,
    Families,
    SharedImages,
    family_name,
    group_by_setting,
    leak_notes,
    relabelled,
    shared_images,
)
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.core.access import read_only
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.catalogue import entry_of
from aoc_app.figures.failures.evidence import evidence
from aoc_app.figures.network import network
from aoc_app.runs.provenance import provenance
from aoc_app.runs.run import Run
from aoc_app.runs.saved_rules import rule_names
from aoc_app.runs.scored import FITTED_HERE
from aoc_app.ui import controls, downloads, loaders, navigation
from aoc_app.ui.needs import need_open_run
from aoc_app.ui.selection import UPLOAD, OpenRun, Selection, read_upload
from aoc_app.ui.state import Field
from aoc_app.ui.views.audit import support_reading, trust_note
from aoc_app.ui.views.galleries import paged_gallery
from aoc_app.ui.views.scores.summary import images_note
from aoc_app.ui.widgets import complain, escape_markdown, show
from aoc_app.ui.working_set import WorkingSet


class Comparison:
    against = Field(str)
    also = Field(tuple[str, ...], ())
    baseline = Field(str)
    unleaked = Field(bool, False)
    changed_class = Field(int)
    score = Field(str, lasts="always")


class Pair(NamedTuple):
    """Runs A and B on the images that all the chosen runs share."""

    first: OpenRun
    entries: tuple[ComparedRun, ComparedRun]
    shared: SharedImages
    families: Families  # A's, B's and the others', each with its seeds and folds
    notes: list[str]  # on the images

    def open(self, entry: ComparedRun) -> OpenRun:
        """On its own copy of the images. The index is -1 where that lacks the selected one."""
        copy, rows, first = self.shared.copies[entry.run.name], self.shared.images.rows, self.first
        dataset = relabelled(copy.dataset, first.split, copy.rows[rows], first.part.labels[rows])
        view = OpenRun(
            entry.run, dataset, first.split, int(copy.rows[first.index]), rule=entry.saved_rule
        )
        if first.upload is not None and entry.run.offers("new images"):
            view.upload = read_upload(st.session_state[UPLOAD], entry.run)
        elif first.upload is not None:
            view.index = -1
        return view

    def predictions(self, entry: ComparedRun) -> Predictions:
        return self.shared.predictions(entry.run, self.open(entry).logits())


def _histories(pair: Pair) -> None:
    runs = [entry.run for entry in pair.entries]
    a, b = map(provenance, runs)
    notes = [f"**{k}:** {escape_markdown(p.text)}" for k, p in (("A", a), ("B", b)) if p.notes]
    notes = notes[:1] if runs[0] == runs[1] else notes
    warnings = list(map(escape_markdown, pair.shared.warnings))
    if a.steps != b.steps and all(run.offers("training") for run in runs):
        warnings.append(f"Their budgets differ: A took {a.steps:,} steps, and B {b.steps:,}.")
    rest = [escape_markdown(note) for note in pair.notes if note not in pair.shared.warnings]
    images_note(pair.shared.images, rest + notes, " ".join(warnings))


def _comparable(selection: Selection, first: Run) -> dict[str, ComparedRun]:
    """The runs of its dataset, those of datasets that may share its images, and their rules."""

    def related_to(data: DataInfo) -> bool:
        if (theirs := entry_of(data.source)) and (ours := entry_of(own.source)):
            return theirs.family == ours.family
        return data.class_names == own.class_names

    own = first.record.data
    related = [run for run in selection.usable if related_to(run.record.data)]
    related.sort(key=lambda run: run.record.created, reverse=True)
    same = selection.runs_of(selection.source)
    same.sort(key=lambda run: run.offers("model"))  # an outside model is the usual baseline
    same.sort(key=lambda run: bool(run.kind.extra_inputs))  # no fair baseline
    runs = [loaders.shared(run).keeping_leaked(first.keep_leaked) for run in same + related]
    ruled = [ComparedRun(run, rule) for run in runs for rule in rule_names(run)]
    return {entry.name: entry for entry in [*map(ComparedRun, runs), *ruled]}


def _families(chosen: list[ComparedRun], known: dict[str, ComparedRun]) -> Families:
    """Two seeds that are compared with each other stay apart."""
    names = {entry.name for entry in chosen}
    rest = [entry for name, entry in known.items() if name not in names]
    found = [group_by_setting([entry, *rest])[0] for entry in chosen]
    if len(group_by_setting(chosen)) < len(chosen):
        joined = [
            family for family in group_by_setting([*chosen, *rest]) if family[0].name in names
        ]
        found = [[entry] for entry in chosen] + [family for family in joined if len(family) > 1]
    return {family_name(family): family for family in found}


def _note_absent(known: dict[str, ComparedRun], usual: str, offered: list[str], split: str) -> None:
    """Says why a run that was chosen, or is the usual B, is not among those compared."""
    notes = [
        f"{name} has no predictions for the {split} split, so it is not compared here."
        if name in known
        else f"There is no run {name} to compare with."
        for name in dict.fromkeys([Comparison.against.value or usual, *Comparison.also.value])
        if name not in offered
    ]
    with st.container():
        if notes:
            st.warning(escape_markdown(" ".join(notes)))


def pick_pair(selection: Selection) -> Pair:
    """The selected run, and others. Without another, the page stops."""
    first = need_open_run(selection)
    known, own = _comparable(selection, first.run), ComparedRun(first.run)
    usable = {name: e for name, e in known.items() if e.run.offers("predictions", first.split)}
    others = [name for name in usable if name != own.name]
    if usual := next((name for name in known if name != own.name), None):
        _note_absent(known, usual, [own.name, *others], first.split)
    if not others:
        st.info("This dataset has no other run to compare with.")
        if not read_only():
            st.button("Train another", type="primary", on_click=navigation.go, args=["train"])
        st.stop()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"**A** is {escape_markdown(own.name)}, and **B** is", width="content")
        name = controls.select("Run B", others, Comparison.against, label_visibility="collapsed")
        more = controls.select_many(
            "More runs",
            [other for other in others if other != name],
            Comparison.also,
            label_visibility="collapsed",
            placeholder="More runs",
        )
    families = _families([own, *(usable[each] for each in [name, *more])], usable)
    runs = list({e.run.name: e.run for family in families.values() for e in family}.values())
    leaked = not Comparison.unleaked.value
    shared = first.cached_with_progress(
        ("shared", first.split, leaked, *((run.name, run.record.created) for run in runs)),
        "Finding the images that they share",
        lambda _: shared_images(runs, first.dataset, first.split, leaked),
    )
    notes = shared.notes + ([] if leaked else leak_notes(shared, own, first.logits()))
    if first.split == "val" and any(family[0].rule for family in families.values()):
        notes.append(FITTED_HERE)
    pair = Pair(
        replace(first, dataset=shared.dataset), (own, usable[name]), shared, families, notes
    )
    _histories(pair)
    about = shared.images.about | {"rule": usable[name].rule, "notes": " ".join(notes) or None}
    del about["split"]  # so that tables of images keep their files' names
    downloads.about(run=None, run_a=own.name, run_b=name, **about)
    return pair


def _with_the_image(pair: Pair) -> dict[str, OpenRun]:
    """Runs A and B by their letters, as far as they have the selected image."""
    second = pair.open(pair.entries[1])
    if second.index < 0 and second.upload is None:
        st.caption("Run B's data lacks the selected image.")
        return {"A": pair.first}
    return {"A": pair.first, "B": second}


def images(pair: Pair) -> None:
    first, second = pair.first, pair.open(pair.entries[1])
    shared, theirs = pair.shared.images.rows, pair.shared.copies[second.run.name].rows
    names, labels = np.array(first.names), first.part.labels
    c = controls.select_class(
        "True class", first.names, Comparison.changed_class, placeholder="Any", width=300
    )
    shared = shared if c is None else shared[labels[shared] == c]
    a, b = first.logits().argmax(1), second.logits().argmax(1)[theirs]
    groups = {"fixed": (a != labels) & (b == labels), "broken": (a == labels) & (b != labels)}

    def pick(group: WorkingSet, row: int) -> None:
        group.activate(first, int(np.argmax(theirs == row)))

    for column, (change, members) in zip(st.columns(2), groups.items(), strict=True):
        rows = shared[members[shared]]
        group = WorkingSet.of_rows(rows, f"{change} by {second.run.name}")
        with column:
            st.markdown(f"**{change.title()} by B: {len(rows)}**")
            on_pick = partial(pick, group)
            paged_gallery(second, theirs[rows], change, lines=1, across=6, on_pick=on_pick)
        named = {"label": labels, "predicted_a": a, "predicted_b": b}
        table = pd.DataFrame({"index": rows} | {k: names[v[rows]] for k, v in named.items()})
        downloads.table(f"{change} images", table)
    views = _with_the_image(pair)
    entries = [
        (f"Run {letter}", view.trace if view.run.offers("model") else None, view.subject)
        for letter, view in views.items()
    ]
    models = {letter: view for letter, view in views.items() if view.run.offers("model")}
    reading = ["The selected image, with each run's probabilities, under its rule if it has one."]
    if any(view.run.offers("attention") for view in models.values()):
        reading.append(
            "CBAM high2 is the last AOC layer's last gate, and need not show what a prediction "
            "rests on. Failures → Explain shows the map that tests best."
        )
    reading += [f"Run {k}: {note}" for k, view in models.items() if (note := support_reading(view))]
    picture = evidence(entries, logits=[view.image_logits for view in views.values()])
    show(picture, "both", " ".join(reading))
    if letter := next(iter(models), None):
        trust_note(models[letter], "attention", "support", whose=f"run {letter}")


def insides(pair: Pair) -> None:
    for letter, view in _with_the_image(pair).items():
        st.markdown(f"**Run {letter}: {escape_markdown(view.run.record.variant)}**")
        if view.run.offers("model"):
            show(network(view.trace, view.subject), f"network {letter}")
        else:
            complain(view.run.lacks("model"))
