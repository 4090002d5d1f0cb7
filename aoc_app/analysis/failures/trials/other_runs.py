from dataclasses import dataclass
from typing import Self

from aoc_app.analysis.failures.trials.base import Change, Outcome, Trial
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.cost import cost_beside, seconds_an_image
from aoc_app.core.progress import ProgressCallback
from aoc_app.inference.cache import Arrays
from aoc_app.runs.creating.probes import find_probe
from aoc_app.runs.run import Run


@dataclass(frozen=True, eq=False)
class OtherRun(Trial):
    kind, priority = "other-run", 3

    other: Run

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        probes = [find_probe(bench.run, bench.dataset, originals) for originals in (False, True)]
        if bench.run.record.training.frozen:  # it is its own probe
            del probes[0]
        return [cls(bench, other) for other in bench.others if other not in probes]

    @property
    def subject(self) -> object:
        return self.bench.state_of(self.other)

    @property
    def words(self) -> str:
        return f"The mean with {self.other.name}"

    @property
    def tells(self) -> str:
        size = self.other.record.data.size
        if size > self.bench.dataset.info.size:
            return f"that run knows more, or sees more at {size} pixels"
        return "that run knows what this one does not"

    @property
    def seconds(self) -> float:
        bench = self.bench
        images = sum(len(part.rows) for part in bench.parts[1:]) * bool(bench.folds_of(self.other))
        if self.other not in bench.consulted:
            images += len(bench.parts[0].rows)
        return images * seconds_an_image(self.other)

    def compute(self, report: ProgressCallback | None) -> Arrays:
        return {"logits": self.bench.mean_with(self.other, report)}

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        cost, change = cost_beside(self.bench.run, self.other), Change((self.other.name,))
        return [Outcome(self.words, found["logits"], cost, change)]
