"""One prediction for each patient or lesion, from those of its images."""

import numpy as np
from scipy import special

from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.core.errors import UserError
from aoc_app.metrics import are_log_probabilities


def pooled(predictions: Predictions) -> Predictions:
    """A case for each group, with the mean of its images' probabilities.

    A group with several labels gives a case for each label, since no one answer could be right for
    all its images. Those cases keep their group, for the intervals."""
    logits, labels, groups = predictions
    if groups is None:
        raise UserError(
            "These images have no patient or lesion, so there are no groups to pool. Import them "
            "with --group-column, or put a .groups.csv file beside an .npz file."
        )
    cases, case_of, sizes = np.unique(
        np.column_stack([groups, labels]), axis=0, return_inverse=True, return_counts=True
    )
    if not are_log_probabilities(logits):
        logits = special.log_softmax(logits.astype(np.float64), axis=1)
    sums = np.full((len(cases), logits.shape[1]), -np.inf)
    np.logaddexp.at(sums, case_of.ravel(), logits)
    # Rounded, so that equal means tie, and the first of those classes is predicted.
    return Predictions((sums - np.log(sizes)[:, None]).round(14), cases[:, 1], cases[:, 0])


def pooling_counts(cases: Predictions) -> dict[str, int]:
    sizes = np.unique(np.asarray(cases.groups), return_counts=True)[1]
    return {
        "groups": len(sizes),
        "cases": len(cases.labels),
        "mixed_groups": int((sizes > 1).sum()),
    }


def pooling_note(cases: Predictions) -> str:
    groups, count, mixed = pooling_counts(cases).values()
    note = f"By patient or lesion: {groups:,} groups, each with its images' mean probabilities."
    if not mixed:
        return f"{note} No group has several labels."
    return (
        f"{note} Groups with several labels: {mixed:,}. Each is scored once for each of its "
        f"labels, from the images that have it, which makes {count:,} cases."
    )
