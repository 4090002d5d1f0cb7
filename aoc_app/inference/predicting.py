"""A run's answers for new images, which come as files, folders or archives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aoc_app.core.arrays import ClassNames, Logits, Pixels, PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.files import check_suffix, write_bytes
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import DataInfo
from aoc_app.core.spreadsheets import csv_text
from aoc_app.data.formats.dicom import is_dicom
from aoc_app.data.formats.images import SUFFIXES, decode, read_for_run
from aoc_app.data.own.files import File, clean_path, files_in, is_tar
from aoc_app.inference.familiar import familiar_to
from aoc_app.inference.new_metadata import Values, metadata_for
from aoc_app.metrics import softmax
from aoc_app.rules import AnyRule, SetRule
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.saved_rules import load_rule

if TYPE_CHECKING:
    import pandas as pd

    from aoc_app.runs.kind import Reader

Place = str | PathLike[str]
_BATCH, _MOST_NAMED = 192, 3


class Answers(list[dict[str, Any]]):
    """The objects of `aoc-caps predict --json`. `unread` says what is wrong with each image that
    has no answer, and `notes` what else a reader must know."""

    def __init__(self, class_names: ClassNames) -> None:
        self.class_names = class_names
        self.unread: list[str] = []
        self.notes: list[str] = []

    @property
    def familiar(self) -> list[dict[str, Any]]:
        return [answer for answer in self if not answer["unfamiliar"]]

    def counts(self) -> dict[str, int]:
        """Of each class, without the unfamiliar images."""
        found = Counter(answer["class"] for answer in self.familiar)
        return {name: found[name] for name in self.class_names}

    def table(self) -> pd.DataFrame:
        """A row an image, as `--out` writes it, with a column for each class's probability."""
        import pandas as pd

        table = pd.DataFrame(self)
        if "set" in table:
            table["set"] = table["set"].map("; ".join)
        each = pd.DataFrame(table.pop("probabilities").tolist(), columns=list(self.class_names))
        return table.join(each.add_prefix("p_"))


class _Images:
    """The images that some paths stand for. They are decoded a few at a time."""

    def __init__(self, paths: Sequence[Path], stack: ExitStack) -> None:
        self.files: list[File] = []
        self.unread: list[str] = []
        self.strays: list[str] = []
        self._named: dict[File, Path] = {}
        for path in paths:
            whole = clean_path(str(path))
            if path.is_dir() or is_tar(path) or path.suffix.lower() == ".zip":
                found = sorted(stack.enter_context(files_in(path)), key=lambda file: file.path)
                found = [replace(file, path=whole / file.path) for file in found]
                self.files += [file for file in found if file.is_image]
                self.strays += [str(file.path) for file in found if not file.is_image]
            else:
                self.files.append(file := File(path.parent, whole, 0, 0, path.read_bytes))
                self._named[file] = path

    def name(self, file: File) -> str:
        return str(self._named.get(file) or Path(file.path)).encode(errors="replace").decode()

    def _read(self, file: File, data: DataInfo) -> Pixels:
        if path := self._named.get(file):
            return read_for_run(path, data)
        scaling = asdict(data.scaling)
        return decode(file.read(), file.path, channels=data.channels, size=data.size, **scaling)

    def _set_aside(self, file: File, error: UserError) -> None:
        """A file that was asked for by name must be readable. One among a folder's need not be."""
        if file in self._named:
            raise error
        with suppress(UserError):
            # With no image's extension, it was only a guess that the file is a scanner's.
            if file.path.suffix.lower()[1:] not in SUFFIXES and not is_dicom(file.read()):
                self.strays.append(str(file.path))
                return
        self.unread.append(str(error))

    def batch(self, start: int, data: DataInfo) -> tuple[list[int], Reader]:
        """The places in `files` of those that can be read, and their reader."""
        found = {}
        for at, file in enumerate(self.files[start : start + _BATCH], start):
            try:
                found[at] = self._read(file, data)
            except UserError as error:
                self._set_aside(file, error)
        by_way = {(data.size, data.channels, data.scaling): list(found.values())}

        def read(other: DataInfo) -> PixelStack:
            if (way := (other.size, other.channels, other.scaling)) not in by_way:
                by_way[way] = [self._read(self.files[at], other) for at in found]
            return np.stack(by_way[way])

        return list(found), read

    @property
    def notes(self) -> list[str]:
        if not (count := len(self.strays)):
            return []
        more = f" and {count - _MOST_NAMED:,} more" if count > _MOST_NAMED else ""
        named = self.strays[:_MOST_NAMED]
        return [f"Passed over, since they are not images: {', '.join(named)}{more}."]


