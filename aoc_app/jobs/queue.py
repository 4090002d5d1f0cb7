"""Queueing, stopping and watching jobs."""

import subprocess
import sys
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aoc_app.core.access import require_writable
from aoc_app.core.files import write_bytes
from aoc_app.core.paths import python_environment, runs_dir
from aoc_app.runs.collection.related import same_training
from aoc_app.runs.collection.series import earlier_runs
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.listing import list_runs, run_folders
from aoc_app.runs.run import Run
from aoc_app.runs.status import (
    LOG,
    QUEUED,
    STOP,
    Progress,
    is_held,
    is_running,
    read_progress,
    runner_lock,
)

State = Literal["queued", "running", "stopping", "stopped", "failed", "finished"]
ACTIVE = "queued", "running", "stopping"
_submitting = threading.Lock()  # the two clicks of a double click arrive on two threads


@dataclass(frozen=True)
class Job:
    run: Run
    state: State
    progress: Progress

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    def log_tail(self, lines: int = 15) -> str:
        path = self.run.folder / LOG
        text = path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""
        return "\n".join(text.splitlines()[-lines:])


def state_of(folder: Path) -> State:
    """Of a job that has not finished."""
    stop = (folder / STOP).exists()
    if (folder / QUEUED).exists():
        return "queued"
    if is_running(folder):
        return "stopping" if stop else "running"
    return "stopped" if stop else "failed"


def job_of(run: Run) -> Job:
    state: State = "finished" if run.record.finished else state_of(run.folder)
    return Job(run, state, read_progress(run.folder))


def trials_dir() -> Path:
    """A queued trial has a folder here, with the same markers as a run's."""
    return runs_dir() / ".trials"


def job_folders() -> list[Path]:
    return [*run_folders(), *sorted(trials_dir().glob("*"))]


def waiting() -> list[Path]:
    """The queued jobs' folders, the oldest request first."""
    asked = {}
    for folder in job_folders():
        try:
            asked[folder] = (folder / QUEUED).stat().st_mtime_ns
        except FileNotFoundError:
            continue
    return sorted(asked, key=asked.__getitem__)


def own_jobs() -> list[Job]:
    """Those that run, then those that wait in their turn, then the others with the newest first."""
    turns = {folder: turn for turn, folder in enumerate(waiting(), 1)}
    jobs = [job_of(run) for run in list_runs().runs if run.offers("training") and not run.shipped]
    jobs.sort(key=lambda job: job.run.record.created, reverse=True)
    return sorted(jobs, key=lambda job: (not job.active, turns.get(job.run.folder, 0)))


def _start_runner() -> None:
    # Away from the app's terminal and process group, so that jobs outlive both.
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.CREATE_NEW_PROCESS_GROUP
        flags |= subprocess.BELOW_NORMAL_PRIORITY_CLASS
    subprocess.Popen(
        [sys.executable, "-m", "aoc_app.jobs.runner"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=python_environment(),
        start_new_session=True,
        creationflags=flags,
    )


def revive() -> None:
    """Sets the queue going again, as after a restart of the machine."""
    if waiting() and not is_held(runner_lock()):
        _start_runner()


def enqueue_folder(folder: Path) -> None:
    write_bytes(folder / QUEUED, b"")
    _start_runner()


def enqueue(run: Run) -> None:
    require_writable("Training")
    enqueue_folder(run.folder)


def submit(request: Request) -> Run:
    """Queues a job for each seed and fold, and returns the first run. A job that is already
    waiting or running is not queued again."""
    require_writable("Training")
    records = {one: one.record() for one in request.series()}
    with _submitting:
        active = [job.run for job in own_jobs() if job.state in ("queued", "running")]
        runs, earlier = [], earlier_runs(list(records))
        for one, record in records.items():
            if not (run := next((r for r in active if same_training(r.record, record)), None)):
                run = earlier.get(one) or create_run(one)
                if not run.record.finished:
                    (run.folder / STOP).unlink(missing_ok=True)
                    enqueue(run)
            runs.append(run)
    return runs[0]


def stop_folder(folder: Path) -> None:
    """Asked by a file, since signals differ between systems."""
    require_writable("Stopping a job")
    write_bytes(folder / STOP, b"")
    (folder / QUEUED).unlink(missing_ok=True)


def stop(run: Run) -> None:
    stop_folder(run.folder)
