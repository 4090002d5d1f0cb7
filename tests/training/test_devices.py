"""What can be checked of the GPU path without a card."""

from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from aoc_app import UserError, load_dataset
from aoc_app.core import devices
from aoc_app.models.registry import VARIANTS
from aoc_app.runs.creating.request import Request
from aoc_app.runs.record import Teacher
from aoc_app.training.epochs import Epochs
from aoc_app.training.learner import Learner
from aoc_app.training.process_group import ProcessGroup

META = torch.device("meta")


class OnlyOnTheDevice(TorchDispatchMode):
    """Notes each operator that meets a CPU or a float64 tensor. A read by the host raises by
    itself, since a meta tensor has no values."""

    def __init__(self):
        super().__init__()
        self.strays = set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        result = operator(*args, **kwargs or {})
        for tensor in tree_leaves((args, kwargs, result)):
            array = isinstance(tensor, torch.Tensor) and tensor.ndim  # a scalar is just a number
            if array and (tensor.device != META or tensor.dtype == torch.float64):
                self.strays.add(str(operator))
        return result


@pytest.fixture
def launches(monkeypatch):
    gpu, launched = pytest.importorskip("aoc_app.kernels.gpu"), []
    monkeypatch.setattr(gpu, "_launch", lambda *arguments, **_: launched.append(arguments))
    monkeypatch.setattr("aoc_app.kernels.choice._checked", lambda *_: gpu.TritonSweep)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: torch.enable_grad())  # none for meta
    return launched


def strays_of_a_step(record):
    data = load_dataset(record.data.source)
    teacher = torch.zeros(len(data["train"]), len(record.train_counts)) if record.teachers else None
    on_cpu = Learner(record, ProcessGroup(torch.device("cpu")))
    batch = [part.to(META) for part in next(Epochs(on_cpu, data, None, teacher).batches(0))]
    learner = Learner(record, ProcessGroup(META))
    with OnlyOnTheDevice() as mode:
        learner.backprop(torch.zeros((), device=META), *batch)
    return mode.strays


@pytest.mark.slow
@pytest.mark.parametrize("variant", VARIANTS)
def test_a_step_of_every_variant_stays_on_the_device(launches, tiny, variant):
    data = "shapes" if variant in ("parts-caps", "small-cnn") else str(tiny)
    assert strays_of_a_step(Request(data, variant, batch_size=2).record()) == set()
    assert launches or variant != "aoc-caps"


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [{"recipe": "legible"}, {"recipe": "paper"}, {"recipe": "balanced"}, {"remedy": "focal-loss"}],
    ids=str,
)
def test_so_does_every_loss(launches, tiny, settings):
    record = Request(str(tiny), batch_size=2, **settings).record()
    assert strays_of_a_step(replace(record, teachers=(Teacher("any", ""),))) == set()


def test_the_check_sees_a_stray_tensor_and_a_read():
    on_device = torch.ones(3, device=META)
    for stray in (lambda: on_device[torch.arange(2)], on_device.double):
        with OnlyOnTheDevice() as mode:
            stray()
        assert mode.strays
    with pytest.raises(RuntimeError):
        on_device.sum().item()


@pytest.fixture
def cards(monkeypatch):
    """Card 0 is full, card 1 is busy and card 2 is free. The list holds those that were touched."""
    touched = []

    def ones(*_, device):
        touched.append(device)
        if device == "cuda:0":
            raise RuntimeError("CUDA error: out of memory")
        return torch.zeros(1)

    monkeypatch.setattr(torch, "ones", ones)
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 3)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda card: ([0, 1, 9][card], 10))
    devices._probe.cache_clear()
    yield touched
    devices._probe.cache_clear()


def test_only_the_card_that_is_asked_for_is_probed(cards):
    assert devices.pick_device("cuda:1") == torch.device("cuda:1") and cards == ["cuda:1"]
    with pytest.raises(UserError, match="cuda:0 cannot be used: CUDA error: out of memory"):
        devices.pick_device("cuda:0")


def test_auto_takes_a_free_card(cards):
    assert devices.pick_device("auto") == torch.device("cuda:2")


@pytest.mark.slow
def test_the_doctor_passes_the_cpu_and_names_a_card_that_fails(command, monkeypatch):
    monkeypatch.setattr("aoc_app.doctor.STEPS", 6)
    monkeypatch.setattr("aoc_app.doctor.device_names", lambda: ["auto", "cpu", "cuda:7"])
    found = command("doctor", "--json")
    cpu, absent = found.json()["devices"]
    assert (cpu["kernel"], cpu["problems"]) == ("cpu", []) and cpu["images_per_second"] > 0
    assert found.status == 1 and "cuda:7" in absent["problems"][0]
    assert found.json()["versions"]["torch"] in torch.__version__
