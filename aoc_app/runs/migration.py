"""All that is known of the runs that earlier releases stored. Their files are left as they are.

Format 2 added folds and imported predictions. Format 3 added what an earlier release would misread:
see `Record.oldest_format`. A field that a record lacks has the default that it meant then.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from aoc_app.core.errors import UserError
from aoc_app.core.files import json_text
from aoc_app.core.settings.recipes import Recipe

if TYPE_CHECKING:
    from aoc_app.runs.record import Record

NEWEST_FORMAT = 3
INHERITED = "inherited.json"  # hashes of the images that the runs behind a run were trained on
UNCHECKED_SCORES = (
    "An earlier version stored them, so they may include images that the run has seen."
)
_RECIPE_FIELDS_OF_FORMAT_2 = 17


def extends_format_2(recipe: Recipe) -> bool:
    """Whether it sets a later field, which an earlier release would pass over."""
    later = fields(recipe)[_RECIPE_FIELDS_OF_FORMAT_2:]
    return any(getattr(recipe, field.name) != field.default for field in later)


def migrated(folder: Path, read: Callable[[Path], Record], heirs: tuple[Path, ...] = ()) -> Record:
    """The folder's record as it would be written now.

    A continued run used to keep only its parent's name, and later its history, but no digest. They
    are filled in from the run of that name, unless a newer run has taken the name."""
    record = read(folder)
    if not record.started_from or (record.ancestry and record.ancestry.digest):
        return record
    from aoc_app.runs.provenance import as_ancestry
    from aoc_app.runs.run import Run, find_folder

    with suppress(UserError):
        if (home := find_folder(record.started_from)) in (folder, *heirs):
            return record
        parent = Run(home, its := migrated(home, read, (folder, *heirs)))
        fits = (its.model, its.data.class_names) == (record.model, record.data.class_names)
        if fits and its.created <= record.created and read(home) != record:
            ancestry = record.ancestry or as_ancestry(parent)
            return replace(record, ancestry=replace(ancestry, digest=parent.digest))
    return record


def inherited_hashes(folder: Path) -> frozenset[str]:
    """What a run kept of its ancestors' images before it kept their fingerprints."""
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((folder / INHERITED).read_bytes(), type=frozenset[str])
    return frozenset()


def inherited_file(hashes: Iterable[str]) -> dict[str, bytes]:
    """For a new run, which an earlier release may open."""
    return {INHERITED: json_text(sorted(hashes)).encode()}


def are_unchecked(scores: Mapping[str, object]) -> bool:
    """Whether they were stored before seen images were left out."""
    return "left_out" not in scores
