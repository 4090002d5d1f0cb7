"""Takes a run from wherever it stands to its end: train, select on validation, evaluate."""

import hashlib
import platform
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import cast

import torch

import aoc_app
from aoc_app.core.arrays import PixelStack
from aoc_app.core.devices import is_out_of_memory, within_memory
from aoc_app.core.errors import UserError
from aoc_app.core.files import write_bytes, write_json
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.inference.familiar import familiar_files
from aoc_app.inference.logits import pooled_features
from aoc_app.inference.splits import keep_results, score_split, split_logits
from aoc_app.runs import status
from aoc_app.runs.kind import kind_of
from aoc_app.runs.record import Record, read_record, write_record
from aoc_app.runs.run import COVERS, METRICS, RESUME, START, TAUGHT, Run, recorded_dataset
from aoc_app.runs.scored import scored_images
from aoc_app.runs.status import Progress
from aoc_app.training.checkpoint import Checkpoint, load_checkpoint, snapshot
from aoc_app.training.distillation import teacher_logits
from aoc_app.training.epochs import Epochs
from aoc_app.training.learner import Learner
from aoc_app.training.linear_head import fit_head, frozen_features
from aoc_app.training.painted_images import region_covers
from aoc_app.training.process_group import ProcessGroup

# Called with the progress, and after each epoch also with its row of the history.
Listener = Callable[[Progress, dict[str, float] | None], None]


class _Reporter:
    """Sends progress to the listener and the run's folder, which only the main process has."""

    def __init__(self, folder: Path | None, listener: Listener | None) -> None:
        self.folder, self.listener = folder, listener
        self.last, self._reported_at = Progress("Starting"), 0.0
        self._first: tuple[float, float] | None = None

    def report(self, progress: Progress, row: dict[str, float] | None = None) -> None:
        self.last = progress
        if self.folder:
            status.write_progress(self.folder, progress)
            if self.listener:
                self.listener(progress, row)

    def after_step(self, learner: Learner, done: int) -> bool:
        """Returns whether a stop has been asked for."""
        now = time.monotonic()
        self._first = step, since = self._first or (done, now)
        if now - self._reported_at > 0.5:
            self._reported_at = now
            left = (now - since) / (done - step) * (learner.steps - done) if done > step else None
            epoch = (done - 1) // learner.steps_per_epoch + 1
            doing = f"Epoch {epoch} of {learner.record.training.epochs}"
            self.report(Progress(doing, done / learner.steps, left))
        return self._asked_to_stop()

    def while_computing_features(self, share: float) -> bool:
        now = time.monotonic()
        self._first = first, since = self._first or (share, now)
        left = (now - since) / (share - first) * (1 - share) if share > first else None
        self.report(Progress("Computing features", share, left))
        return self._asked_to_stop()

    def _asked_to_stop(self) -> bool:
        return bool(self.folder and (self.folder / status.STOP).exists())


def _as_trained(learner: Learner) -> Record:
    record, device = learner.record, learner.group.device
    libraries = {name: version(name) for name in ("torch", "numpy", "numba")}
    return replace(
        record,
        device=str(device),
        kernel=learner.model.kernel_name(),
        precision="bfloat16" if learner.bfloat16 else "float32",
        cuda_graph=learner.graph is not None,
        world_size=learner.group.size,
        versions={"aoc-caps": aoc_app.__version__, "python": platform.python_version()} | libraries,
    )


def _fit(epochs: Epochs, state: Checkpoint, reporter: _Reporter) -> Record:
    learner, folder = epochs.learner, reporter.folder
    epochs.prepare()
    record = _as_trained(learner)
    if folder:
        write_record(folder, record)
    for epoch in range(len(state.history) + 1, record.training.epochs + 1):
        state.history.append(row := epochs.run(epoch))
        if state.best_epoch == epoch:
            state.best = snapshot(learner.average.state_dict())
        state.learner = snapshot(learner.state())
        if folder:
            state.save(folder)
            write_record(folder, replace(record, selected_epoch=state.best_epoch))
        reporter.report(reporter.last, row)
    return replace(record, selected_epoch=state.best_epoch)


def _fit_within_memory(epochs: Epochs, state: Checkpoint, reporter: _Reporter) -> Record:
    try:
        return _fit(epochs, state, reporter)
    except Exception as error:
        if not is_out_of_memory(error):
            raise
    # Outside the handler, since the exception keeps the failed step's tensors alive.
    device = epochs.group.device
    if fits := epochs.batch_that_fits():
        advice = f"A batch size of {fits} fits: start a new run with --batch-size {fits}."
    elif device.type == "cpu":
        advice = "No batch size fits: use smaller images, or a smaller variant."
    else:
        advice = "No batch size fits: try the CPU."
    raise UserError(f"{device} ran out of memory. {advice}")


