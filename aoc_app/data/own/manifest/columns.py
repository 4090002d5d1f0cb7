"""Finds what each column of a table is for: by its heading, or else by what it holds."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import PurePath, PurePosixPath

import numpy as np

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import MOST_CLASSES
from aoc_app.data.formats import images, tables
from aoc_app.data.formats.tables import Lines, TextTable, heading_key, split_named, without_decimals
from aoc_app.data.own.files import File, PathIndex
from aoc_app.data.own.manifest.items import UnclearColumn, words_of
from aoc_app.data.own.manifest.labels import NO_FINDINGS
from aoc_app.data.own.manifest.masks import names_masks

HEADINGS = {
    "file": (
        *("file", "filename", "image", "image_id", "image_name"),
        *("path", "file_path", "image_path"),
    ),
    "label": ("label", "class", "diagnosis", "dx", "category", "target", "labels"),
    "split": ("split", "set", "subset"),
    "group": ("group", "patient", "patient_id", "lesion", "lesion_id"),
}
NO_GROUPS = "none"
_HIDDEN = "(anon(ymi[sz]ed|ymous)?|pseudo|hashed|masked|deid(entified)?|unique|study|id)?"
_ID = "(id|no|nr|num|number|nummer|code|name|key|u?uid|identifier|index|idx|ref|hash|barcode|mrn)"
_PATIENTS = re.compile(
    rf"{_HIDDEN}(patient(en)?|subject|participant|pa[cz]iente|患者|病人|пациента?|mrn){_ID}?"
    rf"|{_HIDDEN}(case|person|individual|donor|volunteer|animal|mouse|pat|pt|subj?){_ID}"
    r"|(hospital|chart|(medical|health)?record|nhs|mr)(no|nr|num|number)|medicalrecord(id)?"
    r"|group|pid|usubjid|ssn|患者编号|病历号|病案号|住院号"
)
_LESIONS = re.compile(rf"lesion{_ID}?")
# These count only where they hold many codes: a `case` may be yes or no.
_EXAMINATIONS = re.compile(
    r"(case|person|individual|donor|volunteer|animal|mouse|pat|pt|subj|study|exam(ination)?"
    rf"|accession|encounter|admission|slide|wsi|specimen|biopsy|video)(instance)?{_ID}?"
)
_NAMING = re.compile("id$|^id(?!x)|file|image|img|name|photo|picture|scan")
_FEWEST_CODES = 6
# Facts about a patient or a picture, which are not taken for the label unless they are named.
_FACTS = {"age", "sex", "gender", "site", "localization", "date", "width", "height", "url"}
_MOST_SEARCHED = 50  # columns; a wider table holds pixels or features
_NUMBERED = "column"  # a table without headings has column1, column2 and so on


def is_fact(heading: str) -> bool:
    return bool(_FACTS.intersection(words_of(heading)))


def names_patients(heading: str) -> bool:
    return bool(_PATIENTS.fullmatch(heading_key(heading)))


def is_numbered(heading: str) -> bool:
    return bool(re.fullmatch(rf"{_NUMBERED}\d+", heading))


class FileIndex:
    """The files that a cell means: those of its name, or all in the folder of its name."""

    def __init__(self, files: Sequence[File]) -> None:
        self.files, self._files = files, {file.path: file for file in files}
        self._within: dict[PurePosixPath, list[File]] = defaultdict(list)
        for file in files:
            for folder in file.path.parents[:-1]:
                self._within[folder].append(file)
        self._by_name, self._by_folder = PathIndex(self._files), PathIndex(self._within)
        self._by_number: dict[str, list[PurePosixPath]] = defaultdict(list)
        for path in self._files:
            if path.stem.startswith("0") and path.stem.isdecimal():
                self._by_number[path.stem.lstrip("0") or "0"].append(path)
        self.named = cache(self._named)

    def exactly(self, cell: str) -> list[PurePosixPath]:
        return self._by_name.find(cell) or self._by_name.find(without_decimals(cell))

    def _named(self, cell: str) -> list[File]:
        # A spreadsheet drops the leading zeros of 0990.
        found = self.exactly(cell) or self._by_number.get(without_decimals(cell), [])
        return [self._files[path] for path in found]

    def within(self, cell: str) -> list[File]:
        found = self._by_folder.find(cell)
        return self._within[found[0]] if len(found) == 1 else []


@dataclass
class Sheet:
    """A table that names images, with the role of each column."""

    table: TextTable
    file: int
    by_folder: bool  # a row stands for all the images in a folder
    labels: list[int] = field(default_factory=list)  # several are one-hot
    split: int | None = None
    groups: list[int] = field(default_factory=list)
    mask: int | None = None
    marks: bool = False  # the label is a column's heading, where the row has a 1 under it
    unmarked: str = ""  # the class of a row whose one-hot columns are all 0
    blank_is_zero: bool = False

    @property
    def others(self) -> list[int]:
        taken = {self.file, self.split, self.mask, *self.labels, *self.groups}
        return [
            i
            for i, heading in enumerate(self.table.headings)
            if i not in taken and heading and not heading.startswith("Unnamed: ")
        ]

    @property
    def heading(self) -> str:
        return self.table.headings[self.file]

    @property
    def headless(self) -> bool:
        return self.table.headings[0] == f"{_NUMBERED}1"

    @property
    def possible_labels(self) -> list[int]:
        most = min(max(len(self.table.rows) / 2, 2), MOST_CLASSES)
        return [
            i
            for i in self.others
            if not is_fact(self.table.headings[i]) and 1 < len(set(self.table.cells(i))) <= most
        ]

    def matches(self, finder: FileIndex) -> int:
        find = finder.within if self.by_folder else finder.named
        return sum(bool(find(cell)) for cell in set(self.table.cells(self.file)))

    def label(self, row: list[str]) -> str:
        if len(self.labels) == 1 and not self.marks:
            return without_decimals(row[self.labels[0]])
        marked = "|".join(self.table.headings[i] for i in self.labels if _bit(row[i]))
        filled = all(row[i] for i in self.labels) or self.blank_is_zero
        return marked or (self.unmarked if filled else "")


@cache
def _bit(cell: str) -> int | None:
    return {"": 0, "0": 0, "false": 0, "1": 1, "true": 1, "x": 1}.get(
        without_decimals(cell).lower()
    )


def _cells(lines: Lines, column: int) -> list[str]:
    return [cells[column] if column < len(cells) else "" for _, cells in lines]


def _is_data(cell: str, example: str) -> bool:
    """Whether a cell that names no file here is a file's name all the same, and no heading."""
    suffix = cell.rpartition(".")[2].lower() if "." in cell else ""
    return suffix in images.SUFFIXES or re.sub(r"\d+", "0", cell) == re.sub(r"\d+", "0", example)


