"""The metadata of new images, for a run that needs some beside each image."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from aoc_app.core.errors import UserError
from aoc_app.data.formats.tables import heading_key, is_missing, read_file
from aoc_app.data.own.files import File
from aoc_app.data.own.manifest.columns import FileIndex, find_sheet
from aoc_app.data.own.manifest.items import Item, Manifest
from aoc_app.data.own.manifest.label_tables import join_metadata
from aoc_app.runs.run import Run

Values = Mapping[str, object] | Iterable[str]  # by column, or as "age=61"


def _by_key(values: Values) -> dict[str, str]:
    if isinstance(values, Mapping):
        return {heading_key(k): "" if v is None else str(v) for k, v in values.items()}
    pairs = [text.partition("=") for text in ([values] if isinstance(values, str) else values)]
    if wrong := [name for name, equals, _ in pairs if not equals]:
        raise UserError(f"--value takes COLUMN=VALUE, not '{wrong[0]}'.")
    return {heading_key(name): value.strip() for name, _, value in pairs}


def _joined(table: Path, files: Sequence[File]) -> tuple[list[dict[str, str]], list[str]]:
    """Each file's cells, by `heading_key`, and notes on them."""
    finder, manifest = FileIndex(files), Manifest(items=[Item(file, "") for file in files])
    sheet = find_sheet(read_file(table), table, finder, None)
    if not (count := join_metadata(sheet, finder, FileIndex([]), manifest) if sheet else 0):
        raise UserError(f"{table} names none of these images. It needs a column of file names.")
    if lacking := len(files) - count:
        manifest.notices.append(f"{lacking:,} of {len(files):,} files have no row in {table}.")
    rows = [{heading_key(k): v for k, v in item.metadata.items()} for item in manifest.items]
    return rows, manifest.notices


def metadata_for(
    run: Run, files: Sequence[File], table: Path | None, values: Values
) -> tuple[pd.DataFrame, list[str]]:
    """A row a file, of the columns that the run needs, and notes. `values` fill the gaps."""
    common, needed = _by_key(values), run.kind.metadata
    if not needed:
        unused = [f"{run.name} takes images alone, so the metadata is not used."]
        return pd.DataFrame(index=range(len(files))), unused if table or common else []
    rows, notes = _joined(table, files) if table else ([{} for _ in files], [])
    given, columns = set(common).union(*rows), {}
    if absent := [name for name in needed if heading_key(name) not in given]:
        raise UserError(
            f"{run.name} needs each image's {' and '.join(absent)}. Give a table of files with "
            f"--metadata, or one value for all with --value '{absent[0]}=…'. A value may be empty."
        )
    for name in needed:
        key = heading_key(name)
        cells = (row.get(key, "") for row in rows)
        columns[name] = [common.get(key, "") if is_missing(cell) else cell for cell in cells]
    found = pd.DataFrame(columns, dtype=object)
    return found, [*notes, *run.kind.unknown_values(run, found)]
