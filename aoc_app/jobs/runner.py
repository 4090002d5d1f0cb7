"""Launches training in a process of its own. As a program, it works through the queue and ends."""

import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from aoc_app.core.devices import ALL_GPUS
from aoc_app.core.errors import UserError
from aoc_app.core.paths import python_environment
from aoc_app.jobs.cards import shared_cards
from aoc_app.jobs.queue import job_folders, trials_dir, waiting
from aoc_app.runs.record import read_record
from aoc_app.runs.status import (
    LOCK,
    LOG,
    PROGRESS,
    QUEUED,
    STARTED,
    STOP,
    is_held,
    launching,
    runner_lock,
)


def _lower_priority() -> None:
    """Jobs inherit a low priority, so that the app stays quick."""
    asked = os.environ.get("AOC_JOB_NICENESS", "")
    niceness = int(asked) if asked.isdecimal() else 15
    if sys.platform != "win32":  # where the queue sets it as it starts this process
        with suppress(OSError):
            os.setpriority(os.PRIO_PROCESS, 0, niceness)
            # Linux shares the processor between sessions first, and this one is our own.
            Path("/proc/self/autogroup").write_text(str(niceness), encoding="utf-8")


def train_command(folder: Path, several: bool = True) -> list[str]:
    if folder.parent == trials_dir():
        return [sys.executable, "-m", "aoc_app.jobs.trials", str(folder)]
    launcher = []
    with suppress(UserError):  # the command itself will say what is wrong
        if several and read_record(folder).requested_device == ALL_GPUS:
            launcher = ["-m", "torch.distributed.run", "--standalone", "--nproc-per-node=gpu"]
    arguments = ["train", "--resume", str(folder), "--queued"]
    return [sys.executable, *launcher, "-m", "aoc_app", *arguments]


def launch(folder: Path, *flags: str, **environment: str) -> int:
    """Trains a run in another process, which writes to the run's log. Returns its exit status."""
    (folder / PROGRESS).unlink(missing_ok=True)
    cards = shared_cards(folder)
    command = [*train_command(folder, several=bool(cards)), *flags]
    environment = python_environment() | cards | environment
    with launching(folder), (folder / LOG).open("ab") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, env=environment)
        while process.poll() is None:
            # Until it takes the lock it is only loading libraries, and cannot see a stop.
            if (folder / STOP).exists() and not is_held(folder / LOCK):
                process.terminate()
            time.sleep(0.2)
    return process.returncode


def _run(folder: Path) -> None:
    # A stop also takes the job off the queue, so one that comes after this line is not lost.
    (folder / STOP).unlink(missing_ok=True)
    try:
        (folder / QUEUED).replace(folder / STARTED)
    except FileNotFoundError:
        (folder / STOP).touch()
        return
    launch(folder)


def main() -> None:
    _lower_priority()
    # The wait covers a runner that has just found the queue empty and is about to end.
    with suppress(Timeout), FileLock(runner_lock(), timeout=3):
        for folder in job_folders():
            if (folder / STARTED).exists() and not is_held(folder / STARTED):  # its runner died
                (folder / STARTED).unlink(missing_ok=True)
        while queue := waiting():
            if any(is_held(folder / LOCK) for folder in job_folders()):
                time.sleep(0.5)
                continue
            try:
                _run(queue[0])
            except OSError:  # its folder is gone or full: the others still get their turn
                time.sleep(0.5)


if __name__ == "__main__":
    main()
