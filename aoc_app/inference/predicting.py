"""A run's answers for new images, which come as files, folders or archives."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from aoc_app.core.arrays import ClassNames, Logits, Pixels, PixelStack
from aoc_app.core.devices import pick_device
from aoc_app.core.errors import UserError
from aoc_app.core.files import check_suffix, write_bytes
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings import DataInfo
from aoc_app.core.spreadsheets import csv_text
from aoc_app.data.dataset import chunks_of
from aoc_app.data.formats.dicom import is_dicom
from aoc_app.data.formats.images import SUFFIXES, decode, read_for_run
from aoc_app.data.own.files import File, clean_path, files_in, is_tar
from aoc_app.inference.familiar import familiar_to
from aoc_app.metrics import softmax
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.saved_rules import load_rule

if TYPE_CHECKING:
    import pandas as pd

Place = str | PathLike[str]
_MOST_NAMED = 3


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

    def _read(self, file: File, data: DataInfo) -> Pixels | None:
        """A file that was asked for by name must be readable. One among a folder's need not be."""
        if path := self._named.get(file):
            return read_for_run(path, data)
        content = b""
        try:
            content, scaling = file.read(), asdict(data.scaling)
            return decode(content, file.path, channels=data.channels, size=data.size, **scaling)
        except UserError as error:
            # With no extension, it was only a guess that the file is a scanner's.
            if file.path.suffix.lower()[1:] in SUFFIXES or not content or is_dicom(content):
                self.unread.append(str(error))
            else:
                self.strays.append(str(file.path))
            return None

    def batches(
        self, data: DataInfo, report: ProgressCallback | None
    ) -> Iterator[tuple[list[File], PixelStack]]:
        for rows in chunks_of((len(self.files), data.size, data.size, data.channels)):
            read = [(file, self._read(file, data)) for file in self.files[rows]]
            if good := {file: pixels for file, pixels in read if pixels is not None}:
                yield list(good), np.stack(list(good.values()))
            if report:
                report(min(rows.stop / len(self.files), 1))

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


def _classify(
    run: Run, images: _Images, device: str, report: ProgressCallback | None
) -> Iterator[tuple[list[File], PixelStack, Logits]]:
    model = None
    for files, pixels in images.batches(run.record.data, report):
        # Late, so that a wrong file is refused without waiting for torch.
        from aoc_app.inference.logits import logits_at_once, logits_of, on_device

        model = on_device(run.model, pick_device(device)) if model is None else model
        is_all = len(files) == len(images.files)
        yield files, pixels, (logits_at_once if is_all else logits_of)(model, pixels)


def predict(
    run: Run | Place,
    *images: Place | Iterable[Place],
    rule: str | None = None,
    out: Place | None = None,
    device: str = "auto",
    report: ProgressCallback | None = None,
) -> Answers:
    """Classifies image files, and all the images in folders and zips, under a saved rule if one
    is named. An image that is unlike the training images is marked `unfamiliar`.

    `out` is a CSV file for the answers."""
    run = run if isinstance(run, Run) else load_run(Path(run))
    saved, paths = load_rule(run, rule) if rule else None, _paths(images)
    if out:
        check_suffix(Path(out), ".csv", ".txt")
    if not run.offers("model"):
        raise run.lacks("model")
    answers, familiar = Answers(run.class_names), familiar_to(run)
    with ExitStack() as stack:
        found = _Images(paths, stack)
        for files, pixels, logits in _classify(run, found, device, report):
            more = {"unfamiliar": familiar.unfamiliar(pixels).tolist()}
            more |= saved.answers(logits, run.class_names) if saved else {}
            answers += [
                {
                    "file": found.name(files[i]),
                    "predicted": int(row.argmax()),
                    "class": run.class_names[row.argmax()],
                    "probability": float(row.max()),
                    "probabilities": row.tolist(),
                }
                | {key: values[i] for key, values in more.items()}
                for i, row in enumerate(softmax(saved.apply(logits) if saved else logits))
            ]
    answers.unread, answers.notes = found.unread, found.notes
    if not answers:
        cause = f"There is no image that can be read in {', '.join(map(str, paths))}."
        raise UserError(" ".join([cause, *found.unread[:_MOST_NAMED], *found.notes]))
    if familiar.arrays is None:
        answers.notes.append(
            f"Only a blank picture can be called unfamiliar: the run's data, {run.record.data.name}"
            ", is not here, and the run holds no summary of it."
        )
    if out:
        write_bytes(Path(out).expanduser(), csv_text(answers.table()).encode())
    return answers
