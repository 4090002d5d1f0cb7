"""Downloads that go on beside the app's pages. One that ends with the server is resumed later."""

import threading
from dataclasses import dataclass, field
from pathlib import Path

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.data.catalogue import Entry
from aoc_app.runs.status import Progress, Stopped


@dataclass
class Download:
    entry: Entry
    progress: Progress = field(default_factory=lambda: Progress("Connecting"))
    active: bool = True
    stopping: bool = False

    def stop(self) -> None:
        self.stopping = True

    def _report(self, share: float, text: str) -> None:
        if self.stopping:
            raise Stopped
        self.progress = Progress(text, share)

    def _work(self) -> None:
        try:
            from aoc_app.data.download import download

            download(self.entry, self._report)
        except Stopped:
            pass
        except UserError as error:
            self.progress = Progress("Failed", error=str(error))
        finally:
            self.active = False


_downloads: dict[Path, Download] = {}
_starting = threading.Lock()  # the two clicks of a double click arrive on two threads


def download_of(entry: Entry) -> Download | None:
    """The latest that this server has started."""
    return _downloads.get(entry.file)


def start_download(entry: Entry) -> None:
    require_writable("Downloading")
    with _starting:
        if not ((earlier := download_of(entry)) and earlier.active):
            job = _downloads[entry.file] = Download(entry)
            threading.Thread(target=job._work, daemon=True).start()
