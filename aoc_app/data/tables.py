"""Reads a CSV or Excel table as people save it: any separator, a title above it, blank rows."""

import csv
import io
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from charset_normalizer import from_bytes

from aoc_app.core.errors import UserError
from aoc_app.data.archives import open_archive

SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm")
_SPLITS = {
    "train": ("train", "training", "trn"),
    "val": ("val", "valid", "validation", "validate", "dev"),
    "test": ("test", "testing", "tst"),
}
_HEADER_WITHIN = 100  # lines
Lines = list[tuple[int, list[str]]]


class NoHeadings(UserError):
    """A file that is not the table that was looked for."""


class Row(NamedTuple):
    line: int
    cells: dict[str, str]


def tidy(text: str) -> str:
    """Without stray spaces or invisible characters."""
    return " ".join("".join(filter(str.isprintable, word)) for word in text.split()).strip()


def folded(text: str) -> str:
    """What is left of a name without its letter case, stray spaces and Unicode form."""
    return tidy(unicodedata.normalize("NFKC", text)).casefold()


def class_key(text: str) -> str:
    """Labels with one key are one class: "Mel." is "mel", but "A+" is not "A-"."""
    return folded(text).rstrip(".,;: ") or folded(text)


def _heading(text: str) -> str:
    return "".join(filter(str.isalnum, folded(text)))


def split_named(text: str) -> str | None:
    """The split that a folder or a cell means: "Validation set" is val."""
    word = _heading(text).removesuffix("set").removesuffix("data").removesuffix("images")
    return next((split for split, spellings in _SPLITS.items() if word in spellings), None)


def _sheets(content: bytes, name: PurePath) -> Iterator[Lines]:
    import openpyxl

    with open_archive(file := io.BytesIO(content), "Excel"):
        try:
            book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            sheets = [
                list(sheet.iter_rows(max_col=256, values_only=True)) for sheet in book.worksheets
            ]
        except Exception as error:  # the parser raises nearly anything on damaged files
            raise UserError(f"it is not a readable workbook: {error}.") from error
    for rows in sheets:
        yield [
            (i, ["" if v is None else str(v).strip() for v in row]) for i, row in enumerate(rows, 1)
        ]


def _readings(content: bytes, name: PurePath) -> Iterator[Lines]:
    """Each way in which the file might be a table."""
    if name.suffix.lower() in (".xlsx", ".xlsm"):
        try:
            yield from _sheets(content, name)
        except UserError as error:
            raise UserError(str(error).replace("The file", str(name), 1)) from error
        return
    # Western first: in a few short names, the guess among all code pages is no better than chance.
    text = str(
        from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best() or ""
    )
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True
        )
        try:
            yield [(reader.line_num, [cell.strip() for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise UserError(f"{name}, line {reader.line_num}: {error}.") from error


def _rows(
    name: PurePath, header: list[str], lines: Lines, places: dict[str, list[int]]
) -> list[Row]:
    for role, found in places.items():
        if len(found) > 1:
            options = " and ".join(f"'{header[i]}'" for i in found)
            raise UserError(
                f"{name}: both {options} could be the {role} column. Name one, or rename the other."
            )
    rows = []
    for line, cells in lines:
        if any(cells[len(header) :]):
            raise UserError(f"{name}, line {line}: it has more cells than there are headings.")
        if any(cells) and cells != header:
            cells += [""] * (len(header) - len(cells))
            rows.append(
                Row(
                    line, {role: cells[found[0]] if found else "" for role, found in places.items()}
                )
            )
    return rows


def read_table(
    content: bytes,
    name: PurePath,
    columns: Mapping[str, Sequence[str]],
    optional: Sequence[str] = (),
) -> list[Row]:
    """The rows under the first line that has the headings. `columns` gives each role the headings
    that it may have, and a missing optional column reads as empty."""
    wanted = {role: set(map(_heading, headings)) for role, headings in columns.items()}
    for lines in _readings(content, name):
        for at, (_, cells) in enumerate(lines[:_HEADER_WITHIN]):
            places = {
                role: [i for i, cell in enumerate(cells) if _heading(cell) in keys]
                for role, keys in wanted.items()
            }
            if all(found for role, found in places.items() if role not in optional):
                return _rows(name, cells, lines[at + 1 :], places)
    needed = "; ".join(" or ".join(v) for role, v in columns.items() if role not in optional)
    raise NoHeadings(f"{name} has no line with the headings that are needed: {needed}.")
