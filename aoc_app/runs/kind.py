"""A kind of run: where its logits come from, and what else it offers.

Each kind is a file of `inference/kinds/`, named for the field of the record that only its runs
have. A run with no such field has weights. All other code asks what a run offers.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pkgutil import iter_modules, resolve_name
from typing import TYPE_CHECKING, Any, ClassVar

from aoc_app.core.errors import Lacking
from aoc_app.core.settings.data import SPLITS
from aoc_app.runs.record import Pretraining, Record

if TYPE_CHECKING:
    from collections.abc import Callable

    import numpy as np
    import pandas as pd

    from aoc_app.core.arrays import Logits, PixelStack
    from aoc_app.core.progress import ProgressCallback
    from aoc_app.core.settings.data import DataInfo
    from aoc_app.data.dataset import Dataset
    from aoc_app.models.base import Classifier
    from aoc_app.runs.run import Run

    # Some images, as a run on this data reads them.
    Reader = Callable[[DataInfo], PixelStack]

_PACKAGE = "aoc_app.inference.kinds"
# What a view may need of a run, in the words that say it is missing.
PARTS = {
    "model": "model",
    "features": "embeddings",
    "octaves": "high and low branches",
    "attention": "attention gates",
    "routing": "capsules",
    "activations": "capsule activations",
    "regions": "region capsules",
    "decoder": "decoder",
}


@dataclass(frozen=True)
class Kind:
    """A kind defines `file`, `load` and `logits`. The defaults suit one that has only logits."""

    record: Record
    file: ClassVar[str]  # in the run's folder: what its logits come from

    def load(self, run: Run) -> Any:
        """Reads `file`, once, for `run.loaded`. Raises a UserError if it cannot be used."""
        raise NotImplementedError

    def check(self, run: Run) -> None:
        """Raises a UserError if anything that `load` leaves for later cannot be used."""

    def logits(
        self, run: Run, dataset: Dataset, split: str, device: str, report: ProgressCallback | None
    ) -> Logits:
        raise NotImplementedError

    def offers(self, part: str, split: str | None = None) -> bool:
        """One of `PARTS`; "predictions"; "new images", if it can `predict`; "training", if it was
        trained by this program; or "pretraining", if that began from weights learned elsewhere."""
        return part == "predictions"

    def lacks(self, run: Run, part: str) -> Lacking:
        """Says that the run does not offer the part, and what would."""
        needed = "the model itself" if part == "model" else f"a model with {PARTS[part]}"
        return Lacking(f"This needs {needed}, and {run.name} holds only predictions.")

    def features(
        self, run: Run, dataset: Dataset, split: str, report: ProgressCallback | None
    ) -> np.ndarray:
        """An embedding of each image."""
        raise self.lacks(run, "features")

    def predict(self, run: Run, read: Reader, table: pd.DataFrame, device: str = "auto") -> Logits:
        """For images of no dataset. `table` has a row for each, and the columns `metadata`."""
        raise self.lacks(run, "model")

    @property
    def metadata(self) -> tuple[str, ...]:
        """The columns that it needs beside an image."""
        return ()

    def unknown_values(self, run: Run, table: pd.DataFrame) -> list[str]:
        """A sentence for each column that has values from which it has learned nothing."""
        return []

    def model(self, run: Run) -> Classifier:
        raise self.lacks(run, "model")

    def new_model(self) -> Classifier:
        """With random weights."""
        raise Lacking("This run has no model.")

    def code_digest(self, run: Run) -> str | None:
        """Of whatever else may change its answers while `file` stays the same."""
        return None

    @property
    def architecture(self) -> str:
        """With `file`, it makes the run's digest, which other runs record. It must not change."""
        return repr((self.record.variant, self.record.model))

    @property
    def splits(self) -> tuple[str, ...]:
        """Those that it has predictions for."""
        return SPLITS

    @property
    def input_size(self) -> int:
        """The side of the images that its network works on."""
        return self.record.data.size

    @property
    def pretraining(self) -> Pretraining | None:
        """Where its first weights came from, if it offers "pretraining"."""
        return None

    @property
    def settings(self) -> dict[str, object]:
        """How it was made, for a report."""
        return {}

    @property
    def notes(self) -> list[str]:
        """Sentences that go with its scores."""
        return []

    @property
    def counted_metadata(self) -> list[str]:
        """The columns whose evidence its logits hold, whether or not it can still ask for them."""
        return list(self.metadata)

    @property
    def extra_inputs(self) -> list[str]:
        """What it sees beside its dataset's images, which runs that it is compared with may not."""
        return []

    @property
    def notes_as_teacher(self) -> list[str]:
        """Sentences that go with its students' scores."""
        return []

    @property
    def changes(self) -> list[str]:
        """Phrases that tell its row of results from those of the usual runs of its variant."""
        return []


def extra_inputs_note(kind: Kind, name: str = "It") -> str:
    """Empty for a run that sees only its dataset's images."""
    if not kind.extra_inputs:
        return ""
    seen = ", and ".join(kind.extra_inputs)
    return f"{name} sees more than the {kind.record.data.size}-pixel images: {seen}."


@cache
def kind_names() -> list[str]:
    return [module.name for module in iter_modules(import_module(_PACKAGE).__path__)]


def find_kind(name: str) -> type[Kind]:
    return resolve_name(f"{_PACKAGE}.{name}:KIND")


def kind_of(record: Record) -> Kind:
    name = next((name for name in kind_names() if getattr(record, name, None)), "weights")
    return find_kind(name)(record)
