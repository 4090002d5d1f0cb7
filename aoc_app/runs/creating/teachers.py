"""Whether a run may teach another, and which of its images are the student's."""

from collections.abc import Callable, Hashable, Iterable

import numpy as np

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import matched
from aoc_app.runs.record import Teacher
from aoc_app.runs.run import Run
from aoc_app.runs.seen import (
    Fingerprints,
    UnknownTraining,
    keeps_official_split,
    leaked_images,
    passed_on,
)
from aoc_app.runs.trained_on import trained_rows

Keys = dict[str, list[Hashable]]  # by split, what each image is known by


def _keys(theirs: Dataset, ours: Dataset) -> tuple[Keys, Keys] | None:
    """Pixels where the images have one size. Otherwise file names, or else the order of rows."""

    def both(of: Callable[[Dataset, str], Iterable[Hashable]]) -> tuple[Keys, Keys]:
        return {s: list(of(theirs, s)) for s in SPLITS}, {s: list(of(ours, s)) for s in SPLITS}

    if theirs.info.checksum != ours.info.checksum:
        if theirs.info.size == ours.info.size:
            return both(Dataset.hashes)
        if theirs.files("train") and ours.files("train"):
            return both(lambda dataset, split: dataset.files(split) or [])
        if not all(np.array_equal(theirs.labels[s], ours.labels[s]) for s in SPLITS):
            return None
    return both(lambda dataset, split: ((split, i) for i in range(len(dataset.labels[split]))))


def sees_alike(teacher: Run, dataset: Dataset) -> bool:
    """Whether it can be asked about the student's own images."""
    data, ours = teacher.record.data, dataset.info
    return (data.size, data.channels) == (ours.size, ours.channels)


def as_taken_by(teacher: Run, dataset: Dataset) -> Dataset:
    """The student's images under the window or range that the teacher's model was trained with."""
    theirs, ours = teacher.record.data, dataset.info
    alike = (theirs.window, theirs.pixel_range) == (ours.window, ours.pixel_range)
    return dataset if alike or not teacher.offers("model") else matched(dataset, theirs)


def same_images(teacher: Run, dataset: Dataset) -> list[tuple[str, int]]:
    """Where each of the student's training images is in the teacher's data, which has them at
    another size."""
    keys = _keys(teacher.dataset(), dataset)
    places = (
        {key: (s, i) for s in teacher.splits for i, key in enumerate(keys[0][s])} if keys else {}
    )
    if not keys or not all(key in places for key in keys[1]["train"]):
        raise UserError(
            f"{teacher.name} takes other images than {dataset.info.name} has, and has no "
            "prediction for some of its training images. At another size, they are matched by "
            "file name, or by row where both datasets have the same labels."
        )
    return [places[key] for key in keys[1]["train"]]


def taught_images(teacher: Run, dataset: Dataset) -> Fingerprints:
    """What it passes on to a student on `dataset`. At another size, that includes the student's
    versions of the images that it was trained on."""
    found = passed_on(teacher, dataset.info, dataset)
    if sees_alike(teacher, dataset) or keeps_official_split(teacher.record.data, dataset.info):
        return found
    theirs = teacher.dataset()
    if keys := _keys(theirs, dataset):
        rows = trained_rows(teacher.record, theirs.labels["train"])
        trained = {keys[0]["train"][row] for row in rows}
        for split in SPLITS:
            same = np.flatnonzero([key in trained for key in keys[1][split]])
            found |= Fingerprints.of(dataset, split, same)
    return found


def _held_out_seen(teacher: Run, dataset: Dataset) -> dict[str, int]:
    """The student's val and test images that the teacher, or a run behind it, has seen. One that
    the student's own training split leaks is not the teacher's doing, and is left out of scores."""
    try:
        taught = taught_images(teacher, dataset)
    except UnknownTraining:
        raise UserError(
            f"The data of {teacher.name} is not here, so it may have been trained on validation "
            "or test images, and cannot be a teacher."
        ) from None
    counts = {}
    for split in ("val", "test"):
        if (seen := taught.marks(dataset, split)).any():
            counts[split] = int((seen & ~leaked_images(dataset, split)).sum())
    if (ancestry := teacher.record.ancestry) and not sees_alike(teacher, dataset):
        counts |= ancestry.trained_on or {}  # hashes do not carry over to another size
    return {split: count for split, count in counts.items() if count}


def as_teacher(
    run: Run, dataset: Dataset, train_counts: tuple[int, ...], keep_leaked: bool = False
) -> Teacher:
    """What a student on `dataset` records of it. Refuses a run that cannot teach there."""
    record = run.record
    if not record.finished:
        raise UserError(f"{run.name} has not finished, so it cannot be a teacher.")
    if run.class_names != dataset.info.class_names:
        raise UserError(f"The teacher {run.name} has other classes than {dataset.info.name}.")
    if not sees_alike(run, dataset):
        same_images(run, dataset)
    elif "train" not in run.splits:
        raise UserError(f"{run.name} has no predictions for the train split, so it cannot teach.")
    else:
        as_taken_by(run, dataset)  # a refusal should not wait for training
    if not keep_leaked and (seen := _held_out_seen(run, dataset)):
        counts = " and ".join(f"{count:,} {split}" for split, count in seen.items())
        raise UserError(
            f"{run.name} was trained on {counts} images of {dataset.info.name}. "
            "It would pass them on, so it cannot be a teacher without --keep-leaked."
        )
    notes = [*run.kind.notes_as_teacher]
    if record.data.size > dataset.info.size:
        notes.append(f"It saw the images at {record.data.size} pixels.")
    if sum(record.train_counts) > sum(train_counts):
        notes.append(f"It was trained on more images: {sum(record.train_counts):,}.")
    if record.teachers:
        notes.append("It had teachers of its own.")
    return Teacher(run.name, run.digest, " ".join(notes))
