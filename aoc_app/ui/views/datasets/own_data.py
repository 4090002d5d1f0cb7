"""Bringing in your own images, with a look at what was understood before any training."""

import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path

import streamlit as st
from streamlit.runtime.uploaded_file_manager import UploadedFile

from aoc_app.core.access import read_only, require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SIZES, parse_window
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import import_dataset, load
from aoc_app.data.own.importing import Options
from aoc_app.data.own.manifest.columns import HEADINGS
from aoc_app.data.own.manifest.items import UnclearColumn
from aoc_app.data.own.storing.splitter import HELD_OUT
from aoc_app.data.privacy import private_hidden
from aoc_app.data.stored import store
from aoc_app.data.summary import summary, warnings_about
from aoc_app.ui import navigation
from aoc_app.ui.selection import Selection
from aoc_app.ui.views.datasets.revisions import discard_button
from aoc_app.ui.widgets import escape_markdown, open_tab, progress

_MOST_LISTED = 500


def _path(typed: str) -> Path | None:
    text = typed.strip().strip('"')
    return Path(text).expanduser() if text else None


def _options() -> Options:
    side, *others = st.columns(3)
    size = side.number_input(
        "Side of the images, in pixels",
        SIZES[0],
        SIZES[-1],
        None,
        placeholder="28, or an .npz file's own",
    )
    shares = {
        split: column.number_input(
            f"Share for {split}", 0.01, 0.9, None, 0.05, placeholder=str(HELD_OUT)
        )
        for split, column in zip(("val", "test"), others, strict=True)
    }
    with st.expander("Columns, metadata, masks and CT window"):
        st.caption("These are found by themselves where they can be. Name any that are not.")
        headings = {
            role: column.text_input(
                f"{role.title()} column", placeholder=", ".join(usual[:3]), key=f"{role} column"
            ).strip()
            for column, (role, usual) in zip(st.columns(4), HEADINGS.items(), strict=True)
        }
        labels = "The images' folder", "A table of metadata", "The masks' folder or archive"
        images, metadata, masks = (
            _path(column.text_input(label, placeholder="A path"))
            for column, label in zip(st.columns(3), labels, strict=True)
        )
        left, right = st.columns(2)
        finding = left.text_input("One finding against the rest", placeholder="Effusion").strip()
        window = right.text_input("CT window: centre,width", placeholder="40,400")
    return Options(
        finding=finding or None,
        window=parse_window(window),
        size=size,
        images=images,
        columns={role: heading for role, heading in headings.items() if heading},
        metadata=metadata,
        masks=masks,
        shares={split: round(share, 4) for split, share in shares.items() if share},
    )


def source_fields(key: str) -> tuple[UploadedFile | None, Path | None]:
    left, right = st.columns(2)
    upload = left.file_uploader("Upload", ["zip", "tar", "gz", "tgz", "npz", "parquet"], key=key)
    label = "Or a path on the machine that runs the app"
    return upload, _path(right.text_input(label, key=f"path of {key}"))


def read_source(
    upload: UploadedFile | None, path: Path | None, options: Options, report: ProgressCallback
) -> Dataset:
    if upload is None:
        assert path
        # A file is stored even where it could be read in place, so that it is listed from now on.
        return (import_dataset if path.is_file() else load)(path, options, report)
    with tempfile.TemporaryDirectory() as name:
        (path := Path(name, Path(upload.name).name).resolve()).write_bytes(upload.getbuffer())
        try:
            return import_dataset(path, replace(options, keep_source=True), report)
        except UnclearColumn:
            raise
        except UserError as error:
            raise UserError(str(error).replace(str(path), path.name)) from error


@dataclass
class _Questions:
    """About one source. The answers never apply to the next."""

    source: object
    answers: dict[str, str] = field(default_factory=dict)  # by role
    open: UnclearColumn | None = None


def read_and_ask(
    key: str, upload: UploadedFile | None, path: Path | None, options: Options, clicked: bool
) -> Dataset | None:
    """Reads on a click, and again after each answer. None while a question is open."""
    source, key = (upload and upload.file_id, path), f"questions about {key}"
    asked: _Questions | None = st.session_state.get(key)
    if clicked or not asked or asked.source != source:
        asked = st.session_state[key] = _Questions(source)
    answer = st.session_state.pop(f"answer to {key}", None)
    if answer and asked.open:
        asked.answers[asked.open.role] = answer
    if clicked or (answer and asked.open):
        require_writable("Importing")
        asked.open, columns = None, options.columns | asked.answers
        finding = columns.pop("finding", options.finding)
        try:
            with progress("Reading the images") as report:
                options = replace(options, columns=columns, finding=finding)
                return read_source(upload, path, options, report)
        except UnclearColumn as unclear:
            asked.open = unclear
    if asked.open:
        choice = f"choice {len(asked.answers)} of {key}: {asked.open}"

        def pick() -> None:
            st.session_state[f"answer to {key}"] = st.session_state.pop(choice)

        st.warning(escape_markdown(asked.open.cause))
        question = asked.open.question.format(asked.open.role)
        st.selectbox(question, asked.open.choices, None, key=choice, on_change=pick, width=400)
    return None


def importer(selection: Selection) -> None:
    if read_only():
        st.info("This app is read-only, so it takes no datasets.")
        return
    st.markdown(
        "Give a **folder or archive** with a subfolder for each class, a **table** of file names "
        "and labels (packed with its images, or by its path), a Hugging Face **.parquet**, or an "
        "**.npz** in MedMNIST's layout. Missing splits are made for you."
    )
    upload, path = source_fields("own data")
    options = _options()
    clicked = st.button("Read it", type="primary", disabled=not (upload or path))
    if dataset := read_and_ask("own data", upload, path, options, clicked):
        selection.select_pair(dataset.info.source, selection.variant)
        open_tab("Classes and samples")
        st.rerun()


def _left_out(reasons: tuple[str, ...]) -> None:
    title = f"Left out: {len(reasons):,}"
    if private_hidden():
        st.caption(f"{title} files or rows.")
        return
    with st.expander(title, len(reasons) < 6, icon=":material/warning:"):
        st.text("\n".join(reasons[:_MOST_LISTED]))
        if len(reasons) > _MOST_LISTED:
            st.download_button("The whole list", "\n".join(reasons), "left-out.txt")


def preview(dataset: Dataset, selection: Selection) -> None:
    """For a stored dataset: how it was read, what to beware of, and all that was left out."""
    folder = Path(dataset.info.source)
    st.markdown(escape_markdown(summary(dataset)))
    if warnings := warnings_about(dataset):
        st.warning("\n".join(f"- {escape_markdown(warning)}" for warning in warnings))
    if left_out := store.describe(folder).left_out:
        _left_out(left_out)
    if read_only() or any(store.find(run.record.data) == str(folder) for run in selection.runs):
        return
    with st.container(horizontal=True):
        st.button("Train on this", type="primary", on_click=navigation.go, args=["train"])
        if discard_button(dataset):
            selection.select_pair("phantoms", selection.variant)
            st.rerun()
