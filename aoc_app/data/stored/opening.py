"""Opens a stored dataset, and checks its pixels when they are first used."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoc_app.core.arrays import PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.dataset import Dataset, Masks, stack_in_chunks
from aoc_app.data.stored.migration import open_split_arrays
from aoc_app.data.stored.rows import crc_of, damaged, mapped
from aoc_app.data.stored.store import (
    DESCRIPTION,
    IMAGES,
    MASKS,
    PATIENTS,
    TABLE,
    describe,
)

BASE_COLUMNS = ["base_split", "base_index"]  # where a revision's image lies in its base
_TYPES = {"label": "int64", "group": float, "mask": bool, "kept": bool, "base_index": "int64"}
_TEXT = ("split", "file", "hash", "file_hash", "base_split")


def table_bytes(table: pd.DataFrame) -> bytes:
    return table.to_csv(index=False, lineterminator="\n").encode()


def read_table(folder: Path) -> pd.DataFrame:
    """A row an image, in the order train, val, test."""
    found = describe(folder)
    kinds = {name: float if kind == "number" else str for name, kind in found.metadata.items()}
    types = dict.fromkeys(_TEXT, str) | _TYPES | kinds
    try:
        with (folder / TABLE).open("rb") as file:
            table = pd.read_csv(file, dtype=types, keep_default_na=False, na_values=[""])
        whole = table["split"].isin(SPLITS) & table["label"].isin(
            range(len(found.info.class_names))
        )
    except (OSError, ValueError, KeyError) as error:
        raise damaged(folder / TABLE, error) from error
    if not whole.all():
        raise damaged(folder / TABLE, f"line {whole.argmin() + 2} does not fit {DESCRIPTION}")
    return table


def source_hashes(dataset: Dataset, split: str) -> list[str]:
    """Equal for images that were read from one file or array, at any size and on any scale."""
    table = dataset.table(split)
    return table["file_hash"].tolist() if "file_hash" in table else dataset.hashes(split)


def _by_split(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {split: table[table["split"] == split].reset_index(drop=True) for split in SPLITS}


def open_stored(folder: Path) -> Dataset:
    """One that holds its own images."""
    if not (found := describe(folder)).has_table:
        return open_split_arrays(folder, found)
    info, table = replace(found.info, source=str(folder)), read_table(folder)
    with suppress(OSError, ValueError):  # it need not have any
        table["patient_keys"] = [
            line or None for line in (folder / PATIENTS).read_text("ascii").splitlines()
        ]
    tables = _by_split(table)
    images, ends = mapped(folder / IMAGES), np.cumsum([len(tables[split]) for split in SPLITS])
    if images.shape != (ends[-1], info.size, info.size, info.channels):
        raise damaged(folder / IMAGES, f"it does not fit {TABLE} and {DESCRIPTION}")
    rows = {s: slice(end - len(tables[s]), end) for s, end in zip(SPLITS, ends, strict=True)}

    def read_images(split: str) -> PixelStack:
        if crc_of(images[rows[split]]) != found.crc.get(split):
            raise damaged(folder / IMAGES, f"the pixels of its {split} split have changed")
        return images[rows[split]]

    def read_masks(split: str) -> Masks | None:
        if not found.masks:
            return None
        if crc_of(packed := mapped(folder / MASKS)) != found.crc.get("masks"):
            raise damaged(folder / MASKS, "its pixels have changed")
        return np.unpackbits(packed[rows[split], ..., 0], axis=2, count=info.size).view(bool)

    labels = {split: np.array(tables[split]["label"]) for split in SPLITS}
    return Dataset(info, labels, read_images, tables.__getitem__, read_masks)


def is_sound(folder: Path) -> bool:
    try:
        dataset = open_stored(folder)
        for split in SPLITS:
            dataset.read_images(split)
        dataset.masks("val")
    except UserError:
        return False
    return True


def rearranged(base: Dataset, table: pd.DataFrame, info: DataInfo) -> Dataset:
    """The base's images under the splits and labels of `table`."""
    tables = _by_split(table)
    starts = dict(zip(SPLITS, np.cumsum([0, *(len(base.labels[s]) for s in SPLITS)]), strict=False))

    def pick(split: str, rows: slice, read: Callable[[str], Any]) -> np.ndarray:
        places = tables[split].iloc[rows]
        picked = np.empty((len(places), *read(split).shape[1:]), read(split).dtype)
        for source in places["base_split"].unique():
            wanted = np.array(places["base_split"] == source)
            picked[wanted] = read(source)[places["base_index"][wanted]]
        return picked

    def read_images(split: str) -> PixelStack:
        places, whole = tables[split], base[split].images
        if (places["base_split"] == split).all() and np.array_equal(
            places["base_index"], range(len(whole))
        ):
            return whole
        shape = len(places), *whole.shape[1:]
        return stack_in_chunks(shape, lambda rows: pick(split, rows, lambda s: base[s].images))

    def read_table(split: str) -> pd.DataFrame:
        places = tables[split]
        every = pd.concat([base.table(s) for s in SPLITS], ignore_index=True)
        rows = every.iloc[places["base_split"].map(starts) + places["base_index"]]
        return rows.reset_index(drop=True).assign(**places)

    def read_masks(split: str) -> Masks | None:
        return None if base.masks(split) is None else pick(split, slice(None), base.masks)

    labels = {split: np.array(tables[split]["label"]) for split in SPLITS}
    return Dataset(info, labels, read_images, read_table, read_masks, base.public)


def open_revision(folder: Path, base: Dataset) -> Dataset:
    found, table = describe(folder), read_table(folder)
    if found.base and base.info.checksum != found.base.checksum:
        raise UserError(f"{found.info.name} was made from another copy of {found.base.name}.")
    sizes = {split: len(labels) for split, labels in base.labels.items()}
    if not set(BASE_COLUMNS) <= set(table) or not (
        table["base_index"].between(0, table["base_split"].map(sizes) - 1).all()
    ):
        raise damaged(folder / TABLE, f"it names images that {base.info.name} lacks")
    return rearranged(base, table, replace(found.info, source=str(folder)))