def _paths(images: Iterable[Place | Iterable[Place]]) -> list[Path]:
    given = [
        one
        for some in images
        for one in (some if isinstance(some, Iterable) and not isinstance(some, str) else [some])
    ]
    if not given or not all(isinstance(one, str | PathLike) for one in given):
        raise UserError("Give the paths of image files, folders or zips.")
    return [Path(one).expanduser() for one in given]


def _answers(
    logits: Logits, names: ClassNames, rule: AnyRule | None, unfamiliar: np.ndarray
) -> Iterator[dict[str, Any]]:
    more = {"unfamiliar": unfamiliar.tolist()} | (rule.answers(logits, names) if rule else {})
    if isinstance(rule, SetRule):
        more["doubtful"] = rule.doubtful(rule.decide(logits)).tolist()
    for i, row in enumerate(softmax(rule.apply(logits) if rule else logits)):
        yield {
            "predicted": int(row.argmax()),
            "class": names[row.argmax()],
            "probability": float(row.max()),
            "probabilities": row.tolist(),
        } | {key: values[i] for key, values in more.items()}


def predict(
    run: Run | Place,
    *images: Place | Iterable[Place],
    rule: str | None = None,
    out: Place | None = None,
    metadata: Place | None = None,
    value: Values = (),
    device: str = "auto",
    report: ProgressCallback | None = None,
) -> Answers:
    """Classifies image files, and all the images in folders and zips, under a saved rule if one
    is named. An image that is unlike the training images is marked `unfamiliar`.

    `out` is a CSV file for the answers. A run that was combined with columns needs them too:
    `metadata` is a table that names the files, and `value` holds for all, as in {"age": 61}."""
    run = run if isinstance(run, Run) else load_run(Path(run))
    saved, paths = load_rule(run, rule) if rule else None, _paths(images)
    sheet, out = (Path(place).expanduser() if place else None for place in (metadata, out))
    if out:
        check_suffix(out, ".csv", ".txt")
        if sheet and out.resolve() == sheet.resolve():
            raise UserError(f"--out would overwrite the metadata, {sheet}. Name another file.")
    if not run.offers("new images"):
        raise run.lacks("model")
    answers, familiar, data = Answers(run.class_names), familiar_to(run), run.record.data
    with ExitStack() as stack:
        found = _Images(paths, stack)
        table, notes = metadata_for(run, found.files, sheet, value)
        for start in range(0, len(found.files), _BATCH):
            rows, read = found.batch(start, data)
            if rows:
                logits = run.kind.predict(
                    run, read, table.iloc[rows].reset_index(drop=True), device
                )
                said = _answers(logits, run.class_names, saved, familiar.unfamiliar(read(data)))
                files = (found.name(found.files[row]) for row in rows)
                answers += [{"file": file} | one for file, one in zip(files, said, strict=True)]
            if report:
                report(min((start + _BATCH) / len(found.files), 1))
    answers.unread, answers.notes = found.unread, [*found.notes, *notes]
    if not answers:
        cause = f"There is no image that can be read in {', '.join(map(str, paths))}."
        raise UserError(" ".join([cause, *found.unread[:_MOST_NAMED], *found.notes]))
    if familiar.arrays is None:
        answers.notes.append(
            f"Only a blank picture can be called unfamiliar: the run's data, {data.name}, "
            "is not here, and the run holds no summary of it."
        )
    if out:
        write_bytes(out, csv_text(answers.table()).encode())
    return answers
