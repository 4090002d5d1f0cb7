"""Scores by a metadata column or an image property, the worst slices, and shortcuts."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Bool
from scipy import stats

from aoc_app.analysis.regions.lending import COLOUR_COLUMN, lender_of, lent_columns, reliance_table
from aoc_app.analysis.scores.intervals import (
    Predictions,
    design_effect,
    precision_of,
    scored_predictions,
    share,
    three_columns,
)
from aoc_app.analysis.scores.screening import SIDES, across_the_line, screening_scores
from aoc_app.analysis.tables import described
from aoc_app.core.arrays import ClassNames, Groups, Labels
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset
from aoc_app.data.metadata import condition
from aoc_app.data.properties import facts_of
from aoc_app.inference.splits import split_logits
from aoc_app.runs.collection.questions import Classes, positive_group
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.scored import scored_images
from aoc_app.runs.trained_on import trained_rows

Members = Bool[np.ndarray, " image"]
LEVEL = 0.05  # of a search's p-value, after correction
SMALLEST = 5  # images in a slice that is searched, and in the rest
_FEW_VALUES, _MOST_VALUES = 6, 30
_STRONG_CUE = 0.3  # how much more often a cue must hold in a class than in the others
ALL_CLASSES = "(all)"


@dataclass(frozen=True)
class Slice:
    """The images whose `column` has a `value`, or else lies from `low` to under `high`."""

    column: str
    value: object = None
    low: float = -np.inf
    high: float = np.inf

    @property
    def words(self) -> str:
        if self.value is not None:
            return f"{self.value:g}" if isinstance(self.value, float) else str(self.value)
        if self.low == -np.inf:
            return "missing" if self.high == np.inf else f"under {self.high:g}"
        if self.high == np.inf:
            return f"{self.low:g} or more"
        return f"{self.low:g} to under {self.high:g}"

    def __str__(self) -> str:
        return f"{self.column} is {self.words}"

    def condition(self, facts: pd.DataFrame) -> str:
        """As the gallery's filter and `--oversample` take it. Their ranges include both ends."""
        if self.value is not None or (self.low, self.high) == (-np.inf, np.inf):
            return condition(self.column, "" if self.value is None else self.words)
        low = f"{self.low:g}" if self.low > -np.inf else ""
        high = f"{facts[self.column][self.members(facts)].max():g}" if self.high < np.inf else ""
        return condition(self.column, f"{low}..{high}")

    def members(self, facts: pd.DataFrame) -> Members:
        values = facts[self.column].to_numpy()
        if self.value is not None:
            return values == self.value
        if (self.low, self.high) == (-np.inf, np.inf):
            return pd.isna(values)
        return (values >= self.low) & (values < self.high)


def _is_continuous(column: pd.Series) -> bool:
    return column.dtype == float and column.nunique() > _FEW_VALUES


def _cuts(column: pd.Series, parts: int) -> list[float]:
    """Near the quantiles, in round numbers, with images on both sides of each."""
    low, high = column.quantile([0.1, 0.9])
    digits = -int(np.floor(np.log10((high - low or np.ptp(column.dropna())) / (1.5 * parts))))
    cuts = column.quantile(np.arange(1, parts) / parts).round(digits).unique() + 0.0
    inside = [float(cut) for cut in cuts if column.min() < cut <= column.max()]
    # Nearly all images may have the least value, such as the area of a region that they lack.
    return inside or [float(column[column > column.min()].min())]


def bins(column: pd.Series) -> list[Slice]:
    """Numbers in about four bins, or else the commonest values. Then the images that have none."""
    name, missing = str(column.name), [Slice(str(column.name))] * bool(column.isna().any())
    if _is_continuous(column):
        ends = pairwise([-np.inf, *_cuts(column, 4), np.inf])
        return [Slice(name, None, low, high) for low, high in ends] + missing
    values = column.value_counts().index[:_MOST_VALUES]
    return [Slice(name, value) for value in sorted(values)] + missing


def candidates(facts: pd.DataFrame) -> Iterator[tuple[Slice, Members]]:
    """Each value of a column, and for numbers each side of each decile."""
    for name, column in facts.items():
        found = bins(column)
        if COLOUR_COLUMN.fullmatch(name):  # where it is missing, the region's area says the same
            found = [one for one in found if one != Slice(name)]
        if _is_continuous(column):
            for cut in _cuts(column, 10):
                found += [Slice(name, high=cut), Slice(name, low=cut)]
        for one in dict.fromkeys(found):
            if SMALLEST <= (members := one.members(facts)).sum() <= len(facts) - SMALLEST:
                yield one, members


