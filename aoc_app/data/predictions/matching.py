"""Gives each row of predictions its image."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from aoc_app.core.arrays import Logits
from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset, Place
from aoc_app.data.formats.tables import split_named, without_decimals
from aoc_app.data.own.files import PathIndex
from aoc_app.data.predictions.order import check_columns, check_labels, check_rows
from aoc_app.data.predictions.rows import KINDS, Numbers, Rows
from aoc_app.data.predictions.values import as_logits, kind_of

_EXAMPLES = 3


@dataclass
class MatchedPredictions:
    """By split, in the dataset's order of rows and classes."""

    kind: str  # what the file held
    columns: tuple[str, ...]  # each class's heading in the file; empty for one that had none
    logits: dict[str, Logits] = field(default_factory=dict)
    embeddings: dict[str, Numbers] = field(default_factory=dict)


def _split_of(rows: Rows, row: int, usual: str | None) -> str | None:
    if not rows.splits:
        return usual
    if split := split_named(rows.splits[row]):
        return split
    raise UserError(f"{rows.at(row)}: the split is '{rows.splits[row]}', not train, val or test.")


def _by_file(dataset: Dataset) -> Callable[[Rows, int, str | None], Place]:
    paths = PathIndex(places := dataset.places())

    def find(rows: Rows, row: int, split: str | None) -> Place:
        cell = rows.files[row]
        found = paths.find(cell) or paths.find(without_decimals(cell))
        if not found:
            raise UserError(f"{rows.at(row)}: {dataset.info.name} has no image '{cell}'.")
        within = [path for path in found if split in (None, places[path][0])]
        if not within:
            raise UserError(
                f"{rows.at(row)}: '{cell}' is in the {places[found[0]][0]} split of "
                f"{dataset.info.name}, not in {split}. Import the data with the model's own "
                "splits, or it may be scored on images that it was trained on."
            )
        if len(within) > 1:
            raise UserError(
                f"{rows.at(row)}: '{cell}' could be {within[0]} or {within[1]}. Give its folder."
            )
        return places[within[0]]

    return find


def _places(rows: Rows, dataset: Dataset, usual: str | None) -> list[Place]:
    splits = [_split_of(rows, row, usual) for row in range(len(rows.values))]
    if rows.files and dataset.files("train"):
        find = _by_file(dataset)
        return [find(rows, row, split) for row, split in enumerate(splits)]
    if not rows.indices and (rows.files or len(set(splits)) > 1):
        lacks = f"{dataset.info.name} has no file names" if rows.files else "It has no `file`"
        raise UserError(f"{rows.name} needs `split` and `index`. {lacks} to match rows by.")
    if not rows.indices and None in splits:
        raise UserError(
            f"{rows.name} has no line of headings with `file`, or with `split` and `index`. "
            "If its rows are one split's images in their order, give --split."
        )
    indices = rows.indices or list(map(str, range(len(splits))))
    places = []
    for row, split in enumerate(splits):
        if split is None:
            raise UserError(f"{rows.name} does not say its split. Add `split`, or give --split.")
        cell, count = without_decimals(indices[row]), len(dataset.labels[split])
        if not (cell.isdecimal() and len(cell) < 12 and int(cell) < count):
            raise UserError(
                f"{rows.at(row)}: the index is '{cell}', and {split} has rows 0 to {count - 1}."
            )
        places.append((split, int(cell)))
    return places


def _names(dataset: Dataset, split: str, indices: Iterable[int]) -> str:
    files = dataset.files(split)
    return ", ".join(files[index] if files else f"index {index}" for index in indices)


def match(
    parts: Sequence[Rows], dataset: Dataset, split: str | None = None, kind: str | None = None
) -> MatchedPredictions:
    """A split that has any row must have exactly one for each image. `split` is that of rows
    which name none, and `kind` says whether the values are probabilities or logits."""
    if split:
        check_name("split", split, SPLITS)
    if kind:
        check_name("kind of values", kind, KINDS)
    names, confirmed = dataset.info.class_names, False
    kinds = [kind_of(rows, kind, names) for rows in parts]
    logits = [as_logits(rows, its) for rows, its in zip(parts, kinds, strict=True)]
    sources: dict[str, dict[int, tuple[int, int]]] = defaultdict(dict)  # to a part and its row
    for part, rows in enumerate(parts):
        places = _places(rows, dataset, split)
        for row, (name, index) in enumerate(places):
            first_part, first_row = sources[name].setdefault(index, (part, row))
            if (first_part, first_row) != (part, row):
                raise UserError(
                    f"{rows.at(row)} repeats {parts[first_part].places[first_row]}: both are "
                    f"{_names(dataset, name, [index])} of the {name} split."
                )
        truth = np.array([dataset.labels[name][index] for name, index in places])
        confirmed |= check_labels(rows, truth, names)
    headings = dict(zip(parts[0].order, parts[0].headings, strict=True))
    found = MatchedPredictions(kinds[0], tuple(headings.get(c, "") for c in range(len(names))))
    for name in filter(sources.__contains__, SPLITS):
        count = len(dataset.labels[name])
        if missing := [index for index in range(count) if index not in sources[name]]:
            raise UserError(
                f"{parts[0].name} is missing {len(missing):,} of the {count:,} {name} images: "
                f"{_names(dataset, name, missing[:_EXAMPLES])}"
                f"{' and more' if len(missing) > _EXAMPLES else ''}. "
                "Give a split whole, or leave it out."
            )
        order = [sources[name][index] for index in range(count)]
        found.logits[name] = np.stack([logits[part][row] for part, row in order])
        vectors = [e[row] for part, row in order if (e := parts[part].embedding) is not None]
        earlier = [embeddings[0] for embeddings in found.embeddings.values()]
        if len(set(map(len, vectors + earlier))) > 1:
            raise UserError(f"{parts[0].name}: the embeddings differ in length between splits.")
        if len(vectors) == count:
            found.embeddings[name] = np.stack(vectors).astype(np.float32)
    numbered = [rows for rows in parts if not (rows.files and dataset.files("train"))]
    if unchecked := [rows for rows in numbered if not any(rows.labels)]:
        check_rows(unchecked[0], found.logits, dataset)
    if not parts[0].stated:
        check_columns(parts[0], found.logits, dataset, confirmed)
    return found
