"""From the address to the selection."""

from pathlib import Path

import streamlit as st

from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.catalogue import entry_of
from aoc_app.data.outside import with_outside
from aoc_app.models.registry import variant_has
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.trained_on import outside_notes
from aoc_app.ui import loaders, state
from aoc_app.ui.selection import UPLOAD, Leaks, OpenRun, Selection, dataset_key, read_upload
from aoc_app.ui.working_set import WorkingSet

FIRST_RUN = "phantoms/aoc-caps-legible"
_AFRESH = "so its scores are computed afresh here"


def _find_run(name: str, runs: list[Run]) -> Run:
    last = Path(name).name  # a run's whole name takes a look at the disk
    run = next((run for run in runs if run.folder.name == last and run.name == name), None)
    if run is None and read_only():
        raise UserError(f"There is no run '{name}'.")
    run = loaders.shared(run or load_run(name))
    if not (run.record.finished or run.weights_file.exists()):
        raise UserError(f"The run '{name}' has not finished an epoch yet.")
    return run


def _first_correct_image(view: OpenRun) -> int:
    """The first image that the model gets right, found without running the whole split."""
    if not view.run.offers("model"):
        return int((view.logits().argmax(1) == view.part.labels).argmax())
    parts = view.dataset.true_parts(view.split)
    for index in (parts.clearest_first.tolist() if parts else range(len(view.part)))[:8]:
        trace = loaders.trace(view.run, view.part.images[index])
        if trace.logits.argmax() == view.part.labels[index]:
            return index
    return 0


def _open(run: Run, split: str, index: str | None, notes: list[str]) -> OpenRun:
    view = OpenRun(run, run.dataset(), split, 0)
    if view.is_outside:
        view.dataset = with_outside(view.dataset, run.record.data, split)
        if outside := view.dataset.outside:
            notes += outside_notes(run, outside, "test")
    run.check()  # damaged weights should be named now, not by each figure
    view.run = run.keeping_leaked(bool(Leaks.keep.value))
    if view.run.keep_leaked:
        notes.append("Scores include leaked images. The switch is on the Metrics page.")
    if not run.offers("model"):
        view.logits()  # and so should images that it has no predictions for
    if view.dataset.info.checksum != run.record.data.checksum:
        so = _AFRESH if run.offers("new images") else "and its predictions are of that one"
        notes.append(f"This copy of the data is not the one that the run was trained on, {so}.")
    if index is not None and index.isdecimal() and len(index) < 12 and int(index) < len(view.part):
        view.index = int(index)
    else:
        if index is not None:
            notes.append(f"The {split} split has no image {index}, so another is shown.")
        view.index = _first_correct_image(view)
    if "upload" in state.query():
        if not run.offers("new images"):
            notes.append("Your image is not shown: this run has no model to classify it.")
        elif (file := st.session_state.get(UPLOAD)) is None:
            notes.append("An upload stays in the browser tab that made it, until that is reloaded.")
        else:
            view.upload = read_upload(file, run)
    return view


def resolve() -> Selection:
    """Reads the address, falls back from whatever it names that is gone, and completes it."""
    asked = state.query()
    runs, problems = list_runs()
    selection = Selection(runs, "phantoms", "aoc-caps", asked.get("split", ""))
    st.session_state["unreadable runs"] = problems
    wanted = asked.get("dataset", "")
    source = (
        wanted if entry_of(wanted) else {dataset_key(s): s for s in selection.sources}.get(wanted)
    )
    if "run" not in asked and source and variant_has(asked.get("variant", ""), "model"):
        selection.source, selection.variant = source, asked["variant"]
        names = [run.name for run in selection.runs_of(selection.source, selection.variant)[:1]]
    else:
        names = list(dict.fromkeys([asked.get("run", FIRST_RUN), FIRST_RUN]))
    for name in names:
        try:
            selection.run = _find_run(name, runs)
            break
        except UserError as error:
            selection.notes.append(f"{error} Another is shown.")
    run = selection.run
    if selection.split not in (*SPLITS, *selection.splits):
        if selection.split:
            selection.notes.append(f"There is no split '{selection.split}', so another is shown.")
        selection.split = "val" if run and run.record.skip_test else "test"
    if run and selection.split not in selection.splits:
        if "split" in asked:
            selection.notes.append(f"This run has no predictions for the {selection.split} split.")
        selection.split, asked = run.splits[-1], {k: v for k, v in asked.items() if k != "index"}
    if run:
        selection.runs = [run if r.folder == run.folder else r for r in runs]
        selection.runs += [run] * (run not in selection.runs)
        try:
            selection.view = _open(run, selection.split, asked.get("index"), selection.notes)
        except UserError as error:
            selection.absence = error
        selection.found.clear()  # opening an imported run may have given it a dataset
        selection.source, selection.variant = selection.source_of(run), run.record.variant
    _settle(selection, asked)
    return selection


def _settle(selection: Selection, asked: state.Query) -> None:
    source, run, split, view = selection.source, selection.run, selection.split, selection.view
    name, index = run.name if run else None, view.index if view else asked.get("index")
    upload = asked.get("upload") if UPLOAD in st.session_state else None
    subject: dict[state.Lifetime, object] = {
        "dataset": source,
        "run": (source, name),
        "split": (source, split),
        "image": (source, name, upload or (split, str(index))),
    }
    found: dict[str, object] = {"run": name, "dataset": None, "variant": None}
    if run is None:
        found |= {"dataset": dataset_key(source), "variant": selection.variant}
    state.settle(subject, found | {"split": split, "index": index, "upload": upload})
    if view and "index" not in asked:
        images = WorkingSet.current(view)
        if images and len(rows := images.rows(view)) and view.index != rows[0]:
            view.index = int(rows[0])
            _settle(selection, state.query() | {"index": str(view.index)})
