"""Picks the fastest kernel that gives the same answers as a plain `reference` on a device."""

import threading
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor

from aoc_app.core.children import Children, normalise
from aoc_app.core.devices import first_line, is_out_of_memory
from aoc_app.kernels.sweep import Kernel

_first_use = threading.Lock()
# Past this many parents the kernels run other code, which needs a check of its own.
_NARROW = 16
_ADVICE = {"cuda": " Triton needs Linux, a C compiler and Python's headers, as in python3-dev."}


class Reference(NamedTuple):
    kernel: Kernel
    router: Callable[..., Any]  # makes an `Activation`, from `parents` and `iterations`


def _fused(device: torch.device) -> Kernel | None:
    # Imported late: Numba is slow to load, and Triton exists only on Linux.
    if device.type == "cpu":
        from aoc_app.kernels.cpu import CpuRouting

        return CpuRouting
    if device.type == "cuda":
        from aoc_app.kernels.gpu import TritonSweep

        return TritonSweep
    return None


def norm_of(kernel: Kernel) -> Callable[[Tensor], Tensor]:
    """A kernel may bring a layer norm of its own."""
    return getattr(kernel, "normalise", normalise)


def _probe(
    kernel: Kernel, reference: Reference, device: torch.device, backward: bool, wide: bool
) -> list[Tensor]:
    """Two iterations on a small fixed problem, and the gradients if they will be needed."""
    generator = torch.Generator().manual_seed(0)

    def draw(*shape: int) -> Tensor:
        return (0.5 * torch.randn(shape, generator=generator)).to(device).requires_grad_(backward)

    parents = 40 if wide else 7
    pose, presence, weight = draw(2, 18, 16), draw(2, 18), draw(6, parents, 4, 4)
    windows = torch.arange(18, device=device).unfold(0, 12, 6)
    router = reference.router(parents=parents, iterations=2).to(device)
    normed = norm_of(kernel)(pose)
    children = Children(normed, presence.sigmoid(), windows, weight, draw(12, 2).detach())
    found = kernel(children).route(router, 2)
    if not backward:
        return list(found)
    leaves = [pose, presence, weight, *router.parameters()]
    return [*found, *torch.autograd.grad([part.square().sum() for part in found], leaves)]


@cache
def _checked(reference: Reference, device: torch.device, backward: bool, wide: bool) -> Kernel:
    try:
        kernel = _fused(device)
        if kernel is None:
            return reference.kernel
        with torch.inference_mode(False), torch.autocast(device.type, enabled=False):
            found, expected = (
                _probe(each, reference, device, backward, wide)
                for each in (kernel, reference.kernel)
            )
        torch.testing.assert_close(found, expected, rtol=1e-2, atol=1e-3)
    except Exception as error:  # compilers fail in many ways, and the reference always works
        if is_out_of_memory(error):  # no fault of the kernel's, so it is checked again later
            raise
        reason = first_line(error)
        warnings.warn(
            f"The fused EM kernel does not work on {device} ({type(error).__name__}: {reason}). "
            f"Using the slower reference.{_ADVICE.get(device.type, '')}",
            RuntimeWarning,
            stacklevel=2,
        )
        return reference.kernel
    return kernel


def kernel_for(reference: Reference, pose: Tensor, parents: int = 1) -> Kernel:
    """The fused kernels take 4x4 poses in float32. Anything else gets the `reference`."""
    if pose.dtype != torch.float32 or pose.shape[-1] != 16:
        return reference.kernel
    with _first_use:
        # Inference never waits for the backward pass to compile.
        kernel = _checked(reference, pose.device, torch.is_grad_enabled(), parents > _NARROW)
    return kernel if parents <= getattr(kernel, "most_parents", parents) else reference.kernel
