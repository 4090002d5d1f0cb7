"""What a run has seen. Training, selection and scoring all ask here.

An image is seen if the run, or a run that it learned from, was trained on it, on a near copy of it,
or on its patient. Imported predictions are taken to have seen their whole training split.
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from pathlib import Path

import msgspec
import numpy as np
from jaxtyping import Bool

from aoc_app.core.errors import UserError
from aoc_app.core.files import npz_bytes, write_json
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.data import copies
from aoc_app.data.catalogue import BUILT_IN, entry_of
from aoc_app.data.copies import Signatures, match_signatures, signatures
from aoc_app.data.dataset import Dataset, content_hash
from aoc_app.data.formats.archives import open_archive
from aoc_app.data.groups import dataset_state, image_groups, patient_keys, shared_groups
from aoc_app.data.metadata import is_dermamnist
from aoc_app.data.rows import Rows
from aoc_app.data.stored import store
from aoc_app.data.stored.earlier import read_run_splits
from aoc_app.data.stored.opening import source_hashes
from aoc_app.runs.lineage import parent_of, teachers_of
from aoc_app.runs.migration import inherited_file, inherited_hashes
from aoc_app.runs.record import Record
from aoc_app.runs.run import SEEN, Run
from aoc_app.runs.trained_on import trained_rows

Marks = Bool[np.ndarray, " image"]


class UnknownTraining(UserError):
    """A run kept no fingerprints of its training images, and its data is not here."""


def split_signatures(dataset: Dataset, split: str) -> Signatures:
    return dataset.once("signatures", split, lambda name: signatures(dataset[name].images))


def _hashes(dataset: Dataset, split: str) -> list[set[str]]:
    """Of each image's pixels, and of its file, which is the same under any window or size."""
    pairs = zip(dataset.hashes(split), source_hashes(dataset, split), strict=True)
    return [{key for key in pair if isinstance(key, str) and key} for pair in pairs]


def _no_signatures() -> Signatures:
    return signatures(np.zeros((0, 28, 28, 1), np.uint8))


@dataclass(frozen=True, eq=False)
class Fingerprints:
    """Enough of some images to know them again in any dataset. It holds no name and no picture."""

    hashes: frozenset[str] = frozenset()
    patients: frozenset[str] = frozenset()
    signatures: Signatures = field(default_factory=_no_signatures)

    @classmethod
    def of(cls, dataset: Dataset, split: str, rows: Rows | slice = slice(None)) -> Fingerprints:
        hashes, patients = _hashes(dataset, split), patient_keys(dataset, split)
        chosen = np.arange(len(hashes))[rows]
        return cls(
            frozenset(key for row in chosen for key in hashes[row]),
            frozenset(key for row in chosen for key in patients[row]),
            split_signatures(dataset, split)[rows],
        )

    def __bool__(self) -> bool:
        return bool(self.hashes)

    def __or__(self, other: Fingerprints) -> Fingerprints:
        both = np.unique(np.concatenate([self.signatures, other.signatures]), axis=0)
        return Fingerprints(self.hashes | other.hashes, self.patients | other.patients, both)

    def _copies(self, dataset: Dataset, split: str) -> Marks:
        found = np.array([bool(keys & self.hashes) for keys in _hashes(dataset, split)], bool)
        if len(self.signatures) and not found.all():
            found |= match_signatures(self.signatures, split_signatures(dataset, split)).near
        return found

    def marks(self, dataset: Dataset, split: str) -> Marks:
        """The split's images that are among these, are near copies of them, or share a patient."""
        if not self or not len(dataset.labels[split]):
            return np.full(len(dataset.labels[split]), False)
        found = self._copies(dataset, split)
        if (groups := image_groups(dataset, split)) is not None:
            # The dataset may know the patients of these images, even where the run did not.
            known = [groups[found]]
            for other in SPLITS:
                if other != split and (theirs := image_groups(dataset, other)) is not None:
                    known.append(theirs[self._copies(dataset, other)])
            found = np.isin(groups, np.concatenate(known))
        return found | [not self.patients.isdisjoint(keys) for keys in patient_keys(dataset, split)]

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {
            f"{prefix}_hashes": np.array(sorted(self.hashes), "S"),
            f"{prefix}_patients": np.array(sorted(self.patients), "S"),
            f"{prefix}_signatures": self.signatures,
        }


def joined(parts: Iterable[Fingerprints]) -> Fingerprints:
    return reduce(or_, parts, Fingerprints())


def published_family(data: DataInfo) -> str | None:
    """Such as "dermamnist", for any size, copy or revision of it. None for users' own data."""
    if (folder := store.folder_of(data)) and (base := store.describe(folder).base):
        data = base
    if entry := entry_of(data.name if data.official else data.source):
        return entry.family
    return "dermamnist" if is_dermamnist(data) else None


def keeps_official_split(data: DataInfo, scored: DataInfo) -> bool:
    """Whether both are one published set, whose own leaks stay in so that figures compare."""
    family = published_family(scored)
    return family is not None and (
        data.checksum == scored.checksum or family == published_family(data)
    )


def leaked_images(dataset: Dataset, split: str) -> Marks:
    """Those that a run on the whole training split would have seen."""
    if split not in SPLITS and dataset.outside:
        return Fingerprints.of(dataset, "train").marks(dataset.outside, "test")
    if split != "train" and published_family(dataset.info) in BUILT_IN:  # each is drawn afresh
        return np.full(len(dataset.labels[split]), False)
    found = Fingerprints.of(dataset, "train").marks(dataset, split)
    if grouped := shared_groups(dataset, split):
        found[grouped[0]] = True
    return found


