"""Compiling CPU kernels once, and running them on every core."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numba
import torch

from aoc_app.core.paths import cache_dir

# Numba's own pool aborts the process when two threads enter it, and every browser tab is a thread.
_pool = ThreadPoolExecutor(thread_name_prefix="aoc-kernel")


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """Compile on first call, without the GIL, and keep the code in the user's cache folder."""
    # Numba notices a change to the function's own file, but not to the files it draws on.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    folder = cache_dir() / "kernels" / hashlib.sha256(sources).hexdigest()[:16]
    config: Any = numba.config
    previous, config.CACHE_DIR = config.CACHE_DIR, str(folder)
    try:
        return numba.njit(nogil=True, cache=True, error_model="numpy")(function)
    finally:
        config.CACHE_DIR = previous


def worker_count(images: int) -> int:
    return max(1, min(torch.get_num_threads(), images))


def share_out(work: Callable[[int, int, int], None], images: int) -> None:
    """Call `work(worker, start, stop)` for equal runs of the images, in parallel."""
    workers = worker_count(images)
    edges = [images * worker // workers for worker in range(workers + 1)]
    others = [_pool.submit(work, i, edges[i], edges[i + 1]) for i in range(1, workers)]
    work(0, edges[0], edges[1])
    for other in others:
        other.result()
