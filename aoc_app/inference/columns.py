"""What metadata says about the class: a log likelihood ratio, which is added to a run's logits.

A logistic regression gives log p(class | values) - log p(class). It has the log prior as a fixed
offset and no intercept, so a value that is missing, or was never seen, adds exactly nothing.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from jaxtyping import Float, Int
from scipy import optimize, special

from aoc_app.core.arrays import Groups, Labels, Logits
from aoc_app.core.errors import Lacking, UserError
from aoc_app.data.dataset import Dataset, content_hash
from aoc_app.data.formats.tables import as_number, class_key, heading_key, is_missing
from aoc_app.data.groups import dataset_state, image_groups
from aoc_app.data.metadata import is_dermamnist
from aoc_app.data.own.storing.splitter import linked
from aoc_app.data.rows import Rows
from aoc_app.runs.run import Run
from aoc_app.runs.seen import published_family
from aoc_app.runs.trained_on import trained_rows

# Below 1, since the image already tells part of what the metadata does.
WEIGHT = 0.6
_FOLDS, _KNOTS, _MOST_LEVELS = 10, 6, 100
_FEW_NUMBERS = 10  # distinct ones, which may be codes
_FEWEST_GROUPS = 3  # that share a value; with fewer it may be an id


def _key(cell: object) -> str | None:
    """Equal for 2, 2.0 and "2", and for "Male" and "male". None where it is missing."""
    text = "" if pd.isna(cell) else str(cell)
    if is_missing(text) or class_key(text) == "unknown":
        return None
    return class_key(text) if (number := as_number(text)) is None else repr(number)


def _level(key: str) -> str:
    """An export holds no value of the metadata."""
    return content_hash(key.encode())


@dataclass(frozen=True)
class Column:
    """Categories are one-hot, and a number is shared between the two knots beside it."""

    name: str
    levels: tuple[str, ...] = ()
    knots: tuple[float, ...] = ()

    @classmethod
    def of(cls, cells: pd.Series, groups: Groups) -> "Column":
        name = str(cells.name)
        if cells.dtype == float and cells.nunique() > _FEW_NUMBERS:
            knots = np.unique(cells.quantile(np.linspace(0, 1, _KNOTS)))
            return cls(name, knots=tuple(knots.tolist()))
        shared = pd.Series(groups).groupby(cells.map(_key).to_numpy()).nunique()
        common = shared[shared >= _FEWEST_GROUPS].nlargest(_MOST_LEVELS)
        return cls(name, tuple(map(_level, common.index)))

    @property
    def width(self) -> int:
        return len(self.levels) + len(self.knots)

    def features(self, cells: pd.Series) -> Float[np.ndarray, "image feature"]:
        codes, values = pd.factorize(cells, use_na_sentinel=False)
        keys = [_key(value) for value in values]
        if not self.knots:
            rows = [[bool(key) and _level(key or "") == one for one in self.levels] for key in keys]
            return np.array(rows, float).reshape(len(keys), self.width)[codes]
        numbers = np.array([as_number(key or "") for key in keys], float)
        # Far beyond all that were seen, a number is more likely a code, such as 999.
        low, high = self.knots[0], self.knots[-1]
        known = np.abs(numbers - (low + high) / 2) <= 1.5 * (high - low)
        shares = [np.interp(numbers, self.knots, one) for one in np.eye(self.width)]
        return np.where(known, shares, 0).T[codes]

    def unknown_values(self, cells: pd.Series) -> list[str]:
        """A sentence on those that add nothing though they are not missing, if there are any."""
        unknown = cells[~self.features(cells).any(1) & cells.map(_key).notna().to_numpy()]
        values = list(dict.fromkeys(map(str, unknown)))
        if self.knots and (words := [value for value in values if as_number(value) is None]):
            raise UserError(f"{self.name} must be a number or empty, not '{words[0]}'.")
        shown = ", ".join(f"'{value}'" for value in values[:3]) + ", …" * (len(values) > 3)
        return [f"The run has not seen {self.name} {shown}, which adds nothing."] * bool(values)


def _features(columns: Sequence[Column], table: pd.DataFrame) -> Float[np.ndarray, "image feature"]:
    return np.hstack([np.empty((len(table), 0)), *(c.features(table[c.name]) for c in columns)])


@dataclass(frozen=True)
class ColumnModel:
    columns: tuple[Column, ...]
    weights: list[list[float]]  # class, feature

    def evidence(self, table: pd.DataFrame) -> Logits:
        """What is added to the log-probabilities of each row's image."""
        return WEIGHT * _features(self.columns, table) @ np.array(self.weights).T


