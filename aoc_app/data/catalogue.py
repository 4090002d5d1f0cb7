"""The datasets that have names."""

import os
import re
import runpy
import tomllib
import zipfile
from dataclasses import dataclass, field, replace
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from aoc_app.core.errors import UserError
from aoc_app.core.paths import data_dir
from aoc_app.core.settings.data import SIZES, SPLITS, DataInfo
from aoc_app.data.dataset import Dataset, TrueParts
from aoc_app.data.formats.npz import file_md5
from aoc_app.data.phantoms import load_phantoms
from aoc_app.data.shapes.splits import load_shapes

PAPER = ("path", "derma", "oct", "pneumonia", "organa", "organc", "organs")
MEDMNIST_SIZES = (28, 64, 128, 224)
BUILT_IN = {"phantoms": load_phantoms, "shapes": load_shapes}  # each takes a size
# Slides and lesions have no up or left. In the Organ sets left and right are classes.
_TURNED = {"pathmnist", "dermamnist", "bloodmnist", "tissuemnist", "retinamnist"}
_MIRRORED = _TURNED | {"pneumoniamnist", "octmnist", "breastmnist"}
_MIRRORED |= {"fashion-mnist", "cifar10", "cifar100"}
ORDERED = {"retinamnist"}  # their classes are grades, from the lowest


class Offer(NamedTuple):
    """A group of classes that a user may mark as positive."""

    title: str
    classes: tuple[int, ...]
    note: str


POSITIVE = {
    "dermamnist": Offer(
        "malignant against benign",
        (0, 1, 4),
        "Melanoma, basal cell carcinoma and actinic keratoses. Counting the last is a choice: "
        "they are precancerous or in situ, and some studies count them as benign.",
    )
}


def partial_file(file: Path) -> Path:
    """What has arrived so far. The next download goes on from there."""
    return file.with_name(f"{file.name}.part")


@lru_cache(maxsize=32)
def _md5(path: Path, *stamps: int) -> str:
    return file_md5(path)


@dataclass(frozen=True)
class Entry:
    family: str  # the name without a size
    heading: str
    description: str
    licence: str
    class_names: tuple[str, ...]
    channels: int
    counts: dict[str, int]
    size: int = 28
    url: str | None = None  # None where it is built in
    md5: str | None = None
    # A classic dataset comes at one size, in several files. Its `url` is its home page.
    loader: str | None = None
    files: dict[str, str] = field(default_factory=dict)

    @property
    def one_size(self) -> bool:
        return self.loader is not None or self.family == "shapes"

    @property
    def usual(self) -> bool:
        """Whether this is the size that its plain name stands for."""
        return self.size == 28 or self.one_size

    @property
    def name(self) -> str:
        return self.family if self.usual else f"{self.family}_{self.size}"

    @property
    def title(self) -> str:
        return self.heading if self.usual else f"{self.heading}, {self.size} px"

    @property
    def mirror(self) -> bool:
        return self.family in _MIRRORED

    @property
    def turn(self) -> bool:
        return self.family in _TURNED

    @property
    def file(self) -> Path:
        return data_dir() / f"{self.name}.npz"

    @property
    def downloads(self) -> dict[Path, tuple[str, str | None]]:
        """Where each file belongs, with its address and its MD5."""
        if self.loader is None:
            return {self.file: (self.url, self.md5)} if self.url else {}
        folder = data_dir() / self.name
        return {folder / url.rpartition("/")[2]: (url, md5) for url, md5 in self.files.items()}

    @property
    def missing(self) -> list[Path]:
        """The files that are not here, or are cut short. An .npz file may be an unofficial one."""

        def is_whole(path: Path, md5: str | None) -> bool:
            if self.loader is None:
                return zipfile.is_zipfile(path) or not os.access(path, os.R_OK)
            return _md5(path, (status := path.stat()).st_size, status.st_mtime_ns) == md5

        found = self.downloads.items()
        return [path for path, (_, md5) in found if not (path.is_file() and is_whole(path, md5))]

    @property
    def present(self) -> bool:
        return not self.missing

    @property
    def absence(self) -> str:
        """Why it is not `present`."""
        if damaged := [path for path in self.missing if path.exists()]:
            return f"{damaged[0]} is not the published file: it is cut short or damaged."
        return f"{self.title} is not on this machine."

    @property
    def by_hand(self) -> str:
        return " ".join(
            f"Fetch {path.name} from {self.downloads[path][0]} and put it in {path.parent}."
            for path in self.missing
        )


