"""What a change to the forward pass does to each class. Ranking comes first: logits that merely
shift move every recall, and lose no evidence."""

import numpy as np
import pandas as pd

from aoc_app.analysis.failures.offsets import class_offsets, without_offsets
from aoc_app.analysis.scores.intervals import Predictions, by_class, three_columns
from aoc_app.core.arrays import ClassNames, Groups, Labels, Logits


def class_changes(
    before: Logits, after: Logits, labels: Labels, groups: Groups | None, names: ClassNames
) -> pd.DataFrame:
    """A row for each class that has images. The AUC after the change is taken at the classes'
    earlier offsets, so a shift leaves it as it was."""
    classes = np.unique(labels).tolist()
    unshifted = without_offsets(after, labels) + class_offsets(before, labels)
    old, new = (Predictions(logits, labels, groups) for logits in (before, unshifted))
    table = pd.DataFrame({"class": [names[c] for c in classes]})
    for when, predictions in [("before", old), ("after", new)]:
        table[f"AUC {when}"] = [
            one.estimate.value for one in by_class([predictions], "auc", classes)
        ]
    changes = by_class([new], "auc", classes, baseline=[old])
    table = table.join(pd.DataFrame(three_columns("AUC change", one.estimate) for one in changes))
    for when, logits in [("before", before), ("after", after)]:
        table[f"recall {when}"] = [(logits.argmax(1) == c)[labels == c].mean() for c in classes]
    return table


def largest_changes(table: pd.DataFrame) -> str:
    """The class that loses most ranking, and the one that loses most recall, in plain sentences."""

    def went(row: pd.Series, score: str) -> str:
        return f"from {row[f'{score} before']:.2f} to {row[f'{score} after']:.2f}"

    text = "No class is surely ranked worse."
    if len(worse := table[table["AUC change_high"] < 0]):
        row = worse.nsmallest(1, "AUC change").iloc[0]
        who = "Ranking is lost" if len(table) == 2 else f"“{row['class']}” loses most ranking"
        text = f"{who}: the AUC goes {went(row, 'AUC')}."
    fall = table["recall before"] - table["recall after"]
    if fall.max() >= 0.1:
        row = table.loc[fall.idxmax()]
        text += (
            f" The recall of “{row['class']}” falls most, {went(row, 'recall')}, while its AUC "
            f"goes {went(row, 'AUC')}."
        )
    return text
