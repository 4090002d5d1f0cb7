"""The mean of other runs' log-probabilities, plus what metadata says. It holds a copy of each run,
so it outlives them. Unlike a combined network, it asks each of them for its logits."""

from __future__ import annotations

import io
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import msgspec
import numpy as np
import pandas as pd
from scipy import special

from aoc_app.core.arrays import Logits
from aoc_app.core.checks import listed
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.files import npz_bytes
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.archives import open_archive
from aoc_app.inference.columns import FittedColumns
from aoc_app.inference.members import class_order, member_logits
from aoc_app.runs.kind import PARTS, Kind, extra_inputs_note, kind_of
from aoc_app.runs.record import RECORD, Ensemble, Member
from aoc_app.runs.run import Run

if TYPE_CHECKING:
    from aoc_app.runs.kind import Reader


@dataclass(frozen=True, repr=False)
class HeldRun(Run):
    """A run that has no folder of its own."""

    title: str = ""
    content: bytes = b""  # of its kind's file
    notes: tuple[str, ...] = ()
    # By the hash of each image at its holder's size, so that no other data is needed for these.
    known: dict[str, np.ndarray] = field(default_factory=dict, compare=False)

    @property
    def name(self) -> str:
        return self.title

    @property
    def weights(self) -> bytes:
        return self.content

    @property
    def member(self) -> Member:
        return Member(self.title, self.notes, self.record)


@dataclass(frozen=True)
class Contents:
    members: list[HeldRun]
    columns: FittedColumns | None = None

    def as_file(self) -> bytes:
        arrays = {"columns": np.frombuffer(msgspec.json.encode(self.columns), np.uint8)}
        for at, member in enumerate(self.members):
            arrays[f"{at}_file"] = np.frombuffer(member.content, np.uint8)
            arrays[f"{at}_hashes"] = np.array(list(member.known), "S")
            arrays[f"{at}_logits"] = np.array(list(member.known.values()))
        return npz_bytes(arrays)


def _with_own_table(run: Run, dataset: Dataset) -> Dataset:
    """A report asks about the run's own data with its metadata taken out."""
    with suppress(UserError):
        if (own := run.dataset()).info == dataset.info:
            return own
    return dataset


def _joined(logits: list[Logits], evidence: Logits | float) -> Logits:
    mean = np.mean([special.log_softmax(np.asarray(one, float), 1) for one in logits], 0)
    return (mean + evidence).astype(np.float32)  # float64 would pass for imported probabilities


