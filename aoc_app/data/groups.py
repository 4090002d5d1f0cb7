"""Which images show one patient or lesion, and which of those training has seen."""

import re
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Int

from aoc_app.core.arrays import Groups
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.catalogue import entry_of
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.tables import folded, read_table, split_named
from aoc_app.data.local.revisions import base_of
from aoc_app.data.metadata import dermamnist_facts, is_dermamnist
from aoc_app.data.stored.migration import GROUPS

NamedGroups = dict[str, dict[int, str]]  # by split and row


def groups_file(dataset: Dataset) -> Path:
    source = dataset.info.source
    path = entry.file if (entry := entry_of(source)) else Path(source)
    return path / GROUPS if path.is_dir() else path.with_suffix(".groups.csv")


def dataset_state(dataset: Dataset) -> tuple[object, ...]:
    """Changes with the images, and with a file of groups that is put beside them."""
    path = groups_file(base_of(dataset))
    return dataset.info.source, dataset.info.checksum, path.is_file() and path.stat().st_mtime_ns


def patient_keys(dataset: Dataset, split: str) -> list[list[str]]:
    """What each image's patient or lesion is known by in other datasets too."""
    table = dataset.table(split)
    keys = table["patient_keys"] if "patient_keys" in table else [None] * len(table)
    return [text.split() if isinstance(text, str) else [] for text in keys]


def read_groups(path: Path, sizes: dict[str, int]) -> NamedGroups:
    """An image with no row, or an empty group, belongs to no group."""
    groups: NamedGroups = {split: {} for split in SPLITS}
    columns = {name: [name] for name in ("split", "index", "group")}
    for line, cells in read_table(path.read_bytes(), path, columns):
        where, split = f"{path}, line {line}", split_named(cells["split"])
        group = folded(cells["group"])
        if split is None:
            raise UserError(f"{where}: the split is '{cells['split']}', not train, val or test.")
        number = re.fullmatch(r"(\d{1,9})([.,]0{1,2})?", cells["index"])
        if not number or int(number[1]) >= sizes[split]:
            raise UserError(
                f"{where}: the index is '{cells['index']}', not 0 to {sizes[split] - 1}."
            )
        if group and groups[split].setdefault(int(number[1]), group) != group:
            raise UserError(f"{where}: image {number[1]} of {split} already has another group.")
    if not groups["train"]:
        raise UserError(f"{path} gives no group for any training image.")
    return groups


def shared_groups(dataset: Dataset, split: str) -> tuple[Int[np.ndarray, " row"], str] | None:
    """The split's rows whose group is in train too, and where that is known from."""
    table = dataset.table(split)
    if split not in SPLITS:  # an outside set's groups cannot be matched with these
        return None
    if "group" in table:
        trained = dataset.table("train")["group"].dropna()
        return np.flatnonzero(table["group"].isin(trained)), "Groups were read with the images."
    if (base := base_of(dataset)) is not dataset:
        if (table["base_split"] != split).any() or not (shared := shared_groups(base, split)):
            return None
        return np.flatnonzero(table["base_index"].isin(shared[0])), shared[1]
    sizes = {name: len(labels) for name, labels in dataset.labels.items()}
    if (path := groups_file(dataset)).is_file():
        groups = read_groups(path, sizes)
        seen = set(groups["train"].values())
        rows = sorted(row for row, group in groups[split].items() if group in seen)
        return np.array(rows, int), f"Groups are read from {path.name}."
    if is_dermamnist(dataset.info):
        known = dermamnist_facts()
        return np.array(known[split], int), f"{known['credit']} Licence: {known['licence']}."
    return None


def lone_groups(dataset: Dataset, split: str) -> Groups:
    """Each image as a group of its own, under a number that no other group has."""
    splits = list(dataset.labels)
    return -1 - splits.index(split) - len(splits) * np.arange(len(dataset.labels[split]))


@lru_cache(maxsize=4)
def _numbered(path: Path, stamp: int, sizes: tuple[int, ...]) -> pd.Series:
    named = read_groups(path, dict(zip(SPLITS, sizes, strict=True)))
    names = pd.Series({(s, row): name for s in SPLITS for row, name in named[s].items()})
    return pd.Series(pd.factorize(names)[0], names.index)


def image_groups(dataset: Dataset, split: str) -> Groups | None:
    """A number for each image's patient or lesion, the same in all splits. None if unknown."""
    table, base = dataset.table(split), base_of(dataset)
    if "group" in table:
        numbers = table["group"].to_numpy(float, na_value=np.nan)
    elif split in SPLITS and (path := groups_file(base)).is_file():
        places = [[split] * len(table), range(len(table))]
        if base is not dataset:
            places = [table["base_split"], table["base_index"]]
        known = _numbered(path, path.stat().st_mtime_ns, tuple(len(base.labels[s]) for s in SPLITS))
        numbers = known.reindex(pd.MultiIndex.from_arrays(places)).to_numpy(float)
    else:
        return None
    if np.isnan(numbers).all():
        return None
    return np.where(np.isnan(numbers), lone_groups(dataset, split), numbers).astype(int)