def published_leaks(dataset: Dataset, split: str) -> Rows:
    """The rows of `leaked_images`, kept on disk since a published set may be large."""
    rule = Path(__file__).read_bytes(), Path(copies.__file__).read_bytes()
    name = content_hash(repr((rule, dataset_state(dataset), split)).encode())
    path = runs_dir() / ".cache" / f"leaks-{name}.json"
    with suppress(OSError, msgspec.DecodeError):
        return np.array(msgspec.json.decode(path.read_bytes(), type=list[int]), int)
    rows = np.flatnonzero(leaked_images(dataset, split))
    with suppress(UserError):
        write_json(path, rows.tolist())
    return rows


def leaking_rows(dataset: Dataset) -> Rows:
    """The training images to pass over, so that the val and test splits stay whole and unseen."""
    if published_family(dataset.info):
        return np.empty(0, int)

    def find(split: str) -> Marks:
        return joined(Fingerprints.of(dataset, s) for s in ("val", "test")).marks(dataset, split)

    return np.flatnonzero(dataset.once(("leaking", dataset_state(dataset)), "train", find))


def _texts(array: np.ndarray) -> frozenset[str]:
    return frozenset(array.astype(str).tolist())


def _stored_fingerprints(run: Run, prefix: str) -> Fingerprints | None:
    if not (path := run.folder / SEEN).exists():
        return None
    with open_archive(path, ".npz") as archive:
        names = [f"{prefix}_{part}.npy" for part in ("hashes", "patients", "signatures")]
        if not set(names) <= set(archive.namelist()):
            return None
        hashes, patients, found = (np.load(io.BytesIO(archive.read(name))) for name in names)
        if found.shape[1:] != _no_signatures().shape[1:] or found.dtype != np.int8:
            raise UserError(f"{path} is damaged: its signatures have another shape.")
        return Fingerprints(_texts(hashes), _texts(patients), found)


def _training_fingerprints(record: Record, dataset: Dataset) -> Fingerprints:
    combined = record.combined or record.ensemble
    learned = record.started_from or record.teachers or combined or record.without_regions
    if learned and published_family(record.data):
        # Runs on one published set pass nothing on to each other, and may have seen all of it.
        return Fingerprints.of(dataset, "train")
    return Fingerprints.of(dataset, "train", trained_rows(record, dataset.labels["train"]))


def _patients_here(run: Run, stored: Fingerprints) -> Fingerprints:
    """The stored keys mean nothing in another runs folder, where its data has keys of its own."""
    found = set[str]()
    with suppress(UserError):
        dataset = run.dataset()
        for split in SPLITS:
            images = zip(source_hashes(dataset, split), patient_keys(dataset, split), strict=True)
            found.update(*(keys for source, keys in images if source in stored.hashes))
    return Fingerprints(patients=frozenset(found))


def own_fingerprints(run: Run, at_hand: Dataset | None = None) -> Fingerprints:
    """Of its own training images: from its data where that is `at_hand`, or else from its folder,
    which may hold only hashes, or nothing."""
    record = run.record
    if at_hand and at_hand.info.checksum == record.data.checksum:
        return _training_fingerprints(record, at_hand) | (
            _stored_fingerprints(run, "own") or Fingerprints()
        )
    if stored := _stored_fingerprints(run, "own"):
        return stored | _patients_here(run, stored) if stored.patients else stored
    with suppress(UserError):
        if (dataset := run.dataset()).info.checksum == record.data.checksum:
            return _training_fingerprints(record, dataset)
    if splits := read_run_splits(run.folder):
        rows = trained_rows(record, np.array(splits.labels["train"]))
        return Fingerprints(frozenset(splits.hashes["train"][row] for row in rows))
    with suppress(UserError):
        if keeps_official_split(record.data, (dataset := run.dataset()).info):
            return Fingerprints.of(dataset, "train")  # another copy of the published set
    raise UnknownTraining(
        f"The data of {run.name}, {record.data.name}, is not here, so there is no telling whether "
        "it was trained on these images. Import that data again, or go on with --keep-leaked."
    )


def inherited_fingerprints(run: Run) -> Fingerprints:
    """Of the runs that it continues or was taught by."""
    if (stored := _stored_fingerprints(run, "inherited")) is not None:
        return stored
    found = Fingerprints(inherited_hashes(run.folder))
    for earlier in filter(None, [parent_of(run), *teachers_of(run.record)]):
        with suppress(UnknownTraining):
            found |= passed_on(earlier, run.record.data)
    return found


def passed_on(run: Run, data: DataInfo, at_hand: Dataset | None = None) -> Fingerprints:
    """What it has seen that counts against a score on `data`, its own or that of a run which
    learns from it."""
    if keeps_official_split(run.record.data, data):
        return inherited_fingerprints(run)
    return own_fingerprints(run, at_hand) | inherited_fingerprints(run)


def seen_files(record: Record, dataset: Dataset, inherited: Fingerprints) -> dict[str, bytes]:
    """For a new run's folder. They are copies, since data and runs may be deleted."""
    # Patients' keys mean nothing on another machine, so those patients' images are kept too.
    for split in ("val", "test") if inherited.patients else ():
        hashes = np.array(dataset.hashes(split))[inherited.marks(dataset, split)]
        inherited |= Fingerprints(frozenset(hashes.tolist()))
    arrays = inherited.arrays("inherited")
    if not published_family(dataset.info):
        arrays |= _training_fingerprints(record, dataset).arrays("own")
    elif not (inherited or record.started_from or record.teachers):
        return {}
    return {SEEN: npz_bytes(arrays)} | (inherited_file(inherited.hashes) if inherited else {})