class EnsembleOfRuns(Kind):
    file = "members.npz"

    @property
    def _how(self) -> Ensemble:
        assert self.record.ensemble
        return self.record.ensemble

    @property
    def _kinds(self) -> list[Kind]:
        return [kind_of(member.record) for member in self._how.members]

    def offers(self, part: str, split: str | None = None) -> bool:
        return part in ("predictions", "new images") and all(k.offers(part) for k in self._kinds)

    def lacks(self, run: Run, part: str) -> Lacking:
        for member, kind in zip(self._how.members, self._kinds, strict=True):
            if part == "model" and not kind.offers("new images"):
                return kind.lacks(HeldRun(run.folder, member.record, title=member.name), part)
        also = " and metadata" if self.metadata else ""
        missing = "network" if part in ("model", "training") else PARTS[part]
        return Lacking(f"{run.name} combines other runs{also}, and has no {missing} of its own.")

    def load(self, run: Run) -> Contents:
        (file := io.BytesIO(run.weights)).name = str(run.weights_file)
        with open_archive(file, ".npz"):
            arrays = dict(np.load(io.BytesIO(run.weights)))
        classes, members = len(run.class_names), []
        try:
            for at, one in enumerate(self._how.members):
                hashes = arrays[f"{at}_hashes"].astype(str).tolist()
                logits = arrays[f"{at}_logits"].astype(float).reshape(len(hashes), classes)
                held = one.name, arrays[f"{at}_file"].tobytes(), one.notes
                known = dict(zip(hashes, logits, strict=True))
                members.append(HeldRun(run.folder, one.record, False, *held, known))
                class_order(members[-1], run.class_names)
            columns = msgspec.json.decode(arrays["columns"].tobytes(), type=FittedColumns | None)
            if not (columns.fits(self._how.columns, classes) if columns else not self._how.columns):
                raise ValueError
        except (KeyError, ValueError, msgspec.DecodeError) as error:
            raise UserError(f"{file.name} does not fit the run that {RECORD} describes.") from error
        return Contents(members, columns)

    def check(self, run: Run) -> None:
        for member in run.loaded.members:
            member.check()

    def logits(
        self, run: Run, dataset: Dataset, split: str, device: str, report: ProgressCallback | None
    ) -> Logits:
        members, columns = run.loaded.members, run.loaded.columns
        if not set(self.metadata) <= set(dataset.table(split)):
            dataset = _with_own_table(run, dataset)
        evidence = columns.on_split(dataset, split) if columns else 0

        def of_member(at: int, member: HeldRun) -> Logits:
            hashes = dataset.hashes(split) if member.known else []
            if hashes and all(key in member.known for key in hashes):
                return np.stack([member.known[key] for key in hashes])
            share = report and (lambda done: report((at + done) / len(members)))
            return member_logits(member, dataset, split, device, share, run.class_names)

        return _joined([of_member(*pair) for pair in enumerate(members)], evidence)

    def predict(self, run: Run, read: Reader, table: pd.DataFrame, device: str = "auto") -> Logits:
        members, columns = run.loaded.members, run.loaded.columns
        each = [
            one.kind.predict(one, read, table, device)[:, class_order(one, run.class_names)]
            for one in members
        ]
        return _joined(each, columns.evidence(table) if columns else 0)

    @property
    def metadata(self) -> tuple[str, ...]:
        theirs = [name for kind in self._kinds for name in kind.metadata]
        return tuple(dict.fromkeys([*self._how.columns, *theirs]))

    def unknown_values(self, run: Run, table: pd.DataFrame) -> list[str]:
        found = [text for m in run.loaded.members for text in m.kind.unknown_values(m, table)]
        for column in run.loaded.columns.columns if run.loaded.columns else ():
            found += column.unknown_values(table[column.name])
        return list(dict.fromkeys(found))

    def code_digest(self, run: Run) -> str | None:
        return "".join(member.code_digest or "" for member in run.loaded.members) or None

    @property
    def architecture(self) -> str:
        return repr([kind.architecture for kind in self._kinds])

    @property
    def splits(self) -> tuple[str, ...]:
        return tuple(s for s in SPLITS if all(s in kind.splits for kind in self._kinds))

    @property
    def settings(self) -> dict[str, object]:
        return {"made from": self.notes[0]}

    @property
    def counted_metadata(self) -> list[str]:
        return [*self.metadata, *(name for kind in self._kinds for name in kind.counted_metadata)]

    @property
    def extra_inputs(self) -> list[str]:
        sizes = sorted({member.record.data.size for member in self._how.members})
        found = [f"the images at {size} pixels" for size in sizes if size > self.record.data.size]
        if self._how.columns:
            found.append(f"the metadata {listed(self._how.columns)}")
        return list(dict.fromkeys([*found, *(one for k in self._kinds for one in k.extra_inputs)]))

    @property
    def _more_than_the_images(self) -> list[str]:
        how, notes = self._how, []
        if len(self.extra_inputs) > bool(how.columns):  # the first note names its own columns
            notes.append(extra_inputs_note(self))
        if how.cross_fitted:
            notes.append(
                f"The training images have no {listed(how.cross_fitted)}, so that was fitted on "
                "the validation images, whose scores are cross-fitted."
            )
        return notes

    @property
    def notes(self) -> list[str]:
        how = self._how
        names = listed([member.name for member in how.members])
        made = f"the mean of {names}" if len(how.members) > 1 else names
        if how.columns:
            made += f", with the metadata {listed(how.columns)}"
        theirs = [f"In {one.name}: {note}" for one in how.members for note in one.notes]
        first = f"Combined with no training: {made}."
        return [first, *self._more_than_the_images, *dict.fromkeys(theirs)]

    @property
    def notes_as_teacher(self) -> list[str]:
        theirs = [note for kind in self._kinds for note in kind.notes_as_teacher]
        return list(dict.fromkeys([self.notes[0], *self._more_than_the_images, *theirs]))


KIND = EnsembleOfRuns
