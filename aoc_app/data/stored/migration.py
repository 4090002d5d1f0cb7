"""Reads every format of stored dataset as the present one. No other module knows a version.

Format 1 has arrays of images and labels for each split, and perhaps a file of groups.
Format 2 has one array of images, and a table with a row for each.
Format 3 may say how its files were read. The fields' defaults are what format 2 meant.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from aoc_app.core.arrays import PixelStack
from aoc_app.core.files import read_versioned
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset, Split, checksum_of
from aoc_app.data.stored.info import FORMAT, StoredInfo
from aoc_app.data.stored.rows import damaged, mapped

GROUPS = "groups.csv"


def read_info(path: Path) -> StoredInfo:
    found = read_versioned(path, StoredInfo, FORMAT)
    if found.format_version == 1 and path.with_name(GROUPS).exists():
        found = replace(found, grouped_by=(GROUPS,))
    return replace(found, format_version=FORMAT)


def has_split_arrays(folder: Path) -> bool:
    return (folder / "train_images.npy").exists()


def open_split_arrays(folder: Path, found: StoredInfo) -> Dataset:
    """A dataset that has no table."""
    info = replace(found.info, source=str(folder))
    images = {split: mapped(folder / f"{split}_images.npy") for split in SPLITS}
    labels = {s: np.array(mapped(folder / f"{s}_labels.npy"), np.int64) for s in SPLITS}
    for split in SPLITS:
        fits = images[split].shape == (len(labels[split]), info.size, info.size, info.channels)
        if not fits or not np.isin(labels[split], range(len(info.class_names))).all():
            raise damaged(folder, f"its {split} split does not fit its description")

    @cache
    def unchanged() -> bool:
        # An .npz file that was only unpacked kept the file's own checksum.
        unpacked = found.origin.lower().endswith(".npz") and not found.made_splits
        return unpacked or checksum_of(Split(images[s], labels[s]) for s in SPLITS) == info.checksum

    def read_images(split: str) -> PixelStack:
        if not unchanged():
            raise damaged(folder, "its pixels or labels have changed")
        return images[split]

    return Dataset(info, labels, read_images)
