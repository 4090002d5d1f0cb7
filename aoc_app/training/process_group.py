"""The processes that train one run. Without torchrun, there is only this one."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from itertools import count
from typing import TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor

from aoc_app.core.devices import first_line, pick_device
from aoc_app.core.errors import UserError
from aoc_app.runs.status import Stopped

T = TypeVar("T")
Recorder = Callable[[str], None]
_TICK, _GRACE, PATIENCE = 0.5, 10, 60  # seconds
_groups = count()


@dataclass(frozen=True)
class ProcessGroup:
    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def is_main(self) -> bool:
        """Only the main process reads and writes the run, so machines need no shared folder."""
        return self.rank == 0

    @property
    def shard(self) -> slice:
        """This process's rows of anything. No row is left out or repeated."""
        return slice(self.rank, None, self.size)

    def sum(self, tensor: Tensor) -> Tensor:
        """Over all processes."""
        if self.size > 1:
            dist.all_reduce(tensor := tensor.clone())
        return tensor

    def broadcast(self, value: T | None) -> T:
        """The main process's value."""
        values = [value]
        if self.size > 1:
            dist.broadcast_object_list(values)
        return cast(T, values[0])


class _Watch(threading.Thread):
    """Ends this process when another has failed or gone, since a collective would wait for it for
    ten minutes or more. They keep in touch through the store by which they met.

    The main process has `record`, which is told why another one ended."""

    def __init__(self, store: dist.Store, rank: int, size: int, record: Recorder | None) -> None:
        super().__init__(daemon=True)
        self.store, self.rank, self.record = store, rank, record
        self.watched = [0] if rank else list(range(1, size))
        self.left = threading.Event()

    def _first_failure(self) -> str:
        """Waits for one, and gives no words if this process leaves first."""
        beats, silent = dict.fromkeys(self.watched, 0), dict.fromkeys(self.watched, 0.0)
        while not self.left.wait(_TICK):
            self.store.add(f"beats/{self.rank}", 1)
            if self.store.check(["failure"]):
                return self.store.get("failure").decode()
            for peer in self.watched:
                now = self.store.add(f"beats/{peer}", 0)
                # Ticks are counted, since a clock would also count this machine's sleep.
                silent[peer] = silent[peer] + _TICK if 0 < now == beats[peer] else 0
                beats[peer] = now
                if silent[peer] > PATIENCE and not self.store.check([f"left/{peer}"]):
                    return self._tell(f"Process {peer} has not answered for {PATIENCE} seconds.")
        return ""

    def _tell(self, failure: str) -> str:
        """The first failure is the cause, and the later ones follow from it."""
        return self.store.compare_set("failure", "", failure).decode()

    def _keep(self, failure: str) -> None:
        if self.record and not self.rank:
            with suppress(UserError):  # the cause may be a full disk
                self.record(failure)
        with suppress(RuntimeError):
            if self.rank:  # torchrun kills the others as soon as one process has ended
                self.store.wait(["recorded"], timedelta(seconds=_GRACE))
            else:
                self.store.set("recorded", "")

    def run(self) -> None:
        try:
            failure = self._first_failure()
        except RuntimeError as error:
            failure = f"Process {self.rank} has lost touch with the others: {first_line(error)}."
        if failure and not self.left.is_set():
            self._keep(failure)
            if not self.left.wait(_GRACE):  # it is waiting for a process that will never come
                print(f"Error: {failure}", file=sys.stderr, flush=True)
                os._exit(1)

    def leave(self, error: Exception | None = None) -> str | None:
        """Gives another process's failure, if that is the cause of `error`."""
        self.left.set()
        self.join()
        with suppress(RuntimeError):  # the store has gone with the process that held it
            self.store.set(f"left/{self.rank}", "")
            if error:
                words = str(error) if isinstance(error, UserError) else f"{error!r}."
                first = self._tell(own := f"Process {self.rank} failed: {words}")
                if first == own and isinstance(error, UserError) and dist.is_initialized():
                    self.record = None  # the loop has recorded it, if it is the run's
                self._keep(first)
                return None if first == own else first
        return None


def _take_device(name: str, local_rank: str | None = None) -> torch.device:
    on_cards = name.startswith("cuda") or (name == "auto" and torch.cuda.is_available())
    device = pick_device(f"cuda:{local_rank}" if local_rank and on_cards else name)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    return device


@contextmanager
def join_process_group(device_name: str, record: Recorder | None = None) -> Iterator[ProcessGroup]:
    """In the main process, `record` is called with the cause if another process fails."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield ProcessGroup(_take_device(device_name.lower()))
        return
    # Imported later, this module's default arguments would hold on to the group. Its threads could
    # then abort a worker as it exits, and torchrun would kill the main process.
    import_module("torch.distributed.nn")
    shared, rank, size = next(dist.rendezvous("env://"))
    # The store is torchrun's, and outlives both a restart and an earlier group of this process.
    prefix = f"aoc/{os.environ.get('TORCHELASTIC_RESTART_COUNT')}/{next(_groups)}"
    (own := shared.clone()).set_timeout(timedelta(seconds=PATIENCE))
    (watch := _Watch(dist.PrefixStore(f"{prefix}/watch", own), rank, size, record)).start()
    backend = None
    try:
        device = _take_device(device_name.lower(), os.environ["LOCAL_RANK"])
        backend = "nccl" if device.type == "cuda" and dist.is_nccl_available() else "gloo"
        store = dist.PrefixStore(prefix, shared)
        dist.init_process_group(backend, store=store, rank=rank, world_size=size)
        yield ProcessGroup(device, rank, size)
    except Stopped:  # all processes stop at the same step
        raise
    except Exception as error:
        backend = None if backend == "nccl" else backend  # closing it would wait for the others
        if cause := watch.leave(error):
            raise UserError(cause) from error
        raise
    finally:
        watch.leave()
        if backend and dist.is_initialized():
            dist.destroy_process_group()
