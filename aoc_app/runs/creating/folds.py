"""Cross-validation within the training split. Validation and test images belong to no fold."""

import warnings

import numpy as np

from aoc_app.core.arrays import Groups
from aoc_app.core.errors import UserError
from aoc_app.core.settings.flags import MOST_FOLDS
from aoc_app.data.catalogue import BUILT_IN
from aoc_app.data.copies import copy_groups
from aoc_app.data.dataset import Dataset
from aoc_app.data.groups import dataset_state, image_groups
from aoc_app.data.own.storing.splitter import linked
from aoc_app.data.rows import Rows, pack_rows
from aoc_app.runs.record import Fold, Record
from aoc_app.runs.seen import published_family, split_signatures
from aoc_app.runs.trained_on import held_out_rows, trained_rows

# A class may have fewer images than there are folds. Some folds then go without it.
warnings.filterwarnings("ignore", "The least populated class", module=r"sklearn\.")


def _inseparable(dataset: Dataset, rows: Rows) -> Groups | None:
    """A number that copies and the images of one patient share. None where there are neither."""

    def link(split: str) -> Groups | None:
        groups, keys = image_groups(dataset, split), [dataset.hashes(split)]
        if published_family(dataset.info) not in BUILT_IN:
            keys.append([f"copy {n}" for n in copy_groups(split_signatures(dataset, split))])
        if groups is not None:
            keys.append([f"group {n}" for n in groups])
        found = linked(zip(*keys, strict=True))
        # Where copies join nothing more, the folds are those that earlier versions made.
        before = len(found) if groups is None else len(np.unique(groups))
        return groups if len(np.unique(found)) == before else found

    found = dataset.once(("inseparable", dataset_state(dataset)), "train", link)
    return None if found is None else found[rows]


def make_fold(dataset: Dataset, rows: Rows, number: int, count: int) -> Fold:
    """Of these training rows, stratified by class, with each patient or lesion, and all copies of
    an image, in one fold. Every seed gets the same folds."""
    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold  # slow to import

    if not 2 <= count <= MOST_FOLDS:
        raise UserError(f"--folds must be from 2 to {MOST_FOLDS}, not {count}.")
    if not 1 <= number <= count:
        raise UserError(f"--fold must be from 1 to {count}, not {number}.")
    labels, groups = dataset.labels["train"][rows], _inseparable(dataset, rows)
    units = len(rows) if groups is None else len(np.unique(groups))
    if min(units, np.bincount(labels).max()) < count:
        raise UserError(f"{dataset.info.name} has too few images or groups for {count} folds.")
    kind = StratifiedKFold if groups is None else StratifiedGroupKFold
    folds = list(kind(count, shuffle=True, random_state=0).split(rows, labels, groups))
    if not all(len(held_out) for _, held_out in folds):
        raise UserError(f"{dataset.info.name} has too few groups for {count} folds.")
    return Fold(number, count, pack_rows(rows[folds[number - 1][1]]))


def out_of_fold_rows(record: Record, dataset: Dataset) -> Rows:
    """Those that a fold held out and has not seen. Earlier versions put copies on both sides."""
    labels = dataset.labels["train"]
    held_out = held_out_rows(record, labels)
    if (groups := _inseparable(dataset, np.arange(len(labels)))) is None:
        return held_out
    return held_out[~np.isin(groups[held_out], groups[trained_rows(record, labels)])]