def fit(
    table: pd.DataFrame, labels: Labels, classes: int, groups: Groups | None = None
) -> ColumnModel:
    """Of all the table's columns together, with a standard normal prior on each weight."""
    groups = np.arange(len(table)) if groups is None else groups
    columns = tuple(Column.of(table[name], groups) for name in table)
    features, truth = _features(columns, table), np.eye(classes)[labels]
    log_prior, shape = np.log(truth.sum(0) + 0.5), (classes, features.shape[1])

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        weights = flat.reshape(shape)
        log_p = special.log_softmax(log_prior + features @ weights.T, 1)
        gradient = (np.exp(log_p) - truth).T @ features + weights
        return flat @ flat / 2 - (truth * log_p).sum(), gradient.ravel()

    weights = np.zeros(shape).ravel()
    if weights.size:
        weights = optimize.minimize(loss_and_gradient, weights, jac=True, method="L-BFGS-B").x
    return ColumnModel(columns, weights.reshape(shape).tolist())


@dataclass(frozen=True)
class FittedColumns:
    """Columns that the training images lack are fitted on the validation images. Each of those is
    then judged by a model that has seen neither it nor its patient."""

    on_training: ColumnModel
    on_validation: ColumnModel
    without_fold: tuple[ColumnModel, ...] = ()
    folds: tuple[int, ...] = ()  # of each validation image
    hashes: tuple[str, ...] = ()  # likewise
    of_dermamnist: bool = False  # every copy has its validation images in one order

    @property
    def columns(self) -> tuple[Column, ...]:
        return *self.on_training.columns, *self.on_validation.columns

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @property
    def cross_fitted(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.on_validation.columns)

    def fits(self, names: Sequence[str], classes: int) -> bool:
        """Whether its parts agree with these, and with each other. It may come from anyone."""
        models = self.on_training, self.on_validation, *self.without_fold
        return (
            sorted(self.names) == sorted(names)
            and len(self.folds) == len(self.hashes)
            and set(self.folds) <= set(range(len(self.without_fold)))
            and all(column.name in names for model in models for column in model.columns)
            and all(
                np.shape(model.weights) == (classes, sum(c.width for c in model.columns))
                for model in models
            )
        )

    def evidence(self, table: pd.DataFrame, hashes: Sequence[str] = ()) -> Logits:
        """`hashes` are those of the rows' images, by which the validation images are known."""
        found = self.on_validation.evidence(table)
        fold_of = dict(zip(self.hashes, self.folds, strict=True))
        folds = np.array([fold_of.get(key, -1) for key in hashes])
        for fold in np.unique(folds[folds >= 0]):
            found[folds == fold] = self.without_fold[fold].evidence(table[folds == fold])
        return self.on_training.evidence(table) + found

    def on_split(self, dataset: Dataset, split: str) -> Logits:
        table = dataset.table(split)
        headings = {heading_key(name): name for name in table} | {name: name for name in table}
        found = {
            c.name: headings.get(c.name) or headings.get(heading_key(c.name)) for c in self.columns
        }
        if absent := [name for name, heading in found.items() if heading is None]:
            raise Lacking(
                f"This run needs the metadata {' and '.join(absent)}, which {dataset.info.name} "
                "lacks. Give a table with --metadata; its cells may be empty."
            )
        table = table[list(found.values())].set_axis(list(found), axis=1)
        if self.of_dermamnist and is_dermamnist(dataset.info) and split == "val":
            return self.evidence(table, self.hashes)
        return self.evidence(table, dataset.hashes(split) if self.hashes else ())


