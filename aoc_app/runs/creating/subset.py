"""Which of the training images a run learns from."""

from typing import NamedTuple

import numpy as np

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import class_number
from aoc_app.core.settings.flags import TrainConfig
from aoc_app.data.dataset import Dataset, training_rows
from aoc_app.data.rows import Rows, pack_rows, unpack_rows
from aoc_app.runs.creating.folds import make_fold
from aoc_app.runs.record import Fold, PassedOver
from aoc_app.runs.run import Run
from aoc_app.runs.seen import leaking_rows
from aoc_app.runs.trained_on import usable_rows


def _shares(entries: tuple[str, ...], names: tuple[str, ...]) -> dict[str, float]:
    shares = {}
    for entry in entries:
        name, _, share = entry.rpartition("=")
        try:
            kept = float(share)
        except ValueError:
            kept = 0
        if not name or not 0 < kept <= 1:
            raise UserError(
                f"--thin takes CLASS=SHARE with a share above 0 up to 1, not '{entry}'."
            )
        shares[names[class_number(name, names)]] = kept
    return shares


def _passed_over(dataset: Dataset) -> PassedOver | None:
    if not len(rows := leaking_rows(dataset)):
        return None
    labels = dataset.labels["train"]
    if len(lost := np.setdiff1d(labels, np.delete(labels, rows))):
        which = "" if len(rows) == len(labels) else f" of '{dataset.info.class_names[lost[0]]}'"
        raise UserError(
            f"No training image{which} is left: each shares a copy or a patient with a "
            "validation or test image. Split the images by patient, or train on the splits "
            "as they are with --keep-leaked."
        )
    return PassedOver(len(rows), pack_rows(rows))


def _fold(config: TrainConfig, dataset: Dataset, rows: Rows) -> Fold | None:
    if config.folds is None:
        if config.fold is not None:
            raise UserError("--fold needs --folds, the number of them.")
        return None
    if config.start_from or config.teacher or config.regions_from:
        raise UserError(
            "--folds takes no --start-from, --teacher or --regions-from: that run has seen every "
            "fold."
        )
    return make_fold(dataset, rows, 1 if config.fold is None else config.fold, config.folds)


class Subset(NamedTuple):
    """These fields of the record."""

    train_counts: tuple[int, ...]
    thinned: dict[str, float]
    passed_over: PassedOver | None
    fold: Fold | None


def training_subset(config: TrainConfig, dataset: Dataset, start: Run | None) -> Subset:
    """Leaking images are passed over, then classes are thinned, and then a fold is held out."""
    names, labels = dataset.info.class_names, dataset.labels["train"]
    shares = _shares(config.thin, names)
    if start and start.record.data.checksum == dataset.info.checksum:
        # Otherwise a remedy would get the credit for the images that had been left out.
        shares = start.record.thinned | shares
    thinned = {name: share for name, share in shares.items() if share < 1}
    passed_over = None if config.keep_leaked else _passed_over(dataset)
    usable = usable_rows(passed_over, labels)
    counts = zip(names, np.bincount(labels[usable], minlength=len(names)).tolist(), strict=True)
    kept = tuple(min(n, max(round(n * thinned.get(name, 1)), 1)) for name, n in counts)
    if fold := _fold(config, dataset, usable[training_rows(labels[usable], kept)]):
        held_out = labels[unpack_rows(fold.held_out, len(labels))]
        kept = tuple((kept - np.bincount(held_out, minlength=len(kept))).tolist())
    return Subset(kept, thinned, passed_over, fold)