def search(right: Members, facts: pd.DataFrame, groups: Groups | None) -> pd.DataFrame:
    """Every slice of these images, the likeliest to be worse than the rest first.

    `p` is from Fisher's exact test, one-sided, on the effective counts. It has Bonferroni's
    correction, with an equal allowance for each column, which the column's slices share."""
    tried = dict(candidates(facts))
    members = np.array(list(tried.values()), bool).reshape(len(tried), len(right))
    counts = len(right), (~right).sum(), members.sum(1), (members & ~right).sum(1)
    effect = design_effect(right, groups)
    total, misses, inside, missed = (np.round(count / effect) for count in counts)
    p = stats.hypergeom.sf(np.minimum(missed, inside) - 1, total, misses, inside) if tried else []
    table = pd.DataFrame({"slice": list(tried), "column": [one.column for one in tried], "p": p})
    table["p"] *= table["column"].nunique() * table.groupby("column")["p"].transform("size")
    return table.sort_values("p", kind="stable")


def find_column(facts: pd.DataFrame, name: str) -> str:
    """In any letter case, and with an underscore or a hyphen for a space."""

    def key(text: str) -> list[str]:
        return (
            text.casefold().replace("_", " ").replace("-", " ").replace("color", "colour").split()
        )

    for column in sorted(facts, key=lambda column: column != name):
        if key(column) == key(name):
            return column
    raise UserError(f"There is no column or property '{name}'. Choose from: {', '.join(facts)}.")


def _without_leaked(
    predictions: Predictions, among: Members, leaked: Members | None
) -> dict[str, float]:
    if leaked is None or not leaked.any():
        return {}
    logits, labels, groups = predictions
    found = share(logits.argmax(1) == labels, among & ~leaked, groups)
    return three_columns("recall_without_leaked", found)


def scores_by(
    predictions: Predictions,
    facts: pd.DataFrame,
    column: str,
    names: ClassNames,
    leaked: Members | None = None,
) -> pd.DataFrame:
    """A row for each bin and class. In the rows of all classes, the recall is the accuracy."""
    logits, labels, groups = predictions
    predicted, rows = logits.argmax(1), []
    right = predicted == labels
    for one in bins(facts[column]):
        inside = one.members(facts)
        within = None if groups is None else groups[inside]
        sides = {ALL_CLASSES: (inside, inside & False)}
        sides |= {
            n: (inside & (labels == c), inside & (predicted == c)) for c, n in enumerate(names)
        }
        rows += [
            {"column": column, "slice": one.words, "class": name, "images": int(own.sum())}
            | three_columns("recall", share(right, own, groups))
            | three_columns("precision", precision_of(own[inside], said[inside], within))
            | _without_leaked(predictions, own, leaked)
            for name, (own, said) in sides.items()
            if own.any() or said.any()
        ]
    return pd.DataFrame(rows)


def screening_by(
    predictions: Predictions, facts: pd.DataFrame, column: str, positive: Sequence[int]
) -> pd.DataFrame:
    """A row for each bin, with the scores of the positive group against the rest."""
    rows = []
    for one in bins(facts[column]):
        if len(inside := np.flatnonzero(one.members(facts))):
            row = {"column": column, "slice": one.words, "class": SIDES[1], "images": len(inside)}
            rows.append(row | screening_scores(predictions.of_rows(inside), positive))
    return pd.DataFrame(rows)


WORST_COLUMNS = [
    *("class", "column", "slice", "images", "recall", "recall_low", "recall_high"),
    *("elsewhere", "elsewhere_low", "elsewhere_high", "p", "tried", "indices"),
]


def worst_slices(predictions: Predictions, facts: pd.DataFrame, names: ClassNames) -> pd.DataFrame:
    """For each class and column, the slice whose recall is most surely below the rest's.

    Each class is searched apart, since a slice that only holds more of a hard class is no finding.
    `p` is corrected for all the slices `tried`, in all classes."""
    logits, labels, groups = predictions
    right, searches, rows = logits.argmax(1) == labels, {}, []
    for c in np.unique(labels[~right]):
        own = labels == c
        searches[c] = search(right[own], facts[own], None if groups is None else groups[own])
    tried = sum(map(len, searches.values()))
    for c, found in searches.items():
        found["p"] *= len(searches)
        for one, _, p in found[found["p"] < LEVEL].drop_duplicates("column").to_numpy():
            inside, own = one.members(facts), labels == c
            scores = (*share(right, own & inside, groups), *share(right, own & ~inside, groups))
            indices = np.flatnonzero(own & inside).tolist()
            rows.append((names[c], one.column, one.words, len(indices), *scores, p, tried, indices))
    return pd.DataFrame(rows, columns=WORST_COLUMNS).sort_values("p", ignore_index=True)


SHORTCUT_COLUMNS = [
    *("class", "column", "slice", "in_class", "in_others"),
    *("recall_with", "recall_with_low", "recall_with_high"),
    *("recall_without", "recall_without_low", "recall_without_high"),
    *("false_alarms_with", "false_alarms_without", "images_without", "indices"),
]


