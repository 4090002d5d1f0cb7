"""Sorts decoded images into their splits, and writes a stored dataset's table and arrays."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd

from aoc_app.core.arrays import Groups, Labels
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS, DataInfo, Scaling
from aoc_app.data.dataset import Split, checksum_of
from aoc_app.data.formats.tables import class_key
from aoc_app.data.metadata import metadata_table
from aoc_app.data.own.files import TAR_SUFFIXES
from aoc_app.data.own.manifest.items import Manifest
from aoc_app.data.own.storing import splits
from aoc_app.data.own.storing.duplicates import copies_among, with_two_labels
from aoc_app.data.own.storing.patient_keys import patient_keys
from aoc_app.data.own.storing.pixels import Decoded
from aoc_app.data.own.storing.splitter import linked
from aoc_app.data.stored import store
from aoc_app.data.stored.earlier import EarlierSplits
from aoc_app.data.stored.info import StoredInfo
from aoc_app.data.stored.opening import table_bytes
from aoc_app.data.stored.rows import crc_of


def _name_of(path: Path) -> str:
    suffix = next((s for s in TAR_SUFFIXES if path.name.lower().endswith(s)), path.suffix)
    return path.name[: len(path.name) - len(suffix)].lstrip(".") or "data"


def _refusal(cause: object, manifest: Manifest) -> UserError:
    count = len(manifest.left_out)
    left_out = [f"Left out: {count:,}. For example: {why}" for why in manifest.left_out[:1]]
    return UserError(" ".join([str(cause), *manifest.notices, *left_out]))


def _drop_two_labels(decoded: Decoded, scoring: bool) -> tuple[list[int], Groups]:
    """Returns the rows that are left, and a number for each that its copies share."""
    rows = decoded.rows
    # Others know the rows of an .npz file by number, so it keeps them all unless it must be split.
    as_given = decoded.classes and (scoring or {row.split for row in rows} == set(SPLITS))
    if as_given or not rows:
        return list(range(len(rows))), linked([row.hashes[0]] for row in rows)
    copies = copies_among(rows, decoded.images)
    reasons = with_two_labels(rows, copies, decoded.images)
    decoded.manifest.left_out += reasons.values()
    kept = [at for at in range(len(rows)) if at not in reasons]
    decoded.rows = [rows[at] for at in kept]
    return kept, copies[kept]


def _table(decoded: Decoded, labels: Labels, split_names: splits.SplitNames) -> pd.DataFrame:
    rows = decoded.rows
    columns = {
        "split": split_names,
        "label": labels,
        "file": [row.file for row in rows],
        "group": pd.array(splits.group_numbers(rows), "Int64"),
        "mask": [row.has_mask if decoded.masks else None for row in rows],
        "hash": [row.hashes[0] for row in rows],
        "file_hash": [row.file_hash for row in rows],
    }
    return pd.DataFrame(columns).dropna(axis=1, how="all")


def write_arrays(
    decoded: Decoded, order: Sequence[int], table: pd.DataFrame, draft: Path
) -> tuple[str, dict[str, int]]:
    """Puts the images in the order of `table`. Returns their checksum, and each array's CRC."""
    decoded.images.finish(order)
    images, start, parts = np.load(draft / store.IMAGES, mmap_mode="r"), 0, {}
    for split in SPLITS:
        labels = np.array(table["label"][table["split"] == split])
        parts[split] = Split(images[start : (start := start + len(labels))], labels)
    crc = {split: crc_of(part.images) for split, part in parts.items()}
    if decoded.masks:
        decoded.masks.finish(order)
        crc["masks"] = crc_of(np.load(draft / store.MASKS, mmap_mode="r"))
    return decoded.checksum or checksum_of(parts.values()), crc


def write_dataset(
    path: Path,
    decoded: Decoded,
    draft: Path,
    shares: Mapping[str, float],
    earlier: EarlierSplits,
    scoring: str | None,
) -> StoredInfo:
    """With `scoring` no split is made, and the images that have none go to that one."""
    kept, copies = _drop_two_labels(decoded, bool(scoring))
    rows, manifest, scaling = decoded.rows, decoded.manifest, decoded.scaling
    if not rows:
        raise _refusal(f"{path} holds no labelled image that can be read.", manifest)
    names = decoded.classes or splits.class_names([row.label for row in rows])
    numbers = {class_key(name): number for number, name in enumerate(names)}
    labels = np.array([numbers[class_key(row.label)] for row in rows], np.int64)
    if scoring:
        made = splits.Splitting(np.array([row.split or scoring for row in rows]))
    else:
        try:
            made = splits.split_rows(path, rows, labels, copies, shares, earlier)
        except UserError as error:
            raise _refusal(error, manifest) from error
        manifest.notices += made.notices + splits.copies_notices(copies, made.splits)
    if made.shares and manifest.items and not splits.grouped_by(rows):
        manifest.notices.append(splits.NO_GROUPS_NOTICE)

    metadata, kinds = metadata_table([row.metadata for row in rows])
    order = np.argsort(list(map(SPLITS.index, made.splits)), kind="stable").tolist()
    table = _table(decoded, labels, made.splits).join(metadata).iloc[order]
    (draft / store.TABLE).write_bytes(content := table_bytes(table))
    if splits.grouped_by(rows):
        (draft / store.PATIENTS).write_bytes(patient_keys([rows[at].groups for at in order]))
    checksum, crc = write_arrays(decoded, [kept[at] for at in order], table, draft)

    size, _, channels = decoded.images.shape
    scale = scaling.pixel_range if scaling == Scaling(scaling.pixel_range) else scaling
    return StoredInfo(
        info=DataInfo(
            _name_of(path), "", names, channels, size, checksum, False, **asdict(scaling)
        ),
        origin=path.name,
        reading=manifest.reading,
        made_splits=tuple(made.shares),
        left_out=tuple(manifest.left_out),
        notices=tuple(manifest.notices),
        shares=made.shares,
        grouped_by=splits.grouped_by(rows),
        metadata=kinds,
        masks=sum(row.has_mask for row in rows),
        crc=crc,
        identity=hashlib.sha256(repr((names, checksum, scale, crc)).encode() + content).hexdigest(),
        location=str(manifest.root or ""),
    )
