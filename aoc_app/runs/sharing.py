"""Moving a run: export, import, rename and delete. Shipped runs are never changed."""

import io
import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.files import check_name, write_bytes
from aoc_app.core.paths import runs_dir
from aoc_app.data.archives import open_archive
from aoc_app.runs.create import numbered_folder
from aoc_app.runs.listing import remember
from aoc_app.runs.record import RECORD
from aoc_app.runs.run import HISTORY, METRICS, RESUME, START, WEIGHTS, Run, listed_folder, load_run
from aoc_app.runs.saved_rules import load_rule, rule_files, rule_names
from aoc_app.runs.status import LOCK, LOG, PROGRESS, QUEUED, STARTED, STOP, is_held

_CONTENT = (RECORD, WEIGHTS, HISTORY, METRICS, RESUME, START)
_MOST_BYTES = 2 << 30


def export_run(run: Run) -> bytes:
    """A zip of the run and its decision rules. The data stays behind."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in _CONTENT:
            if (run.folder / name).exists():
                archive.writestr(name, (run.folder / name).read_bytes())
        for path in rule_files(run):
            archive.writestr(f"rules/{path.name}", path.read_bytes())
    return buffer.getvalue()


def _unpack(archive: zipfile.ZipFile, draft: Path) -> None:
    """Only a run's own files, from wherever in the zip its record lies."""
    entries = {PurePosixPath(e.filename.replace("\\", "/")): e for e in archive.infolist()}
    roots = [path.parent for path in entries if path.name == RECORD]
    if len(roots) != 1:
        raise UserError(f"it holds {len(roots)} files named {RECORD}, where a run has one.")
    for path, entry in entries.items():
        name = str(path.relative_to(roots[0])) if path.is_relative_to(roots[0]) else ""
        if name in _CONTENT or re.fullmatch(r"rules/\w[\w .-]*\.json", name):
            if entry.file_size > _MOST_BYTES:
                raise UserError(f"its {name} is larger than the limit of {_MOST_BYTES:,} bytes.")
            write_bytes(draft / name, archive.read(entry))


def import_run(file: Path | BinaryIO) -> Run:
    """Checked whole before it joins the runs, under a new name."""
    require_writable("Importing")
    with open_archive(file) as archive:
        runs_dir().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=runs_dir()) as name:
            draft = Path(name, "unpacked", "run")  # too deep to be listed meanwhile
            _unpack(archive, draft)
            try:
                run = load_run(draft)
                _ = (
                    run.model,
                    run.history(),
                    run.metrics(),
                    [load_rule(run, n) for n in rule_names(run)],
                )
            except UserError as error:
                raise UserError(str(error).replace(str(draft), "the run")) from error
            if not run.record.finished:
                write_bytes(draft / STOP, b"")
            (folder := numbered_folder(run.record)).rmdir()
            draft.rename(folder)
    return load_run(folder)


def _require_changeable(run: Run, action: str) -> None:
    require_writable(action)
    if run.shipped:
        raise UserError(f"{run.name} is shipped with the program, and cannot be changed.")
    if (run.folder / QUEUED).exists() or is_held(run.folder / LOCK):
        raise UserError(f"{run.name} is queued or training. Stop it first.")


def rename_run(run: Run, name: str) -> Run:
    """`name` is the last part of the run's name."""
    _require_changeable(run, "Renaming")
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


def delete_run(run: Run) -> None:
    """Anything else that the user has put in the folder is left there."""
    _require_changeable(run, "Deleting")
    try:
        for name in (*_CONTENT, LOCK, LOG, PROGRESS, STARTED, STOP):
            (run.folder / name).unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot delete {error.filename}: {error.strerror}.") from error
    shutil.rmtree(run.folder / "rules", ignore_errors=True)
    with suppress(OSError):
        run.folder.rmdir()
