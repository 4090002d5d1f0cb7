"""Loads a dataset by name or by path."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoc_app.core.arrays import PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.catalogue import entry_of, find_entry
from aoc_app.data.classes import renumbering
from aoc_app.data.dataset import Dataset, stack_in_chunks
from aoc_app.data.formats.npz import is_npz, is_ready
from aoc_app.data.groups import image_groups, lone_groups
from aoc_app.data.local.by_name import as_published, locate, open_dataset, open_entry
from aoc_app.data.local.corrections import carry_over, with_corrections
from aoc_app.data.local.revisions import base_of
from aoc_app.data.own.importing import Options, import_source
from aoc_app.data.own.storing.rescaling import read_again, scaled_for, stored_copy
from aoc_app.data.stored import store
from aoc_app.data.stored.opening import BASE_COLUMNS, open_stored, table_bytes


def import_dataset(
    path: Path, options: Options, report: ProgressCallback = lambda _: None
) -> Dataset:
    """Stores a source, and gives it the corrections that were made to the same images before."""
    folder, was_read, is_new = import_source(path, options, report)
    if was_read and not folder.name.startswith("."):
        carry_over(open_stored(folder), is_new)
        store.choose(folder)
    return with_corrections(open_stored(folder))


def _load_npz(path: Path, options: Options, report: ProgressCallback) -> Dataset:
    """It is read where it lies, if it can be, and otherwise as for training, if that will do."""
    try:
        if is_ready(path):
            dataset = open_dataset(path)
        else:
            dataset = as_published(import_dataset(path, Options()), path)
    except UserError:
        if not options.scoring:
            raise
        return import_dataset(path, options, report)  # it need not be fit to train on
    converted = store.folder_of(dataset.info)
    rescale = converted and options.run and dataset.info.pixel_range != options.run.pixel_range
    resize = options.size not in (None, dataset.info.size)
    return import_dataset(path, options, report) if rescale or resize else dataset


def _whole_table(dataset: Dataset) -> pd.DataFrame:
    """Without what holds only at its size, or only in a revision."""
    table = pd.concat([dataset.table(split) for split in SPLITS], ignore_index=True)
    if "group" not in table and image_groups(dataset, "train") is not None:
        groups = [image_groups(dataset, split) for split in SPLITS]
        known = [
            lone_groups(dataset, s) if g is None else g for s, g in zip(SPLITS, groups, strict=True)
        ]
        table["group"] = np.concatenate(known)
    return table.drop(columns=["mask", "kept", *BASE_COLUMNS], errors="ignore")


def at_size(dataset: Dataset, size: int, hidden: bool = False) -> Dataset:
    """The same rows, splits, labels and metadata, stored as a dataset of their own."""
    info, folder = dataset.info, store.folder_of(base_of(dataset).info)
    found = store.describe(folder) if folder else None
    refusal = f"{info.name} is stored at {info.size} pixels, and {{}}. Import its source again."
    if not (folder and found and found.location and "file" in dataset.table("val")):
        raise UserError(refusal.format("no original files are known for it"))
    table, root = _whole_table(dataset), folder / found.location
    table["label"] = np.concatenate([dataset.labels[split] for split in SPLITS])
    patients = table.pop("patient_keys").fillna("") if "patient_keys" in table else None
    parts = found.identity, size, info.class_names, info.scaling, hidden
    key = hashlib.sha256(repr(parts).encode() + table_bytes(table)).hexdigest()
    if copy := stored_copy(key):
        return copy
    if not root.exists():
        raise UserError(refusal.format(f"its originals are no longer in {found.location}"))
    with store.drafting() as draft:
        if not (read := read_again(root, table, size, info.scaling, draft)):
            raise UserError(refusal.format("some of its original files have changed"))
        if patients is not None:
            (draft / store.PATIENTS).write_text("".join(patients + "\n"), "ascii")
        # Under its own name, so that the name of the first stays that of one dataset.
        sized = replace(info, name=f"{info.name}-{size}px", source="", **read[0])
        fields: dict[str, Any] = {
            "info": sized,
            "crc": read[1],
            "identity": key,
            "location": str(root),
        }
        described = replace(found, **fields, fingerprint="", masks=0, corrected=False)
        return open_stored(store.publish(draft, described, hidden))


def _check_options(source: str | Path, options: Options, read: bool) -> None:
    """An option that cannot be applied is refused, since ignoring it would give other data."""
    given: dict[str, object] = {f"--{role}-column": True for role in options.columns}
    given["--finding"] = options.finding
    if not read and Path(source).suffix.lower() == ".npz":
        cause, remedy = "has no names or columns", ""
    elif read:
        given |= {f"--{split}-share": True for split in options.shares}
        given |= {
            "--metadata": options.metadata,
            "--masks": options.masks,
            "--window": options.window,
        }
        cause, remedy = "is read already", " Import its files again with that."
    else:
        return
    if flags := [flag for flag, value in given.items() if value]:
        raise UserError(f"{source} {cause}, so {flags[0]} cannot be applied to it.{remedy}")


def load(
    source: str | Path, options: Options, report: ProgressCallback = lambda _: None
) -> Dataset:
    if entry_of(str(source).lower()):
        entry = find_entry(str(source), options.size)
        _check_options(source, options, read=True)
        return open_entry(entry)
    path = locate(str(source))
    _check_options(source, options, read=store.is_stored(path))
    if store.is_stored(path):
        dataset = open_dataset(path)
        size = options.size or dataset.info.size
        return dataset if size == dataset.info.size else at_size(dataset, size)
    changed = options.metadata or options.masks or options.shares or options.window
    return (_load_npz if is_npz(path) and not changed else import_dataset)(path, options, report)


def load_dataset(
    source: str | Path,
    size: int | None = None,
    *,
    file_column: str | None = None,
    label_column: str | None = None,
    split_column: str | None = None,
    group_column: str | None = None,
    finding: str | None = None,
    window: tuple[float, float] | None = None,
) -> Dataset:
    """By its name, or from an .npz file, a folder, a zip or a table. The keywords are the flags of
    `import-data`."""
    named = {
        "file": file_column,
        "label": label_column,
        "split": split_column,
        "group": group_column,
    }
    columns = {role: heading for role, heading in named.items() if heading}
    return load(source, Options(size, columns=columns, finding=finding, window=window))


def matched(dataset: Dataset, wanted: DataInfo) -> Dataset:
    """Outside data as a model of `wanted` takes it: classes matched by name, and its channels."""
    dataset = scaled_for(dataset, wanted) if dataset.info.size == wanted.size else dataset
    found = dataset.info
    if (found.class_names, found.channels, found.size) == (
        wanted.class_names,
        wanted.channels,
        wanted.size,
    ):
        return dataset
    if found.size != wanted.size:
        raise UserError(
            f"{found.name} has images of {found.size} pixels, and the run needs {wanted.size}."
        )
    renumber = renumbering(dataset, wanted)

    def read_images(split: str) -> PixelStack:
        images = dataset[split].images
        shape = (*images.shape[:3], wanted.channels)
        if found.channels > wanted.channels:  # Pillow's weights, as `predict` uses
            weights = np.array([[0.299], [0.587], [0.114]], np.float32)
            return stack_in_chunks(
                shape, lambda rows: (images[rows] @ weights).round().astype(np.uint8)
            )
        return np.broadcast_to(images, shape)

    info = replace(found, class_names=wanted.class_names, channels=wanted.channels)
    labels = {split: renumber[labels] for split, labels in dataset.labels.items()}
    return replace(dataset, info=info, labels=labels, read_images=read_images)
