from typing import Self

import numpy as np
import pandas as pd

from aoc_app.analysis.failures.causes.base import SLIGHT, Case, Cause, weight_won
from aoc_app.analysis.failures.observations import Sample
from aoc_app.analysis.failures.trade import trade
from aoc_app.analysis.scores.intervals import paired_change, share, text_of

RANKED_WELL = 0.8  # an AUC


def _by_offsets(case: Case) -> float:
    """The share of a failing class's misses that go when the offsets are taken out."""
    run = case.decided
    if not (run and run.fails) or np.isnan(case.auc.value):
        return 0.0
    ranked_well = case.auc.value >= RANKED_WELL and case.auc.low > 0.5
    if not (ranked_well or case.recall.value >= case.goal):
        return 0.0
    return run.part_of_misses(case.recall.value - run.recall.value)


def _trade_off(held: Sample, c: int, chosen: float) -> pd.DataFrame:
    own, margins = held.labels == c, held.margin(c)
    bonuses = np.unique(np.r_[0, chosen, 1e-4 - margins[own & (held.predicted != c)]])
    weights, at_stake = 1 / np.bincount(held.labels)[held.labels], held.predicted == held.labels
    recalls = weight_won(margins[own], weights[own], bonuses)
    kept = weights[at_stake & ~own], margins[at_stake & ~own]
    left = kept[0].sum() - weight_won(kept[1], kept[0], bonuses)
    others = left / max(len(np.unique(held.labels)) - 1, 1)
    return pd.DataFrame({"bonus": bonuses, "recall": recalls, "others": others})


class Outvoted(Cause):
    """It is ranked well, and its logit's offset loses it images. This is the one cause that looks
    at the run's own decisions."""

    cause, title = "threshold", "Outvoted"
    advice = (
        "A bonus on its logit only trades other classes' recall for its own. If that is worth it, "
        "save a rule, or train with the balanced recipe."
    )
    picture = "trade-off"
    reading = "On the images that the bonus is fitted to. The dotted line gains most."

    @classmethod
    def find(cls, case: Case) -> Self | None:
        if not (run := case.decided) or not (gained := _by_offsets(case)):
            return None
        held, c, auc = run.seen.held, case.c, case.auc
        tried, own = trade(held.logits, held.labels, held.groups, c), held.labels == c
        change = paired_change(~run.missed, ~case.missed, case.held.groups)
        least = min(gained, run.part_of_misses(tried.change.value))
        sure = max(change.low, tried.change.low) > 0 and least >= SLIGHT
        if not (sure or case.recall.value >= case.goal):
            return None
        after, (accuracy, accuracy_after) = (
            share(tried.after == c, own, held.groups),
            tried.accuracy,
        )
        evidence = (
            f"It is ranked well, with an AUC of {text_of(auc)}, but is outvoted. On images that it "
            f"was not fitted to, a bonus on its logit takes its recall from {run.recall.value:.2f} "
            f"to {text_of(after)}{'' if tried.change.low > 0 else ', which may be chance'}, and "
            f"accuracy from {accuracy:.2f} to {accuracy_after:.2f}."
        )
        lost = held.labels[(tried.before == held.labels) & (tried.after != held.labels)]
        if len(lost) and len(run.seen.names) > 2:
            payer, most = case.name(int(np.bincount(lost).argmax())), np.bincount(lost).max()
            evidence += f" {payer} pays most, with {most:,} of {len(lost):,} right answers lost."
        figures = {"auc": auc, "bonus": tried.bonus, "recall_after": after}
        figures |= {"accuracy": accuracy, "accuracy_after": accuracy_after, "lost": len(lost)}
        images = case.held.places[run.missed & ~case.missed]
        return cls(evidence, gained, figures, images, _trade_off(held, c, tried.bonus), not sure)

    def shows_in(self, case: Case) -> bool:
        return _by_offsets(case) >= SLIGHT
