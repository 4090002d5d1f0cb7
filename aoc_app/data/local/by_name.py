"""Opens a dataset that needs no choices: one of the catalogue, a stored one, or an .npz file."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from aoc_app.core.errors import UserError
from aoc_app.core.paths import data_dir
from aoc_app.data.catalogue import Entry, all_entries, entry_of, find_entry, generated
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.npz import is_ready, read_in_place
from aoc_app.data.local.classic import load_classic
from aoc_app.data.metadata import with_published_metadata
from aoc_app.data.own.importing import Options, import_source
from aoc_app.data.stored import store
from aoc_app.data.stored.opening import open_revision, open_stored


class MissingDataset(UserError):
    """A dataset of the catalogue that has not been downloaded."""


def _as_entry(dataset: Dataset, entry: Entry, path: Path) -> Dataset:
    found = dataset.info
    if len(found.class_names) > len(entry.class_names) or (found.channels, found.size) != (
        entry.channels,
        entry.size,
    ):
        raise UserError(
            f"{path} is not {entry.title}. Its classes, channels and pixels across are "
            f"{len(found.class_names)}, {found.channels} and {found.size}, "
            f"not {len(entry.class_names)}, {entry.channels} and {entry.size}."
        )
    info = replace(
        found,
        name=entry.name,
        source=entry.name if path == entry.file else found.source,
        class_names=entry.class_names,
        official=found.checksum == entry.md5,
        mirror=entry.mirror,
        turn=entry.turn,
    )
    return replace(dataset, info=info, read_images=lambda split: dataset[split].images)


@lru_cache(maxsize=6)
def _opened(path: Path, stamps: object, runs: Path) -> Dataset:
    """The other arguments see that a change is read again."""
    if not path.is_dir():
        ready = is_ready(path)
        return read_in_place(path) if ready else open_stored(import_source(path, Options()).folder)
    if base := store.describe(path).base:
        source = store.find(base)
        if not entry_of(source) and (not Path(source).exists() or store.is_revision(Path(source))):
            raise store.gone(base.name, base.size)
        return open_revision(path, open_dataset(source))
    return open_stored(path)


def _open(path: Path) -> Dataset:
    files = sorted(path.glob("*.*")) if path.is_dir() else [path]
    stamps = tuple((status.st_mtime_ns, status.st_size) for status in map(Path.stat, files))
    return _opened(path, stamps, store.store_dir())


@lru_cache(maxsize=1)
def _classic(name: str, folder: Path) -> Dataset:
    return load_classic(find_entry(name))


def locate(source: str) -> Path:
    path = Path(source).expanduser().resolve()
    # A stored dataset is found by its name too, and so after the runs folder has moved.
    if not path.exists() and (stored := store.by_name(source)):
        return stored
    if not path.exists() and not path.suffix and Path(source).name == source:
        find_entry(source)
    if not path.exists() and path.parent.name == store.store_dir().name:
        raise store.gone(store.title(source))
    if not path.exists():
        raise UserError(f"There is no file or folder {path}.")
    return path


def open_entry(entry: Entry) -> Dataset:
    if entry.url is None:
        return generated(entry.family, entry.size)
    if not entry.present:
        raise MissingDataset(
            f"{entry.absence} Run `aoc-caps download {entry.name}`. Offline: {entry.by_hand}"
        )
    if entry.loader:
        return _classic(entry.name, data_dir())
    return with_published_metadata(_as_entry(_open(entry.file), entry, entry.file))


def as_published(dataset: Dataset, path: Path) -> Dataset:
    """An official file is known by its checksum, wherever it lies."""
    entry = next((e for e in all_entries().values() if e.md5 == dataset.info.checksum), None)
    return with_published_metadata(_as_entry(dataset, entry, path) if entry else dataset)


def open_dataset(source: str | Path) -> Dataset:
    if entry := entry_of(str(source)):
        return open_entry(entry)
    dataset = _open(path := locate(str(source)))
    if not store.folder_of(dataset.info):
        store.note_file(dataset.info)
    return as_published(dataset, path)
