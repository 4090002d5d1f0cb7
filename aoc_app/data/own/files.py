"""A folder or a zip as one list of files, without the litter of operating systems."""

import os
import unicodedata
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from aoc_app.core.errors import UserError
from aoc_app.data.archives import DAMAGE, open_archive
from aoc_app.data.limits import MOST_FILE_BYTES, MOST_FILES
from aoc_app.data.tables import folded

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "ehthumbs.db", "dicomdir", "$recycle.bin"}
_UTF8_FLAG = 0x800


@dataclass(frozen=True)
class File:
    path: PurePosixPath  # within the folder or zip
    size: int
    stamp: int  # changes with the content
    _read: Callable[[], bytes]

    def read(self) -> bytes:
        if self.size > MOST_FILE_BYTES:
            raise UserError(f"{self.path} is larger than the limit of {MOST_FILE_BYTES:,} bytes.")
        try:
            return self._read()
        except DAMAGE as error:
            cause = getattr(error, "strerror", None) or error
            raise UserError(f"{self.path} cannot be read: {cause}.") from error


def _is_litter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.casefold() in _LITTER


def clean_path(text: str) -> PurePosixPath:
    printable = text.encode(errors="replace").decode()
    return PurePosixPath(unicodedata.normalize("NFC", printable).replace("\\", "/"))


def _in_folder(root: Path) -> Iterator[File]:
    def refuse(error: OSError) -> None:
        raise UserError(f"{error.filename} cannot be read: {error.strerror}.")

    count, seen = 0, set()
    for folder, subfolders, names in os.walk(root, onerror=refuse, followlinks=True):
        seen.add(os.path.realpath(folder))
        subfolders[:] = [
            name
            for name in subfolders
            if not _is_litter(name) and os.path.realpath(Path(folder, name)) not in seen
        ]
        if (count := count + len(names)) > MOST_FILES:
            raise UserError(f"{root} holds more than the limit of {MOST_FILES:,} files.")
        for path in (Path(folder, name) for name in names):
            size = stamp = 0
            with suppress(OSError):  # a broken link is listed when it is read
                size, stamp = (status := path.stat()).st_size, status.st_mtime_ns
            yield File(clean_path(path.relative_to(root).as_posix()), size, stamp, path.read_bytes)


def _in_zip(archive: zipfile.ZipFile) -> Iterator[File]:
    for entry in archive.infolist():
        name = entry.filename
        if not entry.flag_bits & _UTF8_FLAG:
            with suppress(UnicodeError):  # macOS writes UTF-8 names without saying so
                name = name.encode("cp437").decode()
        if not name.endswith(("/", "\\")):
            yield File(clean_path(name), entry.file_size, entry.CRC, partial(archive.read, entry))


@contextmanager
def files_in(source: Path) -> Iterator[list[File]]:
    """In an order that does not depend on the system. A zip is never unpacked to disk."""

    def listed(files: Iterator[File]) -> list[File]:
        kept = (
            file for file in files if file.path.parts and not any(map(_is_litter, file.path.parts))
        )
        return sorted(kept, key=lambda file: (folded(file.path.name), folded(str(file.path))))

    if source.is_dir():
        yield listed(_in_folder(source))
    else:
        with open_archive(source) as archive:
            yield listed(_in_zip(archive))