def _fit_linear(folder: Path, epochs: Epochs, dataset: Dataset, reporter: _Reporter) -> Run:
    learner, record = epochs.learner, epochs.learner.record
    backbone = hashlib.sha256(kind_of(record).architecture.encode())
    for name, tensor in snapshot(learner.model.state_dict()).items():
        if not name.startswith("classes."):
            backbone.update(tensor.numpy().tobytes())
    splits = [split for split in SPLITS if split != "test" or not record.skip_test]
    features = frozen_features(
        learner.model, backbone.hexdigest(), dataset, splits, reporter.while_computing_features
    )
    fitted = dict(features)
    if record.without_regions:
        fitted["train"] = pooled_features(learner.model.eval(), cast("PixelStack", epochs.images))[
            "pooled"
        ]
    state = fit_head(epochs, fitted)
    state.publish(folder)
    run = Run(folder, replace(_as_trained(learner), selected_epoch=state.best_epoch))
    reporter.report(Progress("Scoring", 1.0), state.history[state.best_epoch - 1])
    for split, pooled in features.items():
        logits = learner.model.class_layer.cpu()(torch.from_numpy(pooled)).detach().numpy()
        keep_results(run, dataset, split, logits, pooled)
    return run


def _finish(run: Run, dataset: Dataset, device: torch.device) -> Run:
    run = run.keeping_leaked(run.record.keep_leaked)
    # Where epochs were cut short, scoring the training split could outlast the training.
    left_out = {"test": run.record.skip_test, "train": run.record.training.steps}
    splits = [split for split in SPLITS if not left_out.get(split)]
    logits = {split: split_logits(run, dataset, split, str(device)) for split in splits}
    write_json(run.folder / METRICS, {s: score_split(run, dataset, s, logits[s]) for s in splits})
    for name, content in familiar_files(dataset).items():
        write_bytes(run.folder / name, content)
    write_record(run.folder, record := replace(run.record, finished=True))
    for name in (RESUME, START, TAUGHT, COVERS, status.PROGRESS, status.STOP):
        (run.folder / name).unlink(missing_ok=True)
    for draft in run.folder.glob(".*.part"):  # left by a kill in the middle of a write
        draft.unlink()
    return Run(run.folder, record)


def _train(group: ProcessGroup, reporter: _Reporter) -> Run | None:
    folder = reporter.folder
    record, state = group.broadcast(
        (read_record(folder), load_checkpoint(folder)) if folder else None
    )
    dataset = recorded_dataset(record.data)
    if dataset.info.checksum != record.data.checksum:
        raise UserError(f"{record.data.source} has changed since this run began.")
    reporter.report(Progress("Starting", len(state.history) / record.training.epochs))
    teacher = None
    if record.teachers:
        reporter.report(replace(reporter.last, doing="Asking the teachers"))
        teacher = group.broadcast(
            teacher_logits(folder, record, dataset, str(group.device)) if folder else None
        )
    covers = None
    if record.without_regions:
        covers = group.broadcast(region_covers(folder, record, dataset) if folder else None)
    val_rows = group.broadcast(
        scored_images(Run(folder, record, record.keep_leaked), dataset, "val").rows
        if folder
        else None
    )
    # After the other runs' models: building those draws from the generator that this seeds.
    reporter.report(replace(reporter.last, doing="Building the model"))
    learner = Learner(record, group)
    if learner.batch_size < 2 * group.size:
        raise UserError(f"{group.size} processes need a batch size of {2 * group.size} or more.")
    if state.learner:
        learner.restore(state.learner)
    elif state.best:
        learner.start_from(state.best)
    after_step = partial(reporter.after_step, learner)
    epochs = Epochs(learner, dataset, after_step, teacher, val_rows, covers)
    if not (state.learner or state.best):
        epochs.fit_to_sample()
    if record.training.frozen:  # too little work to share among processes
        if folder is None:
            return None
        return _finish(_fit_linear(folder, epochs, dataset, reporter), dataset, group.device)
    trained = _fit_within_memory(epochs, state, reporter)
    if folder is None:
        return None
    reporter.report(Progress("Scoring", 1.0))
    state.publish(folder)
    return _finish(Run(folder, trained), dataset, group.device)


def _train_within_memory(group: ProcessGroup, reporter: _Reporter) -> Run | None:
    """For all but the training steps, which can say what batch would fit."""
    try:
        return _train(group, reporter)
    except Exception:
        advice = "Free some, and go on with --resume."
        if group.device.type != "cpu":
            advice += " It also takes --device cpu."
        with within_memory(group.device, reporter.last.doing.lower(), advice):
            raise


def train(folder: Path | None, group: ProcessGroup, listener: Listener | None = None) -> Run | None:
    """The main process passes the run's folder and gets the finished run. Others pass None."""
    reporter = _Reporter(folder, listener)
    with ExitStack() as stack:
        if folder:
            if read_record(folder).finished:
                raise UserError(f"{folder} has finished, so there is nothing to resume.")
            stack.enter_context(status.training_lock(folder))
        try:
            run = _train_within_memory(group, reporter)
        except UserError as error:
            with suppress(UserError):  # the cause may be a full disk
                reporter.report(replace(reporter.last, error=str(error)))
            raise
    if folder:
        with suppress(OSError):
            (folder / status.LOCK).unlink()
    return run
