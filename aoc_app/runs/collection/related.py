"""What makes two trainings the same, and so which runs are the seeds and folds of one setting."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import product

import numpy as np

from aoc_app.core.errors import UserError
from aoc_app.data.rows import unpack_rows
from aoc_app.runs.creating.request import Request
from aoc_app.runs.kind import kind_of
from aoc_app.runs.record import OUTCOME, Record
from aoc_app.runs.run import Run

_MOST_ROWS = 10**8
# These say where a model is trained and how it is scored, and not what it learns.
INCIDENTAL = frozenset({"requested_device", "skip_test", "keep_leaked"})
_LABELS = ("format_version", "plugin", "recipe", "ancestry", "created")


def _choices(record: Record) -> dict[str, object]:
    """Every field that was chosen, so a new one counts too. Data and runs go by their content."""
    data, recipe, painted = record.data, record.training, record.without_regions
    return {name: v for name, v in vars(record).items() if name not in (*_LABELS, *OUTCOME)} | {
        "data": (data.checksum, data.mirror, data.turn),
        "started_from": (record.ancestry and record.ancestry.digest) or record.started_from,
        "teachers": [teacher.digest for teacher in record.teachers],
        "without_regions": painted and (painted.regions, painted.digest),
        "training": replace(recipe, epochs=1, batch_size=2),
        "budget": (recipe.epochs, recipe.batch_size),
        "folds": record.fold and record.fold.count,
    }


def same_training(a: Record, b: Record, but: Iterable[str] = ()) -> bool:
    """Whether they differ in nothing but these: fields of the record, "budget" and "folds"."""
    ours, theirs = _choices(a), _choices(b)
    return all(ours[name] == theirs[name] for name in ours.keys() - but)


def repeats(a: Record, b: Record) -> bool:
    return same_training(a, b, but=INCIDENTAL)


# Folds differ a little in size, and so in their default budgets.
_AMONG_FOLDS = INCIDENTAL | {"fold", "train_counts", "budget"}


def _steps(record: Record) -> int:
    return record.steps_per_epoch * record.training.epochs


def _similar_budgets(a: Record, b: Record) -> bool:
    return max(_steps(a), _steps(b)) <= 2.2 * min(_steps(a), _steps(b))  # two folds halve it


def _budget_flags(record: Record) -> set[tuple[int | None, int | None]]:
    """Each pair of --epochs and --batch-size that gives its budget."""
    recipe, flags = record.training, set()
    side = kind_of(record).input_size
    for epochs, batch_size in product([recipe.epochs, None], [recipe.batch_size, None]):
        request = Request("", record.variant, record.recipe, epochs=epochs, batch_size=batch_size)
        with suppress(UserError):  # its plug-in may be absent
            usual = replace(request, steps=recipe.steps, optimizer=recipe.optimizer).training(
                sum(record.train_counts), side
            )
            if (usual.epochs, usual.batch_size) == (recipe.epochs, recipe.batch_size):
                flags.add((epochs, batch_size))
    return flags | {(recipe.epochs, recipe.batch_size)}


def _one_command(a: Record, b: Record) -> bool:
    """Whether one command would give both their budgets."""
    return a.training == b.training or not _budget_flags(a).isdisjoint(_budget_flags(b))


def are_siblings(a: Record, b: Record) -> bool:
    """Whether they differ in nothing but their seed or their fold."""
    if not kind_of(a).offers("training") or (a.seed, a.fold) == (b.seed, b.fold):
        return False
    free = _AMONG_FOLDS if a.fold else INCIDENTAL
    return same_training(a, b, but=free | {"seed"}) and _one_command(a, b)


def _whole_set(first: Run, folds: list[Run]) -> list[Run]:
    """`first` and the other folds of its set, if all are there and hold out different images."""
    own, found = first.record, {}
    for run in [*folds, first]:
        its = run.record
        if its.fold and same_training(its, own, but=_AMONG_FOLDS) and _one_command(its, own):
            found[its.fold.number] = run
    rows = [
        unpack_rows(fold.held_out, _MOST_ROWS)
        for run in found.values()
        if (fold := run.record.fold)
    ]
    apart = len(np.unique(held_out := np.concatenate(rows))) == len(held_out)
    whole = own.fold and own.fold.count == len(found)
    return [found[number] for number in sorted(found)] if whole and apart else []


def folds_of(run: Run, runs: Iterable[Run]) -> list[Run]:
    """A whole set of finished folds that were trained as this run was, if there is one."""
    own = run.record
    folds = [
        other
        for other in (runs if run.offers("training") else [])
        if (record := other.record).fold
        and record.finished
        and same_training(own, record, but=_AMONG_FOLDS | {"seed", "folds"})
        and (_one_command(own, record) if own.fold else _similar_budgets(own, record))
    ]
    sets = [_whole_set(first, folds) for first in folds]
    return max(sets, key=lambda found: (run in found, len(found)), default=[])
