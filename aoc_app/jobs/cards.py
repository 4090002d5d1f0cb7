"""The cards that an `all-gpus` job takes."""

import os
import subprocess
import sys
from pathlib import Path

from aoc_app.core.devices import ALL_GPUS
from aoc_app.core.errors import UserError
from aoc_app.core.paths import python_environment
from aoc_app.runs.record import read_record

_ASK = "from aoc_app.core.devices import free_cards; print(); print(*free_cards())"


def _free_now() -> list[int]:
    """A process of its own asks, since whoever asks holds memory on each card until it ends."""
    command = [sys.executable, "-c", _ASK]
    asked = subprocess.run(command, capture_output=True, text=True, env=python_environment())
    return [] if asked.returncode else list(map(int, asked.stdout.splitlines()[-1].split()))


def shared_cards(folder: Path) -> dict[str, str]:
    """The environment that shows a job only the free cards. It is empty where the job takes one
    device: it did not ask for all, or fewer than two are free."""
    try:
        if read_record(folder).requested_device != ALL_GPUS:
            return {}
    except UserError:  # the command itself will say what is wrong
        return {}
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    names = [visible.split(",")[card].strip() if visible else str(card) for card in _free_now()]
    return {"CUDA_VISIBLE_DEVICES": ",".join(names)} if len(names) > 1 else {}
