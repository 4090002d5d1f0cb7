"""What every trial shares: what it offers, what it finds, and the change that would keep it."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.core.arrays import Logits
from aoc_app.core.progress import ProgressCallback, duration_text
from aoc_app.inference.cache import Arrays, cache_file, cached_arrays

TRIALS: dict[str, type[Trial]] = {}
_SHELF = "trials"


@dataclass(frozen=True)
class Change:
    """What `combine` is given beside the run. Changes add up."""

    members: tuple[str, ...] = ()
    views: bool = False
    columns: tuple[str, ...] = ()
    without_regions: tuple[int, ...] = ()
    regions_from: str | None = None

    def __add__(self, other: Change) -> Change:
        def both(name: str) -> Any:
            return tuple(dict.fromkeys(getattr(self, name) + getattr(other, name)))

        return Change(
            both("members"),
            self.views or other.views,
            both("columns"),
            both("without_regions"),
            self.regions_from or other.regions_from,
        )

    @property
    def options(self) -> dict[str, Any]:
        """The keywords of `combine`."""
        return {
            "views": self.views,
            "column": self.columns,
            "without_region": self.without_regions,
            "regions_from": self.regions_from,
        }

    def command(self, bench: Bench) -> str:
        words = ["aoc-caps", "combine", bench.run.name, *self.members, *["--views"] * self.views]
        for column in self.columns:
            words += ["--column", column]
        for region in self.without_regions:
            words += ["--without-region", str(region)]
        if self.regions_from:
            words += ["--regions-from", self.regions_from]
        return shlex.join(words + ["--keep-leaked"] * bench.run.keep_leaked)


@dataclass(frozen=True, eq=False)
class Outcome:
    """A remedy's logits on the bench's held-out images, which are NaN where it cannot be judged."""

    words: str
    logits: Logits
    cost: str  # of using it
    change: Change | None = None  # None where there is nothing to keep
    before: Logits | None = None  # what it is measured against, if not the run
    warning: str = ""  # what the user must judge, whatever the gain

    @property
    def confirm(self) -> tuple[str, ...]:
        """The columns that must have been known before the diagnosis."""
        return self.change.columns if self.change else ()


@dataclass(frozen=True, eq=False)
class Trial:
    """A subclass registers itself. An instance is one piece of work, with its outcomes."""

    kind: ClassVar[str]  # its name in JSON
    priority: ClassVar[int]  # low numbers run first

    bench: Bench

    def __init_subclass__(cls) -> None:
        TRIALS[cls.kind] = cls

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        """Those that apply to the run. It must be quick."""
        raise NotImplementedError

    @property
    def words(self) -> str:
        raise NotImplementedError

    @property
    def tells(self) -> str:
        """What it means when it helps."""
        raise NotImplementedError

    def compute(self, report: ProgressCallback | None) -> Arrays:
        """The slow part, which serves every class."""
        raise NotImplementedError

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        """For class `c`, from what `compute` has found."""
        raise NotImplementedError

    @property
    def subject(self) -> object:
        """All that `compute` depends on beside the bench."""
        return None

    @property
    def seconds(self) -> float:
        """Of `compute`, on one core."""
        return 0.0

    @property
    def trains(self) -> bool:
        """Such a trial makes a run, and so starts only on request."""
        return False

    def ready(self, report: ProgressCallback | None) -> Self:
        """The same trial, once what it `trains` is there."""
        return self

    @property
    def needs(self) -> str:
        """What it must fetch, if anything."""
        return ""

    @property
    def lacks(self) -> str:
        """Why it cannot be tried here, if so."""
        return ""

    @property
    def time(self) -> str:
        return f"about {duration_text(self.seconds)}" + (self.needs and f", and {self.needs}")

    @property
    def work(self) -> str:
        """The name of its job, which trials may share."""
        return self.words

    @property
    def file(self) -> Path:
        """Where its result is kept."""
        return cache_file(self.key, _SHELF)

    @property
    def key(self) -> object:
        return self.kind, self.bench.key, self.subject

    def found(self, report: ProgressCallback | None = None) -> Arrays:
        return cached_arrays(self.key, lambda: self.compute(report), _SHELF)
