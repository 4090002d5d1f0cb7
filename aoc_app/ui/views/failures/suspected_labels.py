"""The images whose labels the model confidently contradicts."""

import streamlit as st

from aoc_app.analysis.failures.diagnosis import suspects_in
from aoc_app.analysis.failures.other_runs import other_runs
from aoc_app.runs.collection.related import folds_of
from aoc_app.ui.selection import OpenRun, Selection
from aoc_app.ui.views.datasets.revisions import review
from aoc_app.ui.views.galleries import set_gallery
from aoc_app.ui.working_set import WorkingSet


def suspects(selection: Selection, view: OpenRun) -> None:
    warning = (
        "These are suspicions, not known errors, and many may only be hard images. The model "
        "confidently contradicts their labels. Other runs and a linear model of the pixels agree, "
        "where they can tell the classes apart. A class that the model mostly misses has none."
    )
    related = other_runs(view.run, selection.runs) + folds_of(view.run, selection.runs)
    rows, by_folds = view.cached_with_progress(
        ("suspects", view.split, *(run.name for run in related)),
        "Asking other models about the labels",
        lambda report: suspects_in(view.run, selection.runs, view.dataset, view.split, report),
    )
    if by_folds:
        warning += " Each was judged by the fold that was not trained on it."
    elif view.split == "train":
        warning += (
            " It was trained on these labels, so it has learned to accept some wrong ones. "
            "Train folds, and their out-of-fold predictions will be used here."
        )
    st.warning(warning)
    if "kept" in (table := view.dataset.table(view.split)):
        kept = table["kept"].to_numpy()[rows]
        rows = rows[~kept]
        if kept.any():
            st.caption(f"Not shown: {kept.sum():,} whose labels were checked and kept.")
    review(view, "suspected", rows.tolist())
    images = WorkingSet.of_rows(rows, "with a suspected label", order="margin")
    set_gallery(view, images, "suspected")
