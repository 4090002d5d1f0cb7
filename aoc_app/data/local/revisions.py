"""Revisions: a dataset with labels corrected or images excluded, which shares its base's pixels."""

import hashlib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Literal

import msgspec
import numpy as np
import pandas as pd

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.files import write_json
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data.dataset import Dataset, Place, checksum_of, content_hash
from aoc_app.data.formats.tables import (
    class_key,
    find_table,
    folded,
    heading_key,
    split_named,
    without_decimals,
)
from aoc_app.data.local.by_name import open_dataset
from aoc_app.data.own.files import PathIndex
from aoc_app.data.own.manifest.columns import HEADINGS
from aoc_app.data.stored import store
from aoc_app.data.stored.info import StoredInfo
from aoc_app.data.stored.opening import BASE_COLUMNS, read_table, rearranged, table_bytes

Change = int | Literal["keep", "exclude"]  # a number is the new class
_YES, _NO = {"1", "true", "yes", "y", "x", "exclude", "keep"}, {"", "0", "false", "no", "n"}


def base_of(dataset: Dataset) -> Dataset:
    """The dataset as it was before any revision."""
    folder = store.folder_of(dataset.info)
    base = store.describe(folder).base if folder else None
    return open_dataset(store.find(base)) if base else dataset


def placement(dataset: Dataset) -> pd.DataFrame:
    """A row an image, by split and index: its label, where it lies in the base, and whether
    someone has looked at it and kept it."""
    folder = store.folder_of(dataset.info)
    if folder and store.is_revision(folder):
        table = read_table(folder)
    else:
        splits = np.repeat(SPLITS, [len(dataset.labels[split]) for split in SPLITS])
        table = pd.DataFrame({"split": splits, "base_split": splits, "kept": False})
        table["label"] = np.concatenate([dataset.labels[split] for split in SPLITS])
        table["base_index"] = table.groupby("split").cumcount()
    places = [table["split"].to_numpy(), table.groupby("split").cumcount().to_numpy()]
    return table[["split", "label", *BASE_COLUMNS, "kept"]].set_axis(
        pd.MultiIndex.from_arrays(places)
    )


def differences(base: Dataset, table: pd.DataFrame) -> pd.DataFrame:
    """The base's rows that `table` relabels, excludes or keeps. An excluded one has no `label`."""
    before = placement(base)[[*BASE_COLUMNS, "label"]].rename(columns={"label": "was"})
    both = before.merge(table[[*BASE_COLUMNS, "label", "kept"]], "left", BASE_COLUMNS)
    return both[(both["label"] != both["was"]) | both["kept"].eq(True)]


def save_revision(
    base: Dataset, table: pd.DataFrame, info: DataInfo, reading: str, stands_for: str = ""
) -> Dataset:
    """`table` has the columns of `placement`. The same table gives the same revision again."""
    draft_dataset = rearranged(base, table, info)
    info = replace(info, checksum=checksum_of(draft_dataset[s] for s in SPLITS), source="")
    content = table_bytes(table)
    for folder in store.revisions_of(base.info):
        its = store.describe(folder)
        same = (its.info.class_names, its.stands_for) == (info.class_names, stands_for)
        if same and (folder / store.TABLE).read_bytes() == content:
            return open_dataset(folder)
    # Two imports of the same images may know other patients, so the base's name counts too.
    parts = PurePath(base.info.source).name, base.info.checksum, info.class_names, stands_for
    identity = hashlib.sha256(repr(parts).encode() + content).hexdigest()
    description = StoredInfo(
        info=info,
        origin=base.info.name,
        reading=reading,
        identity=identity,
        base=base.info,
        stands_for=stands_for,
    )
    with store.drafting() as draft:
        (draft / store.TABLE).write_bytes(content)
        return open_dataset(store.publish(draft, description))


def _next_name(base: Dataset) -> str:
    names = (its.info.name for its in store.described().values())
    found = (re.fullmatch(rf"{re.escape(base.info.name)}-rev(\d+)", name) for name in names)
    return f"{base.info.name}-rev{max((int(match[1]) for match in found if match), default=0) + 1}"


