"""A slow trial as a job. As a program, it runs the one that a folder asks for."""

import shutil
import sys
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from aoc_app.analysis.failures.trials import plan
from aoc_app.analysis.failures.trials.base import Trial
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.core.access import require_writable
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.errors import UserError
from aoc_app.core.files import write_json
from aoc_app.data.dataset import content_hash
from aoc_app.jobs import queue
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import load_run
from aoc_app.runs.status import STOP, Progress, Stopped, training_lock, write_progress

_ASKED = "trial.json"  # it is deleted when the trial is done


@dataclass(frozen=True)
class _Asked:
    run: str
    keep_leaked: bool


def folder_of(trial: Trial) -> Path:
    return queue.trials_dir() / content_hash(repr((trial.bench.key, trial.work)).encode())


def state_of(trial: Trial) -> queue.State | None:
    """None if it has not been asked for, or is done."""
    folder = folder_of(trial)
    return queue.state_of(folder) if (folder / _ASKED).exists() else None


def submit(trial: Trial) -> None:
    require_writable("Queueing a trial")
    if state_of(trial) in queue.ACTIVE:
        return
    for done in queue.trials_dir().glob("*"):
        if not (done / _ASKED).exists() and queue.state_of(done) not in queue.ACTIVE:
            shutil.rmtree(done, ignore_errors=True)
    folder, run = folder_of(trial), trial.bench.run
    write_json(folder / _ASKED, _Asked(str(run.folder), run.keep_leaked))
    queue.enqueue_folder(folder)


def _try(folder: Path) -> None:
    asked, reported_at = msgspec.json.decode((folder / _ASKED).read_bytes(), type=_Asked), 0.0

    def report(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() > reported_at + 0.5:
            reported_at = time.monotonic()
            write_progress(folder, Progress("Trying", share))
            if (folder / STOP).exists():
                raise Stopped

    run = load_run(asked.run, asked.keep_leaked)
    trials = plan(Bench(run, run.dataset(), list_runs().runs))
    if not (trial := next((one for one in trials if folder_of(one) == folder), None)):
        raise UserError("The runs or their data have changed since this trial was queued.")
    trial = trial.ready(report)
    trial.found(report)
    if not trial.file.exists():
        raise UserError(f"Its result could not be kept in {trial.file.parent}.")
    (folder / _ASKED).unlink()


def main(folder: Path) -> None:
    tune_if_needed()
    with training_lock(folder), suppress(Stopped):
        try:
            _try(folder)
        except UserError as error:
            write_progress(folder, Progress("Failed", error=str(error)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
