"""Reading users' data for a command, and the commands that preview and revise it."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aoc_app.cli.flags import with_flags
from aoc_app.cli.output import print_table
from aoc_app.core.errors import UserError
from aoc_app.core.files import write_bytes
from aoc_app.core.progress import notes, reporting
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.core.settings.flags import DataFlags

if TYPE_CHECKING:
    from aoc_app.data.dataset import Dataset

_MOST_LISTED, _EXAMPLES = 30, 2


def _describe(dataset: Dataset) -> None:
    from aoc_app.data.stored import store
    from aoc_app.data.summary import summary, two_label_warnings, warnings_about

    if not (folder := store.folder_of(dataset.info)):
        for warning in two_label_warnings(dataset):
            notes.print(f"Note: {warning}")
        return
    notes.print(summary(dataset))
    left_out = store.describe(folder).left_out
    for reason in left_out[:_MOST_LISTED]:
        notes.print(f"Left out: {reason}")
    if len(left_out) > _MOST_LISTED:
        notes.print(f"All {len(left_out):,} are listed in {folder / store.DESCRIPTION}.")
    for warning in warnings_about(dataset):
        notes.print(f"Note: {warning}")


def read_data(
    source: str, flags: dict[str, Any], run: DataInfo | None = None, scoring: str | None = None
) -> Dataset:
    """Loads by the command's flags, and says how users' own data was understood.

    `run` is the data of a run that is to be scored on the split `scoring`."""
    from aoc_app.data.loading import load
    from aoc_app.data.own.importing import Options

    given = DataFlags(**{name: flags.get(name) for name in vars(DataFlags())}).reading_options()
    given |= {"size": run.size} if run else {}
    options = Options(**given, run=run, scoring=scoring)
    with reporting("Reading") as report:
        dataset = load(source, options, report)
    _describe(dataset)
    return dataset


def _print_classes(dataset: Dataset) -> None:
    counts, examples = {split: dataset.counts(split) for split in SPLITS}, dict[int, list[str]]()
    for split in SPLITS:
        for file, label in zip(dataset.files(split) or [], dataset.labels[split], strict=False):
            examples.setdefault(label, []).append(file)
    rows = [
        {"class": name, "such as": ", ".join(examples.get(c, [])[:_EXAMPLES])}
        | {split: counts[split][c] for split in SPLITS}
        for c, name in enumerate(dataset.info.class_names)
    ]
    print_table(rows, ["class", *SPLITS, *(["such as"] if examples else [])])
    typer.echo(f"Train on it with --dataset {dataset.info.source}")


@with_flags(DataFlags)
def import_data(
    path: Annotated[str, typer.Argument(help="A folder, an archive, a table or an .npz file.")],
    **flags: Any,
) -> None:
    """Read your own images as `train` would, and show what was understood."""
    _print_classes(read_data(path, flags))


def revise(
    dataset: Annotated[str, typer.Argument(help="A name from `datasets`, or a path.")],
    changes: Annotated[
        Path | None, typer.Option(help="A table with the columns file, and label or exclude.")
    ] = None,
    export: Annotated[Path | None, typer.Option(help="Write all its changes as a table.")] = None,
) -> None:
    """Correct labels or exclude images, in a new revision with the same splits."""
    from aoc_app.core.spreadsheets import csv_text
    from aoc_app.data.formats.tables import read_file
    from aoc_app.data.loading import load_dataset
    from aoc_app.data.local import revisions

    if not changes and not export:
        raise UserError("Give a table of changes with --changes, or write one with --export.")
    found = load_dataset(dataset)
    if changes:
        found = revisions.revise(found, revisions.read_changes(found, read_file(changes), changes))
        _describe(found)
        _print_classes(found)
    if export:
        table = revisions.changes_table(found)
        write_bytes(export, csv_text(table).encode())
