"""Where things are kept. Nothing is written into the checkout or the installed package."""

import os
from functools import lru_cache
from pathlib import Path

import platformdirs

_PACKAGE = Path(__file__).resolve().parent.parent


@lru_cache(maxsize=16)  # a page asks a hundred times
def _resolved(path: str | Path) -> Path:
    return Path(path).expanduser().resolve()


def _folder(variable: str, default: Path) -> Path:
    return _resolved(os.environ.get(variable) or default)


def data_dir() -> Path:
    return _folder("AOC_DATA_DIR", Path.home() / ".medmnist")


def runs_dir() -> Path:
    return _folder("AOC_RUNS_DIR", platformdirs.user_data_path("aoc-caps", False) / "runs")


def cache_dir() -> Path:
    return platformdirs.user_cache_path("aoc-caps", False)


def app_dir() -> Path:
    """The folder of app.py, pages/ and checkpoints/: inside a wheel, or else the checkout."""
    bundled = _PACKAGE / "_app"
    return bundled if bundled.is_dir() else _PACKAGE.parent


def shipped_dir() -> Path:
    return app_dir() / "checkpoints"


def python_environment() -> dict[str, str]:
    """For child processes, which must find this package even where it is not installed."""
    roots = [os.environ.get("PYTHONPATH"), str(app_dir())]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, roots)), "PYTHONUTF8": "1"}
