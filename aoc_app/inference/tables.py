"""Predictions as a table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from aoc_app.core.arrays import Labels, Logits
from aoc_app.data.dataset import Dataset
from aoc_app.data.metadata import described_images
from aoc_app.metrics import group_score, softmax
from aoc_app.rules import AnyRule


def predictions_table(logits: Logits, labels: Labels) -> pd.DataFrame:
    """The columns index, label, predicted, p0, p1 and so on, with classes as numbers."""
    table = pd.DataFrame(softmax(logits)).add_prefix("p").rename_axis("index")
    table.insert(0, "predicted", logits.argmax(1))
    table.insert(0, "label", labels)
    return table


def details_table(
    logits: Logits,
    dataset: Dataset,
    split: str,
    rule: AnyRule | None = None,
    positive: Sequence[int] = (),
) -> pd.DataFrame:
    """The columns split, index, file, label, predicted and confidence, then the metadata.
    Classes are given by name.

    A `positive` group adds `positive_score` and the answer `positive`, and a set rule `set`."""
    names, predicted = dataset.info.class_names, logits.argmax(1)
    more = {"predicted": np.array(names)[predicted], "confidence": softmax(logits).max(1)}
    if positive:
        more["positive_score"] = group_score(logits, positive)
        more["positive"] = np.isin(predicted, positive)
    more |= rule.answers(logits, names) if rule else {}
    if "set" in more:
        more["set"] = ["; ".join(classes) for classes in more["set"]]
    return described_images(dataset, split, **more)
