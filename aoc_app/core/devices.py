"""Choosing a device, and setting the process up to use it well. Torch is loaded on first use."""

from __future__ import annotations

import ctypes
import os
import platform
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

from aoc_app.core.errors import UserError

if TYPE_CHECKING:
    import torch

Model = TypeVar("Model", bound="torch.nn.Module")
ALL_GPUS = "all-gpus"  # a job's request for one process a GPU
_CPU_BUILD = "this build of PyTorch is for the CPU only"
_USUAL_CUDA, _OLDEST_CUDA = "13.0", "12.6"  # of PyTorch's published builds
# On Apple's GPUs, batch norm's gradients are wrong for channels-last maps (pytorch/pytorch#175189).
_PLAIN_LAYOUT = {"mps"}
_OUT_OF_MEMORY = re.compile(
    "DefaultCPUAllocator|bad_alloc|out.?of.?memory"
    "|_ALLOC_FAILED|_ALLOCATION_FAILED|Invalid buffer size"  # cuBLAS, cuDNN and MPS
    # These have no room for a handle, or for any algorithm's workspace.
    "|CU(BLAS|DNN)_STATUS_NOT_INITIALIZED|unable to find (an engine|a valid cuDNN algorithm)",
    re.IGNORECASE,
)
_tuning_waits = threading.Event()


@cache
def _probe(card: int) -> None:
    """A card can be listed and still be full, or too old for this build, so run something.
    A failure is not remembered: the card may only be busy."""
    import torch

    torch.ones(1, device=f"cuda:{card}").add(1).item()


def cuda_trouble(card: int = 0) -> str | None:
    """Why this card cannot be used now, or None where it can. No other card is touched."""
    import torch

    if not torch.backends.cuda.is_built():
        return _CPU_BUILD
    try:
        _probe(card)
    except Exception as error:  # a call that CUDA deferred fails with a class of its own
        return first_line(error)
    return None


def _install(cuda: str) -> str:
    from importlib.metadata import version

    build = f"cu{cuda.replace('.', '')}"
    wheels = (f"{name}=={version(name).split('+')[0]}+{build}" for name in ("torch", "torchvision"))
    return f"`pip install {' '.join(wheels)} --index-url https://download.pytorch.org/whl/{build}`"


def cure_for(trouble: str) -> str:
    """Each wheel is named with its build, or pip would take the installed one for it."""
    import torch

    built = f"This PyTorch is built for CUDA {torch.version.cuda}"
    others = "https://pytorch.org/get-started/locally/ lists the other builds."
    if trouble == _CPU_BUILD:
        return f"Install a build for CUDA: {_install(_USUAL_CUDA)}. {others}"
    if re.search("too old|driver version is insufficient", trouble):
        older = f"install a build for older drivers: {_install(_OLDEST_CUDA)}"
        return f"{built}. Update NVIDIA's driver, or {older}. {others}"
    if "no kernel image" in trouble:
        older = f"For a card older than the T4 or the RTX 20 series: {_install(_OLDEST_CUDA)}"
        return f"{built}, and has no code for this card. {older}. {others}"
    if _OUT_OF_MEMORY.search(trouble):
        return "It is used again once it has room. `nvidia-smi` shows what fills it."
    return "`nvidia-smi` shows whether its driver works, and CUDA_VISIBLE_DEVICES may hide it."


def _free_shares() -> Iterator[tuple[int, int, bool]]:
    """Each working card, its free bytes, and whether that is most of its memory."""
    import torch

    for card in range(torch.cuda.device_count()):
        if not cuda_trouble(card):
            free, total = torch.cuda.mem_get_info(card)
            yield card, free, free > total / 2


def free_card() -> int | None:
    """The first working card that is mostly free now, or else the one with most memory free."""
    busy = {}
    for card, free, is_free in _free_shares():
        if is_free:
            return card
        busy[card] = free
    return max(busy, key=busy.__getitem__, default=None)


def free_cards() -> list[int]:
    """All that are mostly free."""
    return [card for card, _, is_free in _free_shares() if is_free]


def unused_card(cure: bool = True) -> str | None:
    """For people whose NVIDIA card is present but unusable: why, and what to do about it."""
    if shutil.which("nvidia-smi") and free_card() is None and (trouble := cuda_trouble(0)):
        reason = f"An NVIDIA card is present but cannot be used: {trouble}."
        return f"{reason} {cure_for(trouble)}" if cure else reason
    return None


