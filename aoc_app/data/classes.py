"""Matches the classes of outside data to those of a run."""

import re

import numpy as np
from jaxtyping import Int

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.catalogue import all_entries
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.tables import class_key


def renumbering(dataset: Dataset, wanted: DataInfo) -> Int[np.ndarray, " class"]:
    """The run's number for each class. An .npz file may know its classes by number only. Those fit
    classes that are named by numbers, and a published set's, whose numbers everyone shares."""
    found, names = dataset.info, wanted.class_names
    numbers = {f"class {int(name)}": i for i, name in enumerate(names) if name.isdecimal()}
    if any(entry.class_names == names for entry in all_entries().values()):
        numbers = {f"class {i}": i for i in range(len(names))}
    numbers |= {class_key(name): i for i, name in enumerate(names)}
    used = np.unique(np.concatenate(list(dataset.labels.values())))
    unknown = [
        name for name in (found.class_names[c] for c in used) if class_key(name) not in numbers
    ]
    if (
        unknown
        and re.fullmatch(r"class \d+", unknown[0])
        and not {"class 0", "class 1"} & set(numbers)
    ):
        raise UserError(
            f"{found.name} numbers its classes, and the run names them: {', '.join(names)}. "
            "Add the array class_names to the .npz file, with the name of label 0 first."
        )
    if unknown:
        raise UserError(
            f"{found.name} has the class '{unknown[0]}', which the run does not know. "
            f"It knows: {', '.join(names)}."
        )
    return np.array([numbers.get(class_key(name), 0) for name in found.class_names])
