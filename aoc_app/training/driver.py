"""From flags to finished runs, for both the command and Python."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aoc_app.core.devices import ALL_GPUS, describe, pick_device, unused_card, within_memory
from aoc_app.core.errors import UserError
from aoc_app.core.progress import notes, reporting
from aoc_app.core.settings.flags import option
from aoc_app.data.dataset import Dataset
from aoc_app.runs.budget import budget_text
from aoc_app.runs.collection.series import earlier_runs
from aoc_app.runs.creating.create import create_run, to_resume
from aoc_app.runs.creating.request import Request
from aoc_app.runs.provenance import trained_on_notes
from aoc_app.runs.run import Run
from aoc_app.runs.status import (
    LOCK,
    STOP,
    Progress,
    Stopped,
    is_held,
    read_progress,
    write_progress,
)

if TYPE_CHECKING:
    from aoc_app.training.process_group import ProcessGroup

COLAB_DRIVE = "/content/drive"
_EPOCH = (
    "epoch {epoch:3.0f}  loss {train_loss:.3f}  val loss {val_loss:.3f}  accuracy "
    "{val_accuracy:.3f}  recall {val_recall:.3f}  {images_per_second:.0f} images/s"
)


def _is_lost_with_colab(folder: Path) -> bool:
    on_drive = os.path.ismount(COLAB_DRIVE) and folder.is_relative_to(COLAB_DRIVE)
    return "COLAB_RELEASE_TAG" in os.environ and not on_drive


class Training:
    """Making one checks the `flags` that were given, without waiting for torch to load.

    `read` loads the data. `progress` says whether to show a bar alone; None gives the command's
    running account. `run` is the run in hand, which only the main process has."""

    def __init__(
        self,
        flags: dict[str, Any],
        read: Callable[[Request], Dataset],
        out: Path | None = None,
        resume: str | Path | None = None,
        progress: bool | None = None,
    ) -> None:
        request = Request(**flags)
        self.out, self.progress, self.device = out, progress, request.device
        self.series: list[Request] = []
        self.run: Run | None = None
        self._device_is_recorded = False
        if resume:
            if extra := sorted(flags.keys() - {"device", "keep_leaked"}) + ["out"] * bool(out):
                raise UserError(
                    f"--resume keeps the run's own settings, so it takes no {option(extra[0])}."
                )
            if os.environ.get("RANK", "0") == "0":
                self.run = to_resume(resume, request.keep_leaked)
            # Under torchrun the other processes cannot learn the device from the run.
            if self.run and "device" not in flags and "RANK" not in os.environ:
                asked = self.run.record.requested_device
                self.device = "auto" if asked == ALL_GPUS else asked
                self._device_is_recorded = True
        elif request.dataset:
            request = replace(request.as_read(), dataset=read(request).info.source)
            self.series, ancestry = request.series(), request.record().ancestry
            for note in trained_on_notes(ancestry) if ancestry else []:
                self._say(note)
        else:
            raise UserError("Name a dataset with --dataset, or a run to go on with by --resume.")

    def _say(self, text: str) -> None:
        if self.progress is None:
            notes.print(text)

    def _usable_device(self) -> str:
        """A run may have begun on another machine."""
        if self._device_is_recorded:
            try:
                pick_device(self.device)
            except UserError as error:
                notes.print(f"The run began on {self.device}, and goes on without it. {error}")
                return "auto"
        return self.device

    def _record_failure(self, cause: str) -> None:
        if self.run:
            write_progress(self.run.folder, replace(read_progress(self.run.folder), error=cause))

    def _create(self, request: Request) -> Run:
        with within_memory("This machine", "building the model", "Choose a smaller variant."):
            return create_run(request, request.folder_in(self.out, self.series))

    def _announce(self, run: Run, group: ProcessGroup) -> None:
        card = (group.device.type == "cpu" and unused_card()) or ""
        self._say(f"Training {run.name} on {describe(group.device)}. {card}")
        self._say(budget_text(run.record.training, sum(run.record.train_counts)))
        if self.progress is not False and (warning := run.record.budget_warning):
            notes.print(f"Warning: {warning}")
        if _is_lost_with_colab(run.folder):
            notes.print(
                f"Warning: {run.folder} is lost when Colab takes this machine back. Mount Google "
                f"Drive, and give an --out within {COLAB_DRIVE}/MyDrive."
            )

    def runs(self, queued: bool = False) -> Iterator[tuple[Run, bool]]:
        """Each finished run, and whether it was trained just now. A `queued` job heeds a stop
        that was asked for before it started."""
        # Loaded before the run is made, so that training takes the run's lock at once.
        from aoc_app.training import loop
        from aoc_app.training.process_group import join_process_group

        scores = ""

        def listen(progress: Progress, row: dict[str, float] | None) -> None:
            nonlocal scores
            if row:
                self._say(_EPOCH.format(**row))
                scores = ", val accuracy {val_accuracy:.3f}, recall {val_recall:.3f}".format(**row)
            report(progress.fraction, progress.text + (scores if self.progress else ""))

        with join_process_group(self._usable_device(), self._record_failure) as group:
            earlier = group.broadcast(earlier_runs(self.series, self.out) if group.is_main else {})
            requests: list[Request | None] = [*self.series] or [None]
            for request in requests:
                begun, scores = earlier.get(request) if request else self.run, ""
                if request and begun and begun.record.finished:
                    yield from [(begun, False)] if group.is_main else []
                    continue
                if request and group.is_main:
                    self.run = begun or self._create(request)
                folder = self.run.folder if self.run else None
                if self.run:
                    if not queued and not is_held(self.run.folder / LOCK):
                        (self.run.folder / STOP).unlink(missing_ok=True)
                    self._announce(self.run, group)
                try:
                    with reporting("Starting", self.progress) as report:
                        finished = loop.train(folder, group, listen)
                except (Stopped, KeyboardInterrupt):
                    if folder:
                        (folder / STOP).touch()
                    raise
                self.run = None
                if finished:
                    yield finished, True
