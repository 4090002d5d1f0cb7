"""One run's logits for the images of another's dataset, which may have another size."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import numpy as np
from PIL import Image

from aoc_app.core.arrays import ClassNames, Logits
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset, Place, thumbnails
from aoc_app.data.formats.tables import class_key
from aoc_app.data.loading import at_size, matched
from aoc_app.data.stored.opening import source_hashes
from aoc_app.inference.splits import split_logits
from aoc_app.runs.run import Run

_COMPARED = 200  # images


def class_order(run: Run, names: ClassNames) -> list[int]:
    """The run's number for each of these classes."""
    if run.class_names == names:
        return list(range(len(names)))
    own, wanted = list(map(class_key, run.class_names)), list(map(class_key, names))
    if sorted(own) != sorted(wanted):
        raise UserError(f"{run.name} has other classes than {', '.join(names)}.")
    return [own.index(name) for name in wanted]


def _look_alike(ours: Dataset, split: str, theirs: Dataset, places: list[Place]) -> bool:
    """Whether the paired images are more alike than each is to the next pair's. Names and rows may
    agree by chance."""

    def outline(image: np.ndarray) -> np.ndarray:
        grey = Image.fromarray(thumbnails(image[None], 28)[0].mean(-1))
        return np.asarray(grey.resize((14, 14), Image.Resampling.BOX)).ravel()

    rows = np.unique(np.linspace(0, len(places) - 1, _COMPARED).astype(int))
    a = np.stack([outline(ours[split].images[row]) for row in rows])
    b = np.stack([outline(theirs[places[row][0]].images[places[row][1]]) for row in rows])
    paired, shifted = (np.abs(a - other).mean(1) for other in (b, np.roll(b, 1, 0)))
    return bool((paired <= shifted).mean() >= 0.8)


def _names(dataset: Dataset, split: str) -> list[str]:
    return list(dataset.table(split).get("file", ()))


def _places(ours: Dataset, split: str, theirs: Dataset) -> list[Place] | None:
    """Where `theirs` has the split's images: by their files' content, or names, or else by row."""
    count = len(ours.labels[split])

    def by(keys: Callable[[Dataset, str], list[str]]) -> list[Place]:
        places = {key: (s, row) for s in SPLITS for row, key in enumerate(keys(theirs, s))}
        return [places[key] for key in keys(ours, split) if key in places]

    if len(found := by(source_hashes)) == count:
        return found
    rows = [(split, row) for row in range(len(theirs.labels.get(split, ())))]
    whole = (places for places in (by(_names), rows) if len(places) == count)
    return next((places for places in whole if _look_alike(ours, split, theirs, places)), None)


def own_places(member: Run, dataset: Dataset, split: str) -> tuple[Dataset, list[Place]] | None:
    """The member's own dataset, and where it has each image of the split, if it has them all."""
    with suppress(UserError):
        if (places := _places(dataset, split, theirs := member.dataset())) is not None:
            return theirs, places
    return None


def _as_taken_by(member: Run, dataset: Dataset) -> Dataset:
    data, name = member.record.data, dataset.info.name
    if dataset.info.size != data.size:
        try:
            dataset = at_size(dataset, data.size, hidden=True)
        except UserError as error:
            raise Lacking(
                f"{member.name} takes images of {data.size} pixels, and its own data does not hold "
                f"those of {name}, or is not here. {error}"
            ) from error
    if not member.offers("new images"):  # its predictions are found by the images' hashes
        return dataset
    return matched(dataset, replace(data, class_names=dataset.info.class_names))


def member_logits(
    member: Run,
    dataset: Dataset,
    split: str,
    device: str = "auto",
    report: ProgressCallback | None = None,
    names: ClassNames | None = None,
) -> Logits:
    """In the order of the dataset's rows, and of its classes or `names`. At another size the images
    are found in the member's own data, or else are read again from their originals."""
    order = class_order(member, names or dataset.info.class_names)
    if member.record.data.size != dataset.info.size and (own := own_places(member, dataset, split)):
        theirs, places = own
        logits = {s: split_logits(member, theirs, s, device, report) for s in dict(places)}
        return np.reshape([logits[s][row] for s, row in places], (-1, len(order)))[:, order]
    if split not in SPLITS and dataset.outside and member.record.data.size != dataset.info.size:
        return member_logits(member, dataset.outside, "test", device, report, names)
    return split_logits(member, _as_taken_by(member, dataset), split, device, report)[:, order]


def check_member(member: Run, dataset: Dataset) -> None:
    """Raises a UserError if it cannot be combined with a run on `dataset`. No network is run."""
    if not member.record.finished:
        raise UserError(f"{member.name} has not finished, so it cannot be combined.")
    if not member.offers("predictions"):
        raise member.lacks("model")
    class_order(member, dataset.info.class_names)
    if member.record.data.size == dataset.info.size or not own_places(member, dataset, "val"):
        _as_taken_by(member, dataset)
