import sys
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from filelock import FileLock

from aoc_app import UserError, load_run
from aoc_app.core.devices import ALL_GPUS
from aoc_app.data.catalogue import catalogue
from aoc_app.data.download import download
from aoc_app.jobs import queue, runner
from aoc_app.jobs.runner import train_command
from aoc_app.runs.collection.sharing import delete_run, rename_run
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.status import STARTED, launching, runner_lock
from tests.support import wait_for


def state(run):
    return queue.job_of(load_run(run.folder)).state


@pytest.mark.slow
def test_jobs_take_turns_and_the_queue_outlives_a_death(tiny):
    doomed, cancelled, last = (
        queue.submit(Request(str(tiny), epochs=n, batch_size=16)) for n in (2000, 2, 1)
    )
    try:
        queue.stop(cancelled)
        wait_for((doomed.folder / "history.csv").exists)
        wait_for(lambda: "epoch   1" in queue.job_of(doomed).log_tail(999))  # printed just after
        assert [state(run) for run in (doomed, cancelled, last)] == ["running", "stopped", "queued"]
        ours = [p for p in psutil.Process().children(recursive=True) if p.status() != "zombie"]
        (trainer,) = (p for p in ours if str(doomed.folder) in p.cmdline())
        assert trainer.nice() != psutil.Process().nice()
        trainer.kill()
        wait_for(lambda: state(last) == "finished")
        assert [state(doomed), state(cancelled)] == ["failed", "stopped"]
        assert "epoch   1" in queue.job_of(doomed).log_tail(999)
    finally:
        queue.stop(doomed)


@pytest.fixture
def no_runner(monkeypatch):
    monkeypatch.setattr(queue, "_start_runner", lambda: None)


def test_a_double_click_queues_one_job(tiny, no_runner):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(queue.submit, [Request(str(tiny))] * 2)
    assert queue.waiting() == [first.folder] == [second.folder]
    queue.stop(first)
    assert queue.submit(Request(str(tiny))).folder != first.folder


def test_queued_jobs_are_listed_in_their_turn(tiny, no_runner):
    runs = [queue.submit(Request(str(tiny), seed=seed)) for seed in range(3)]
    queue.stop(runs[0])
    assert [job.run.record.seed for job in queue.own_jobs()] == [1, 2, 0]
    queue.enqueue(runs[0])
    assert [(job.run.record.seed, job.state) for job in queue.own_jobs()][-1] == (0, "queued")


@pytest.mark.parametrize("launcher", ["queue", "reproduce"])
def test_a_run_cannot_be_changed_while_its_job_starts(tiny, launcher):
    run = create_run(Request(str(tiny)))
    (run.folder / STARTED).touch()
    with FileLock(runner_lock()) if launcher == "queue" else launching(run.folder):
        for change in (delete_run, lambda run: rename_run(run, "other")):
            with pytest.raises(UserError, match="Stop it first"):
                change(run)
    delete_run(run)
    assert not run.folder.exists()


def test_a_job_that_is_still_starting_stops_at_once(tiny, no_runner, monkeypatch):
    run = queue.submit(Request(str(tiny)))
    stop, late = run.folder / "stop", run.folder / "late"
    script = f"import time; open({str(stop)!r}, 'w'); time.sleep(60); open({str(late)!r}, 'w')"
    monkeypatch.setattr(runner, "train_command", lambda *_, **__: [sys.executable, "-c", script])
    runner._run(run.folder)
    assert state(run) == "stopped" and not late.exists()


def test_all_gpus_means_torchrun():
    request = Request("phantoms", device=ALL_GPUS)
    assert "torch.distributed.run" in train_command(create_run(request).folder)
    assert (
        request.command()
        == "torchrun --standalone --nproc-per-node=gpu -m aoc_app train --dataset phantoms"
    )


def test_read_only_holds_behind_the_widgets(monkeypatch, tmp_path, shipped):
    monkeypatch.setenv("AOC_READ_ONLY", "1")
    for action in (
        lambda: queue.submit(Request("phantoms")),
        lambda: queue.stop(shipped),
        lambda: download(catalogue()["phantoms"], print),
    ):
        with pytest.raises(UserError, match="read-only"):
            action()
    assert list(tmp_path.iterdir()) == []
