"""Reads a table as people save it: any common separator, a title above it, blank rows."""

import csv
import io
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from charset_normalizer import from_bytes

from aoc_app.core.errors import UserError


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


def _key(heading: str) -> str:
    return "_".join(heading.casefold().split())


def _rows(
    path: Path, lines: list[tuple[int, list[str]]], headings: list[str], columns: Sequence[str]
) -> list[Row]:
    if twice := [column for column in columns if headings.count(column) > 1]:
        raise UserError(f"{path} has two columns named '{twice[0]}'.")
    rows = []
    for line, cells in lines:
        if not any(cells) or list(map(_key, cells)) == headings:
            continue
        if any(cells[len(headings) :]):
            raise UserError(f"{path}, line {line}: it has more cells than there are headings.")
        named = dict(zip(headings, cells, strict=False))
        rows.append(Row(line, {column: named.get(column, "") for column in columns}))
    return rows


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """The rows under the first line that holds all of `columns`, in any letter case."""
    try:
        text = str(from_bytes(path.read_bytes()).best() or "")
        for separator in ",;\t|":
            reader = csv.reader(
                io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
            )
            lines = [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
            for at, (_, cells) in enumerate(lines):
                if set(columns) <= set(headings := list(map(_key, cells))):
                    return _rows(path, lines[at + 1 :], headings, columns)
    except (OSError, csv.Error) as error:
        raise UserError(f"{path} cannot be read: {error}.") from error
    raise UserError(f"{path} has no line with the headings {', '.join(columns)}.")
