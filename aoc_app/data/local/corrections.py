"""Carries corrections and marks over to a new import of the same images."""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset, Place
from aoc_app.data.formats.tables import class_key
from aoc_app.data.local.by_name import open_dataset
from aoc_app.data.local.revisions import (
    Change,
    base_of,
    differences,
    latest,
    marked_at,
    pending_changes,
    placement,
    revise,
    set_pending_changes,
)
from aoc_app.data.stored import store
from aoc_app.data.stored.opening import BASE_COLUMNS, source_hashes

_Changes = dict[Place, Change]


@dataclass(frozen=True)
class _ImageMapping:
    """From the images and classes of an earlier import to those of a new one."""

    old: Dataset
    new: Dataset
    places: dict[Place, list[Place]]
    classes: dict[int, int]

    def agrees(self, place: Place, old_class: Change) -> bool:
        """Whether the new image has that class."""
        return bool(self.classes.get(int(old_class)) == self.new.labels[place[0]][place[1]])

    def carry(self, changes: Mapping[Place, Change]) -> _Changes:
        """Where the source has given an image another label since, that label stands."""
        carried: _Changes = {}
        for (split, index), change in changes.items():
            was = int(self.old.labels[split][index])
            new = change if isinstance(change, str) else self.classes.get(change)
            for place in self.places.get((split, index), ()):
                if new == "exclude" or (new is not None and self.agrees(place, was)):
                    carried[place] = new
        return carried


def _images(dataset: Dataset) -> list[tuple[Place, str, str, str | None]]:
    """Each one's place, the hashes of its source and of its pixels, and its file."""
    return [
        ((split, index), source, pixels, file)
        for split in SPLITS
        for files in [dataset.table(split).get("file", [None] * len(dataset.labels[split]))]
        for index, (source, pixels, file) in enumerate(
            zip(source_hashes(dataset, split), dataset.hashes(split), files, strict=True)
        )
    ]


def _places(old: Dataset, new: Dataset) -> dict[Place, list[Place]]:
    known = defaultdict(list)
    for place, source, pixels, file in _images(new):
        for key in {source, pixels}:
            known[key].append((place, file))
    places, before = {}, _images(old)
    old_files = {file for *_, file in before if file}
    for place, source, pixels, file in before:
        # Of identical files one may have been excluded as a duplicate, so names tell them apart.
        found = known.get(source) or known.get(pixels) or []
        named = [other for other, name in found if name == file]
        places[place] = named or [other for other, name in found if name not in old_files]
    return places


def _classes(old: Dataset, new: Dataset, places: Mapping[Place, list[Place]]) -> dict[int, int]:
    """A class lives on where most of its images went, if that has its name or a new one. So
    corrections of a diagnosis are not applied to an import of the same images by sex."""
    pairs = [
        (old.labels[split][index], new.labels[other][row])
        for (split, index), found in places.items()
        for other, row in found
    ]
    moves = pd.DataFrame(pairs, columns=["old", "new"])
    ours, theirs = (list(map(class_key, one.info.class_names)) for one in (old, new))
    classes = {}
    for number, name in enumerate(ours):
        shares = moves["new"][moves["old"] == number].value_counts(normalize=True)
        if name in theirs:
            if shares.empty or shares.get(theirs.index(name), 0) >= 0.5:
                classes[number] = theirs.index(name)
        elif len(shares) and shares.iloc[0] > 0.9 and theirs[shares.index[0]] not in ours:
            classes[number] = int(shares.index[0])
    return classes


def _mapping(old: Dataset, new: Dataset) -> _ImageMapping:
    places = _places(old, new)
    return _ImageMapping(old, new, places, _classes(old, new, places))


def _corrections(revision: Dataset) -> _Changes:
    """By their places in its base."""
    found = differences(base_of(revision), placement(revision))
    return {
        (split, index): "exclude" if pd.isna(label) else "keep" if label == was else int(label)
        for split, index, label, was in found[[*BASE_COLUMNS, "label", "was"]].itertuples(False)
    }


def _earlier_corrections(new: Dataset) -> tuple[_Changes, int, Path | None]:
    """Also how many corrections of its images no longer apply, and the last revision with any."""
    revisions = sorted(store.described().items(), key=lambda entry: store.chosen_at(entry[0]))
    newest = {
        store.find(its.base): folder for folder, its in revisions if its.base and not its.stands_for
    }
    carried, touched, last = _Changes(), set[Place](), None
    for folder in sorted(newest.values(), key=store.chosen_at):
        with suppress(UserError):
            if (base := base_of(revision := open_dataset(folder))).info.official:
                continue
            mapping, changes = _mapping(base, new), _corrections(revision)
            if found := mapping.carry(changes):
                carried, last = carried | found, folder
            touched |= {
                place
                for old, change in changes.items()
                for place in mapping.places[old]
                if change not in ("keep", "exclude") and not mapping.agrees(place, change)
            }
    return carried, len(touched - carried.keys()), last


def _earlier_marks(new: Dataset) -> _Changes:
    marked = {folder: marked_at(its.info) for folder, its in store.described().items()}
    marks: _Changes = {}
    for folder in sorted(filter(marked.get, marked), key=marked.__getitem__):
        with suppress(UserError):
            old = open_dataset(folder)
            marks |= _mapping(old, new).carry(pending_changes(old))
    return marks


def _note(dataset: Dataset, notice: str) -> None:
    found = store.describe(folder := Path(dataset.info.source))
    store.redescribe(folder, replace(found, notices=(*found.notices, notice)))


def carry_over(new: Dataset, is_new: bool) -> None:
    """Corrections become a revision of the new import, and marks wait on that. `is_new` is whether
    these very images and labels had never been stored."""
    folder, current = Path(new.info.source), new
    changes, lost, last = _earlier_corrections(new)
    if not is_new and last in (None, *store.revisions_of(new.info)):
        return
    if lost:
        _note(new, f"Earlier corrections that do not apply, since the labels differ now: {lost:,}.")
    if changes:
        try:
            current = revise(new, changes)
        except UserError as error:
            _note(new, f"Its earlier corrections could not be carried over. {error}")
        else:
            found, revision = store.describe(folder), Path(current.info.source)
            store.redescribe(folder, replace(found, corrected=True))
            # The revision is what the user is shown, so it says how the source was read.
            told = f"Earlier corrections were carried over. Without them it is {folder.name}."
            shown = replace(
                store.describe(revision),
                made_splits=found.made_splits,
                grouped_by=found.grouped_by,
                left_out=found.left_out,
                notices=(*found.notices, told),
            )
            store.redescribe(revision, shown)
    if marks := _earlier_marks(current):
        set_pending_changes(current, marks | pending_changes(current))


def with_corrections(imported: Dataset) -> Dataset:
    """What reading its source gives."""
    return latest(imported) if store.describe(Path(imported.info.source)).corrected else imported
