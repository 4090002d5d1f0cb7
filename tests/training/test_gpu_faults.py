"""What happens when a card is unusable, full or gone. Each error is forced: no card is needed."""

import re
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch import nn

import aoc_app
from aoc_app import UserError, load_run
from aoc_app.core import devices
from aoc_app.core.paths import python_environment
from aoc_app.inference import logits
from aoc_app.inference.splits import split_logits
from aoc_app.jobs import cards
from aoc_app.kernels import choice
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.record import write_record
from aoc_app.runs.status import read_progress
from aoc_app.training import process_group
from tests.app.test_pages import opened
from tests.support import wait_for

FULL = "CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"
OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12040). Please update"
OLD_CARD = "CUDA error: no kernel image is available for execution on the device\nSearch for"


def raising(words):
    def fail(*_, **__):
        raise RuntimeError(words)

    return fail


def new_run(data, **settings):
    return create_run(Request(str(data), "small-cnn", epochs=1, batch_size=16, **settings))


@pytest.fixture
def free(monkeypatch):
    """Each card's free tenths."""
    tenths = [9, 9, 9]
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: len(tenths))
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: (tenths[card], 10))
    monkeypatch.setattr(torch, "ones", lambda *_, device: torch.zeros(1))
    devices._probe.cache_clear()
    yield tenths
    devices._probe.cache_clear()


@pytest.mark.parametrize("words", [OLD_DRIVER, OLD_CARD])
def test_an_unusable_card_comes_with_its_cure(free, words, monkeypatch, command):
    monkeypatch.setattr(torch, "ones", raising(words))
    monkeypatch.setattr("aoc_app.doctor._check", lambda name, _: aoc_app.doctor.Checkup(name))
    monkeypatch.setattr("aoc_app.doctor.device_names", list)
    cure = f"pip install torch=={torch.__version__.split('+')[0]}+cu126 torchvision=="
    assert devices.pick_device().type == "cpu" and cure not in devices.unused_card(cure=False)
    with pytest.raises(UserError, match=re.escape(cure)):
        devices.pick_device("cuda")
    report = command("doctor").out
    assert words[:40] in report and cure in report


def test_the_free_card_is_chosen_each_time(free, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch, "ones", raising("CUDA error: out of memory"))
        assert devices.pick_device().type == "cpu" and "has room" in devices.unused_card()
    assert devices.pick_device().index == 0
    free[0] = 1
    assert devices.pick_device().index == 1 and devices.free_cards() == [1, 2]


def test_all_gpus_leaves_out_the_busy_ones(tiny, monkeypatch):
    folder = new_run(tiny, device=devices.ALL_GPUS).folder
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,GPU-ab,7")
    monkeypatch.setattr(cards, "_free_now", lambda: [1, 2])
    assert cards.shared_cards(folder) == {"CUDA_VISIBLE_DEVICES": "GPU-ab,7"}
    assert cards.shared_cards(new_run(tiny).folder) == {}
    monkeypatch.setattr(cards, "_free_now", lambda: [2])
    assert cards.shared_cards(folder) == {}


def test_each_librarys_words_for_a_full_card():
    for words in [
        FULL,
        "cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED",
        "cuDNN error: CUDNN_STATUS_NOT_INITIALIZED",
        "FIND was unable to find an engine to execute this computation",
        "MPS backend out of memory (MPS allocated: 9.02 GB)",
        "Invalid buffer size: 14.00 GB",
        "Insufficient Memory (00000008:kIOGPUCommandBufferCallbackErrorOutOfMemory)",
    ]:
        assert devices.is_out_of_memory(RuntimeError(words)), words
    for words in (OLD_CARD, "CUDA error: an illegal memory access was encountered"):
        assert not devices.is_out_of_memory(RuntimeError(words))


def test_a_full_card_is_not_taken_for_a_broken_kernel(monkeypatch, recwarn):
    monkeypatch.setattr(choice, "_fused", raising(FULL))
    with pytest.raises(RuntimeError, match="ALLOC_FAILED"):
        choice._checked(choice.Reference(object, object), torch.device("cpu"), False, False)
    assert not recwarn


