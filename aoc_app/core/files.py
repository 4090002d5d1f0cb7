"""Stored files: writes that leave the old file or the whole new one, and checked reads."""

import io
import os
import re
import secrets
from pathlib import Path
from typing import Any, TypedDict, TypeVar

import msgspec
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from aoc_app.core.errors import UserError

T = TypeVar("T")


# Windows refuses to replace a file while a reader has it open.
@retry(
    retry=retry_if_exception_type(PermissionError),
    stop=stop_after_delay(3),
    wait=wait_fixed(0.05),
    reraise=True,
)
def _replace(draft: Path, target: Path) -> None:
    os.replace(draft, target)


def write_bytes(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot write {path}: {error.strerror}.") from error


def check_name(name: str, kind: str) -> None:
    """It must be usable as a file's name on every system."""
    if not re.fullmatch(r"\w[\w .-]{0,59}(?<![ .])", name):
        raise UserError(f"A {kind}'s name is 1 to 60 letters, digits, spaces, dots and hyphens.")


def json_text(value: Any) -> str:
    """Indented JSON, in which NaN is null."""
    return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"


def write_json(path: Path, value: Any) -> None:
    write_bytes(path, json_text(value).encode())


class _Versioned(TypedDict):
    format_version: int


def read_versioned(path: Path, kind: type[T], newest: int) -> T:
    try:
        text = path.read_bytes()
        version = msgspec.json.decode(text, type=_Versioned)["format_version"]
        if version > newest:
            raise UserError(
                f"{path} is in format {version}, and this version reads up to {newest}. "
                "Upgrade aoc-caps to open it."
            )
        return msgspec.json.decode(text, type=kind)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}.") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is damaged: {error}.") from error


def npz_bytes(arrays: dict[str, Any]) -> bytes:
    import numpy as np

    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()
