"""Downloads from a local server that is busy, breaks off, or sends something else."""

import os
import re
import signal
import stat
import subprocess
import sys
import time
from dataclasses import replace
from email.utils import formatdate

import numpy as np
import pytest

from aoc_app.core.errors import UserError
from aoc_app.data.catalogue import all_entries, partial_file
from aoc_app.data.download import TRIES, download
from aoc_app.data.loading import load_dataset
from aoc_app.jobs.downloads import download_of, start_download
from tests.file_server import hosting
from tests.support import tiny_arrays, wait_for


@pytest.fixture
def waits(monkeypatch):
    """The seconds that would have been waited."""
    asked = []
    monkeypatch.setattr("aoc_app.data.download._Transfer._sleep", lambda _, s: asked.append(s))
    return asked


@pytest.fixture
def host(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with hosting() as found:
        monkeypatch.setitem(all_entries(), "organamnist", found.entry)
        yield found


def files(host):
    return [path.name for path in host.entry.file.parent.iterdir()]


def test_a_download_names_itself_waits_as_asked_and_goes_on_after_a_break(host, waits):
    date = formatdate(time.time() + 300, usegmt=True)
    host.answers += [(429, 120), (503, date), "cut", "file", "cut"]
    heard = []
    download(host.entry, lambda share, text: heard.append(share))
    assert waits[:2] == [120, pytest.approx(300, abs=60)]
    assert {headers["User-Agent"].partition("/")[0] for headers in host.requests} == {"aoc-caps"}
    assert np.divide(host.starts, len(host.body)) == pytest.approx([1 / 3, 2 / 3], abs=0.25)
    assert heard == sorted(heard)
    assert heard[-1] == 1
    info = load_dataset("organamnist").info
    assert (info.official, info.mirror, len(info.class_names)) == (True, False, 11)
    assert files(host) == ["organamnist.npz"]
    (usual := host.entry.file.with_name("usual")).touch()
    assert stat.S_IMODE(host.entry.file.stat().st_mode) == stat.S_IMODE(usual.stat().st_mode)


def test_a_server_that_knows_no_ranges_sends_the_whole_file_again(host, waits):
    host.ranges, host.answers = False, ["cut"]
    download(host.entry, lambda *_: None)
    assert host.entry.file.read_bytes() == host.body


@pytest.mark.parametrize(
    ("answer", "cause", "tries"),
    [
        (503, "answered 503", TRIES),
        (404, "answered 404", 1),
        ((429, 7200), "try again in 2.0 hours", 1),
        ("page", "web page", TRIES),
        ("other", "checksum", 2),
    ],
)
def test_a_failed_download_says_why_and_leaves_nothing(host, waits, command, answer, cause, tries):
    host.answers += [answer] * 20
    ended = command("download", "organamnist")
    folder = re.escape(str(host.entry.file.parent))
    assert re.search(rf"{cause}.*organamnist\.npz.*{folder}", ended.err)
    assert (ended.status, len(host.requests), files(host)) == (2, tries, [])


def test_what_has_arrived_outlasts_a_failure_and_a_proxys_page(host, waits):
    host.answers += ["cut", *["page"] * TRIES]
    with pytest.raises(UserError, match="goes on from where"):
        download(host.entry, lambda *_: None)
    assert not host.entry.present
    kept = partial_file(host.entry.file).stat().st_size
    download(host.entry, lambda *_: None)
    assert host.starts == [kept]
    assert host.entry.file.read_bytes() == host.body


@pytest.mark.parametrize("classic", [False, True])
@pytest.mark.parametrize("spoil", [lambda b: b[:5000], lambda b: b"", lambda b: b"<html>" + b[:99]])
def test_a_file_that_is_cut_short_is_named_and_replaced(host, waits, command, spoil, classic):
    entry = host.entry
    if classic:
        entry = replace(entry, loader="MNIST", files={entry.url: entry.md5})
        all_entries()["organamnist"] = entry
    [file] = entry.downloads
    file.parent.mkdir(parents=True)
    file.write_bytes(spoiled := spoil(host.body))
    with pytest.raises(UserError, match=r"cut short.*aoc-caps download organamnist"):
        load_dataset("organamnist")
    host.answers += [404]
    assert command("download", "organamnist").status == 2
    assert file.read_bytes() == spoiled
    assert command("download", "organamnist").status == 0
    assert (file.read_bytes(), list(file.parent.iterdir())) == (host.body, [file])


def test_an_unofficial_file_loads_and_is_never_overwritten(host):
    host.entry.file.parent.mkdir()
    np.savez(host.entry.file, **tiny_arrays(size=28, channels=1))
    download(host.entry, lambda *_: None)
    assert host.requests == []
    assert not load_dataset("organamnist").info.official


def test_a_job_is_started_once_and_stopped_even_while_it_waits(host):
    host.answers += ["cut", (429, 600)]
    start_download(host.entry)
    job = download_of(host.entry)
    wait_for(lambda: job.progress.doing == "Trying again in 10 minutes")
    start_download(host.entry)
    assert download_of(host.entry) is job
    with pytest.raises(UserError, match="being downloaded already"):
        download(host.entry, lambda *_: None)
    job.stop()
    wait_for(lambda: not job.active)
    assert (files(host), job.progress.error) == (["organamnist.npz.part"], None)
    start_download(host.entry)
    wait_for(lambda: not download_of(host.entry).active)
    assert host.starts
    assert host.entry.file.read_bytes() == host.body


COMMAND = """
import dataclasses, sys
from aoc_app.cli import main
from aoc_app.data.catalogue import all_entries
entries, (url, md5) = all_entries(), sys.argv[1:]
entries["organamnist"] = dataclasses.replace(entries["organamnist"], url=url, md5=md5)
sys.argv[1:] = "download", "organamnist"
main()
"""


@pytest.mark.slow
@pytest.mark.skipif(os.name == "nt", reason="Windows has no SIGTERM that a process can catch")
def test_a_terminated_command_leaves_only_what_the_next_one_goes_on_from(host, command):
    host.answers += ["stall"]
    part = partial_file(host.entry.file)
    line = [sys.executable, "-c", COMMAND, host.entry.url, host.entry.md5]
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
        wait_for(lambda: process.poll() is not None or (part.exists() and part.stat().st_size))
        process.terminate()
        assert "goes on from there" in process.communicate()[1]
    assert (process.returncode, files(host)) == (128 + signal.SIGTERM, [part.name])
    assert command("download", "organamnist").status == 0
    assert host.starts
    assert files(host) == ["organamnist.npz"]