def _groups(dataset: Dataset, split: str) -> Groups:
    """Patients, joined by the images that they share."""

    def link(split: str) -> Groups:
        keys = [dataset.hashes(split)]
        if (groups := image_groups(dataset, split)) is not None:
            keys.append([f"group {n}" for n in groups])
        return linked(zip(*keys, strict=True))

    return dataset.once(("linked groups", dataset_state(dataset)), split, link)


def _folds(groups: Groups) -> Int[np.ndarray, " image"]:
    """Not by class, so that an image's own label has no way into its evidence."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    return (np.random.RandomState(0).permutation(len(distinct)) % _FOLDS)[group_of]


def fitting_rows(run: Run, dataset: Dataset) -> Rows:
    """The training rows that the run has learned from."""
    labels, same = dataset.labels["train"], run.record.data.checksum == dataset.info.checksum
    return trained_rows(run.record, labels) if same else np.arange(len(labels))


def _training_lacks(dataset: Dataset, rows: Rows, name: str) -> bool:
    present = dataset.metadata("train")[name].iloc[rows].count()
    return bool(present < min(len(rows) / 10, dataset.metadata("val")[name].count()))


def _refusal(dataset: Dataset, rows: Rows, name: str) -> str | None:
    if name == "dx_type" and published_family(dataset.info) == "dermamnist":
        return "dx_type is recorded after the diagnosis, so it would give the answer away."
    split = "val" if _training_lacks(dataset, rows, name) else "train"
    chosen = rows if split == "train" else slice(None)
    groups = _groups(dataset, split)
    if Column.of(dataset.metadata(split)[name].iloc[chosen], groups[chosen]).width < 2:
        return (
            f"Nothing can be learned from {name}: it needs two values that are each shared by "
            f"{_FEWEST_GROUPS} or more patients or images."
        )
    return None


def usable_columns(run: Run, dataset: Dataset) -> list[str]:
    """Without ids, constants, and what is known to give the answer away."""
    rows = fitting_rows(run, dataset)
    return [name for name in dataset.metadata("val") if not _refusal(dataset, rows, name)]


def _heading(dataset: Dataset, rows: Rows, asked: str) -> str:
    known = list(dataset.metadata("val"))
    alike = [name for name in known if heading_key(name) == heading_key(asked)]
    if asked not in known and len(alike) != 1:
        has = f"It has: {', '.join(known)}." if known else "Import a table of it with --metadata."
        raise UserError(f"{dataset.info.name} has no metadata named '{asked}'. {has}")
    if refusal := _refusal(dataset, rows, name := asked if asked in known else alike[0]):
        raise UserError(refusal)
    return name


def fit_columns(run: Run, dataset: Dataset, names: Sequence[str]) -> FittedColumns:
    """What `combine RUN --column` adds. No test image is read."""
    rows, classes = fitting_rows(run, dataset), len(run.class_names)
    names = list(dict.fromkeys(_heading(dataset, rows, name) for name in names))
    held_out = [name for name in names if _training_lacks(dataset, rows, name)]

    def fitted(split: str, columns: list[str], chosen: np.ndarray) -> ColumnModel:
        groups = _groups(dataset, split)
        table = dataset.metadata(split)[columns].iloc[chosen]
        return fit(table, dataset.labels[split][chosen], classes, groups[chosen])

    folds = _folds(_groups(dataset, "val"))
    on_training = fitted("train", [name for name in names if name not in held_out], rows)
    on_validation = fitted("val", held_out, folds >= 0)
    if not held_out:
        return FittedColumns(on_training, on_validation)
    return FittedColumns(
        on_training,
        on_validation,
        tuple(fitted("val", held_out, folds != fold) for fold in range(_FOLDS)),
        tuple(folds.tolist()),
        tuple(dataset.hashes("val")),
        is_dermamnist(dataset.info),
    )