def shortcuts(
    train_facts: pd.DataFrame,
    train_labels: Labels,
    predictions: Predictions,
    facts: pd.DataFrame,
    names: ClassNames,
) -> pd.DataFrame:
    """Cues that predict a class in training, and the held-out scores with and without each.

    A cue holds for `in_class` of the class's training images, and for `in_others` of the rest.
    `indices` are the held-out images where it points the other way. The largest fall leads."""
    logits, labels, groups = predictions
    predicted, rows = logits.argmax(1), []
    tried = dict(candidates(train_facts[[name for name in train_facts if name in facts]]))
    cues, members = list(tried), np.array(list(tried.values()))
    for c in np.unique(train_labels) if tried else ():
        trained, own = train_labels == c, labels == c
        hits, sizes = members[:, trained].sum(1), members.sum(1)
        in_class, in_others = hits / trained.sum(), (sizes - hits) / max((~trained).sum(), 1)
        p = stats.hypergeom.sf(hits - 1, len(trained), trained.sum(), sizes)
        strength = pd.Series(in_class - in_others)[p * len(cues) * len(names) < LEVEL]
        strength = strength[strength >= _STRONG_CUE]
        for best in strength.groupby(lambda i: cues[i].column).idxmax():
            cue, said = cues[best], predicted == c
            holds = cue.members(facts)
            rows.append(
                (
                    *(names[c], cue.column, cue.words, in_class[best], in_others[best]),
                    *share(said, own & holds, groups),
                    *share(said, own & ~holds, groups),
                    share(said, ~own & holds).value,
                    share(said, ~own & ~holds).value,
                    int((own & ~holds).sum()),
                    np.flatnonzero(own & ~holds).tolist(),
                )
            )
    table = pd.DataFrame(rows, columns=SHORTCUT_COLUMNS)
    fall = (table["recall_with_low"] - table["recall_without_high"]).astype(float)
    return table.loc[fall.sort_values(ascending=False, kind="stable").index].reset_index(drop=True)


def slices(
    run: Run | str | Path,
    by: str | None = None,
    *,
    split: str = "val",
    cues: bool = False,
    reliance: bool = False,
    regions_from: Run | str | Path | None = None,
    positive: Classes | None = None,
    keep_leaked: bool = False,
    report: ProgressCallback | None = None,
) -> pd.DataFrame:
    """A run's scores `by` a column or property; with `cues`, its shortcuts; with `reliance`, its
    scores with each region painted over; or else the worst slices of all.

    A region run on the same images lends its regions. `regions_from` names one. With
    `positive`, the scores are of that group of classes against the rest."""
    if reliance and positive is not None:
        raise UserError("Give only one of `positive` and `reliance`.")
    if sum(map(bool, (by, cues, reliance))) > 1:
        raise UserError("Give only one of `by`, `cues` and `reliance`.")
    run = run if isinstance(run, Run) else load_run(run)
    run = run.keeping_leaked(keep_leaked or run.keep_leaked)
    lender = lender_of(run, dataset := run.dataset(), regions_from)
    if reliance:
        table = reliance_table(run, lender, dataset, split, report)
    else:
        group = () if positive is None else positive_group(positive, run.class_names)
        table = slice_table(run, dataset, split, by, cues, report, lender, group)
    about = scored_images(run, dataset, split).about
    return described(table, about | ({"regions_from": lender.name} if lender else {}))


def slice_facts(
    dataset: Dataset,
    split: str,
    lender: Run | None = None,
    by: str | None = None,
    report: ProgressCallback | None = None,
) -> pd.DataFrame:
    """`facts_of`, and then the columns of `lender`'s regions, unless `by` names none of those."""
    facts = facts_of(dataset, split)
    with suppress(UserError):
        if by and find_column(facts, by):
            return facts
    if lender is None:
        return facts
    lent = lent_columns(lender, dataset, split, report)
    return facts.join(lent[[name for name in lent if name not in facts]])


def slice_table(
    run: Run,
    dataset: Dataset,
    split: str,
    by: str | None = None,
    cues: bool = False,
    report: ProgressCallback | None = None,
    lender: Run | None = None,
    positive: Sequence[int] = (),
) -> pd.DataFrame:
    """Of the images that count. Its `indices` are rows of the whole split."""
    names, images = run.class_names, scored_images(run, dataset, split)
    facts = slice_facts(dataset, split, lender, by).iloc[images.rows].reset_index(drop=True)
    column = by and find_column(facts, by)
    logits = split_logits(run, dataset, split, report=report)
    predictions = scored_predictions(images, dataset, logits)
    leaked = np.isin(images.rows, images.leaked)
    if column and positive:
        return screening_by(predictions, facts, column, positive)
    train_labels = dataset.labels["train"]
    if positive:
        names, predictions = SIDES, across_the_line(predictions, positive)
        train_labels = np.isin(train_labels, positive).astype(int)
    if column:
        return scores_by(predictions, facts, column, names, leaked)
    if cues:
        rows = trained_rows(run.record, dataset.labels["train"])
        trained = slice_facts(dataset, "train", lender, report=report).iloc[rows]
        table = shortcuts(trained, train_labels[rows], predictions, facts, names)
    else:
        table = worst_slices(predictions, facts, names)
        members = (np.isin(range(len(facts)), some) for some in table["indices"])
        table = table.join(pd.DataFrame(_without_leaked(predictions, m, leaked) for m in members))
    return table.assign(indices=table["indices"].map(lambda some: images.rows[some].tolist()))