def _under_headings(name: PurePath, lines: Lines, column: int, found: set[str]) -> TextTable:
    cells = _cells(lines, column)
    first = next(at for at, cell in enumerate(cells) if cell in found)
    above = [at for at in range(first) if cells[at] and not _is_data(cells[at], cells[first])]
    filled = [sum(map(bool, row)) for _, row in lines[: first + 1]]
    if above and filled[at := max(above, key=filled.__getitem__)] >= min(filled[first], 2):
        return tables.table_of(name, lines[at][1], lines[at + 1 :])
    # pandas gives its index no heading.
    if first and not column and not cells[first - 1] and filled[first - 1] >= filled[first] - 1:
        return tables.table_of(name, lines[first - 1][1], lines[first:])
    headings = [f"{_NUMBERED}{i + 1}" for i in range(max(len(row) for _, row in lines))]
    return tables.table_of(name, headings, lines[max(above, default=-1) + 1 :])


def _by_heading(name: PurePath, lines: Lines, finder: FileIndex, keys: set[str]) -> Sheet | None:
    """The column that has one of these headings. Of several, the one that names most files."""
    above = [headings for _, headings in lines[: tables.HEADINGS_WITHIN]]
    places = [at for at, headings in enumerate(above) if keys & set(map(heading_key, headings))]
    if not places:
        return None
    at = max(places, key=lambda at: sum(map(bool, above[at])))
    table = tables.table_of(name, above[at], lines[at + 1 :])
    files = {i: sum(map(bool, map(finder.named, table.cells(i)))) for i in table.headed(keys)}
    column = max(files, key=files.__getitem__)
    return Sheet(table, column, not files[column] and any(map(finder.within, table.cells(column))))


