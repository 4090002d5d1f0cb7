"""Replays a step as one CUDA graph, since launches dominate a model this small."""

import warnings
from collections.abc import Callable

import torch
from torch import Tensor, nn

from aoc_app.core.devices import first_line, is_out_of_memory

# Takes a batch, leaves the gradients on the model, and returns what should be logged.
Backprop = Callable[..., Tensor]


def _capture(backprop: Backprop, example: list[Tensor]) -> Backprop:
    inputs = [tensor.clone() for tensor in example]
    side = torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):  # libraries pick their algorithms on the first calls
        for _ in range(3):
            backprop(*inputs)
    torch.cuda.current_stream().wait_stream(side)
    graph = torch.cuda.CUDAGraph()
    # A capture that fails leaves its own stream current. The outer block puts this one back.
    with torch.cuda.stream(torch.cuda.current_stream()), torch.cuda.graph(graph):
        output = backprop(*inputs)

    def replay(*batch: Tensor) -> Tensor:
        for slot, tensor in zip(inputs, batch, strict=True):
            slot.copy_(tensor)
        graph.replay()
        return output

    return replay


def _gradient(backprop: Backprop, model: nn.Module, batch: list[Tensor]) -> Tensor:
    backprop(*batch)
    return torch.cat([p.grad.flatten() for p in model.parameters() if p.grad is not None])


def graphed(
    backprop: Backprop, model: nn.Module, example: list[Tensor], other: list[Tensor]
) -> Backprop | None:
    """Captured on `example` and checked on `other`. None, with a warning, if either fails."""
    buffers = [buffer.clone() for buffer in model.buffers()]
    try:
        expected = _gradient(backprop, model, other)
        replay = _capture(backprop, example)
        # Atomic sums and 16-bit convolutions make two correct runs differ a little.
        if not (_gradient(replay, model, other) - expected).norm() <= 0.05 * expected.norm():
            raise RuntimeError("its gradients differ from those of a plain step")
        return replay
    except Exception as error:
        if is_out_of_memory(error):
            raise
        reason = first_line(error)
        message = f"The step cannot be a CUDA graph ({reason}). Using slower, plain steps."
        warnings.warn(message, RuntimeWarning, stacklevel=2)
        return None
    finally:
        # The trial steps must not count towards batch norm's statistics.
        for buffer, before in zip(model.buffers(), buffers, strict=True):
            buffer.copy_(before)
