"""The dialog that makes a run of an outside model's predictions."""

import pandas as pd
import streamlit as st

from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.core.spreadsheets import csv_text
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import load_dataset
from aoc_app.data.metadata import described_images
from aoc_app.data.predictions.reading import SUFFIXES
from aoc_app.data.predictions.rows import KINDS
from aoc_app.inference.kinds.imported import ImportedPredictions, import_predictions
from aoc_app.ui import navigation, working_set
from aoc_app.ui.selection import Selection, source_title
from aoc_app.ui.state import NEWS
from aoc_app.ui.widgets import complain, escape_markdown


def _template(dataset: Dataset) -> bytes:
    rows = pd.concat(described_images(dataset, split) for split in SPLITS)
    table = rows[["split", "file" if dataset.files("train") else "index"]].reset_index(drop=True)
    return csv_text(table.reindex(columns=[*table, *dataset.info.class_names])).encode("utf-8-sig")


def _form(dataset: Dataset) -> None:
    rows = "`file`, or `split` and `index`" if dataset.files("train") else "`split` and `index`"
    st.markdown(
        f"A row an image, with {rows}, and a probability or logit for each class, under its name "
        "or as `p0`, `p1`, … Give each split whole, or leave it blank. Embeddings in `e0`, `e1`, … "
        "add the map and neighbours."
    )
    st.download_button(
        "A table to fill in",
        lambda: _template(dataset),
        "predictions.csv",
        on_click="ignore",
        type="tertiary",
        icon=":material/download:",
    )
    file = st.file_uploader("Predictions", SUFFIXES, label_visibility="collapsed")
    with st.container(horizontal=True):
        name = st.text_input("Name", placeholder="The file's").strip()
        values = st.selectbox("Values (--values)", KINDS, None, placeholder="Automatic")
        split = st.selectbox("Split (--split)", SPLITS, None, placeholder="The file's")
    classes = st.text_input(
        "Order of numbered columns (--classes)",
        placeholder=",".join(dataset.info.class_names),
        help="The classes in the model's order. Without it, a doubtful order is refused.",
    )
    keep = st.checkbox("Also score images that the training split gives away (--keep-leaked)")
    if st.button("Import", type="primary", disabled=file is None) and file is not None:
        file.seek(0)
        run = import_predictions(
            file,
            dataset,
            name=name or None,
            split=split,
            values=values,
            classes=classes.strip() or None,
            keep_leaked=keep,
        )
        st.session_state[NEWS] = run.name, ImportedPredictions(run.record).how_read
        working_set.clear()
        navigation.go(
            "metrics", run=run.name, split=None, index=None, upload=None, keep_leaked=keep or None
        )
        st.rerun()


@st.dialog("Import a model's predictions", width="medium")
def _dialog(source: str) -> None:
    st.caption(f"They are for {escape_markdown(source_title(source))}, as in the sidebar.")
    try:
        _form(load_dataset(source))
    except UserError as error:  # a dialog reruns without the shell, which would catch it
        complain(error)


def import_button(selection: Selection) -> None:
    if not read_only() and st.button("Import predictions", icon=":material/upload_file:"):
        _dialog(selection.source)
