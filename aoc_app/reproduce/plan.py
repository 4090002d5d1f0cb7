"""The runs that a table needs, and fitting them to a budget."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from aoc_app.core.errors import UserError
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings.recipes import Recipe
from aoc_app.data.catalogue import find_entry
from aoc_app.jobs.estimate import training_seconds
from aoc_app.models.registry import find_variant
from aoc_app.reproduce.paper import Table
from aoc_app.runs.budget import ENOUGH_STEPS, SMALLEST_BATCH, fit_to_memory
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.record import holds_run, read_record
from aoc_app.runs.run import Run


@dataclass(frozen=True)
class Trial:
    """One run of a table. With neither `epochs` nor `minutes`, it is the recipe in full."""

    dataset: str
    variant: str
    recipe: str
    seed: int = 0
    epochs: int | None = None
    minutes: float | None = None

    def __post_init__(self) -> None:
        if self.epochs is not None and self.minutes is not None:
            raise UserError("A budget is either --epochs or --minutes, not both.")
        if self.minutes is not None and not 0 < self.minutes < float("inf"):
            raise UserError(f"--minutes must be above 0, not {self.minutes}.")

    @property
    def usual(self) -> Recipe:
        """With AdamW for every variant, so that a table's rows differ only in the model."""
        optimizer = None if self.recipe == "paper" else "adamw"
        return find_variant(self.variant).recipe(self.recipe, optimizer)

    @property
    def length(self) -> int:
        """In epochs, unless the budget is in minutes."""
        return self.epochs or self.usual.epochs

    @property
    def folder(self) -> Path:
        """Named by what it is, so that tables share it and a second call finds it."""
        budget = f"{self.minutes:g}-minutes" if self.minutes else f"{self.length}-epochs"
        return runs_dir() / self.dataset / f"{self.variant}-{self.recipe}-{budget}-seed-{self.seed}"

    @property
    def run(self) -> Run | None:
        return Run(self.folder, read_record(self.folder)) if holds_run(self.folder) else None

    @property
    def finished(self) -> bool:
        return bool((run := self.run) and run.record.finished)

    @property
    def request(self) -> Request:
        """The budget is spelled out, so that it is the recipe's on a small dataset too."""
        batch_size = fit_to_memory(self.usual, find_entry(self.dataset).size).batch_size
        request = Request(self.dataset, self.variant, self.recipe, seed=self.seed)
        budget = replace(request, epochs=self.length, batch_size=batch_size)
        return replace(budget, optimizer=self.usual.optimizer)

    def seconds_left(self, device_type: str) -> float:
        left = 1 - len(run.history()) / run.record.training.epochs if (run := self.run) else 1
        if self.minutes:
            return 60 * self.minutes * left
        entry = find_entry(self.dataset)
        images = entry.counts["train"] * self.length
        return left * training_seconds(self.variant, images, entry.size, device_type)[0]

    def started(self, device: str) -> Run:
        request = replace(self.request, device=device)
        if run := self.run:
            return run
        return create_run(fitted(request, self.minutes) if self.minutes else request, self.folder)


def trials_of(
    table: Table, datasets: Sequence[str], seeds: int, epochs: int | None, minutes: float | None
) -> list[Trial]:
    """Seed by seed, so that an interrupted table is complete with fewer seeds."""
    names = [find_entry(name).name for name in datasets]
    return [
        Trial(dataset, variant, table.recipe, seed, epochs, minutes)
        for seed, dataset, variant in product(range(seeds), names, table.variants)
    ]


def images_per_second(request: Request) -> float:
    """Timed on a few real steps, after one that warms up."""
    from aoc_app.data.loading import load_dataset
    from aoc_app.training.epochs import Epochs
    from aoc_app.training.learner import Learner
    from aoc_app.training.process_group import join_process_group

    with join_process_group(request.device) as group:
        learner = Learner(request.record(), group)
        epochs = Epochs(learner, load_dataset(request.dataset), lambda _: False)
        epochs.prepare()  # on a GPU, the graph that training will replay
        batch = next(epochs.batches(1))
        learner.step(batch, 0).cpu()
        start, steps = time.perf_counter(), 0
        while time.perf_counter() - start < 2:
            learner.step(batch, 0).cpu()
            steps += 1
        return steps * learner.batch_size / (time.perf_counter() - start)


def fitted(request: Request, minutes: float) -> Request:
    """Trains for about so long. A slow model gets smaller batches, then shorter epochs."""
    record = request.record()
    images = 60 * minutes * images_per_second(replace(request, batch_size=SMALLEST_BATCH))
    size = min(max(int(images / ENOUGH_STEPS), SMALLEST_BATCH), record.training.batch_size)
    passes = images / sum(record.train_counts)
    if passes >= 2:
        return replace(request, batch_size=size, epochs=round(passes))
    return replace(request, batch_size=size, epochs=2, steps=max(round(images / size / 2), 1))