def _by_content(name: PurePath, lines: Lines, finder: FileIndex) -> Sheet | None:
    """The column whose cells name most files, if they are at least half of the rows or files."""
    width = max((len(cells) for _, cells in lines[: tables.HEADINGS_WITHIN]), default=0)
    enough, found = max(min(len(lines) - 1, len(finder.files)) / 2, 2), []
    for column in range(min(width, _MOST_SEARCHED)):
        if len(cells := set(_cells(lines, column))) <= len(lines) / 10:
            continue
        for by_folder, find in ((False, finder.named), (True, finder.within)):
            if len(names := set(filter(find, cells))) >= enough:
                sheet = Sheet(_under_headings(name, lines, column, names), column, by_folder)
                files = frozenset(file for cell in names for file in find(cell))
                # Row numbers and labels can match files that are numbered too.
                exact = by_folder or all(map(finder.exactly, names))
                if not exact and not _NAMING.search(heading_key(sheet.heading)):
                    continue
                rank = not all(map(str.isdecimal, names)), not by_folder, exact
                if not names_masks(sheet.heading) or _LESIONS.fullmatch(heading_key(sheet.heading)):
                    found.append((rank, len(names), sheet, files))
    if not found:
        return None
    rank, _, best, _ = max(found, key=lambda entry: entry[:2])
    rivals = {files: sheet.heading for its, _, sheet, files in found if its == rank}
    if len(rivals) > 1 and not best.by_folder:
        raise UnclearColumn(f"{name}: several columns name images.", "file", list(rivals.values()))
    return best


def find_sheet(
    content: bytes, name: PurePath, finder: FileIndex, heading: str | None
) -> Sheet | None:
    """None for a table that names no images. `heading` is the user's choice of file column."""
    keys = set(map(heading_key, [heading] if heading else HEADINGS["file"]))
    sheets, refusal = list[Sheet | None](), None
    for lines in tables.readings(content, name):
        try:
            sheets.append(sheet := _by_heading(name, lines, finder, keys))
            if not (sheet and sheet.matches(finder)) and not heading:
                sheets.append(_by_content(name, lines, finder))
        except UserError as error:  # it may be only the wrong separator
            refusal = refusal or error
    ranks = [
        ((sheet.matches(finder), len(sheet.table.headings)), sheet) for sheet in sheets if sheet
    ]
    rank, best = max(ranks, key=lambda pair: pair[0], default=((0, 0), None))
    if refusal and (not rank[0] or rank[1] < 2):
        raise refusal
    return best


def _named(table: TextTable, role: str, heading: str) -> list[int]:
    """The user's choice. A list with commas names one-hot labels, or several kinds of group."""
    exact = [i for i, cell in enumerate(table.headings) if cell == heading.strip()]
    if found := exact or table.headed([heading]):
        return found[:1]
    found = [i for part in heading.split(",") for i in table.headed([part])[:1]]
    if len(found) != len(heading.split(",")):
        return []
    if role == "label" and not _is_binary(table, found):
        raise UserError(f"{table.name}: the columns {heading} hold more than 0 and 1.")
    return found


def _is_binary(table: TextTable, columns: Sequence[int]) -> bool:
    return all(_bit(row[i]) is not None for row in table.rows for i in columns)


