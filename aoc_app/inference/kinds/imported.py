"""A run that holds an outside model's predictions in place of weights."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import pandas as pd

from aoc_app.core.access import require_writable
from aoc_app.core.arrays import Logits
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.files import check_name, npz_bytes
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.settings.recipes import Recipe
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.archives import open_archive
from aoc_app.data.formats.tables import read_file
from aoc_app.data.loading import load_dataset
from aoc_app.data.metadata import is_dermamnist
from aoc_app.data.predictions.matching import match
from aoc_app.data.predictions.reading import read_arrays, read_frame, read_matrix, read_predictions
from aoc_app.data.predictions.rows import Order, Rows, stated_order
from aoc_app.models.variant import PREDICTIONS
from aoc_app.runs.creating.drafts import store_finished
from aoc_app.runs.creating.folders import folder_name
from aoc_app.runs.creating.request import now
from aoc_app.runs.kind import Kind, extra_inputs_note
from aoc_app.runs.record import RECORD, Imported, Record
from aoc_app.runs.run import Run
from aoc_app.runs.scored import first_scores

Source: TypeAlias = str | Path | BinaryIO | pd.DataFrame | np.ndarray | Mapping[str, Any]


class ImportedPredictions(Kind):
    file = "predictions.npz"

    @property
    def _imported(self) -> Imported:
        assert self.record.imported
        return self.record.imported

    @property
    def splits(self) -> tuple[str, ...]:
        return self._imported.splits

    def offers(self, part: str, split: str | None = None) -> bool:
        held = {"predictions": self.splits, "features": self._imported.embedded}.get(part, ())
        return split in held if split else bool(held)

    def lacks(self, run: Run, part: str) -> Lacking:
        if part != "features":
            return super().lacks(run, part)
        return Lacking(
            f"This needs embeddings, which {run.name} does not have. Import its predictions "
            "again with the columns e0, e1 and so on, or an array `embeddings`."
        )

    def load(self, run: Run) -> dict[str, np.ndarray]:
        """`val_logits`, `val_hashes`, `val_embeddings`, and so on."""
        (file := io.BytesIO(run.weights)).name = str(run.weights_file)
        with open_archive(file, ".npz"):
            arrays = dict(np.load(io.BytesIO(run.weights)))
        for split in self.splits:
            rows = arrays.get(f"{split}_hashes", np.empty(0)).size
            embedding = arrays.get(f"{split}_embeddings", np.empty(0))
            logits = arrays.get(f"{split}_logits", np.empty(0))
            fits = logits.shape == (rows, len(run.class_names)) and logits.dtype.kind == "f"
            if not fits or (self.offers("features", split) and embedding.shape[:-1] != (rows,)):
                raise UserError(f"{file.name} does not fit the run that {RECORD} describes.")
        return arrays

    def logits(self, run: Run, dataset: Dataset, split: str, *_: object) -> Logits:
        rows = _stored_rows(run, dataset, split, "logits", self.splits)
        # Earlier versions stored float32, in which `log_odds` would not know logs of probabilities.
        return np.asarray(rows, float if self._imported.values == "probabilities" else None)

    def features(self, run: Run, dataset: Dataset, split: str, *_: object) -> np.ndarray:
        if not self.offers("features"):
            raise self.lacks(run, "features")
        return _stored_rows(run, dataset, split, "embeddings", self._imported.embedded)

    @property
    def columns(self) -> dict[str, str]:
        """The heading that each class had in the file."""
        return dict(zip(self.record.data.class_names, self._imported.columns, strict=False))

    @property
    def how_read(self) -> str:
        """What the values were taken to be, and which column became which class."""
        pairs = [f"{heading} → {name}" for name, heading in self.columns.items() if heading]
        columns = f" Columns: {'; '.join(pairs)}." if pairs else ""
        return f"The values were read as {self._imported.values}.{columns}"

    @property
    def settings(self) -> dict[str, object]:
        return {"imported": self.how_read, "splits": ", ".join(self.splits)}

    @property
    def notes(self) -> list[str]:
        outside = [] if self.extra_inputs else ["An outside model's predictions."]
        return [*outside, *self.notes_as_teacher]

    @property
    def counted_metadata(self) -> list[str]:
        return list(self._imported.metadata)

    @property
    def extra_inputs(self) -> list[str]:
        return list(self._imported.extra_inputs)

    @property
    def notes_as_teacher(self) -> list[str]:
        return list(filter(None, [extra_inputs_note(self), self._imported.note]))


KIND = ImportedPredictions


def _stored_rows(
    run: Run, dataset: Dataset, split: str, what: str, held: tuple[str, ...]
) -> np.ndarray:
    """The run's "logits" or "embeddings", which it has for the splits `held`. The dataset is its
    own, or another that holds the same images, such as a revision."""
    own, arrays = run.record.data, run.loaded
    # Every copy of DermaMNIST has its val and test images in one order.
    alike = is_dermamnist(own) and is_dermamnist(dataset.info) and split != "train"
    if own.checksum == dataset.info.checksum or (alike and own.size == dataset.info.size):
        if split not in held:
            raise Lacking(
                f"This needs {'predictions' if what == 'logits' else what} for the {split} split, "
                f"and {run.name} has them for {' and '.join(held)} only."
            )
        if len(rows := arrays[f"{split}_{what}"]) == len(dataset.labels[split]):
            return rows
    hashes = np.concatenate([arrays[f"{part}_hashes"] for part in held]).astype(str)
    row_of = {key: row for row, key in enumerate(hashes.tolist())}
    wanted = dataset.hashes(split)
    if missing := sum(key not in row_of for key in wanted):
        raise Lacking(
            f"{run.name} holds predictions, not a model, and has none for {missing:,} of the "
            f"{len(wanted):,} {split} images of {dataset.info.name}."
        )
    rows = np.concatenate([arrays[f"{part}_{what}"] for part in held])
    return rows[[row_of[key] for key in wanted]]


def _read(source: Source, dataset: Dataset, order: Order | None) -> tuple[list[Rows], str]:
    """The rows, and a name for their run."""
    if isinstance(source, pd.DataFrame):
        return [read_frame(source, "The data", dataset, order)], PREDICTIONS
    if isinstance(source, Mapping):
        return read_arrays(source, "The data", dataset, order), PREDICTIONS
    if isinstance(source, np.ndarray):
        names = dataset.info.class_names
        return [read_matrix(source, "the array", "The data", names, order)], PREDICTIONS
    if isinstance(source, str | Path):
        path = Path(source).expanduser()
        (source := io.BytesIO(read_file(path))).name = path.name
    if not hasattr(source, "read"):
        raise UserError(
            "Predictions are a file, a DataFrame, an array or a dict of arrays, "
            f"not {type(source).__name__}."
        )
    name = PurePath(PurePath(getattr(source, "name", "predictions.csv")).name)
    return read_predictions(source, name, dataset, order), folder_name(name.stem)


def import_predictions(
    source: Source,
    dataset: str | Path | Dataset,
    out: str | Path | None = None,
    *,
    name: str | None = None,
    split: str | None = None,
    values: str | None = None,
    classes: str | Sequence[object] | None = None,
    note: str = "",
    keep_leaked: bool = False,
) -> Run:
    """Makes a run of any model's probabilities or logits: a file, a DataFrame, an array or a dict
    of arrays.

    `split` is that of rows which name none. `values` is "probabilities" or "logits", where that
    cannot be told. `classes` states the order of numbered columns. `note` says what the model was,
    and is shown with its scores. These leave out the images that share a copy or a patient with
    the training split, unless `keep_leaked`.
    """
    require_writable("Importing")
    if name is not None:
        check_name(name, "run")
    data = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    order = None if classes is None else stated_order(classes, data.info.class_names)
    parts, stem = _read(source, data, order)
    found = match(parts, data, split, values)
    splits = tuple(found.logits)
    record = Record(
        variant=PREDICTIONS,
        recipe="imported",
        seed=0,
        model=ModelSettings(),
        training=Recipe(1, 1.0),  # the format asks for one; nothing reads it
        data=data.info,
        train_counts=tuple(data.counts("train").tolist()),
        imported=Imported(splits, tuple(found.embeddings), found.kind, note.strip(), found.columns),
        keep_leaked=keep_leaked,
        skip_test="test" not in splits,
        created=now(),
        finished=True,
    )
    arrays: dict[str, np.ndarray] = {f"{s}_embeddings": v for s, v in found.embeddings.items()}
    for part, logits in found.logits.items():
        arrays |= {f"{part}_logits": logits, f"{part}_hashes": np.array(data.hashes(part), "S")}
    files = first_scores(record, data, found.logits, keep_leaked) | {KIND.file: npz_bytes(arrays)}
    run = store_finished(record, files, Path(out) if out else None, name or stem)
    return run.keeping_leaked(keep_leaked)
