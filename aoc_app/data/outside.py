"""Outside test sets, each of which joins a dataset as one more split."""

import hashlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec
import pandas as pd

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.files import write_json
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import load_dataset, matched
from aoc_app.data.privacy import private_hidden

_GROUP_OFFSET = 10**9  # so that no group shares its number with one of the dataset's own


def _file(data: DataInfo) -> Path:
    """One for all data of the same classes and images, so that a revision has them too."""
    scale = data.scaling if data.window or data.background else data.pixel_range
    kind = repr((data.class_names, data.size, scale)).encode()
    return runs_dir() / ".outside" / f"{hashlib.sha256(kind).hexdigest()[:16]}.json"


def outside_sets(data: DataInfo) -> dict[str, str]:
    """The source of each, by the name of its split."""
    with suppress(OSError, msgspec.DecodeError):
        if not private_hidden():
            return msgspec.json.decode(_file(data).read_bytes(), type=dict[str, str])
    return {}


def add_outside(data: DataInfo, outside: Dataset) -> str:
    """Returns its split's name, which holds its checksum, since results are cached by split."""
    require_writable("Adding a test set")
    if outside.info.checksum == data.checksum:
        raise UserError(f"{outside.info.name} is the run's own data.")
    if not len(matched(outside, data).labels["test"]):
        raise UserError(f"{outside.info.name} has no test images.")
    split = f"{outside.info.name}-{outside.info.checksum[:6]}"
    write_json(_file(data), outside_sets(data) | {split: outside.info.source})
    return split


def remove_outside(data: DataInfo, split: str) -> None:
    require_writable("Removing a test set")
    write_json(_file(data), {k: v for k, v in outside_sets(data).items() if k != split})


def with_outside(dataset: Dataset, data: DataInfo, split: str) -> Dataset:
    """The dataset of a run on `data`, with that outside set's test images as `split`."""
    outside = matched(load_dataset(outside_sets(data)[split]), data)
    if not split.endswith(outside.info.checksum[:6]):
        raise UserError(f"{outside.info.name} has changed since it was added. Add it again.")

    def home(name: str) -> tuple[Dataset, str]:
        return (outside, "test") if name == split else (dataset, name)

    def read_table(name: str) -> pd.DataFrame:
        table = Dataset.table(*home(name))
        if name == split and "group" in table:
            return table.assign(group=table["group"].astype("Int64") + _GROUP_OFFSET)
        return table

    return replace(
        dataset,
        labels=dataset.labels | {split: outside.labels["test"]},
        read_images=lambda name: Dataset.__getitem__(*home(name)).images,
        read_table=read_table,
        read_masks=lambda name: Dataset.masks(*home(name)),
        outside=outside,
    )
