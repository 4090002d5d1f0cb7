"""Fetches a dataset of the catalogue. Pooch retries, verifies, and leaves no partial file."""

from collections.abc import Callable
from dataclasses import dataclass

import pooch
import requests

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.data.catalogue import Entry

RETRIES = 2


@dataclass
class _Meter:
    """The progress bar that Pooch expects, reporting to a function of (bytes so far, total)."""

    report: Callable[[int, int], object]
    done: int = 0
    total: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.report(min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    close = reset


def download(entry: Entry, report: Callable[[int, int], object]) -> None:
    """Does nothing where there is a file already, whatever its checksum."""
    require_writable("Downloading")

    def attempt(url: str, output: str, store: pooch.Pooch) -> None:
        fetch = pooch.HTTPDownloader(progressbar=_Meter(report), chunk_size=1 << 18, timeout=30)
        fetch(url, output, store)

    pooch.get_logger().setLevel("ERROR")
    try:
        for file, (url, md5) in entry.downloads.items():
            if not file.is_file():
                names = {file.name: f"md5:{md5}"}, {file.name: url}
                pooch.Pooch(file.parent, "", *names, RETRIES).fetch(file.name, downloader=attempt)
        return
    except requests.HTTPError as error:
        cause = f"the server answered {error.response.status_code}"
    except requests.RequestException:
        cause = "the server could not be reached, or the connection broke"
    except ValueError:
        cause = "what arrived is not the file, since its checksum differs"
    except OSError:
        cause = f"{file.parent} cannot be written to (AOC_DATA_DIR names another folder)"
    raise UserError(f"{entry.title} could not be downloaded: {cause}. {entry.by_hand}")
