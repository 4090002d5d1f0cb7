"""The splits that images already have: in stored datasets, and in runs."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from aoc_app.core.errors import UserError
from aoc_app.core.files import read_versioned
from aoc_app.core.paths import runs_dir
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.stored import store
from aoc_app.data.stored.info import StoredInfo
from aoc_app.data.stored.opening import open_stored, source_hashes

RUN_SPLITS = "splits.json"  # in a run's export, and in the folder of a run on stored data
_FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class RunSplits:
    """Each image's hash and label, by split. It holds no name and no pixel."""

    format_version: int = _FORMAT
    checksum: str
    size: int
    hashes: dict[str, list[str]]
    labels: dict[str, list[int]]

    def __post_init__(self) -> None:
        for split in SPLITS:
            if split not in self.hashes or len(self.hashes[split]) != len(
                self.labels.get(split, ())
            ):
                raise UserError(f"its {split} split lacks hashes or labels")


def splits_of(dataset: Dataset) -> RunSplits:
    return RunSplits(
        checksum=dataset.info.checksum,
        size=dataset.info.size,
        hashes={split: dataset.hashes(split) for split in SPLITS},
        labels={split: dataset.labels[split].tolist() for split in SPLITS},
    )


def splits_file(dataset: Dataset) -> dict[str, bytes]:
    """For a new run on stored data, so that it has its splits again after the data is lost."""
    stored = store.folder_of(dataset.info)
    return {RUN_SPLITS: msgspec.json.encode(splits_of(dataset))} if stored else {}


def read_run_splits(run_folder: Path) -> RunSplits | None:
    path = run_folder / RUN_SPLITS
    return read_versioned(path, RunSplits, _FORMAT) if path.exists() else None


def imported_splits() -> dict[Path, RunSplits]:
    found = {}
    for path in runs_dir().glob(f"*/*/{RUN_SPLITS}"):
        with suppress(UserError):
            found[path] = read_versioned(path, RunSplits, _FORMAT)
    return found


@dataclass(frozen=True)
class EarlierImport:
    name: str
    splits: dict[str, str]  # by the hash of an image's pixels, or of its file
    time: int
    size: int | None  # the size to hash pixels at, where files' hashes are not known
    shares: Mapping[str, float] = field(default_factory=dict)
    grouped_by: tuple[str, ...] | None = None


def _by_hash(hashes: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """A picture that was in training and in another split counts as trained on."""
    return {key: split for split in reversed(SPLITS) for key in hashes[split]}


def _of_dataset(folder: Path, found: StoredInfo) -> EarlierImport:
    dataset, time = open_stored(folder), (folder / store.DESCRIPTION).stat().st_mtime_ns
    splits = _by_hash({s: dataset.hashes(s) + source_hashes(dataset, s) for s in SPLITS})
    if "file_hash" in dataset.table("train"):
        return EarlierImport(found.info.name, splits, time, None, found.shares, found.grouped_by)
    return EarlierImport(found.info.name, splits, time, found.info.size, found.shares)


@dataclass(frozen=True)
class EarlierSplits:
    imports: Sequence[EarlierImport]

    @classmethod
    def on_this_machine(cls) -> "EarlierSplits":
        imports, stored = [], store.described()
        for folder, its in stored.items():
            # A revision has its base's splits, and an .npz file that came whole may be huge.
            if not its.base and (its.made_splits or not its.origin.lower().endswith(".npz")):
                with suppress(UserError, OSError):
                    imports.append(_of_dataset(folder, its))
        here = {its.info.checksum for its in stored.values()}
        runs = {r.checksum: (p, r) for p, r in imported_splits().items() if r.checksum not in here}
        for path, run in runs.values():
            name, time = path.parent.relative_to(runs_dir()).as_posix(), path.stat().st_mtime_ns
            imports.append(EarlierImport(f"the run {name}", _by_hash(run.hashes), time, run.size))
        return cls(imports)

    @property
    def sizes(self) -> set[int]:
        """Those at which an image has to be hashed, to be looked up."""
        return {one.size for one in self.imports if one.size}

    def look_up(
        self,
        hashes: Sequence[Sequence[str]],
        shares: Mapping[str, float],
        grouped_by: tuple[str, ...],
    ) -> tuple[list[str | None], EarlierImport | None]:
        """Each image's earlier split, by any of its hashes, and the import that counts most.

        That is the one with these settings, then the one with most images, then the latest."""

        def rank(one: EarlierImport) -> tuple[bool, bool, int, int]:
            count = sum(not one.splits.keys().isdisjoint(keys) for keys in hashes)
            alike = shares.items() <= one.shares.items()
            return alike, one.grouped_by in (None, grouped_by), count, one.time

        wanted = {key for keys in hashes for key in keys}
        ranked = sorted((one for one in self.imports if wanted & one.splits.keys()), key=rank)
        known = {
            key: (place, one.splits[key])
            for place, one in enumerate(ranked)
            for key in wanted & one.splits.keys()
        }
        found = ([known[key] for key in keys if key in known] for keys in hashes)
        splits = [max(its, key=lambda pair: pair[0])[1] if its else None for its in found]
        return splits, ranked[-1] if ranked else None
