"""What a user has said of a dataset's classes: which are positive, and whether they are grades.

It holds for every run, size and revision of the dataset, and when its folder is imported again. It
lies with the runs, since a dataset's own folder may be read-only.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aoc_app.core.access import require_writable
from aoc_app.core.arrays import ClassNames
from aoc_app.core.checks import whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.files import read_versioned, write_json
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings.data import DataInfo, class_number
from aoc_app.data.catalogue import ORDERED, POSITIVE, Offer
from aoc_app.data.dataset import content_hash
from aoc_app.data.stored import store
from aoc_app.data.stored.info import StoredInfo
from aoc_app.rules import AnyRule, ScreeningRule
from aoc_app.runs.run import Run
from aoc_app.runs.saved_rules import load_rule, rule_names
from aoc_app.runs.seen import published_family

FORMAT = 1
Classes = str | int | Iterable[str | int]  # by name or by number
# Folders' names are read in alphabetical order, which puts "none" between "moderate" and "severe".
_SEVERITY = (
    "no|none|normal|healthy|absent|negative|benign",
    "minimal|doubtful|very mild",
    "mild|low|early",
    "moderate|medium|intermediate",
    "severe|high|advanced|late",
    "very severe|proliferate|proliferative",
)


@dataclass(frozen=True)
class Questions:
    """What is asked of a run, beyond its scores by class."""

    positive: tuple[int, ...] = ()
    prevalence: float | None = None
    per_group: bool = False
    grades: tuple[int, ...] = ()  # the classes, from the lowest
    named: bool = False  # the group was asked for, and not only marked once


@dataclass(frozen=True)
class _Marks:
    format_version: int = FORMAT
    positive: tuple[str, ...] = ()
    grades: tuple[str, ...] = ()  # from the lowest


def _files(data: DataInfo) -> list[Path]:
    """Own data is known by where it came from, which outlasts new files, and then by its content,
    which outlasts a move."""
    if family := published_family(data):
        keys = [family]
    else:
        found = _description(data)
        base = (found and found.base) or data
        keys = [base.checksum]
        if (found := _description(base)) and found.location:
            origin = found.location if Path(found.location).is_absolute() else base.name
            keys.insert(0, content_hash(ascii((origin, sorted(base.class_names))).encode()))
    return [runs_dir() / ".questions" / f"{key}.json" for key in keys]


def _description(data: DataInfo) -> StoredInfo | None:
    folder = store.folder_of(data) or store.folder_of(replace(data, source=store.find(data)))
    return store.describe(folder) if folder else None


def _read(data: DataInfo) -> _Marks:
    path = next(filter(Path.exists, _files(data)), None)
    return read_versioned(path, _Marks, FORMAT) if path else _Marks()


def _mark(data: DataInfo, **classes: tuple[int, ...]) -> None:
    named: Any = {key: tuple(data.class_names[c] for c in some) for key, some in classes.items()}
    marks = replace(_read(data), **named)
    for path in _files(data):
        write_json(path, marks)


def class_numbers(classes: Classes, names: ClassNames) -> tuple[int, ...]:
    """In the order given, and each once."""
    if isinstance(classes, str) or not isinstance(classes, Iterable):
        classes = [classes]
    numbers = (
        class_number(c, names)
        if isinstance(c, str)
        else whole_number("A class's number", c, 0, len(names) - 1)
        for c in classes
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
    _mark(data, positive=group)


def offered_positive(data: DataInfo) -> Offer | None:
    """The group that a published set is usually screened for."""
    return POSITIVE.get(published_family(data) or "")


def grade_order(classes: Classes, names: ClassNames) -> tuple[int, ...]:
    """Every class's number, from the lowest grade."""
    order = class_numbers(classes, names)
    if missing := [name for c, name in enumerate(names) if c not in order]:
        raise UserError(f"An order of grades needs every class. It lacks: {', '.join(missing)}.")
    return order


def _severity(name: str) -> int | None:
    words = " ".join(re.findall(r"[a-z]+", name.casefold()))
    levels = (level for level, some in enumerate(_SEVERITY) if re.match(rf"({some})\b", words))
    return next(levels, None)


def _number(name: str) -> float | None:
    found = re.findall(r"\d+(?:\.\d+)?", name)
    return float(found[0]) if len(found) == 1 else None


def usual_order(names: ClassNames) -> tuple[int, ...]:
    """By the numbers or the words of severity in the names, or else as the classes are listed."""
    for rank in (_number, _severity):
        ranks = {place: c for c, name in enumerate(names) if (place := rank(name)) is not None}
        if len(ranks) == len(names):
            return tuple(ranks[place] for place in sorted(ranks))
    return tuple(range(len(names)))


def published_grades(data: DataInfo) -> tuple[int, ...]:
    return tuple(range(len(data.class_names))) if published_family(data) in ORDERED else ()


def marked_grades(data: DataInfo) -> tuple[int, ...]:
    """The classes from the lowest grade. Empty where they are not known to be ordered."""
    names, marked = data.class_names, _read(data).grades
    if sorted(marked) == sorted(names):
        return tuple(map(names.index, marked))
    return published_grades(data)


def mark_grades(data: DataInfo, classes: Classes | None) -> None:
    """From the lowest grade. None removes the mark."""
    require_writable("Marking grades")
    order = () if classes is None else grade_order(classes, data.class_names)
    _mark(data, grades=order)


def readable_rules(run: Run) -> dict[str, AnyRule]:
    """By name. A damaged one is left to the places that use it, which say so."""
    rules = {}
    for name in rule_names(run):
        with suppress(UserError):
            rules[name] = load_rule(run, name)
    return rules


def rules_group(rules: Iterable[AnyRule | None], names: ClassNames) -> tuple[int, ...]:
    """The one that the screening rules among these are for. Empty if there are none."""
    groups = {positive_group(r.positive, names) for r in rules if isinstance(r, ScreeningRule)}
    if len(groups) > 1:
        raise UserError("These rules screen for different classes, so they cannot be compared.")
    return next(iter(groups), ())


def asked(
    data: DataInfo,
    rules: Iterable[AnyRule | None] = (),
    positive: Classes | None = None,
    prevalence: float | None = None,
    per_group: bool = False,
    ordered: bool | Classes = False,
) -> Questions:
    """From a command's flags, then the screening rules that are in use, then what is marked.

    `ordered` may list the classes from the lowest grade."""
    names = data.class_names
    named = () if positive is None else positive_group(positive, names)
    implied = rules_group(rules, names)
    if named and implied and named != implied:
        raise UserError(
            f"The rule screens for {', '.join(names[c] for c in implied)}, and --positive names "
            "another group. Leave --positive out."
        )
    group = named or implied or marked_positive(data)
    if prevalence is not None and not 0 < prevalence < 1:
        raise UserError(
            f"A prevalence lies between 0 and 1, as 0.02 does for 2%, and cannot be {prevalence:g}."
        )
    if prevalence is not None and not group:
        raise UserError("A prevalence is that of a positive group. Name it with --positive.")
    if isinstance(ordered, bool):
        grades = marked_grades(data) or (usual_order(names) if ordered else ())
    else:
        grades = grade_order(ordered, names)
    return Questions(group, prevalence, per_group, grades, bool(named))