def _one_hot(sheet: Sheet) -> list[int]:
    """Columns of 0 and 1 with a single 1 in nearly every row, where no other could be the label."""
    table = sheet.table
    binary = [i for i in sheet.others if _is_binary(table, [i])]
    if len(binary) < 2 or not table.rows or set(sheet.possible_labels) - set(binary):
        return []
    ones = np.array([[_bit(row[i]) for i in binary] for row in table.rows]).sum(1)
    return binary if np.mean(ones == 1) >= 0.9 else []


def _group_columns(table: TextTable, columns: Sequence[int]) -> list[int]:
    """Where patients are named, numbers of studies add nothing, and may start again in each."""

    def holds_codes(column: int) -> bool:
        values = {cell for cell in set(table.cells(column)) if not tables.is_missing(cell)}
        return len(values) >= _FEWEST_CODES and all(re.search(r"\d", cell) for cell in values)

    keys = {i: heading_key(table.headings[i]) for i in columns}
    found = [i for i in columns if _PATIENTS.fullmatch(keys[i])]
    found = found or [i for i in columns if _EXAMINATIONS.fullmatch(keys[i]) and holds_codes(i)]
    return sorted(found + [i for i in columns if _LESIONS.fullmatch(keys[i])])


def assign_roles(
    sheet: Sheet, named: Mapping[str, str], finder: FileIndex, run_groups: Sequence[str]
) -> None:
    """All but the label. `named` gives the headings that the user chose, by role, and `run_groups`
    those that named the patients of a run that is to be scored."""
    table = sheet.table
    chosen = _named(table, "label", named["label"]) if "label" in named else []
    free = [i for i in sheet.others if i not in chosen]
    if "split" in named:
        sheet.split = next(iter(_named(table, "split", named["split"])), None)
    elif (headed := table.column("split", HEADINGS["split"])) in free:
        sheet.split = headed
    else:
        sheet.split = next((i for i in free if all(map(split_named, set(table.cells(i))))), None)
    if "group" in named:
        sheet.groups = _named(table, "group", named["group"])
    else:
        sheet.groups = _group_columns(table, [*free, sheet.file] if sheet.by_folder else free)
        sheet.groups = sheet.groups or [i for i in table.headed(run_groups) if i in free]
    for i in free:
        if names_masks(table.headings[i]) and any(
            finder.named(cell) for cell in table.cells(i) if "." in cell.strip("0123456789.")
        ):
            sheet.mask = i


def assign_label(sheet: Sheet, heading: str | None, finding: str | None) -> None:
    """By the user's choice, a usual heading, or one-hot columns. Otherwise it stays without."""
    table = sheet.table
    marked = table.headed([finding])[:1] if finding else []
    if heading:
        sheet.labels, sheet.unmarked = _named(table, "label", heading), NO_FINDINGS
        sheet.marks = sheet.labels == marked and _is_binary(table, marked)
    elif marked and _is_binary(table, marked):
        sheet.labels, sheet.marks, sheet.unmarked = marked, True, NO_FINDINGS
        sheet.blank_is_zero = all(map(_bit, filter(None, table.cells(marked[0]))))
    elif len(found := [i for i in table.headed(HEADINGS["label"]) if i in sheet.others]) > 1:
        options = " and ".join(f"'{table.headings[i]}'" for i in found)
        cause = f"{table.name}: both {options} could be the label column."
        raise UnclearColumn(cause, "label", [table.headings[i] for i in sheet.others])
    else:
        sheet.labels = found or _one_hot(sheet)


def guess_label(sheet: Sheet, class_folders: Collection[str]) -> None:
    """The column that holds the folders' names, or else the only column that is left."""
    table, keys = sheet.table, set(map(tables.class_key, class_folders))
    possible = sheet.possible_labels
    agreeing = [i for i in possible if set(map(tables.class_key, table.cells(i))) <= keys]
    left = [i for i in sheet.others if not is_fact(table.headings[i])]
    if agreeing:
        sheet.labels = agreeing[:1]
    elif len(left) == 1 and (sheet.headless or (possible and not class_folders)):
        sheet.labels = left
