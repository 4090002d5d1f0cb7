"""Moving a run: export, import, rename and delete. Shipped runs are never changed."""

import io
import shutil
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO, TypedDict

import msgspec
import pandas as pd

from aoc_app.core.access import require_writable
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.files import check_name, is_reserved, is_usable_name, json_text, write_bytes
from aoc_app.core.paths import runs_dir, shipped_dir
from aoc_app.core.settings.data import SPLITS
from aoc_app.core.spreadsheets import csv_text
from aoc_app.data.catalogue import entry_of
from aoc_app.data.formats.archives import open_archive
from aoc_app.data.metadata import described_images
from aoc_app.data.stored.earlier import RUN_SPLITS, read_run_splits, splits_of
from aoc_app.runs.anonymous import without_conditions, without_paths
from aoc_app.runs.creating.drafts import drafting, publish
from aoc_app.runs.kind import find_kind, kind_names
from aoc_app.runs.listing import remember
from aoc_app.runs.migration import INHERITED
from aoc_app.runs.provenance import provenance
from aoc_app.runs.record import RECORD
from aoc_app.runs.region_names import REGION_NAMES, exported_names, region_names
from aoc_app.runs.run import (
    COVERS,
    FAMILIAR,
    HISTORY,
    METRICS,
    RESUME,
    SEEN,
    START,
    TAUGHT,
    Run,
    listed_folder,
    load_run,
)
from aoc_app.runs.saved_rules import load_rule, rule_files, rule_names
from aoc_app.runs.status import LOCK, LOG, PROGRESS, QUEUED, STARTED, STOP, is_running

_ABOUT = "about.json"  # only in an export
_NAMES = "images.csv"  # only in an export, and only when it is asked for
_MOST_BYTES = 2 << 30


class _About(TypedDict):
    name: str
    provenance: tuple[str, ...]


def _content() -> list[str]:
    """The files that a run of any kind may have."""
    sources = dict.fromkeys(find_kind(name).file for name in kind_names())
    unfinished, seen = (RESUME, START, TAUGHT, COVERS), (INHERITED, SEEN, FAMILIAR, RUN_SPLITS)
    return [RECORD, *sources, HISTORY, METRICS, REGION_NAMES, *unfinished, *seen]


def _splits_file(run: Run) -> dict[str, bytes]:
    """So that another machine finds the same images, and gives them the same splits."""
    with suppress(UserError):
        if not entry_of(run.record.data.source):
            dataset = run.dataset()
            if dataset.info.checksum == run.record.data.checksum:
                return {RUN_SPLITS: msgspec.json.encode(splits_of(dataset))}
    return {}


def _names_file(run: Run) -> dict[str, bytes]:
    dataset = run.dataset()
    table = pd.concat([described_images(dataset, split) for split in SPLITS])
    return {_NAMES: csv_text(table).encode()}


def export_run(run: Run, names: bool = False) -> bytes:
    """A zip of the run, its decision rules, and its images' hashes. The images stay behind, and so
    do paths. File names, metadata and conditions on it go only if `names` asks for them."""
    try:
        files = {name: run.folder / name for name in _content() if (run.folder / name).exists()}
        files |= {f"rules/{path.name}": path for path in rule_files(run)}
        contents = {name: path.read_bytes() for name, path in files.items()}
    except OSError as error:
        raise UserError(f"Cannot read {error.filename}: {error.strerror}.") from error
    if RECORD not in contents:
        raise UserError(f"{run.name} has been renamed or deleted.")
    if run.weights_file.name not in contents:
        raise UserError(f"{run.name} has no weights to export: it has not finished an epoch.")
    contents = (
        _splits_file(run) | contents | exported_names(run) | (_names_file(run) if names else {})
    )
    shared = run.record if names else without_conditions(run.record)
    if (record := without_paths(shared)) != run.record:
        contents[RECORD] = json_text(record).encode()
    about = _About(name=run.folder.name, provenance=provenance(replace(run, record=shared)).notes)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(_ABOUT, json_text(about))
        for name, content in contents.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _exported_name(draft: Path) -> str | None:
    """Removes the file that holds it. An export may lack it."""
    try:
        name = msgspec.json.decode((draft / _ABOUT).read_bytes(), type=_About)["name"]
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    finally:
        (draft / _ABOUT).unlink(missing_ok=True)
    return name if is_usable_name(name) and not is_reserved(name) else None


def _is_rule(name: str) -> bool:
    stem = name.removeprefix("rules/").removesuffix(".json")
    return name == f"rules/{stem}.json" and is_usable_name(stem)


def _unpack(archive: zipfile.ZipFile, draft: Path) -> None:
    """Only a run's own files, from wherever in the zip its record lies."""
    entries = {PurePosixPath(e.filename.replace("\\", "/")): e for e in archive.infolist()}
    roots = [path.parent for path in entries if path.name == RECORD]
    if len(roots) != 1:
        raise UserError(f"it holds {len(roots)} files named {RECORD}, where a run has one.")
    for path, entry in entries.items():
        name = str(path.relative_to(roots[0])) if path.is_relative_to(roots[0]) else ""
        if name in (*_content(), _ABOUT) or _is_rule(name):
            if entry.file_size > _MOST_BYTES:
                raise UserError(f"its {name} is larger than the limit of {_MOST_BYTES:,} bytes.")
            write_bytes(draft / name, archive.read(entry))


def import_run(file: Path | BinaryIO) -> Run:
    """Checked whole before it joins the runs. It keeps its name, with a number if that is taken."""
    require_writable("Importing")
    with open_archive(file) as archive, drafting(runs_dir()) as draft:
        _unpack(archive, draft)
        try:
            run = load_run(draft)
            with suppress(Lacking):  # its plug-in, or timm, can be installed later
                run.check()
            _ = (
                run.history(),
                run.metrics(),
                read_run_splits(draft),
                region_names(run),
                [load_rule(run, n) for n in rule_names(run)],
            )
        except UserError as error:
            raise UserError(str(error).replace(str(draft), "the run")) from error
        if not run.record.finished:
            write_bytes(draft / STOP, b"")
        folder = publish(draft, run.record, _exported_name(draft))
    return load_run(folder)


def _require_changeable(folder: Path, action: str) -> None:
    require_writable(action)
    name = f"{folder.parent.name}/{folder.name}"
    if folder.is_relative_to(shipped_dir()):
        raise UserError(f"{name} is shipped with the program, and cannot be changed.")
    if (folder / QUEUED).exists() or is_running(folder):
        raise UserError(f"{name} is queued or training. Stop it first.")


def rename_run(run: Run, name: str) -> Run:
    """`name` is the last part of the run's name."""
    _require_changeable(run.folder, "Renaming")
    check_name(name, "run")
    target = run.folder.with_name(name)
    if target.exists() or listed_folder(f"{target.parent.name}/{name}"):
        raise UserError(f"There is already something named {target.parent.name}/{name}.")
    try:
        run.folder.rename(target)
    except OSError as error:
        raise UserError(f"Cannot rename {run.folder}: {error.strerror}.") from error
    remember(target)
    return load_run(target)


def delete_folder(folder: Path) -> None:
    """Of a run, readable or not. Anything else that the user has put there is left."""
    _require_changeable(folder, "Deleting")
    try:
        drafts = [draft.name for draft in folder.glob(".*.part")]
        for name in (*_content(), *drafts, LOCK, LOG, PROGRESS, STARTED, STOP):
            (folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    shutil.rmtree(folder / "rules", ignore_errors=True)
    with suppress(OSError):
        folder.rmdir()


def delete_run(run: Run) -> None:
    delete_folder(run.folder)
