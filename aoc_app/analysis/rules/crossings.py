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

    @property
    def keys(self) -> dict[str, int]:
        before = {f"{key}_before": count for key, count in self.before._asdict().items()}
        return {"added": self.after.total - self.before.total, **self.after._asdict(), **before}

    def __str__(self) -> str:
        before, after = self
        change = after.total - before.total
        return (
            f"It {'adds' if change >= 0 else 'removes'} {abs(change):,} "
            f"mistake{'s' * (abs(change) != 1)} across the positive line: missed positives go "
            f"from {before.missed:,} to {after.missed:,}, and false alarms from "
            f"{before.false_alarms:,} to {after.false_alarms:,}."
        )


def added_crossings(rule: AnyRule, plain: Predictions, positive: Sequence[int]) -> Added | None:
    """None with no positive group. A screening rule is judged on its own group, and sets on the
    images that they answer alone."""
    positive = rule.positive if isinstance(rule, ScreeningRule) else positive
    if not positive:
        return None
    logits, labels, _ = plain
    if isinstance(rule, ScreeningRule):
        after = crossings(
            np.isin(labels, positive).astype(int), rule.decide(logits).astype(int), [1]
        )
    elif isinstance(rule, SetRule):
        answered = ~rule.doubtful(sets := rule.decide(logits))
        after = crossings(labels[answered], sets[answered].argmax(1), positive)
    else:
        after = crossings(labels, rule.apply(logits).argmax(1), positive)
    return Added(crossings(labels, logits.argmax(1), positive), after)


def crossings_text(rule: AnyRule, plain: Predictions, positive: Sequence[int]) -> str:
    if not (added := added_crossings(rule, plain, positive)):
        return ""
    if isinstance(rule, SetRule):
        return f"{added} That counts no mistake on the doubtful images."
    return str(added)
