"""Fetches a dataset of the catalogue. smart_open asks for the range that is still missing, and
tenacity tries again. A file gets its name only once its checksum is right."""

import io
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import requests
import smart_open.http
import urllib3
from filelock import FileLock, Timeout
from tenacity import RetryCallState, Retrying, retry_if_exception

import aoc_app
from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.progress import duration_text
from aoc_app.data.catalogue import Entry, partial_file
from aoc_app.data.formats.npz import file_md5

# Zenodo throttles the names that libraries give themselves.
USER_AGENT = f"aoc-caps/{aoc_app.__version__} (downloads research datasets)"
TRIES = 4  # in a row that bring nothing new
FIRST_WAIT, _LONGEST_WAIT, _TIMEOUT = 1.0, 900, 30  # seconds
_CHUNK = 1 << 16
_BROKEN = requests.RequestException, urllib3.exceptions.HTTPError

# It is told the share that is done and what is going on. It may raise, to stop the download.
Report = Callable[[float, str], object]


class _NotTheFile(Exception):
    """What arrived is something else, such as a proxy's page."""


def _status(error: BaseException | None) -> int | None:
    response = getattr(error, "response", None)
    return None if response is None else response.status_code


def _asked_wait(error: BaseException | None) -> float:
    """By the header Retry-After, which holds seconds or a date."""
    if (response := getattr(error, "response", None)) is not None:
        with suppress(urllib3.exceptions.InvalidHeader):
            return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _may_pass(error: BaseException) -> bool:
    if status := _status(error):
        return (status in (408, 412, 429) or status >= 500) and _asked_wait(error) <= _LONGEST_WAIT
    # An OSError without a number is smart_open's, for a range that was not answered.
    unnumbered = isinstance(error, OSError) and error.errno is None
    return unnumbered or isinstance(error, (*_BROKEN, _NotTheFile))


@dataclass
class _Transfer:
    url: str
    md5: str | None
    part: Path
    report: Report
    share: float = 0
    furthest: int = 0  # bytes
    in_vain: int = 0  # tries since that grew
    mismatches: int = 0

    def _attempt(self) -> None:
        self.in_vain += 1
        self.report(self.share, "Connecting")
        headers = {"User-Agent": USER_AGENT}
        with smart_open.http.open(self.url, "rb", headers=headers, timeout=_TIMEOUT) as source:
            assert isinstance(source, smart_open.http.SeekableBufferedInputBase)
            if source.response and "html" in source.response.headers.get("Content-Type", ""):
                raise _NotTheFile("the server sent a web page in its place")
            done, total = (
                self.part.stat().st_size if self.part.exists() else 0,
                source.content_length,
            )
            try:
                if done:
                    source.seek(done)
            except io.UnsupportedOperation:  # this server sends only whole files
                self.part.unlink()
                raise
            with self.part.open("ab") as file:
                while chunk := source.read(_CHUNK):
                    if (done := done + file.write(chunk)) > self.furthest:
                        self.furthest, self.in_vain = done, 0
                    self.share = done / total if total > 0 else 0
                    of = f" of {total / 1e6:,.1f}" if total > 0 else ""
                    self.report(self.share, f"{done / 1e6:,.1f}{of} MB")
        self.report(self.share, "Checking the file")
        if file_md5(self.part) != self.md5:
            self.part.unlink()
            self.furthest, self.mismatches = 0, self.mismatches + 1
            raise _NotTheFile("what arrived is not the file, since its checksum differs")

    def _wait(self, state: RetryCallState) -> float:
        error = state.outcome.exception() if state.outcome else None
        return max(_asked_wait(error), FIRST_WAIT * 2 ** max(self.in_vain - 1, 0))

    def _sleep(self, seconds: float) -> None:
        """In short steps, so that it can be stopped."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self.report(self.share, f"Trying again in {duration_text(left)}")
            time.sleep(min(left, 0.2))

    def finish(self) -> None:
        Retrying(
            self._sleep,
            # One mismatch may be the fault of what was there before. Each costs a whole file.
            stop=lambda _: self.in_vain >= TRIES or self.mismatches > 1,
            wait=self._wait,
            retry=retry_if_exception(_may_pass),
            reraise=True,
        )(self._attempt)


@contextmanager
def _alone(entry: Entry, file: Path) -> Iterator[None]:
    """Two downloads would write into one partial file."""
    lock = FileLock(file.with_name(f".{file.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise UserError(f"{entry.title} is being downloaded already.") from None
    try:
        yield
    finally:
        with suppress(OSError):  # on Windows the release deletes it
            Path(lock.lock_file).unlink()
        lock.release()


def _fetch(entry: Entry, file: Path, report: Report) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with _alone(entry, file):
        part = partial_file(file)
        if file.is_file() and not part.exists():  # it may be the beginning of the file
            shutil.copyfile(file, part)
        _Transfer(*entry.downloads[file], part, report).finish()
        part.replace(file)


def _cause(error: Exception, folder: Path) -> str:
    if status := _status(error):
        wait = _asked_wait(error)
        later = f", and asks to try again in {duration_text(wait)}" if wait else ""
        return f"the server answered {status}{later}"
    if isinstance(error, _NotTheFile):
        return str(error)
    if isinstance(error, OSError) and not _may_pass(error):
        reason = f"{error.strerror}; AOC_DATA_DIR names another folder"
        return f"{folder} cannot be written to ({reason})"
    return "the server could not be reached, or the connection broke"


def download(entry: Entry, report: Report) -> None:
    """A file that can be read is left alone, whatever its checksum. One that is cut short is
    replaced."""
    require_writable("Downloading")
    missing = entry.missing

    def of_all(at: int, share: float, text: str) -> None:
        report((at + share) / len(missing), text)

    for at, file in enumerate(missing):
        try:
            _fetch(entry, file, partial(of_all, at))
        except (OSError, _NotTheFile, *_BROKEN) as error:
            kept = "Another try goes on from where this ended. " * partial_file(file).exists()
            raise UserError(
                f"{entry.title} could not be downloaded: {_cause(error, file.parent)}. "
                f"{kept}{entry.by_hand}"
            ) from error
