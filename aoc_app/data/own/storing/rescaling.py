"""Reads a stored dataset's originals again, for a run that has another scaling or size."""

import hashlib
import shutil
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS, DataInfo, Scaling
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.images import DICOM_SUFFIXES, SUFFIXES
from aoc_app.data.own.files import files_in
from aoc_app.data.own.manifest.items import Item, Manifest
from aoc_app.data.own.storing.pixels import Decoder
from aoc_app.data.own.storing.writing import write_arrays
from aoc_app.data.stored import store
from aoc_app.data.stored.opening import (
    is_sound,
    open_stored,
    read_table,
    rearranged,
    table_bytes,
)
from aoc_app.data.stored.rows import Draft


def _has_dicom(dataset: Dataset) -> bool:
    names = (name for split in SPLITS for name in dataset.table(split).get("file", ()))
    suffixes = {PurePosixPath(name).suffix[1:].lower() for name in names}
    return bool(suffixes - (set(SUFFIXES) - set(DICOM_SUFFIXES)))


def _differs(dataset: Dataset, run: Scaling) -> bool:
    """Whether the run would read any of its files otherwise."""
    own = dataset.info.scaling
    if "file" not in dataset.table("test"):  # arrays, of which each file has a scale of its own
        return bool(own.pixel_range and run.pixel_range not in (None, own.pixel_range))
    if own.reader != run.reader:
        newer = max(own, run, key=lambda scaling: scaling.reader)
        if own.pixel_range or newer.background or _has_dicom(dataset):
            return True
    return (
        own.pixel_range not in (None, run.pixel_range)
        or own.window not in (None, run.window)
        or own.background not in (None, run.background or 0)
    )


def _refusal(info: DataInfo, cause: str) -> UserError:
    return UserError(
        f"{info.name} is stored on another scale than the run's, and {cause}. "
        "Give the path of its source, which is then read as the run's own images were."
    )


def read_again(
    root: Path, table: pd.DataFrame, size: int, run: Scaling, draft: Path
) -> tuple[dict[str, Any], dict[str, int]] | None:
    """Writes the table and its images. Returns what changes in their `DataInfo`, and their CRCs,
    or None if a file has changed or cannot be read."""
    with files_in(root) as files, ExitStack() as open_files:
        by_name = {str(one.path): one for one in files}
        items = [Item(by_name[name], "") for name in table["file"] if name in by_name]
        decoded = Decoder(Manifest(items=items), Draft(draft, open_files), size, run=run).decode()
        if [row.file_hash for row in decoded.rows] != table["file_hash"].tolist():
            return None
        checksum, crc = write_arrays(decoded, range(len(table)), table, draft)
    hashes = [row.hashes[0] for row in decoded.rows]
    (draft / store.TABLE).write_bytes(table_bytes(table.assign(hash=hashes)))
    channels = decoded.images.shape[2]
    return {
        "size": size,
        "channels": channels,
        "checksum": checksum,
        **asdict(decoded.scaling),
    }, crc


def _write_copy(folder: Path, run: Scaling, draft: Path, key: str) -> Path:
    found = store.describe(folder)
    root = folder / found.location
    if not (read := read_again(root, read_table(folder), found.info.size, run, draft)):
        raise _refusal(found.info, "some of its files have changed, or the run cannot read them")
    for name in (store.MASKS, store.PATIENTS):
        if (folder / name).exists():
            shutil.copyfile(folder / name, draft / name)
    info, crc = replace(found.info, **read[0]), found.crc | read[1]
    copy = replace(found, info=info, crc=crc, identity=key, fingerprint="", location=str(root))
    return store.publish(draft, copy, hidden=True)


def stored_copy(key: str) -> Dataset | None:
    for other, its in store.described(hidden=True).items():
        if its.identity == key:
            if is_sound(other):
                return open_stored(other)
            store.remove(other)
    return None


def as_read_by(dataset: Dataset, run: DataInfo) -> Dataset:
    """A dataset that holds its own images, or else a hidden copy of it with the run's scaling."""
    if not _differs(dataset, run.scaling):
        return dataset
    folder = store.folder_of(dataset.info)
    found = store.describe(folder) if folder else None
    if not (folder and found and found.location):
        raise _refusal(dataset.info, "no original files are known for it")
    key = hashlib.sha256(repr((found.identity, run.scaling)).encode()).hexdigest()
    if copy := stored_copy(key):
        return copy
    if not (folder / found.location).exists():
        raise _refusal(dataset.info, f"its originals are no longer in {found.location}")
    with store.drafting() as draft:
        return open_stored(_write_copy(folder, run.scaling, draft, key))


def scaled_for(dataset: Dataset, run: DataInfo) -> Dataset:
    """Outside data with the pixels that the run would read. It keeps its source and checksum."""
    if dataset.info.checksum == run.checksum or not _differs(dataset, run.scaling):
        return dataset
    folder = store.folder_of(dataset.info)
    base = store.describe(folder).base if folder else None
    home = Path(store.find(base)) if base else None
    copy = as_read_by(open_stored(home) if home and store.is_stored(home) else dataset, run)
    info = replace(dataset.info, channels=copy.info.channels, **asdict(copy.info.scaling))
    if base and folder:
        return rearranged(copy, read_table(folder), info)
    return replace(copy, info=info)
