"""Reads predictions as they were saved: a table, one matrix, or arrays by name."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import IO, Any, BinaryIO

import numpy as np
import pandas as pd

from aoc_app.core.arrays import ClassNames
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats import tables
from aoc_app.data.formats.archives import open_archive
from aoc_app.data.predictions.columns import families
from aoc_app.data.predictions.rows import KINDS, Numbers, Order, Rows, is_finite, stated_order
from aoc_app.data.predictions.sheets import read_sheet

SUFFIXES = (*tables.SUFFIXES, ".npz", ".npy")


def _matrix(values: Any, key: str, name: str, rows: int | None = None) -> Numbers:
    values = np.asarray(values)
    if values.ndim not in (1, 2) or values.dtype.kind not in "biuf" or not values.size:
        raise UserError(
            f"{name}: {key} must be numbers with a row an image, "
            f"not {values.dtype} of shape {values.shape}."
        )
    if rows not in (None, len(values)):
        raise UserError(f"{name}: {key} has {len(values):,} rows, and the predictions {rows:,}.")
    values = values.astype(float).reshape(len(values), -1)
    for row, column in np.argwhere(~is_finite(values))[:1]:
        raise UserError(
            f"{name}: {key}[{row}, {column}] is {values[row, column]}, "
            "which is not a finite number."
        )
    return values


def _texts(arrays: Mapping[str, Any], key: str, name: str, count: int) -> list[str]:
    if key not in arrays:
        return []
    if (values := np.asarray(arrays[key])).shape not in ((count,), (count, 1)):
        raise UserError(f"{name}: {key} has the shape {values.shape}, not ({count},).")
    cells = values.ravel().tolist()
    return [v.decode(errors="replace") if isinstance(v, bytes) else str(v) for v in cells]


def read_matrix(values: Any, key: str, name: str, names: ClassNames, order: Order | None) -> Rows:
    count, width = (values := _matrix(values, key, name)).shape
    if width != len(names) and (width, len(names)) != (1, 2):
        raise UserError(
            f"{name}: {key} has {width} columns, and the dataset has {len(names)} classes: "
            f"{', '.join(names)}."
        )
    places = [f"row {row} of {key}" for row in range(count)]
    headings = [f"column {at}" for at in range(width)]
    rows = Rows(name, places, values, headings, list(range(len(names)))[-width:], stated=False)
    rows.state(order)
    return rows


def _of_split(
    arrays: Mapping[str, Any], split: str, name: str, names: ClassNames, order: Order | None
) -> Rows | None:
    """`logits` or `probabilities`, and what goes with them. A split's are like `val_logits`."""
    start = f"{split}_" if split else ""
    if not (kind := next((kind for kind in KINDS[::-1] if start + kind in arrays), None)):
        return None
    rows = read_matrix(arrays[start + kind], start + kind, name, names, order)
    rows.kind, count = kind, len(rows.values)
    # NumPy's savez cannot write an array named `file`.
    rows.files = _texts(arrays, f"{start}files", name, count)
    rows.files = rows.files or _texts(arrays, f"{start}file", name, count)
    rows.splits = [split] * count if split else _texts(arrays, "split", name, count)
    rows.indices = _texts(arrays, f"{start}index", name, count)
    if np.ndim(labels := arrays.get(f"{start}labels", ())) == 2 and np.shape(labels)[1] > 1:
        arrays = {**arrays, f"{start}labels": np.argmax(labels, 1)}
    rows.labels = _texts(arrays, f"{start}labels", name, count)
    rows.labels = rows.labels or _texts(arrays, f"{start}label", name, count)
    if (key := f"{start}embeddings") in arrays:
        rows.embedding = _matrix(arrays[key], key, name, count)
    return rows


def read_frame(frame: pd.DataFrame, name: str, dataset: Dataset, order: Order | None) -> Rows:
    frame = frame.copy()
    for at, kind in enumerate(frame.dtypes):
        if kind.kind == "O":  # NumPy would cut a long vector short
            cells = frame.iloc[:, at]
            frame.isetitem(at, [v.tolist() if isinstance(v, np.ndarray) else v for v in cells])
    return read_sheet(frame.to_csv().encode("utf-8-sig"), PurePath(name), dataset, order)


def _own_order(arrays: Mapping[str, Any], name: str, names: ClassNames) -> Order:
    words = _texts(arrays, "classes", name, np.size(arrays["classes"]))
    for family in families(dict(enumerate(words)), names):
        if family.stem and len(words) == len(names):  # such as prob_melanoma
            return [c for _, c in sorted(zip(family.columns, family.order, strict=True))]
    return stated_order(words, names)


def read_arrays(
    arrays: Mapping[str, Any], name: str, dataset: Dataset, order: Order | None
) -> list[Rows]:
    """Matrices with a row an image, or else the columns of a table."""
    names = dataset.info.class_names
    if "classes" in arrays:
        if order not in (None, own := _own_order(arrays, name, names)):
            raise UserError(f"{name} has `classes`, in another order than --classes.")
        order = own
    if parts := [p for s in ("", *SPLITS) if (p := _of_split(arrays, s, name, names, order))]:
        return parts
    keys = [key for key in arrays if np.ndim(arrays[key]) == 1 and key != "classes"]
    if len(keys) < 2:
        raise UserError(
            f"{name} needs `val_logits` or `val_probabilities`, and so for each split; or `logits` "
            "or `probabilities` with `files`, or with `split` and `index`. "
            f"It has: {', '.join(map(str, arrays)) or 'nothing'}."
        )
    count = len(arrays[keys[0]])
    frame = pd.DataFrame({key: _texts(arrays, key, name, count) for key in keys})
    rows = read_frame(frame, name, dataset, order)
    if "embeddings" in arrays:
        rows.embedding = _matrix(arrays["embeddings"], "embeddings", name, len(rows.values))
    return [rows]


def _array(file: IO[bytes], name: object) -> np.ndarray:
    try:
        return np.lib.format.read_array(file)
    except (ValueError, MemoryError) as error:
        hint = " Save text with .astype(str)." if "pickle" in str(error) else ""
        raise UserError(f"{name} cannot be read: {error}.{hint}") from error


def read_predictions(
    file: BinaryIO, name: PurePath, dataset: Dataset, order: Order | None
) -> list[Rows]:
    """One part, or one for each split."""
    if (suffix := name.suffix.lower()) not in SUFFIXES:
        raise UserError(f"{name}: predictions are read from {', '.join(SUFFIXES)} files.")
    if suffix in tables.SUFFIXES:
        return [read_sheet(file.read(), name, dataset, order)]
    if suffix == ".npy":
        names = dataset.info.class_names
        return [read_matrix(_array(file, name), "the array", str(name), names, order)]
    arrays = {}
    with open_archive(file, ".npz") as archive:
        for member in archive.namelist():
            with archive.open(member) as one:
                arrays[member.removesuffix(".npy")] = _array(one, member)
    return read_arrays(arrays, str(name), dataset, order)
