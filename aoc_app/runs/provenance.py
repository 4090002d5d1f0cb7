"""What a reader must know about a run's training before trusting or comparing its scores."""

from contextlib import suppress
from dataclasses import dataclass

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.catalogue import entry_of
from aoc_app.runs.anonymous import short_name
from aoc_app.runs.budget import ENOUGH_STEPS
from aoc_app.runs.kind import kind_of
from aoc_app.runs.record import Ancestry, Record
from aoc_app.runs.run import Run

# The checksum of the DermaMNIST that was rebuilt from HAM10000 for the shipped runs.
RECONSTRUCTION = "a93acf9e98d86a65db58ef9d1033ccd0"


@dataclass(frozen=True)
class Provenance:
    steps: int  # those really taken, including the steps of the runs that it continues
    earlier_steps: int | None  # of the runs that it continues; None where they have gone
    notes: tuple[str, ...]  # whole sentences of plain text, which hold no path

    @property
    def text(self) -> str:
        return " ".join(self.notes)


def is_catalogue_data(data: DataInfo) -> bool:
    """False for users' own data, even where its file is named like a published dataset."""
    return data.official or entry_of(data.source) is not None


def dataset_label(data: DataInfo) -> str:
    """The catalogue's name, or else one that neither it nor other data of the user's has."""
    return data.name if is_catalogue_data(data) else f"{data.name} (own data {data.checksum[:6]})"


def thinning_text(record: Record) -> str:
    return ", ".join(f"{name} to {100 * share:g}%" for name, share in record.thinned.items())


def _data_notes(record: Record) -> list[str]:
    kind = kind_of(record)
    data, notes = record.data, [*kind.notes]
    # What an outside model was trained on is not known.
    made, word = ("Trained on", "on") if kind.offers("training") else ("Predictions for", "for")
    if data.checksum == RECONSTRUCTION:
        notes.append(f"{made} a reconstruction of DermaMNIST, not {word} the official file.")
    elif not data.official and (entry := entry_of(data.source)):
        notes.append(f"{made} an unofficial copy of {entry.title}.")
    for teacher in record.teachers:
        notes.append(
            f"Taught by {short_name(teacher.name)}{': ' + teacher.note if teacher.note else '.'}"
        )
    if fold := record.fold:
        notes.append(f"Trained without fold {fold.number} of {fold.count} of the training images.")
    if record.training.oversample:
        notes.append(f"Drawn more often in training: {', '.join(record.training.oversample)}.")
    if without := record.without_regions:
        notes.append(
            f"Trained with region {' and '.join(map(str, without.regions))} of "
            f"{short_name(without.name)} painted over, and pasted on images of every class."
        )
    if record.thinned:
        notes.append(f"Training images thinned: {thinning_text(record)}.")
    return notes + data.test_changes


def _finished_epochs(run: Run) -> int:
    if run.record.finished:
        return run.record.training.epochs
    with suppress(UserError):
        return len(run.history())
    return 0


def as_ancestry(run: Run) -> Ancestry:
    """What a run that continues this one records of it."""
    before = run.record.ancestry or Ancestry(0)
    steps = before.steps + _finished_epochs(run) * run.record.steps_per_epoch
    return Ancestry(steps, tuple(dict.fromkeys([*before.notes, *_data_notes(run.record)])))


def trained_on_notes(ancestry: Ancestry) -> list[str]:
    if ancestry.trained_on is None:
        return ["The earlier run's data was not here, so it may have included these test images."]
    return [
        f"The earlier run was trained on {count:,} of this run's {split} images."
        for split, count in ancestry.trained_on.items()
    ]


def provenance(run: Run) -> Provenance:
    record, epochs = run.record, _finished_epochs(run)
    steps, notes = epochs * record.steps_per_epoch, _data_notes(record)
    if not run.offers("training"):
        return Provenance(0, None, tuple(notes))
    if not record.finished:
        notes.append(f"Unfinished: {epochs} of {record.training.epochs} epochs.")
    earlier_steps: int | None = 0
    if record.started_from and (ancestry := record.ancestry):
        name, earlier_steps = short_name(record.started_from), ancestry.steps
        notes.append(f"Continues {name}: {steps:,} steps after its {ancestry.steps:,}.")
        notes += [f"In the earlier run: {note}" for note in ancestry.notes if note not in notes]
        notes += trained_on_notes(ancestry)
        steps += ancestry.steps
    elif record.started_from:
        name, earlier_steps = short_name(record.started_from), None
        notes.append(f"Continues {name}, which is not here, so its steps are not counted.")
    from_random = earlier_steps is not None and not run.offers("pretraining")
    if record.finished and from_random and steps < ENOUGH_STEPS:
        notes.append(f"Undertrained: {steps} of the {ENOUGH_STEPS} or more steps a model needs.")
    return Provenance(steps, earlier_steps, tuple(notes))
