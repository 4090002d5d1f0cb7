"""Read-only mode, for an app that a whole class opens."""

import os

from aoc_app.core.errors import UserError

READ_ONLY = "AOC_READ_ONLY"


def read_only() -> bool:
    return os.environ.get(READ_ONLY, "0") != "0"


def require_writable(action: str) -> None:
    if read_only():
        raise UserError(f"{action} is switched off: this app is read-only.")


def guard(address: str | None) -> None:
    """A server that listens beyond localhost is read-only, unless its owner has said otherwise."""
    if address not in ("localhost", "127.0.0.1", "::1"):
        os.environ.setdefault(READ_ONLY, "1")