def latest(dataset: Dataset) -> Dataset:
    """Its newest revision, or else itself. An imported run's splits and labels are not one."""
    base, own = base_of(dataset), placement(dataset)
    for folder in reversed(store.revisions_of(base.info)):
        its = store.describe(folder)
        if str(folder) == dataset.info.source:
            break
        if not its.stands_for and its.info.class_names == dataset.info.class_names:
            both = own.merge(read_table(folder), on=BASE_COLUMNS)
            if (both["split_x"] == both["split_y"]).all():
                return open_dataset(folder)
    return dataset


def _changed(dataset: Dataset, newest: Dataset, changes: Mapping[Place, Change]) -> pd.DataFrame:
    """The placement of `newest`, with changes that were made while looking at `dataset`."""
    shown, table = placement(dataset), placement(newest).set_index(BASE_COLUMNS, drop=False)
    marked = shown.loc[list(changes)].set_index(BASE_COLUMNS, drop=False)
    marked = marked.assign(change=np.array(list(changes.values()), object))
    excluded, staying = (marked[(marked["change"] == "exclude") == flag] for flag in (True, False))
    staying = staying.assign(
        label=staying["label"].where(staying["change"] == "keep", staying["change"])
    )
    if len(back := staying[~staying.index.isin(table.index)]):
        table = pd.concat([table, back[table.columns]]).sort_index()
        table = table.sort_values("split", key=lambda s: s.map(SPLITS.index), kind="stable")
    rows, labels = staying.index, staying["label"].to_numpy(np.int64)
    moved = labels != table.loc[rows, "label"].to_numpy()
    # A label that is put back has been looked at, and outweighs the earlier correction.
    restored = labels == placement(base_of(dataset)).loc[rows, "label"].to_numpy()
    kept = np.where(moved, restored, table.loc[rows, "kept"]) | (staying["change"] == "keep")
    table.loc[rows, "label"], table.loc[rows, "kept"] = labels, kept.to_numpy(bool)
    return table.drop(excluded.index, errors="ignore").reset_index(drop=True)


def revise(dataset: Dataset, changes: Mapping[Place, Change]) -> Dataset:
    """A new dataset with these changes, and those of every revision so far. Every image that stays
    keeps its split."""
    require_writable("Revising")
    classes = len(dataset.info.class_names)
    for (split, index), change in changes.items():
        if split not in SPLITS or index not in range(len(dataset.labels[split])):
            raise UserError(f"{dataset.info.name} has no image {index} in a split '{split}'.")
        if change not in ("keep", "exclude", *range(classes)):
            raise UserError(f"A change is 'keep', 'exclude' or 0 to {classes - 1}, not {change!r}.")
    with store.revising():
        table = _changed(dataset, newest := latest(dataset), changes)
        if newest is dataset and table_bytes(table) == table_bytes(placement(dataset)):
            raise UserError(f"These changes leave {dataset.info.name} as it is.")
        revision = _revision(dataset, table)
        if store.revisions_of(base_of(dataset).info)[-1] != Path(revision.info.source):
            store.choose(Path(revision.info.source))
        return revision


def _revision(dataset: Dataset, table: pd.DataFrame) -> Dataset:
    base = base_of(dataset)
    if empty := [split for split in SPLITS if split not in set(table["split"])]:
        raise UserError(f"These changes would leave no image in the {empty[0]} split.")
    if table["label"][table["split"] == "train"].nunique() < 2:
        raise UserError("These changes would leave only one class to train on.")
    found = differences(base, table)
    changed = found[found["label"] != found["was"]]
    info = replace(
        dataset.info,
        name=_next_name(base),
        official=False,
        changed_test_labels=int((changed["base_split"] == "test").sum()),
        excluded_test_images=int(changed["label"][changed["base_split"] == "test"].isna().sum()),
    )
    excluded = int(changed["label"].isna().sum())
    reading = f"{len(changed) - excluded:,} of its images relabelled and {excluded:,} excluded"
    return save_revision(base, table, info, reading)


