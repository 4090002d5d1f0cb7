"""Results that are slow to compute, kept on disk. Whatever goes wrong, they are computed again."""

import hashlib
import io
import threading
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from cachetools import Cache, cached

import aoc_app
from aoc_app.core.errors import UserError
from aoc_app.core.files import npz_bytes, write_bytes
from aoc_app.core.paths import runs_dir

Arrays = dict[str, np.ndarray]
CACHE_BYTES = 256 << 20
_COUNT = "count of arrays"  # no checksum covers the zip's list of them


@cache
def code_version() -> str:
    """A digest of the package's source, since a checkout changes without a new version number."""
    digest = hashlib.sha256()
    for path in sorted(Path(aoc_app.__file__).parent.rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _read(path: Path) -> Arrays | None:
    """None for a file that is missing or damaged, which the zip's checksums show."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name: io.BytesIO(archive.read(name)) for name in archive.namelist()}
        arrays = {name.removesuffix(".npy"): np.load(file) for name, file in members.items()}
        if arrays.pop(_COUNT) != len(arrays):
            return None
    except Exception:  # a damaged zip raises nearly anything
        return None
    with suppress(OSError):
        path.touch()  # the least recently used results are dropped first
    return arrays


def _prune(folder: Path) -> None:
    total = 0
    for path in sorted(folder.glob("*.npz"), key=lambda path: -path.stat().st_mtime_ns):
        if total + (size := path.stat().st_size) > CACHE_BYTES:
            path.unlink()
        else:
            total += size


def _write(path: Path, arrays: Arrays) -> None:
    # A result that would push out most of the others is not kept.
    if sum(array.nbytes for array in arrays.values()) <= CACHE_BYTES // 2:
        write_bytes(path, npz_bytes({_COUNT: np.array(len(arrays))} | arrays))
        _prune(path.parent)


# Nothing is kept in memory. Tabs that want the same result wait for one computation.
@cached(Cache(0), key=lambda path, _: path, condition=threading.Condition())
def _read_or_compute(path: Path, compute: Callable[[], Arrays]) -> Arrays:
    if not (arrays := _read(path)):
        arrays = compute()
        with suppress(UserError, OSError):
            _write(path, arrays)
    return arrays


def cache_file(key: object, shelf: str = "") -> Path:
    name = hashlib.sha256(repr((code_version(), key)).encode()).hexdigest()
    return runs_dir() / ".cache" / shelf / f"{name[:32]}.npz"


def cached_arrays(key: object, compute: Callable[[], Arrays], shelf: str = "") -> Arrays:
    """`compute()`, kept under the `repr` of `key` and the version of the code. Results on a
    `shelf` of their own are not pushed out by others."""
    return _read_or_compute(cache_file(key, shelf), compute)
