"""Finds a run's data, and the images that two datasets share, by content."""

import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.catalogue import entry_of
from aoc_app.data.copies import match_signatures, signatures
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.npz import as_recorded
from aoc_app.data.local.by_name import open_dataset
from aoc_app.data.local.revisions import save_revision
from aoc_app.data.own.storing.rescaling import as_read_by
from aoc_app.data.stored import store
from aoc_app.data.stored.earlier import RunSplits, imported_splits
from aoc_app.data.stored.opening import BASE_COLUMNS, source_hashes


def _best_match(info: DataInfo, wanted: set[str]) -> Dataset | None:
    """The dataset that holds most of these images, and at least half of them."""
    sources = [
        str(folder)
        for folder, its in store.described().items()
        if not its.base and (its.info.size, its.info.channels) == (info.size, info.channels)
    ]
    revised = entry_of(re.sub(r"-rev\d+$", "", info.name))
    best, most = None, len(wanted) / 2
    for source in [*([revised.name] if revised else []), *sources]:
        with suppress(UserError):
            dataset = as_read_by(open_dataset(source), info)
            count = len(wanted.intersection(key for s in SPLITS for key in dataset.hashes(s)))
            if count >= most:
                best, most = dataset, count
    return best


def _with_splits_of_run(info: DataInfo, splits: RunSplits) -> Dataset | None:
    """This machine's copies of an imported run's images, under the run's own splits and labels,
    so that it is never tested on what it was trained on."""
    base = _best_match(info, {key for hashes in splits.hashes.values() for key in hashes})
    if base is None:
        return None
    places = defaultdict(list)
    for split in SPLITS:
        for index, key in enumerate(base.hashes(split)):
            places[key].append((split, index))
    rows = [
        (split, label, *places[key].pop(0), False)
        for split in SPLITS
        for key, label in zip(splits.hashes[split], splits.labels[split], strict=True)
        if places[key] and 0 <= label < len(info.class_names)
    ]
    table = pd.DataFrame(rows, columns=["split", "label", *BASE_COLUMNS, "kept"])
    if set(table["split"]) != set(SPLITS):
        return None
    reading = "the splits and labels of a run"
    if missing := sum(map(len, splits.hashes.values())) - len(table):
        reading += f", without {missing:,} of its images that are not here"
    return save_revision(base, table, replace(info, official=False), reading, info.checksum)


def load_recorded(info: DataInfo) -> Dataset:
    """The dataset that a run's record describes."""
    source = store.find(info)
    if not entry_of(source) and Path(source).is_file():
        dataset = open_dataset(source)
        if dataset.info.checksum != info.checksum:  # the file as it was may have been imported too
            dataset = open_dataset(store.by_content(info) or source)
        return as_recorded(dataset, info)
    if entry_of(source) or store.is_stored(Path(source)):
        return open_dataset(source)
    splits = next((s for s in imported_splits().values() if s.checksum == info.checksum), None)
    if splits and (adopted := _with_splits_of_run(info, splits)):
        return adopted
    raise store.gone(info.name, info.size)


def _paired(ours: Iterable[str], theirs: Iterable[str]) -> dict[int, int]:
    places = defaultdict(list)
    for row, key in enumerate(theirs):
        places[key].append(row)
    return {row: places[key].pop(0) for row, key in enumerate(ours) if places[key]}


def _paired_as_near_copies(first: Dataset, second: Dataset, split: str) -> dict[int, int]:
    """A set of the catalogue has the same rows at every size."""
    rows = np.arange(len(first.labels[split]))
    ours, theirs = (entry_of(one.info.name) for one in (first, second))
    published = ours and theirs and ours.family == theirs.family
    if published and np.array_equal(first.labels[split], second.labels[split]):
        return {row: row for row in rows.tolist()}
    found = match_signatures(signatures(second[split].images), signatures(first[split].images))
    return dict(zip(rows[found.near].tolist(), found.row[found.near].tolist(), strict=True))


def shared_rows(
    first: Dataset, second: Dataset, split: str
) -> tuple[Int[np.ndarray, " pair"], Int[np.ndarray, " pair"]]:
    """The images that both have in this split, as rows of each, whatever their size or scale."""
    pairs = _paired(source_hashes(first, split), source_hashes(second, split))
    taken = set(pairs.values())
    if first.info.size == second.info.size:
        more = _paired(first.hashes(split), second.hashes(split))
    else:
        more = {} if pairs else _paired_as_near_copies(first, second, split)
    for row, other in more.items():
        if row not in pairs and other not in taken:
            pairs[row] = other
            taken.add(other)
    rows, others = np.array(sorted(pairs.items()), int).reshape(-1, 2).T
    return rows, others
