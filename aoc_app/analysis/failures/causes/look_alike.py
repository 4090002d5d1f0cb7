import math
from typing import Self

import numpy as np
from scipy import stats

from aoc_app.analysis.failures.causes.base import DECISIVE, SEPARATED, Case, Cause
from aoc_app.analysis.failures.causes.chance import at_chance
from aoc_app.analysis.scores.intervals import text_of
from aoc_app.core.checks import listed

_SEPARATED_AUC = stats.norm.cdf(SEPARATED / 2**0.5)
_MOST_NAMED = 3
_MOST_COMPARED = 12  # classes


def _stands_out(case: Case, rival: int) -> bool:
    """Whether it overlaps this class twice as much as the easier ones. Where it overlaps three or
    more evenly, the model is weak all round."""
    others = np.setdiff1d(case.seen.held.labels, case.c)
    if len(others) < 3:
        return True
    some = others[:: len(others) // _MOST_COMPARED + 1]
    errors = [1 - case.auc_against(other, case.seen.held).value for other in some]
    return bool(1 - case.rivals[rival].value >= 2 * np.quantile(errors, 0.25))


def _look_alikes(case: Case) -> list[int]:
    """The fewest classes that it overlaps and that take half of its misses, if there are such."""
    overlapping = [rival for rival, auc in case.rivals.items() if auc.value < _SEPARATED_AUC]
    for count in range(1, _MOST_NAMED + 1):
        if np.isin(case.held.predicted[case.missed], overlapping[:count]).mean() >= DECISIVE:
            return overlapping[:count]
    return []


class LookAlike(Cause):
    """No threshold separates it from the classes that take most of its misses."""

    cause, title, priority = "look-alike", "A look-alike", 4
    advice = (
        "See which of the trials parts them, such as a metadata column or a pretrained backbone. "
        "If none does, the images may not show the difference."
    )
    passes_for_offset = False
    picture, reading = "margins", "Where the two overlap, no threshold parts them."

    @classmethod
    def find(cls, case: Case) -> Self | None:
        if not (case.in_doubt() and (case.fails or case.precision.value < case.goal)):
            return None
        if not (rivals := _look_alikes(case)) or at_chance(case):
            return None
        rivals.sort(key=lambda rival: case.rivals[rival].value)
        if not _stands_out(case, rivals[0]):
            return None
        seen, auc = case.seen, case.rivals[rivals[0]]
        taken = np.isin(case.held.predicted, rivals)
        part, names = case.part_of_misses(taken.mean()), listed([case.name(r) for r in rivals])
        aucs = listed([text_of(case.rivals[rival]) for rival in rivals])
        if len(seen.names) == 2:
            evidence = f"No threshold parts the two classes: the AUC is {aucs}"
        else:
            takes, each = ("takes", "it") if len(rivals) == 1 else ("take", "them")
            evidence = case.opening(
                f"{names} {takes} {part:.0%} of its misses. No threshold parts them: its AUC "
                f"against {each} is {aucs}"
            )
        trained = case.auc_against(rivals[0], seen.fitted)
        if len(rivals) == 1 and 1 - trained.value > (1 - auc.value) / 3:
            evidence += f", and {text_of(trained)} even in training"
        elif len(rivals) == 1 and not math.isnan(trained.value):
            evidence += f", although it is {text_of(trained)} in training"
        named = [seen.names[rival] for rival in rivals]
        figures = {"rival": named[0], "rivals": named, "auc": auc, "training_auc": trained}
        # The goal may be in reach all the same, or the overlap may be the luck of a few images.
        weak = not auc.high < _SEPARATED_AUC or (case.fails and case.recall.value >= case.goal)
        drawn = case.margins(seen.held, rivals[0])
        return cls(f"{evidence}.", part, figures, case.held.places[taken], drawn, weak)

    def matches(self, other: Self) -> bool:
        return not set(self.figures["rivals"]).isdisjoint(other.figures["rivals"])
