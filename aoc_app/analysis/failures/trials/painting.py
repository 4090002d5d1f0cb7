from dataclasses import dataclass
from typing import Self

import numpy as np

from aoc_app.analysis.failures.trials.base import Change, Outcome, Trial
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.cost import cost_beside, seconds_an_image
from aoc_app.analysis.regions.lending import lender_of
from aoc_app.analysis.regions.shortcuts import point_out
from aoc_app.core.progress import ProgressCallback
from aoc_app.inference.cache import Arrays
from aoc_app.runs.region_names import region_names
from aoc_app.runs.run import Run

_SEARCHED = 400  # images of each class, about


@dataclass(frozen=True, eq=False)
class Painting(Trial):
    """Paints over each region that one class has, and that the model relies on. Where held-out
    images give the class away too, the score falls, and that is the finding."""

    kind, priority = "painting", 2

    lender: Run

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        lender = lender_of(bench.run, bench.dataset) if bench.run.offers("model") else None
        return [cls(bench, lender)] if lender else []

    @property
    def subject(self) -> object:
        return self.bench.state_of(self.lender)

    @property
    def words(self) -> str:
        return "Looking for shortcuts, and painting them over"

    @property
    def tells(self) -> str:
        return "it leans on a shortcut"

    @property
    def seconds(self) -> float:
        run = self.bench.run
        outlined = np.minimum(run.record.train_counts, _SEARCHED).sum() + len(self.bench)
        outlining = seconds_an_image(self.lender) / 3  # it is a part of the region model
        return float(outlined * outlining + len(self.bench) * seconds_an_image(run))

    def compute(self, report: ProgressCallback | None) -> Arrays:
        bench, outliner = self.bench, self.lender.model
        suspects = point_out(bench.run, self.lender, bench.dataset, report).shortcuts
        logits = [bench.combined(report, outliner=outliner, without=[s.region]) for s in suspects]
        regions, classes = [s.region for s in suspects], [s.label for s in suspects]
        return {
            "regions": np.array(regions),
            "classes": np.array(classes),
            "logits": np.array(logits),
        }

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        run, names = self.bench.run, region_names(self.lender)
        lent = None if self.lender == run else self.lender.name
        return [
            Outcome(
                f"Painting over {names.numbered(region)}" + (f", of {lent}" if lent else ""),
                logits,
                cost_beside(run, self.lender),
                Change(without_regions=(region,), regions_from=lent),
                warning=f"For {run.class_names[k]} it leans on “{names.numbered(region)}”. "
                "A shortcut, or a true sign?",
            )
            for region, k, logits in zip(
                found["regions"].tolist(), found["classes"].tolist(), found["logits"], strict=True
            )
        ]
