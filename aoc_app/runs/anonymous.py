"""A run's record without what could name a patient or a folder: for reports, exports, visitors."""

import re
from dataclasses import replace
from pathlib import PureWindowsPath

from aoc_app.core.settings.data import DataInfo
from aoc_app.data.catalogue import all_entries, entry_of
from aoc_app.data.metadata import dermamnist_facts
from aoc_app.runs.record import Record

_ELSEWHERE = "own-data"  # stands for the folder in which a run's data lay
_DRAWN = "Drawn more often in training: "


def is_published(data: DataInfo) -> bool:
    """Built in, in the catalogue, or a published file wherever it lies. A record may come from
    anyone, so its `official` is not asked."""
    if entry_of(data.source) or data.checksum in dermamnist_facts()["checksums"]:
        return True
    return any(entry.md5 == data.checksum for entry in all_entries().values())


def short_name(name: str) -> str:
    """A listed name, or a path's last part."""
    path = PureWindowsPath(name)  # which takes both kinds of slash
    return path.name if path.anchor or len(path.parts) > 2 else name


def without_paths(record: Record) -> Record:
    """Data and earlier runs are found by their content, so nothing is lost."""
    data = record.data
    if (last := PureWindowsPath(data.source).name) != data.source:
        data = replace(data, source=f"{_ELSEWHERE}/{last}")
    painted = record.without_regions
    return replace(
        record,
        data=data,
        without_regions=painted and replace(painted, name=short_name(painted.name)),
        started_from=record.started_from and short_name(record.started_from),
        teachers=tuple(replace(its, name=short_name(its.name)) for its in record.teachers),
    )


def without_conditions(record: Record) -> Record:
    """`--oversample name=Smith` becomes `name=…`. What is measured in the images is no secret."""
    from aoc_app.data.properties import PROPERTIES  # SciPy is slow to import

    def hidden(condition: str) -> str:
        column = condition.partition("=")[0]
        return condition if column in PROPERTIES else f"{column}=…"

    if record.training.oversample and not is_published(record.data):
        conditions = tuple(dict.fromkeys(map(hidden, record.training.oversample)))
        record = replace(record, training=replace(record.training, oversample=conditions))
    if ancestry := record.ancestry:  # it holds them as a sentence, and of any data
        notes = [re.sub(rf"(?s)(?<={_DRAWN}).*", "some images.", n) for n in ancestry.notes]
        record = replace(record, ancestry=replace(ancestry, notes=tuple(dict.fromkeys(notes))))
    return record
