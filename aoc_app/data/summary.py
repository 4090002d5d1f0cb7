"""What was understood of a stored dataset, for reading before any training."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.tables import class_key
from aoc_app.data.groups import shared_groups
from aoc_app.data.privacy import private_hidden
from aoc_app.data.stored import store

# With fewer images, a recall of 0.8 has a 95% interval wider than 0.5 to 0.95.
FEW = 10
_MOST_NAMED = 8


def summary(dataset: Dataset) -> str:
    folder, info = Path(dataset.info.source), dataset.info
    found = store.describe(folder)
    counts = ", ".join(f"{len(dataset.labels[split]):,} {split}" for split in SPLITS)
    reading = found.reading.replace(f"the table {found.origin}", "a table")
    start = f"{found.origin} was read as {reading}"
    if found.base:
        start = f"{info.name} is {found.origin} with {reading}"
    parts = [
        f"{info.name if private_hidden() else start}: {len(info.class_names)} classes of "
        f"{info.size}×{info.size} {'colour' if info.channels == 3 else 'grey'} images; {counts}."
    ]
    if found.made_splits:
        way = "by class and group" if found.grouped_by else "by class"
        parts.append(f"Made here, {way}: {', '.join(found.made_splits)}.")
    if found.grouped_by:
        parts.append(f"Groups come from {' and '.join(found.grouped_by)}.")
    if found.metadata and not private_hidden():
        parts.append(f"Metadata: {', '.join(found.metadata)}.")
    if found.masks:
        parts.append(f"{found.masks:,} images have a mask.")
    parts += info.test_changes
    if info.pixel_range:
        parts.append(
            "Pixel values from {:g} to {:g} run from black to white.".format(*info.pixel_range)
        )
    if info.window:
        parts.append("All slices get one window: --window {:g},{:g}.".format(*info.window))
    if info.background:
        parts.append(f"What is transparent is {'white' if info.background == 255 else 'grey'}.")
    return " ".join(parts)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def _untrained(dataset: Dataset) -> list[str]:
    names, train = dataset.info.class_names, dataset.counts("train")
    held = dataset.counts("val") + dataset.counts("test")
    if not (absent := [names[c] for c in np.flatnonzero((train == 0) & (held > 0))]):
        return []
    subject = "1 class has" if len(absent) == 1 else f"{len(absent)} classes have"
    text = f"{subject} no training image, and can never be predicted: {_listed(absent)}."
    pairs = [
        (name, other)
        for name in absent
        for other in (names[c] for c in np.flatnonzero(train))
        if class_key(name) in class_key(other) or class_key(other) in class_key(name)
    ]
    if pairs:
        text += " If '{}' is '{}', give them one name.".format(*pairs[0])
    return [text]


def two_label_warnings(dataset: Dataset) -> list[str]:
    """An .npz file with all its splits keeps every row, since others know them by number."""
    if dataset.info.official or "file" in dataset.table("train"):
        return []
    rows = [
        (key, label, f"{split} image {index}")
        for split in SPLITS
        for index, (key, label) in enumerate(
            zip(dataset.hashes(split), dataset.labels[split], strict=True)
        )
    ]
    table = pd.DataFrame(rows, columns=["hash", "label", "name"]).drop_duplicates(["hash", "label"])
    names = table[table.duplicated("hash", keep=False)].groupby("hash", sort=False)["name"]
    return [
        f"Pictures with two labels, which are kept: {names.ngroups:,}. "
        f"For example: {' and '.join(example[:2])}."
        for _, example in islice(names, 1)
    ]


def warnings_about(dataset: Dataset) -> list[str]:
    """What would make scores on it misleading, and what its reading noted."""
    notices = store.describe(Path(dataset.info.source)).notices
    notices = () if private_hidden() else notices
    if not len(dataset.labels["train"]) or Path(dataset.info.source).name.startswith("."):
        return list(notices)  # it is only scored
    found, names = _untrained(dataset) + two_label_warnings(dataset), dataset.info.class_names
    fewest = np.minimum(dataset.counts("val"), dataset.counts("test"))
    rare = np.flatnonzero((fewest < FEW) & (dataset.counts("train") > 0))
    if len(rare):
        found.append(
            f"Too few images to measure well, with under {FEW} in val or test: "
            f"{_listed([f'{names[c]} ({fewest[c]})' for c in rare])}."
        )
    for split in ("val", "test"):
        if (shared := shared_groups(dataset, split)) and len(shared[0]):
            found.append(
                f"The splits that were given overlap: {len(shared[0]):,} of the "
                f"{len(dataset.labels[split]):,} {split} images share a patient or group with "
                "training. Training passes over those patients' images."
            )
    return [*found, *notices]
