"""Facts about each image, such as a patient's age: typed columns in which NaN is missing."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd
from jaxtyping import Bool

from aoc_app.core.arrays import Range
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import TABLE_COLUMNS, Dataset
from aoc_app.data.formats.tables import (
    as_number,
    as_numbers,
    class_key,
    commonest_spellings,
    folded,
    is_missing,
)

Kind = Literal["number", "text"]
# Tables that are downloaded have these columns beside the metadata.
_RESERVED = (*TABLE_COLUMNS, "index", "predicted", "confidence", "run")


def _typed(cells: Sequence[str]) -> pd.Series:
    values = {cell for cell in set(cells) if not is_missing(cell)}
    # Among numbers "unknown" is a gap, and a number that starts with 0 is a code.
    numbers = as_numbers(cell for cell in values if folded(cell) not in ("unknown", "none"))
    coded = any(re.match(r"0\d|\d{16}", cell) for cell in numbers)
    if numbers and None not in numbers.values() and not coded:
        return pd.Series([numbers.get(cell) for cell in cells], dtype=float)
    spellings = commonest_spellings(cell for cell in cells if cell in values)
    texts = {cell: spellings[class_key(cell)] for cell in values}
    return pd.Series([texts.get(cell) for cell in cells], dtype=object)


def metadata_table(rows: Sequence[Mapping[str, str]]) -> tuple[pd.DataFrame, dict[str, Kind]]:
    """A column for each name that has any value, and its kind."""
    columns = {}
    for name in dict.fromkeys(name for row in rows for name in row):
        if (column := _typed([row.get(name, "") for row in rows])).notna().any():
            columns[f"{name} (table)" if name in _RESERVED else name] = column
    kinds: dict[str, Kind] = {
        name: "number" if column.dtype == float else "text" for name, column in columns.items()
    }
    return pd.DataFrame(columns, index=range(len(rows))), kinds


def described_images(dataset: Dataset, split: str, **more: Any) -> pd.DataFrame:
    """The columns split, index, file and label, then `more`, then the metadata."""
    labels = np.array(dataset.info.class_names)[dataset.labels[split]]
    own = {
        "split": split,
        "index": range(len(labels)),
        "file": dataset.files(split),
        "label": labels,
    }
    metadata = dataset.metadata(split).rename(columns={name: f"{name} (table)" for name in more})
    return pd.DataFrame(own | more).join(metadata)


def condition(column: str, value: str | Range) -> str:
    """As an address holds it: `sex=male`, `age=40..60`, or `age=` for a missing value."""
    return f"{column}={value}" if isinstance(value, str) else f"{column}={value[0]}..{value[1]}"


def chosen_values(conditions: Sequence[str], column: str) -> list[str]:
    return [text[len(column) + 1 :] for text in conditions if text.startswith(f"{column}=")]


def chosen_range(value: str) -> Range | None:
    """An end that is left out is open, as in `60..`, and one number stands for itself."""
    start, dots, stop = value.partition("..")
    low = as_number(start) if start or not dots else -np.inf
    high = as_number(stop) if stop else np.inf if dots else low
    return None if low is None or high is None else (low, high)


def named_like(files: Sequence[str], text: str) -> Bool[np.ndarray, " image"]:
    """The paths that hold this text, in any letter case."""
    wanted = folded(text).replace("\\", "/")
    return np.array([wanted in folded(file) for file in files], bool)


def matching(metadata: pd.DataFrame, conditions: Sequence[str]) -> Bool[np.ndarray, " image"]:
    """The rows that meet a condition on every column that has one."""
    keep = np.full(len(metadata), True)
    for name, column in metadata.items():
        if values := chosen_values(conditions, name):
            met = column.isin(values) | (column.isna() & ("" in values))
            if column.dtype == float:
                for span in filter(None, map(chosen_range, values)):
                    met |= column.between(*span)
            keep &= met.to_numpy()
    return keep


@cache
def dermamnist_facts() -> dict[str, Any]:
    return json.loads(Path(__file__).with_name("dermamnist_leaks.json").read_bytes())


def is_dermamnist(info: DataInfo) -> bool:
    """Whether its val and test rows are in the official order, as the larger files' are too."""
    official = info.official and info.name.startswith("dermamnist")
    return official or info.checksum in dermamnist_facts()["checksums"]


def with_published_metadata(dataset: Dataset) -> Dataset:
    """DermaMNIST's val and test images get HAM10000's facts. Other data is left as it is."""
    if not is_dermamnist(dataset.info):
        return dataset

    def read_table(split: str) -> pd.DataFrame:
        path = Path(__file__).with_name("dermamnist_metadata.csv")
        table = pd.read_csv(path, comment="#", encoding="utf-8", dtype={"age": float})
        rows = table[table["split"] == split].drop(columns="split").reset_index(drop=True)
        return rows.reindex(range(len(dataset.labels[split])))

    return Dataset(
        dataset.info, dataset.labels, lambda s: dataset[s].images, read_table, public=True
    )
