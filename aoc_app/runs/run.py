"""A run on disk. What its logits come from is loaded on first use."""

from __future__ import annotations

import copy
import hashlib
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.paths import runs_dir, shipped_dir
from aoc_app.core.settings.data import DataInfo
from aoc_app.runs.kind import Kind, kind_of
from aoc_app.runs.record import RECORD, Record, read_record

if TYPE_CHECKING:
    import pandas as pd

    from aoc_app.data.dataset import Dataset
    from aoc_app.metrics import SplitScores
    from aoc_app.models.base import Classifier

WEIGHTS, HISTORY, METRICS = "model.safetensors", "history.csv", "metrics.json"
RESUME = "resume.safetensors"
START = "start.safetensors"  # the weights that an unfinished run began with, if not random
TAUGHT = "teachers.npz"  # an unfinished run's teachers' logits
COVERS = "covers.npz"  # where an unfinished run's training images are painted over
SEEN = "seen.npz"  # fingerprints of the images that it, and the runs behind it, were trained on
FAMILIAR = "familiar.npz"  # what its training images are like, on the whole


def new_model(record: Record) -> Classifier:
    return kind_of(record).new_model()


def recorded_dataset(data: DataInfo) -> Dataset:
    """The dataset that a record describes, found by its content."""
    from aoc_app.data.local.by_content import load_recorded

    return load_recorded(data)


@dataclass(frozen=True)
class Run:
    folder: Path
    record: Record
    keep_leaked: bool = field(default=False, compare=False)  # its scores include what it has seen

    def __repr__(self) -> str:
        return f"load_run({self.name!r})"

    def keeping_leaked(self, keep: bool = True) -> Run:
        """The same run, to be scored on whole splits. It shares whatever has been loaded."""
        if keep == self.keep_leaked:
            return self
        object.__setattr__(run := copy.copy(self), "keep_leaked", keep)
        return run

    @cached_property
    def name(self) -> str:
        """What `load_run` and the commands take: a listed name, or else the folder."""
        for root in (shipped_dir(), runs_dir()):
            if self.folder.is_relative_to(root):
                name = self.folder.relative_to(root).as_posix()
                if listed_folder(name) == self.folder:
                    return name
        return str(self.folder)

    @property
    def shipped(self) -> bool:
        return self.folder.is_relative_to(shipped_dir())

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.record.data.class_names

    @cached_property
    def kind(self) -> Kind:
        return kind_of(self.record)

    @property
    def splits(self) -> tuple[str, ...]:
        return self.kind.splits

    def offers(self, part: str, split: str | None = None) -> bool:
        return self.kind.offers(part, split)

    def lacks(self, part: str) -> Lacking:
        return self.kind.lacks(self, part)

    @cached_property
    def loaded(self) -> Any:
        return self.kind.load(self)

    def check(self) -> None:
        """Raises a UserError if what its logits come from cannot be used."""
        if not self.offers("predictions"):
            raise self.lacks("model")
        _ = self.loaded
        self.kind.check(self)

    @property
    def weights_file(self) -> Path:
        """Of its weights, or of what its kind has in their place."""
        return self.folder / self.kind.file

    @cached_property
    def weights(self) -> bytes:
        path = self.weights_file
        try:
            return path.read_bytes()
        except OSError as error:
            unfinished = "" if self.record.finished else " The run has not finished an epoch."
            raise UserError(f"{path} cannot be read: {error.strerror}.{unfinished}") from error

    @cached_property
    def digest(self) -> str:
        """Differs wherever two runs' models may answer differently."""
        return hashlib.sha256(self.kind.architecture.encode() + self.weights).hexdigest()

    @cached_property
    def code_digest(self) -> str | None:
        return self.kind.code_digest(self)

    @cached_property
    def model(self) -> Classifier:
        """The selected epoch's model, on the CPU and in evaluation mode."""
        return self.kind.model(self)

    def dataset(self, source: str | Path | None = None, scoring: str | None = None) -> Dataset:
        """The run's own dataset, or another that its model can take, which needs only the split
        `scoring` if that is given."""
        from aoc_app.data.loading import load, matched
        from aoc_app.data.own.importing import Options

        data = self.record.data
        options = Options(data.size, run=data, scoring=scoring)
        found = load(source, options) if source else recorded_dataset(data)
        return matched(found, data)

    def history(self) -> pd.DataFrame:
        """One row for each finished epoch."""
        import pandas as pd

        try:
            return pd.read_csv(self.folder / HISTORY, encoding="utf-8", dtype=float)
        except FileNotFoundError:
            return pd.DataFrame()
        except ValueError as error:
            raise UserError(f"{self.folder / HISTORY} is damaged: {error}.") from error

    def metrics(self) -> dict[str, SplitScores]:
        """The scores stored when training ended, by split."""
        from aoc_app.metrics import SplitScores

        try:
            content = (self.folder / METRICS).read_bytes()
            return msgspec.json.decode(content, type=dict[str, SplitScores])
        except FileNotFoundError:
            return {}
        except msgspec.DecodeError as error:
            raise UserError(f"{self.folder / METRICS} is damaged: {error}.") from error


def listed_folder(name: str) -> Path | None:
    """The folder of a name such as `phantoms/aoc-caps-tuned`."""
    for root in (shipped_dir(), runs_dir()):
        folder = (root / name).resolve()
        if folder.is_relative_to(root) and (folder / RECORD).is_file():
            return folder
    return None


def find_folder(run: str | Path) -> Path:
    """A run's folder, by its path or its listed name. Its record need not be readable."""
    path = Path(run).expanduser().resolve()
    folder = path if (path / RECORD).is_file() else listed_folder(str(run))
    if folder is None:
        cause = f"it holds no {RECORD}" if path.is_dir() else "`aoc-caps runs` lists them"
        raise UserError(f"'{run}' is not a run: {cause}.")
    return folder


def load_run(run: str | Path, keep_leaked: bool = False) -> Run:
    """A run by its folder or its listed name. With `keep_leaked`, its scores include the images
    that it has seen."""
    folder = find_folder(run)
    return Run(folder, read_record(folder), keep_leaked)