@pytest.mark.slow
def test_work_on_a_full_card_goes_on_with_the_cpu(tiny_run, monkeypatch, tmp_path):
    dataset = tiny_run.dataset()
    expected = logits.logits_of(tiny_run.model, dataset["val"].images)
    monkeypatch.setattr("aoc_app.inference.cache.runs_dir", lambda: tmp_path)
    monkeypatch.setattr(logits, "pick_device", lambda _: torch.device("cuda:0"))
    monkeypatch.setattr(logits, "move_to", raising("an illegal memory access"))
    with pytest.raises(RuntimeError, match="illegal"):
        split_logits(tiny_run, dataset, "val")
    monkeypatch.setattr(logits, "move_to", raising(FULL))
    assert (split_logits(tiny_run, dataset, "val") == expected).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("place", "doing"),
    [
        ("Learner", "building the model"),
        ("teacher_logits", "asking the teachers"),
        ("frozen_features", "building the model"),
        ("split_logits", "scoring"),
    ],
)
def test_running_out_of_memory_is_named_at_every_stage(tiny, tiny_run, place, doing, monkeypatch):
    run = new_run(tiny, teacher=(str(tiny_run.folder),) * (place == "teacher_logits"))
    if place == "frozen_features":
        recipe = replace(run.record.training, frozen=True)
        write_record(run.folder, replace(run.record, training=recipe))
    monkeypatch.setattr(f"aoc_app.training.loop.{place}", raising(FULL))
    with pytest.raises(UserError, match=f"ran out of memory while {doing}.*--resume"):
        aoc_app.train(resume=run.folder, progress=False)
    assert "CUBLAS_STATUS_ALLOC_FAILED" in read_progress(run.folder).error


@pytest.mark.slow
def test_a_run_resumes_without_its_card_and_colab_warns(tiny, command, monkeypatch):
    run = new_run(tiny)
    write_record(run.folder, replace(run.record, requested_device="cuda:7"))
    assert command("train", "--resume", run.folder, "--device", "cuda:7").status == 2
    monkeypatch.setenv("COLAB_RELEASE_TAG", "any")
    done = command("train", "--resume", run.folder)
    assert load_run(run.folder).record.finished and "began on cuda:7" in done.err
    assert "Mount Google Drive" in done.err


def test_the_colab_recipe_keeps_the_run_on_drive():
    text = (Path(__file__).parents[2] / "docs" / "remote.md").read_text(encoding="utf-8")
    mount = re.search(r'drive\.mount\("(.*)"\)', text)
    places = re.findall(r"train .*--(?:out|resume) (\S+)", text[mount.end() :])
    assert len(places) == 2 and all(one.startswith(f"{mount[1]}/MyDrive/") for one in places)


@pytest.mark.slow
@pytest.mark.parametrize("variant", ["aoc-caps", "region-caps", "resnet18"])
def test_apples_gpus_get_no_channels_last_maps(variant, monkeypatch):
    def layouts():
        model = devices.move_to(aoc_app.build_model(variant, 3, 4), torch.device("cpu"))
        found = []
        for part in model.modules():
            if isinstance(part, nn.Conv2d | nn.BatchNorm2d):
                part.register_forward_hook(lambda _, given, out: found.extend([*given, out]))
        with torch.no_grad():
            model.trace(torch.rand(2, 28, 28, 3).permute(0, 3, 1, 2), brief=True)
        return {maps.is_contiguous() for maps in found}

    assert False in layouts()
    monkeypatch.setattr(devices, "_PLAIN_LAYOUT", {"cpu"})
    assert layouts() == {True}


@pytest.mark.slow
def test_the_main_process_records_why_another_failed(tiny):
    """Started as on two machines, where no one launcher ends them all."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    folder, world = new_run(tiny).folder, {"WORLD_SIZE": "2", "LOCAL_RANK": "0"}
    world |= python_environment() | {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port}
    line = [sys.executable, Path(__file__).with_name("failing_peer.py"), folder]
    first, second = (subprocess.Popen(line, env=world | {"RANK": rank}) for rank in "01")
    try:
        assert first.wait(240) != 0
    finally:
        for process in (first, second):
            process.kill()
            process.wait()
    assert re.match("Process 1 failed: .*illegal memory", read_progress(folder).error)


@pytest.mark.parametrize("has_left", [False, True])
def test_a_silent_process_is_not_waited_for_unless_it_has_finished(has_left, monkeypatch):
    ended, recorded, store = threading.Event(), [], torch.distributed.HashStore()
    for name, seconds in {"_TICK": 0.01, "PATIENCE": 0.03, "_GRACE": 0.01}.items():
        monkeypatch.setattr(process_group, name, seconds)
    monkeypatch.setattr(process_group, "os", SimpleNamespace(_exit=lambda _: ended.set()))
    store.add("beats/1", 1)
    store.add("left/1" if has_left else "left/2", 1)
    (watch := process_group._Watch(store, 0, 2, recorded.append)).start()
    wait_for(lambda: ended.is_set() or store.add("beats/0", 0) > 20)
    watch.leave()
    assert ended.is_set() != has_left
    assert recorded == ([] if has_left else ["Process 1 has not answered for 0.03 seconds."])


@pytest.mark.slow
def test_the_train_page_gives_the_cure(monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(devices, "cuda_trouble", lambda card: OLD_DRIVER)
    page = opened("train")
    assert any("too old" in one.value and "/whl/cu126" in one.value for one in page.main.warning)