_PHANTOMS = (
    "Six objects made of the same four parts: a ring, a bar and two discs. Only the arrangement "
    "tells them apart, which is the kind of task that capsules were designed for. Each lies at a "
    "random pose, in noise, and in some one part has faded away. They are generated from a seed."
)
_SHAPES = (
    "Six objects made of the same four parts: a triangle, a block, a flag and a drop. Each lies "
    "within 45° of upright, among up to three stray parts. Every part's true pose is known, so "
    "parts-caps and small-cnn can be taught the parts. The scenes are generated from a seed."
)


def _built_in(dataset: Dataset, description: str) -> Entry:
    info, counts = dataset.info, {split: len(dataset.labels[split]) for split in SPLITS}
    about = info.name.title(), description, "MIT", info.class_names
    return Entry(info.name, *about, info.channels, counts, info.size)


@cache
def all_entries() -> dict[str, Entry]:
    """Built-in sets, the paper's seven, MedMNIST's other single-label 2-D sets, the classics."""
    # Importing the package would load torch and scikit-learn. Its table needs neither.
    package = find_spec("medmnist")
    assert package and package.origin
    table = runpy.run_path(str(Path(package.origin).with_name("info.py")))["INFO"]
    entries = [_built_in(load_phantoms(), _PHANTOMS), _built_in(load_shapes(), _SHAPES)]
    for family in dict.fromkeys([*(f"{stem}mnist" for stem in PAPER), *table]):
        row = table[family]
        if family.endswith("3d") or "multi-label" in row["task"]:
            continue
        about = (
            row["python_class"],
            row["description"],
            row["license"],
            tuple(row["label"].values()),
        )
        for size in MEDMNIST_SIZES:
            end = "" if size == 28 else f"_{size}"
            entries.append(
                Entry(
                    family,
                    *about,
                    row["n_channels"],
                    row["n_samples"],
                    size,
                    row[f"url{end}"],
                    row[f"MD5{end}"],
                )
            )
    classics = tomllib.loads(Path(__file__).with_name("classic.toml").read_text(encoding="utf-8"))
    for family, row in classics.items():
        entries.append(Entry(family, **row | {"class_names": tuple(row["class_names"])}))
    return {entry.name: entry for entry in entries}


def catalogue() -> dict[str, Entry]:
    """Every dataset at its usual size, and the larger files that are on this machine."""
    return {name: e for name, e in all_entries().items() if e.usual or e.present}


def entry_of(source: str) -> Entry | None:
    """None for users' own data. Phantoms come at any size, as in `phantoms_64`."""
    sized = re.fullmatch(r"phantoms_(\d{2,3})", source)
    if sized and int(sized[1]) in SIZES:
        return replace(all_entries()["phantoms"], size=int(sized[1]))
    return all_entries().get(source)


@lru_cache(maxsize=3)
def generated(family: str, size: int) -> Dataset:
    return BUILT_IN[family](size)


def recorded_parts(info: DataInfo, split: str) -> TrueParts | None:
    """`Dataset.true_parts`, from what a run remembers of its data."""
    entry = entry_of(info.name) if info.official else None
    drawn = entry and entry.family in BUILT_IN
    return generated(entry.family, entry.size).true_parts(split) if entry and drawn else None


def labels_parts(info: DataInfo) -> bool:
    """Whether a detector can be taught its parts."""
    parts = recorded_parts(info, "val")
    return parts is not None and parts.scenes is not None


def find_entry(name: str, size: int | None = None) -> Entry:
    if (entry := entry_of(name.lower())) is None:
        names = ", ".join(catalogue())
        raise UserError(f"'{name}' is neither a file nor a dataset's name. The names are: {names}.")
    if entry.one_size and size not in (None, entry.size):
        raise UserError(f"{name} comes at {entry.size} pixels only, not {size}.")
    if size and (entry := entry_of(replace(entry, size=size).name)) is None:
        sizes = (
            f"{SIZES[0]} to {SIZES[-1]}"
            if "phantoms" in name.lower()
            else ", ".join(map(str, MEDMNIST_SIZES))
        )
        raise UserError(f"{name} does not come at {size} pixels. Its sizes are {sizes}.")
    return entry
