"""How an unfinished run stands. It is all in files, so any process on any system can tell."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import msgspec
from filelock import FileLock, Timeout

from aoc_app.core.errors import UserError
from aoc_app.core.files import write_json

LOCK, STOP, PROGRESS = "train.lock", "stop", "progress.json"
QUEUED, STARTED, LOG = "queued", "started", "train.log"  # of a job that the app launched


@dataclass(frozen=True)
class Progress:
    doing: str
    fraction: float = 0.0
    seconds_left: float | None = None
    error: str | None = None


def write_progress(folder: Path, progress: Progress) -> None:
    write_json(folder / PROGRESS, progress)


def read_progress(folder: Path) -> Progress:
    try:
        return msgspec.json.decode((folder / PROGRESS).read_bytes(), type=Progress)
    except (OSError, msgspec.DecodeError):
        return Progress("Starting")


def is_held(lock: Path) -> bool:
    """The system drops a lock when its process dies, so this is never stale."""
    if not lock.exists():
        return False
    try:
        with FileLock(lock, timeout=0):
            return False
    except Timeout:
        return True
    except OSError:
        return False


@contextmanager
def training_lock(folder: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            # The wait outlasts a glance by `is_held`.
            stack.enter_context(FileLock(folder / LOCK, timeout=1))
        except Timeout:
            raise UserError(f"{folder} is being trained by another process.") from None
        except OSError as error:
            raise UserError(f"Cannot write in {folder}: {error.strerror}.") from error
        yield
