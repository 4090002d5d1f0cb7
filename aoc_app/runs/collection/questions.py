"""What a user has said of a dataset's classes: which are positive, and whether they are grades.

It holds for every run, size and revision of the dataset. It lies with the runs, since a dataset's
own folder may be read-only.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from aoc_app.core.access import require_writable
from aoc_app.core.arrays import ClassNames
from aoc_app.core.checks import whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.files import read_versioned, write_json
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings import DataInfo, class_number
from aoc_app.data.catalogue import ORDERED, POSITIVE, Offer
from aoc_app.data.stored import store
from aoc_app.runs.seen import published_family

FORMAT = 1
Classes = str | int | Iterable[str | int]  # by name or by number


@dataclass(frozen=True)
class _Marks:
    format_version: int = FORMAT
    positive: tuple[str, ...] = ()
    grades: tuple[str, ...] = ()  # from the lowest


def _file(data: DataInfo) -> Path:
    folder = store.folder_of(data)
    base = (store.describe(folder).base if folder else None) or data
    return runs_dir() / ".questions" / f"{published_family(data) or base.checksum}.json"


def _read(data: DataInfo) -> _Marks:
    return read_versioned(path, _Marks, FORMAT) if (path := _file(data)).exists() else _Marks()


def class_numbers(classes: Classes, names: ClassNames) -> tuple[int, ...]:
    """In the order given, and each once."""
    several = isinstance(classes, Iterable) and not isinstance(classes, str)
    numbers = (
        class_number(c, names)
        if isinstance(c, str)
        else whole_number("A class's number", c, 0, len(names) - 1)
        for c in (classes if several else [classes])
    )
    return tuple(dict.fromkeys(numbers))


def positive_group(classes: Classes, names: ClassNames) -> tuple[int, ...]:
    """Their numbers, sorted. A group must leave something on each side of the line."""
    group = tuple(sorted(class_numbers(classes, names)))
    if not group:
        raise UserError(f"The positive group holds no class. Choose from: {', '.join(names)}.")
    if len(group) == len(names):
        raise UserError("The positive group holds every class, so no image is negative.")
    return group


def marked_positive(data: DataInfo) -> tuple[int, ...]:
    """Empty where no group is marked. For a run, give `run.record.data`."""
    marked = _read(data).positive
    group = tuple(c for c, name in enumerate(data.class_names) if name in marked)
    return group if len(marked) == len(group) < len(data.class_names) else ()


def mark_positive(data: DataInfo, classes: Classes | None) -> None:
    """None removes the mark."""
    require_writable("Marking a group")
    group = () if classes is None else positive_group(classes, data.class_names)
    write_json(
        _file(data), replace(_read(data), positive=tuple(data.class_names[c] for c in group))
    )


def offered_positive(data: DataInfo) -> Offer | None:
    """The group that a published set is usually screened for."""
    return POSITIVE.get(published_family(data) or "")


def grade_order(classes: Classes, names: ClassNames) -> tuple[int, ...]:
    """Every class's number, from the lowest grade."""
    order = class_numbers(classes, names)
    if missing := [name for c, name in enumerate(names) if c not in order]:
        raise UserError(f"An order of grades needs every class. It lacks: {', '.join(missing)}.")
    return order


def marked_grades(data: DataInfo) -> tuple[int, ...]:
    """The classes from the lowest grade. Empty where they are not known to be ordered."""
    names, marked = data.class_names, _read(data).grades
    if sorted(marked) == sorted(names):
        return tuple(map(names.index, marked))
    return tuple(range(len(names))) if published_family(data) in ORDERED else ()


def mark_grades(data: DataInfo, classes: Classes | None) -> None:
    """From the lowest grade. None removes the mark."""
    require_writable("Marking grades")
    order = () if classes is None else grade_order(classes, data.class_names)
    write_json(_file(data), replace(_read(data), grades=tuple(data.class_names[c] for c in order)))