def device_names() -> list[str]:
    """Those that are present. Listing a card opens no context on it."""
    import torch

    gpus = [f"cuda:{card}" for card in range(torch.cuda.device_count())]
    return ["auto", "cpu", *gpus, *(["mps"] if torch.backends.mps.is_available() else [])]


def can_use_all_gpus() -> bool:
    return sys.platform != "win32" and "cuda:1" in device_names()


def check_all_gpus() -> None:
    if sys.platform == "win32":
        raise UserError(
            f"{ALL_GPUS} needs torchrun, which does not start on Windows. Choose one card."
        )


def pick_device(name: str = "auto") -> torch.device:
    import torch

    name = name.lower()
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise UserError(f"There is no device '{name}'. Choose auto, cpu, cuda, cuda:N or mps.")
    free = free_card() if name in ("auto", "cuda") else None
    if name == "cpu" or (name == "auto" and free is None):
        return torch.device("cpu")
    card = int(name[5:]) if ":" in name else free or 0
    found = "mps" if name == "mps" else f"cuda:{card}"
    if found not in device_names() and (name == "mps" or torch.cuda.device_count()):
        raise UserError(f"This machine has no {found}. It has: {', '.join(device_names()[1:])}.")
    if name != "mps" and (trouble := cuda_trouble(card)):
        raise UserError(f"The device {name} cannot be used: {trouble}. {cure_for(trouble)}")
    # Scores should not depend on the device. Training asks for lower precision by itself.
    torch.backends.cudnn.allow_tf32 = False
    return torch.device(found)


def device_type(name: str) -> str:
    """Of the device that a job asks for: cpu, cuda or mps."""
    return "cuda" if name == ALL_GPUS else pick_device(name).type


def describe(device: torch.device) -> str:
    import torch

    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)} ({device})"
    if device.type == "mps":
        return "Apple GPU"
    threads = torch.get_num_threads()
    return "CPU, 1 thread" if threads == 1 else f"CPU, {threads} threads"


def is_out_of_memory(error: BaseException) -> bool:
    """Only CUDA has an exception of its own. The other allocators raise a RuntimeError."""
    import torch

    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return True
    return isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error)))


def first_line(error: BaseException) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__


@contextmanager
def within_memory(device: object, doing: str, advice: str) -> Iterator[None]:
    """Turns any library's way of running out of memory into a message."""
    try:
        yield
    except Exception as error:
        if not is_out_of_memory(error):
            raise
        said = first_line(error).partition(". ")[0]
        raise UserError(f"{device} ran out of memory while {doing} ({said}). {advice}") from error


def fast_layout(maps: torch.Tensor) -> torch.Tensor:
    """Channels-last, on the devices that can be trusted with it."""
    import torch

    if maps.device.type in _PLAIN_LAYOUT:
        return maps.contiguous()
    return maps.contiguous(memory_format=torch.channels_last)


def _contiguous(_: object, inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, ...]:
    return tuple(tensor.contiguous() for tensor in inputs)


def move_to(model: Model, device: torch.device) -> Model:
    """In place, so never for a model that is shared."""
    import torch

    if device.type in _PLAIN_LAYOUT:
        for part in model.modules():  # whatever the model, and whatever its images' layout
            if isinstance(part, torch.nn.Conv2d | torch.nn.BatchNorm2d):
                part.to(memory_format=torch.contiguous_format)
                part.register_forward_pre_hook(_contiguous)
    return model.to(device)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware: where it is emulated, it is slower than float32."""
    import torch

    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    wide = device.type == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return wide and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def share_cores() -> None:
    """Before torch loads. Its idle threads spin for milliseconds by default, and on a busy machine
    that starves the very thread that they wait for."""
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    os.environ.setdefault("KMP_BLOCKTIME", "1")


def tune_process() -> None:
    """For a process of our own, before its first tensor: threads inherit the denormal mode."""
    share_cores()
    import torch

    torch.set_flush_denormal(True)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each step hands its big tensors back, and the next one faults them in again.
        trim_threshold, mmap_max = -1, -4
        ctypes.CDLL(None).mallopt(mmap_max, 0)
        ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)


def tune_if_needed() -> None:
    """For a command whose results may be stored or cached: torch takes seconds to load."""
    share_cores()
    _tuning_waits.set()


def before_a_model() -> None:
    if _tuning_waits.is_set():
        _tuning_waits.clear()
        tune_process()
