from typing import Self

from aoc_app.analysis.failures.trials.base import Change, Outcome, Trial
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.cost import seconds_an_image, views_of
from aoc_app.core.progress import ProgressCallback
from aoc_app.inference.cache import Arrays


class Views(Trial):
    """The mean over the turns and mirror images that keep the label."""

    kind, priority = "views", 1

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        run, how = bench.run, bench.run.record.combined
        applies = run.offers("model") and views_of(run.record) > 1 and not (how and how.views)
        return [cls(bench)] if applies else []

    @property
    def subject(self) -> tuple[bool, bool]:
        data = self.bench.run.record.data
        return data.mirror, data.turn

    @property
    def words(self) -> str:
        mirror, turn = self.subject
        return "The mean over " + " and ".join(["turns"] * turn + ["mirror images"] * mirror)

    @property
    def tells(self) -> str:
        return "the model is unsteady"

    @property
    def seconds(self) -> float:
        run = self.bench.run
        return len(self.bench) * views_of(run.record) * seconds_an_image(run)

    def compute(self, report: ProgressCallback | None) -> Arrays:
        mirror, turn = self.subject
        return {"logits": self.bench.combined(report, mirror=mirror, turn=turn)}

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        cost = f"{views_of(self.bench.run.record)}× the time"
        return [Outcome(self.words, found["logits"], cost, Change(views=True))]
