import psutil
import pytest
from support import wait_for

from aoc_app import UserError, load_run
from aoc_app.core.devices import ALL_GPUS
from aoc_app.data.catalogue import catalogue
from aoc_app.data.download import download
from aoc_app.jobs import queue
from aoc_app.jobs.runner import train_command
from aoc_app.runs.create import Request, create_run


def state(run):
    return queue.job_of(load_run(run.folder)).state


def test_jobs_take_turns_and_the_queue_outlives_a_death(tiny):
    doomed, cancelled, last = (
        queue.submit(Request(str(tiny), epochs=n, batch_size=16)) for n in (2000, 1, 1)
    )
    try:
        queue.stop(cancelled)
        wait_for((doomed.folder / "history.csv").exists)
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
