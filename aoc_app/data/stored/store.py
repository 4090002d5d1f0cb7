"""The stored datasets: a folder each, mapped from disk so that it may exceed memory."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout

from aoc_app.core.access import read_only, require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.files import write_bytes, write_json
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import content_hash
from aoc_app.data.stored.info import StoredInfo
from aoc_app.data.stored.migration import has_split_arrays, read_info

DESCRIPTION, TABLE, IMAGES, MASKS = "dataset.json", "table.csv", "images.npy", "masks.npy"
PATIENTS = "patients.txt"  # a line an image: see `patient_keys`
_CHOSEN = "chosen"  # an empty file, whose time tells when the dataset was last asked for
UPLOAD = "upload"  # the folder in which an uploaded archive is kept, for its originals


def store_dir() -> Path:
    return runs_dir() / ".datasets"


def is_stored(path: Path) -> bool:
    """A user's own folder may hold a dataset.json too."""
    return (path / DESCRIPTION).is_file() and (
        path.parent == store_dir()
        or has_split_arrays(path)
        or ((path / TABLE).exists() and b'"identity"' in (path / DESCRIPTION).read_bytes())
    )


def stored_folders(hidden: bool = False) -> list[Path]:
    """What was read only to be scored cannot be trained on, so it is hidden."""
    found = (path.parent for path in store_dir().glob(f"*/{DESCRIPTION}"))
    return sorted(folder for folder in found if hidden or not folder.name.startswith("."))


@lru_cache(maxsize=256)
def _described(path: Path, stamp: object) -> StoredInfo:
    return read_info(path)


def describe(folder: Path) -> StoredInfo:
    stamp = None
    with suppress(OSError):
        stamp = (status := (folder / DESCRIPTION).stat()).st_mtime_ns, status.st_size, status.st_ino
    return _described(folder / DESCRIPTION, stamp)


def redescribe(folder: Path, description: StoredInfo) -> None:
    """The file's time stays, since it tells the order of the imports."""
    status = (folder / DESCRIPTION).stat()
    write_json(folder / DESCRIPTION, description)
    os.utime(folder / DESCRIPTION, ns=(status.st_atime_ns, status.st_mtime_ns))
    _described.cache_clear()


def described(hidden: bool = False) -> dict[Path, StoredInfo]:
    """The stored datasets that can be read, the oldest first."""
    found = []
    for folder in stored_folders(hidden):
        with suppress(UserError, OSError):
            found.append(((folder / DESCRIPTION).stat().st_mtime_ns, folder, describe(folder)))
    return {folder: description for _, folder, description in sorted(found)}


def folder_of(info: DataInfo) -> Path | None:
    """None for a dataset that has a name, or that is read where it lies."""
    path = Path(info.source)
    return path if path.is_absolute() and (path / DESCRIPTION).is_file() else None


def is_revision(folder: Path) -> bool:
    return (folder / DESCRIPTION).is_file() and describe(folder).base is not None


def choose(folder: Path) -> None:
    """The user has asked for it again, so it counts as the latest."""
    others = [other for other in stored_folders() if other != folder]
    if not folder.name.startswith(".") and any(chosen_at(o) >= chosen_at(folder) for o in others):
        with suppress(OSError):
            (folder / _CHOSEN).touch()


def chosen_at(folder: Path) -> int:
    times = [0]
    for name in (DESCRIPTION, _CHOSEN):
        with suppress(OSError):
            times.append((folder / name).stat().st_mtime_ns)
    return max(times)


def _holds(its: StoredInfo, info: DataInfo) -> bool:
    same = info.checksum in (its.info.checksum, its.stands_for)
    return same and its.info.class_names == info.class_names


def _adds_to(new: StoredInfo, old: StoredInfo) -> bool:
    """Whether it has the same images and patients, and all that `old` knows of them."""
    if not new.has_table or not _holds(new, old.info):
        return False
    if not old.has_table:
        return bool(new.grouped_by) or not old.grouped_by
    facts = new.metadata.keys() >= old.metadata.keys() and new.masks >= old.masks
    same = (new.info.name, new.grouped_by) == (old.info.name, old.grouped_by)
    return facts and same and not (new.base or old.base)


def _successor(folder: Path, found: Mapping[Path, StoredInfo]) -> Path:
    """The dataset itself, unless the user has since imported it again with no less."""
    fuller = [other for other, its in found.items() if _adds_to(its, found[folder])]
    return max(fuller, key=lambda other: (chosen_at(other), other == folder), default=folder)


def _note_of(info: DataInfo) -> Path:
    return store_dir() / f".file-{content_hash(info.checksum.encode())}"


def note_file(info: DataInfo) -> None:
    """Notes where an .npz file lies that is read in place, for runs that know it by its content."""
    if not read_only() and _noted_file(info) != info.source:
        with suppress(UserError):
            write_bytes(_note_of(info), os.fsencode(info.source))


def _noted_file(info: DataInfo) -> str | None:
    with suppress(OSError):
        if Path(source := os.fsdecode(_note_of(info).read_bytes())).is_file():
            return source
    return None


def by_content(info: DataInfo) -> str | None:
    """The folder that a record names, or else the latest with the same content."""
    named = store_dir() / PureWindowsPath(info.source).name
    if named.name.startswith(".") and is_stored(named):  # a hidden copy stands only for itself
        return str(named)
    holding = {folder: its for folder, its in described().items() if _holds(its, info)}
    if named in holding:
        return str(_successor(named, holding))
    if holding:
        return str(max(holding, key=lambda f: (holding[f].info.name == info.name, chosen_at(f))))
    return _noted_file(info)


