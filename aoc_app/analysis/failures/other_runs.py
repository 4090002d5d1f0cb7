"""The other runs, seeds and folds on a run's data, whose validation logits are second opinions."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

import numpy as np

from aoc_app.analysis.failures.observations import OtherRun, without_zeros
from aoc_app.core.arrays import Logits
from aoc_app.core.errors import UserError
from aoc_app.core.paths import shipped_dir
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset
from aoc_app.data.rows import Rows
from aoc_app.inference.splits import split_logits
from aoc_app.runs.run import Run

MOST_OTHERS = 8
_MOST_RUN = 2  # of them, on a split whose logits are not kept
STORED = "validation_logits.npz"  # of the shipped runs; benchmarks/shipped/logits.py writes it


def other_runs(run: Run, runs: Iterable[Run]) -> list[Run]:
    """Those most like it first. A combined run only repeats its members, and is left out."""
    own = run.record
    found = [
        other
        for other in runs
        if other.folder != run.folder
        and other.record.data.checksum == own.data.checksum
        and other.class_names == run.class_names
        and other.record.finished
        and not (other.record.combined or other.record.ensemble or other.kind.extra_inputs)
        and "val" in other.splits
    ]
    found.sort(key=lambda o: (o.record.thinned != own.thinned, o.record.variant != own.variant))
    return found[:MOST_OTHERS]


def stored_key(run: Run, dataset: Dataset) -> str:
    return f"{run.digest[:16]}-{dataset.info.checksum[:16]}"


@cache
def _stored() -> dict[str, Logits]:
    return dict(np.load(path)) if (path := shipped_dir() / STORED).is_file() else {}


def other_logits(run: Run, dataset: Dataset, report: ProgressCallback | None = None) -> Logits:
    """Of the whole validation split. Training leaves them in the cache, and shipped runs bring
    theirs, so a model seldom has to run."""
    if run.shipped and (stored := _stored().get(stored_key(run, dataset))) is not None:
        return stored
    return split_logits(run, dataset, "val", report=report)


def second_opinions(
    run: Run,
    runs: Iterable[Run],
    dataset: Dataset,
    split: str,
    rows: Rows,
    report: ProgressCallback | None = None,
) -> tuple[OtherRun, ...]:
    """The other runs' logits for these rows. They have no say on the images they trained on."""
    others, found = other_runs(run, runs) if split != "train" else [], []
    for other in others if split == "val" else others[:_MOST_RUN]:
        with suppress(UserError):  # its file may be damaged, or its plug-in absent
            if split == "val":
                logits = other_logits(other, dataset, report)[rows]
            else:
                logits = split_logits(other, dataset, split, report=report)[rows]
            if not np.isnan(logits).any():
                alike = other.record.thinned == run.record.thinned
                found.append(OtherRun(other.name, without_zeros(logits), alike))
    return tuple(found)