def changes_table(dataset: Dataset) -> pd.DataFrame:
    """All its changes since the base. `aoc-caps revise` makes it again from the base and this."""
    base = base_of(dataset)
    found = differences(base, placement(dataset))
    names, files = dict(enumerate(dataset.info.class_names)), {s: base.files(s) for s in SPLITS}
    table = pd.DataFrame({"split": found["base_split"], "index": found["base_index"]})
    places = zip(table["split"], table["index"], strict=True)
    if files["train"] is not None:
        table["file"] = [(files[split] or [])[index] for split, index in places]
    table["label"] = found["label"].map(names)
    table["exclude"] = np.where(found["label"].isna(), "yes", "")
    table["keep"] = np.where(found["label"] == found["was"], "yes", "")
    table["was"] = found["was"].map(dict(enumerate(base.info.class_names)))
    return table


def _is_ticked(cell: str, where: str) -> bool:
    if (word := without_decimals(folded(cell))) not in _YES | _NO:
        raise UserError(f"{where}: '{cell}' is neither yes nor no.")
    return word in _YES


def _change(cells: dict[str, str], names: tuple[str, ...], where: str) -> Change | None:
    keys, label = list(map(class_key, names)), class_key(without_decimals(cells["label"]))
    if _is_ticked(cells["exclude"], where) or (label == "exclude" and label not in keys):
        return "exclude"
    if label.isdecimal() and not any(map(str.isdecimal, keys)) and int(label) < len(keys):
        label = keys[int(label)]  # as the app's downloads give it
    if label and label not in keys:
        raise UserError(
            f"{where}: there is no class '{cells['label']}'. Choose from: {', '.join(names)}."
        )
    if _is_ticked(cells["keep"], where):
        return "keep"
    return keys.index(label) if label else None


def read_changes(dataset: Dataset, content: bytes, name: PurePath) -> dict[Place, Change]:
    """From a table with `label` or `exclude`, and `file` or else `split` and `index`."""
    columns = {role: [role] for role in ("split", "index", "label", "exclude", "keep")}
    columns["file"] = list(HEADINGS["file"])
    places = dataset.places()
    by_name, changes = PathIndex(places), dict[Place, Change]()

    def are_headings(found: set[str]) -> bool:
        named = bool(places) and bool(found & set(map(heading_key, columns["file"])))
        return bool(found & {"label", "exclude", "keep"}) and (named or {"split", "index"} <= found)

    if not (table := find_table(content, name, are_headings)):
        keys = "file, or split and index" if places else "split and index, as no files are known"
        raise UserError(f"{name} needs the headings {keys}; and label or exclude.")
    for line, cells in table.by_role(columns):
        where, index = f"{name}, line {line}", without_decimals(cells["index"])
        if places and cells["file"]:
            found = [places[path] for path in by_name.find(cells["file"])]
            if len(found) != 1:
                count = f"{len(found)} images named" if found else "no image"
                raise UserError(f"{where}: {dataset.info.name} has {count} '{cells['file']}'.")
            place = found[0]
        elif (split := split_named(cells["split"])) and index.isdecimal():
            place = split, int(index)
        else:
            raise UserError(f"{where}: it names no image.")
        change = _change(cells, dataset.info.class_names, where)
        if change is not None and changes.setdefault(place, change) != change:
            raise UserError(f"{where}: an earlier line says something else of this image.")
    return changes


def _pending_file(info: DataInfo) -> Path:
    return (
        store.store_dir() / f".changes-{content_hash(f'{info.name} {info.checksum}'.encode())}.json"
    )


def marked_at(info: DataInfo) -> int:
    """When its pending changes were last made, or 0 if it has none."""
    with suppress(OSError):
        return _pending_file(info).stat().st_mtime_ns
    return 0


def pending_changes(dataset: Dataset) -> dict[Place, Change]:
    """What has been marked in the app and is not in a revision yet. It outlasts a reload."""
    with suppress(OSError, msgspec.DecodeError):
        content = _pending_file(dataset.info).read_bytes()
        return dict(msgspec.json.decode(content, type=list[tuple[Place, Change]]))
    return {}


def set_pending_changes(dataset: Dataset, changes: Mapping[Place, Change]) -> None:
    require_writable("Revising")
    if changes:
        write_json(_pending_file(dataset.info), list(changes.items()))
    else:
        _pending_file(dataset.info).unlink(missing_ok=True)