def find(info: DataInfo) -> str:
    """Where this machine has the data that a run describes."""
    name = PureWindowsPath(info.source).name
    if name == info.source or Path(info.source).is_file():
        return info.source
    folder = store_dir() / name
    return by_content(info) or (str(folder) if is_stored(folder) else info.source)


def gone(name: str, size: int | None = None) -> UserError:
    flag, pixels = (f" --size {size}", f" at {size} pixels") if size else ("", "")
    return UserError(
        f"The dataset {name} is not on this machine. Import its images{pixels} again, as with "
        f"`aoc-caps import-data PATH{flag}`, and its runs will find them."
    )


def revisions_of(base: DataInfo) -> list[Path]:
    """The latest comes last."""
    home = find(base)
    found = [
        folder
        for folder, its in described().items()
        if its.base and its.base.checksum == base.checksum and find(its.base) == home
    ]
    return sorted(found, key=chosen_at)


def current_sources() -> list[str]:
    """The stored datasets, without those that a later import of the same images stands for."""
    found = described()
    return [str(f) for f in stored_folders() if f not in found or _successor(f, found) == f]


def _named(name: str, found: Mapping[Path, StoredInfo]) -> list[Path]:
    namesakes = {folder: its for folder, its in found.items() if its.info.name == name}
    return [folder for folder in namesakes if _successor(folder, namesakes) == folder]


def title(source: str) -> str:
    """The name to show. Datasets of one name differ by their size, and then by number."""
    found, folder = described(), Path(source)
    if folder not in found:
        return re.sub(r"-[0-9a-f]{8}$", "", PureWindowsPath(source).name)
    info = found[folder].info
    namesakes = list(dict.fromkeys([*_named(info.name, found), folder]))
    same_size = [other for other in namesakes if found[other].info.size == info.size]
    text = info.name if same_size == namesakes else f"{info.name}, {info.size} px"
    number = same_size.index(folder) + 1
    return text if number == 1 else f"{text} (import {number})"


def by_name(name: str) -> Path | None:
    """A stored dataset by its folder's name, or by its own where no other images have that."""
    if is_stored(folder := store_dir() / PureWindowsPath(name).name):
        return folder
    found = _named(name, described())
    if len({describe(folder).info.checksum for folder in found}) > 1:
        names = ", or ".join(f"{folder.name} for {title(str(folder))}" for folder in found)
        raise UserError(f"Several datasets are named {name}. Give {names}.")
    return max(found, key=chosen_at, default=None)


def _lock(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.lock")


def _sweep() -> None:
    """Removes what killed imports left, and what could not be deleted while it was mapped."""
    for folder in store_dir().iterdir():
        ours = folder.name.startswith(".") or re.search(r"-[0-9a-f]{8,}$", folder.name)
        if ours and folder.is_dir() and not (folder / DESCRIPTION).exists():
            with suppress(Timeout, OSError):
                with FileLock(_lock(folder), timeout=0):
                    shutil.rmtree(folder, ignore_errors=True)
                _lock(folder).unlink(missing_ok=True)


@contextmanager
def _holding(lock: Path) -> Iterator[None]:
    try:
        store_dir().mkdir(parents=True, exist_ok=True)
        with FileLock(lock):
            yield
    except OSError as error:
        raise UserError(f"Cannot write in {store_dir()}: {error.strerror}.") from error


@contextmanager
def drafting() -> Iterator[Path]:
    """A hidden folder to build in. It is removed unless it is published."""
    outer = store_dir() / f".draft-{secrets.token_hex(4)}"
    try:
        with _holding(_lock(outer)):
            _sweep()
            (outer / "draft").mkdir(parents=True)
            yield outer / "draft"
    finally:
        shutil.rmtree(outer, ignore_errors=True)
        with suppress(OSError):
            _lock(outer).unlink()


def revising() -> AbstractContextManager[None]:
    """One process at a time, so that each revision holds the last one, and has its own number."""
    return _holding(store_dir() / ".revising.lock")


def publish(draft: Path, description: StoredInfo, hidden: bool = False) -> Path:
    """The folder appears whole, under a name that comes from its content."""
    write_json(draft / DESCRIPTION, description)
    stem = re.sub(r"[^\w-]+", "-", description.info.name)[:60].strip("-") or "data"
    for length in range(8, len(description.identity)):
        folder = store_dir() / f"{'.' if hidden else ''}{stem}-{description.identity[:length]}"
        with suppress(UserError):
            if describe(folder).identity == description.identity:
                return folder  # another process was quicker
        if not folder.exists():  # on Windows, one that was discarded may linger
            return draft.rename(folder)
    raise UserError(f"{store_dir()} holds damaged folders named {stem}. Delete them.")


def remove(folder: Path) -> None:
    """Windows keeps a file that is mapped. Without its description the folder is no dataset any
    more, and a later import sweeps it away."""
    try:
        (folder / DESCRIPTION).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot delete {folder}: {error.strerror}.") from error
    shutil.rmtree(folder, ignore_errors=True)


def discard(folder: Path) -> None:
    require_writable("Deleting")
    if folder.parent != store_dir():
        raise UserError(f"{folder} is not in {store_dir()}, so it is left alone.")
    for description in described().values():
        if description.base and find(description.base) == str(folder):
            raise UserError(f"{description.info.name} uses its images. Discard that first.")
    remove(folder)
