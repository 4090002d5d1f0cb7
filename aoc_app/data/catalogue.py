"""The datasets that have names, and loading one by name or by path."""

import runpy
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

from aoc_app.core.errors import UserError
from aoc_app.core.paths import data_dir
from aoc_app.core.settings import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.npz import read_npz
from aoc_app.data.phantoms import load_phantoms

PAPER = ("path", "derma", "oct", "pneumonia", "organa", "organc", "organs")
# Slides and lesions have no up or left. In the Organ sets left and right are classes.
_TURNED = {"pathmnist", "dermamnist", "bloodmnist", "tissuemnist", "retinamnist"}
_MIRRORED = _TURNED | {"pneumoniamnist", "octmnist", "breastmnist"}


class MissingDataset(UserError):
    """A dataset of the catalogue that has not been downloaded."""


@dataclass(frozen=True)
class Entry:
    name: str
    title: str
    description: str
    licence: str
    class_names: tuple[str, ...]
    channels: int
    counts: dict[str, int]
    url: str | None = None  # None where it is built in
    md5: str | None = None

    @property
    def file(self) -> Path:
        return data_dir() / f"{self.name}.npz"

    @property
    def present(self) -> bool:
        return self.url is None or self.file.is_file()

    @property
    def by_hand(self) -> str:
        return f"Fetch {self.file.name} from {self.url} and put it in {self.file.parent}."


def _phantoms() -> Entry:
    dataset = load_phantoms()
    description = (
        "Six objects made of the same four parts: a ring, a bar and two discs. Only the "
        "arrangement tells them apart, which is the kind of task that capsules were designed for. "
        "Each lies at a random pose, in noise. They are generated from a seed."
    )
    counts = {split: len(dataset.labels[split]) for split in SPLITS}
    return Entry("phantoms", "Phantoms", description, "MIT", dataset.info.class_names, 1, counts)


@cache
def catalogue() -> dict[str, Entry]:
    """Phantoms, the paper's seven, then MedMNIST's other single-label 2-D datasets."""
    # Importing the package would load torch and scikit-learn. Its table needs neither.
    package = find_spec("medmnist")
    assert package and package.origin
    table = runpy.run_path(str(Path(package.origin).with_name("info.py")))["INFO"]
    entries = {"phantoms": _phantoms()}
    for name in dict.fromkeys([*(f"{stem}mnist" for stem in PAPER), *table]):
        row = table[name]
        if not name.endswith("3d") and "multi-label" not in row["task"]:
            entries[name] = Entry(
                name=name,
                title=row["python_class"],
                description=row["description"],
                licence=row["license"],
                class_names=tuple(row["label"].values()),
                channels=row["n_channels"],
                counts=row["n_samples"],
                url=row["url"],
                md5=row["MD5"],
            )
    return entries


def find_entry(name: str) -> Entry:
    if name.lower() not in catalogue():
        raise UserError(
            f"'{name}' is neither a file nor a dataset's name. "
            f"The names are: {', '.join(catalogue())}."
        )
    return catalogue()[name.lower()]


def title_of(name: str) -> str:
    return catalogue()[name].title if name in catalogue() else name


def _as_entry(dataset: Dataset, entry: Entry) -> Dataset:
    found = dataset.info
    if len(found.class_names) > len(entry.class_names) or found.channels != entry.channels:
        raise UserError(
            f"{found.source} is not {entry.title}: it has {len(found.class_names)} classes and "
            f"{found.channels} channels, not {len(entry.class_names)} and {entry.channels}."
        )
    info = replace(
        found,
        name=entry.name,
        source=entry.name if Path(found.source) == entry.file else found.source,
        class_names=entry.class_names,
        official=found.checksum == entry.md5,
        mirror=entry.name in _MIRRORED,
        turn=entry.name in _TURNED,
    )
    return replace(dataset, info=info)


@lru_cache(maxsize=4)
def _read(path: Path, stamp: tuple[int, int], name: str | None) -> Dataset:
    """`stamp` is there so that a changed file is read again."""
    dataset = read_npz(path)
    # An official file is known by its checksum, wherever it lies.
    known = [e for e in catalogue().values() if e.name == name or e.md5 == dataset.info.checksum]
    return _as_entry(dataset, known[0]) if known else dataset


_built_in = cache(load_phantoms)


def load_dataset(source: str | Path) -> Dataset:
    """A dataset by its name in the catalogue, or from an .npz file in MedMNIST's layout."""
    path, name = Path(source).expanduser().resolve(), None
    if str(source).lower() in catalogue() or not (path.exists() or path.suffix):
        entry = find_entry(str(source))
        if entry.url is None:
            return _built_in()
        if not entry.present:
            raise MissingDataset(
                f"{entry.title} is not on this machine. "
                f"Run `aoc-caps download {entry.name}`. Offline: {entry.by_hand}"
            )
        path, name = entry.file, entry.name
    if not path.exists():
        raise UserError(f"There is no file {path}.")
    status = path.stat()
    return _read(path, (status.st_mtime_ns, status.st_size), name)
