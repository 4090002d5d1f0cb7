from typing import Self

from aoc_app.analysis.failures.causes.base import DIFFERENT, Case, Cause
from aoc_app.analysis.scores.intervals import grouped_auc, text_of

_HARDLY_BETTER = 0.7  # an AUC
_REVERSED = 0.4  # twins lie at 0.5, and of many pairs one may lie a little below it


def reversed_rival(case: Case) -> int | None:
    """A class against which it is ranked the wrong way round."""
    return next((rival for rival, auc in case.rivals.items() if auc.high < _REVERSED), None)


def at_chance(case: Case) -> bool:
    if reversed_rival(case) is not None:
        return True
    auc, overall = case.auc, case.seen.macro_auc
    if not (auc.low <= 0.5):
        return False
    # A few images cannot show it for one class, but all classes together can.
    if overall.low <= 0.5 and overall.value < DIFFERENT:
        return True
    # The twin of a large class is at chance too, but the small classes take none of its images.
    told_apart = any(
        case.auc_against(c, case.seen.held).low > _HARDLY_BETTER for c in _others(case)
    )
    return auc.value < DIFFERENT and auc.high < _HARDLY_BETTER and not told_apart


def _others(case: Case) -> set[int]:
    return set(case.seen.held.labels.tolist()) - {case.c}


class AtChance(Cause):
    """Its predictions rank its images no better than a coin, or the wrong way round."""

    cause, title = "chance", "A broken file or a failed training"
    advice = (
        "If the predictions were imported, check the order of their columns and rows. If the run "
        "was trained here, see whether its loss fell, and check that the labels fit the images."
    )
    picture, reading = "margins", "A working model puts this class to the right of the rest."

    @classmethod
    def find(cls, case: Case) -> Self | None:
        if not (case.fails or case.auc.value < DIFFERENT) or not at_chance(case):
            return None
        rival, trained = reversed_rival(case), case.seen.fitted
        if rival is None:
            auc = case.auc
            evidence = f"Its AUC is {text_of(auc)}, which is no better than chance."
        else:
            auc = case.rivals[rival]
            against = f" against {case.name(rival)}" * (len(case.seen.names) > 2)
            evidence = (
                f"Its AUC{against} is {text_of(auc)}, which is worse than chance, as when columns "
                "are swapped."
            )
        evidence += " That is a broken file or a failed training."
        fitted = grouped_auc(trained.margin(case.c), trained.labels == case.c, trained.groups)
        figures = {"auc": auc, "training_auc": fitted}
        drawn = case.margins(case.seen.held, rival)
        return cls(evidence, 1.0, figures, case.held.places[case.missed], drawn)

    @property
    def priority(self) -> float:
        # A model that ranks its training images well is at work, and other causes say more.
        return 3.5 if self.figures["training_auc"].value > _HARDLY_BETTER else -2
