"""The mistakes across the positive line that a rule adds to those of the largest logit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.metrics import Crossings, crossings
from aoc_app.rules import AnyRule, ScreeningRule, SetRule


class Added(NamedTuple):
    before: Crossings
    after: Crossings
    defers: bool = False  # the doubtful images go to a person

    @property
    def keys(self) -> dict[str, int]:
        before = {f"{key}_before": count for key, count in self.before._asdict().items()}
        return {"added": self.after.total - self.before.total, **self.after._asdict(), **before}

    def __str__(self) -> str:
        before, after, defers = self
        change = after.total - before.total
        return (
            f"It {'adds' if change >= 0 else 'removes'} {abs(change):,} "
            f"mistake{'s' * (abs(change) != 1)} across the positive line: missed positives go "
            f"from {before.missed:,} to {after.missed:,}, and false alarms from "
            f"{before.false_alarms:,} to {after.false_alarms:,}."
            + " That counts no mistake on the doubtful images."
            * defers
        )


def added_crossings(
    rule: AnyRule, plain: Predictions, positive: Sequence[int], said: np.ndarray | None = None
) -> Added | None:
    """None with no positive group. A screening rule is judged on its own group, and sets on the
    images that they answer alone. Cross-fitted decisions, `said`, stand in for the rule's own."""
    positive = rule.positive if isinstance(rule, ScreeningRule) else positive
    if not positive:
        return None
    logits, labels, _ = plain
    said = rule.decide(logits) if said is None else said
    if isinstance(rule, ScreeningRule):
        after = crossings(np.isin(labels, positive).astype(int), said.astype(int), [1])
    elif isinstance(rule, SetRule):
        answered = ~rule.doubtful(said)
        after = crossings(labels[answered], said[answered].argmax(1), positive)
    else:
        after = crossings(labels, said, positive)
    return Added(crossings(labels, logits.argmax(1), positive), after, isinstance(rule, SetRule))
