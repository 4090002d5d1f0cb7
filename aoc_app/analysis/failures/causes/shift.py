from typing import Self

import numpy as np

from aoc_app.analysis.failures.causes.base import DIFFERENT, FEW, Case, Cause, Flags
from aoc_app.analysis.failures.observations import two_sample_test
from aoc_app.analysis.failures.offsets import class_offsets
from aoc_app.analysis.failures.slices import SMALLEST
from aoc_app.analysis.scores.intervals import grouped_auc, text_of


class Shift(Cause):
    """Its validation images can be told from its training images by their pixels alone."""

    cause, title, priority = "shift", "Shifted images", 1
    advice = "Compare the two sets. Get training images of the new kind, or augment more strongly."
    picture, reading = "examples", "The images of each split that are least like the other's."
    step, button = "retrain", "Retrain with stronger augmentation"

    @classmethod
    def find(cls, case: Case) -> Self | None:
        train, val = case.of(case.seen.train), case.of(case.seen.val)
        # Offsets that are fitted on shifted images would hide the shift.
        trained = case.seen.fitted
        if case.decided and (trained.labels == case.c).any():
            offsets = class_offsets(trained.logits, trained.labels)
            recall, fitted = (case.recall_in(s.less(offsets)) for s in (case.seen.val, trained))
        else:
            recall, fitted = case.validation_recall, case.training_recall
        if (
            not (case.fails or case.in_doubt(recall))
            or min(len(train), len(val)) < SMALLEST
            or fitted.value <= recall.value
        ):
            return None
        test = case.seen.once(("shift", case.c), lambda: two_sample_test(val, train))
        both, is_val, scores, auc = test
        if not auc.low > DIFFERENT:
            return None
        measured = both.properties
        aucs = {k: grouped_auc(v.to_numpy(), is_val, both.groups) for k, v in measured.items()}
        column = max(aucs, key=lambda name: abs(aucs[name].value - 0.5))
        evidence = (
            "Its validation images can be told from its training images by their pixels, with an "
            f"AUC of {text_of(auc)}"
        )
        if clear := aucs[column].low > DIFFERENT or aucs[column].high < 1 - DIFFERENT:
            medians = [measured[column][side].median() for side in (is_val, ~is_val)]
            evidence += "; their {} is typically {:.2g}, against {:.2g}".format(column, *medians)
        figures = {"auc": auc, "property": column if clear else None, "validation_recall": recall}
        gap = 1.0 if np.isnan(fitted.value) else (fitted.value - recall.value) / (1 - recall.value)
        drawn = both.places.iloc[np.argsort(np.where(is_val, -scores, scores), kind="stable")]
        # A few images cannot stand for a whole class.
        weak = case.training_images <= FEW and auc.value < 0.95
        return cls(f"{evidence}.", float(gap), figures, drawn[drawn["split"] == "val"], drawn, weak)

    def shows_in(self, case: Case) -> bool:
        """The images differ whatever the run, so the question is whether that run suffers too."""
        return (case.decided or case).in_doubt()

    def changes(self, name: str) -> list[Flags]:
        return [{"jitter": 2.0}]
