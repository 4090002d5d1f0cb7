"""The tables that compare runs' predictions on the same images. The first row is the baseline."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from aoc_app.analysis.scores.estimates import Grouping, Measured, change_of, mean_of
from aoc_app.analysis.scores.intervals import (
    OVERALL,
    UNDEFINED,
    Predictions,
    by_class,
    overall,
    three_columns,
)
from aoc_app.analysis.scores.questions import cases_of, question_measures
from aoc_app.core.arrays import ClassNames
from aoc_app.data.rows import Rows
from aoc_app.rules import AnyRule

if TYPE_CHECKING:
    from aoc_app.runs.collection.questions import Questions

MACRO = ("recall", "f1", "auc")
BY_CLASS = ("recall", "precision", "f1", "auc")
# Two runs' predictive values are of different images, and have no paired interval.
_PAIRED = ("screening_auc", "sensitivity", "specificity", "kappa", "under_called")


class Row(NamedTuple):
    """A run, or the seeds and folds of one setting."""

    name: str
    predictions: Sequence[Predictions]
    rules: Sequence[AnyRule | None]
    paired: bool  # False for the baseline, and for a row that shares a run with it

    def cases(self, questions: Questions, rows: Rows | None = None) -> list[Predictions]:
        runs = (run if rows is None else run.of_rows(rows) for run in self.predictions)
        return [cases_of(run, questions) for run in runs]


def _asked(row: Row, questions: Questions) -> list[dict[str, Measured]]:
    runs = zip(row.cases(questions), row.rules, strict=True)
    return [question_measures(cases, questions, rule) for cases, rule in runs]


def _question_columns(row: Row, baseline: Row, questions: Questions) -> dict[str, float]:
    grouping, columns = Grouping(row.cases(questions)[0].groups), dict[str, float]()

    def mean(runs: list[dict[str, Measured]], key: str) -> Measured:
        parts = [run[key] for run in runs]
        return mean_of(parts, grouping, linked=1) if len(parts) > 1 else parts[0]

    own, theirs = _asked(row, questions), _asked(baseline, questions)
    for key in own[0]:
        columns |= three_columns(key, mean(own, key).estimate)
        if key in _PAIRED:
            change = change_of(mean(theirs, key), mean(own, key), grouping).estimate
            columns |= three_columns(f"{key}_change", change if row.paired else UNDEFINED)
    return columns


def overall_comparison(
    rows: Sequence[Row], questions: Questions, unleaked: Rows | None = None
) -> pd.DataFrame:
    """A score is the mean over a row's runs, and `_sd` their standard deviation. `unleaked` are the
    images that are not leaked, if some are."""
    lines, baseline = [], rows[0].cases(questions)
    for row in rows:
        runs = row.cases(questions)
        line: dict[str, object] = {"run": row.name, "runs": len(runs)}
        for key in OVERALL:
            each = [overall([run], key).value for run in runs] if len(runs) > 1 else []
            change = overall(runs, key, baseline).estimate if row.paired else UNDEFINED
            line[f"{key}_sd"] = np.std(each, ddof=1) if each else np.nan
            line |= three_columns(key, overall(runs, key).estimate)
            line |= three_columns(f"{key}_change", change)
        if unleaked is not None:
            clean = row.cases(questions, unleaked)
            line |= {f"{key}_without_leaked": float(overall(clean, key).value) for key in OVERALL}
        lines.append(line | _question_columns(row, rows[0], questions))
    table = pd.DataFrame(lines)
    table.attrs["macro"] = MACRO
    return table


def class_comparison(rows: Sequence[Row], questions: Questions, names: ClassNames) -> pd.DataFrame:
    """A line for each class and row. A mean over classes can hide one class's fall."""
    baseline, classes = rows[0].cases(questions), range(len(names))
    support, lines = np.bincount(baseline[0].labels, minlength=len(names)), []
    for row in rows:
        runs = row.cases(questions)
        own = [{"class": names[c], "run": row.name, "support": support[c]} for c in classes]
        for key in BY_CLASS:
            changes = by_class(runs, key, classes, baseline) if row.paired else None
            for c, found in enumerate(by_class(runs, key, classes)):
                own[c] |= three_columns(key, found.estimate)
                if key != "precision":  # as for a predictive value
                    own[c] |= three_columns(
                        f"{key}_change", changes[c].estimate if changes else UNDEFINED
                    )
        lines.append(own)
    return pd.DataFrame(line for of_class in zip(*lines, strict=True) for line in of_class)


def recall_changes(
    baseline: list[Predictions], runs: list[Predictions], names: ClassNames
) -> pd.DataFrame:
    changes = [one.estimate for one in by_class(runs, "recall", range(len(names)), baseline)]
    return pd.DataFrame(changes, pd.Index(names, name="class"), ["change", "low", "high"])


def brief_by_class(table: pd.DataFrame) -> pd.DataFrame:
    """As much of `class_comparison` as fits a terminal."""
    ends = ("precision_", "f1", "auc_low", "auc_high", "auc_change")
    return table[[name for name in table if not name.startswith(ends)]]
