from typing import Self

import numpy as np

from aoc_app.analysis.failures.causes.base import LEVEL, TELLING, Case, Cause, Flags, recalls
from aoc_app.analysis.failures.slices import search
from aoc_app.analysis.scores.intervals import share, text_of
from aoc_app.data.properties import PROPERTIES


class FailingSlice(Cause):
    """One value of a column or a property holds far more of the misses than its share."""

    cause, title = "slice", "One slice fails"
    advice = "Look at that slice's images. Then show them more often in training, or get more."
    step, button = "retrain", "Retrain with more of this slice"

    @classmethod
    def find(cls, case: Case) -> Self | None:
        if not case.in_doubt(case.validation_recall):
            return None
        held, right = case.held, ~case.missed
        tried = search(right, held.facts, held.groups)
        if not (tried["p"] < LEVEL).any():
            return None
        worst, column, p = tried.iloc[0]
        members = worst.members(held.facts)
        inside, outside = (share(right, side, held.groups) for side in (members, ~members))
        aside = ", without the classes' offsets" if case.decided else ""
        evidence = (
            f"Where {worst} ({members.sum():,} of its {len(held):,} images) its recall is "
            f"{text_of(inside)}, against {text_of(outside)} elsewhere{aside}. That holds after "
            f"allowing for the {len(tried)} slices tried."
        )
        # Misses resemble the class that takes them, whatever the cause, and a property shows that.
        everyone = case.seen.held
        rivals = np.isin(everyone.labels, held.predicted[members & ~right])
        alike = worst.members(everyone.facts)[rivals & (everyone.predicted == everyone.labels)]
        usual = bool(alike.sum() > len(alike) / 2)
        figures = {"column": column, "slice": worst.words, "recall": inside, "elsewhere": outside}
        figures |= {"p": p, "tried": len(tried), "part_of_class": members.mean()}
        figures |= {"condition": worst.condition(held.facts), "usual_in_rivals": usual}
        drawn = recalls({f"{column}: {worst.words}": inside, "elsewhere": outside})
        gained = case.part_of_misses(outside.value - case.recall.value)
        weak = usual and column in PROPERTIES
        return cls(evidence, gained, figures, held.places[members], drawn, weak)

    def matches(self, other: Self) -> bool:
        return self.figures["column"] == other.figures["column"]

    @property
    def passes_for_offset(self) -> bool:
        return self.figures["column"] not in PROPERTIES

    @property
    def decisive(self) -> bool:
        return super().decisive or (
            self.figures["column"] not in PROPERTIES and self.share >= TELLING
        )

    @property
    def priority(self) -> float:
        # A slice tells which images are changed or mislabelled, and so says more.
        if self.figures["column"] not in PROPERTIES:
            return -1
        return 0.5 if self.figures["part_of_class"] < 0.5 else 2

    def changes(self, name: str) -> list[Flags]:
        return [{"oversample": (self.figures["condition"],)}]
