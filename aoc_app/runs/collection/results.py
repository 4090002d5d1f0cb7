"""A finished run as one row: its settings, cost and test scores, without its weights."""

import math
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from typing import Any

import pandas as pd

from aoc_app.core.errors import UserError
from aoc_app.core.paths import shipped_dir
from aoc_app.data.catalogue import entry_of
from aoc_app.models.registry import find_variant
from aoc_app.runs.provenance import dataset_label, provenance, thinning_text
from aoc_app.runs.run import WEIGHTS, Run
from aoc_app.runs.scored import SplitScores, stored_scores
from aoc_app.runs.seen import published_family

SCORES = {
    "accuracy": "Accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1_paper": "F1 (Eq. 20)",
    "auc": "AUC",
}
SETTINGS = ["dataset", "official", "variant", "recipe", "changes", "epochs", "steps", "batch_size"]
_COSTS = ["learning_rate", "parameters", "device", "ms_per_image", "first_loss", "last_loss"]
COLUMNS = [*SETTINGS, "seed", *_COSTS, *SCORES, "created"]
MEASURED = "measured.csv"


def _changes(run: Run, test: SplitScores) -> str:
    """Where it departs from its recipe and variant, other than in its budget."""
    record, variant = run.record, find_variant(run.record.variant)
    optimizer = record.training.optimizer
    usual = asdict(variant.recipe(record.recipe, optimizer)) | asdict(variant.settings)
    used = asdict(record.training) | asdict(record.model)
    found = [
        f"{name.replace('_', ' ')} {value}"
        for name, value in used.items()
        if value != usual[name] and name not in ("epochs", "steps", "batch_size")
    ]
    if optimizer == "muon":  # always named, so that it is never pooled with AdamW's runs
        found.append("Muon")
    entry = entry_of(published_family(record.data) or "")
    for name in ("mirror", "turn"):
        if (value := getattr(record.data, name)) != getattr(entry, name, False):
            found.append(f"{name} {value}")
    if record.passed_over:
        found.append(f"{record.passed_over.count:,} leaking training images passed over")
    if count := test.get("left_out"):
        found.append(f"{count:,} seen test images left out")
    if record.keep_leaked and (not entry or record.started_from or record.teachers):
        found.append("leaked images kept")
    if record.fold:
        found.append(f"one of {record.fold.count} folds")
    if record.thinned:
        found.append(f"thinned {thinning_text(record)}")
    found += [sentence.lower().removesuffix(".") for sentence in record.data.test_changes]
    if painted := record.without_regions:
        found.append(f"without region {' and '.join(map(str, painted.regions))}")
    if record.teachers:
        found.append("distilled")
    found += run.kind.changes
    if record.started_from:
        earlier = provenance(run).earlier_steps
        found.append(f"continued ({earlier:,} steps are inherited)" if earlier else "continued")
    return ", ".join(found)


def _parameters(run: Run) -> int:
    """From the file's header, so that no model is built."""
    import safetensors

    with safetensors.safe_open(run.folder / WEIGHTS, "np") as file:
        names = [n for n in file.keys() if "running_" not in n and "num_batches" not in n]  # noqa: SIM118
        return sum(math.prod(file.get_slice(name).get_shape()) for name in names)


def _row(run: Run, test: SplitScores) -> dict[str, Any]:
    record, history = run.record, run.history()
    recipe = record.training
    return {
        "dataset": dataset_label(record.data),
        "official": record.data.official,
        "variant": record.variant,
        "recipe": record.recipe,
        "changes": _changes(run, test),
        "epochs": recipe.epochs,
        "steps": provenance(run).steps,
        "batch_size": recipe.batch_size,
        "seed": record.seed,
        "learning_rate": recipe.learning_rate,
        "parameters": _parameters(run),
        "device": record.device,
        "ms_per_image": round(1000 / history["images_per_second"].median(), 3),
        "first_loss": history["train_loss"].iloc[0],
        "last_loss": history["train_loss"].iloc[-1],
        **{name: dict(test)[name] for name in SCORES},
        "created": record.created,
    }


def results_of(
    runs: Iterable[Run], scores: Callable[[Run, str], SplitScores | None] = stored_scores
) -> pd.DataFrame:
    """Those that were trained here, are finished and readable, and have test `scores`."""
    rows = []
    for run in runs:
        with suppress(UserError, KeyError, OSError):
            if run.record.finished and run.offers("training") and (test := scores(run, "test")):
                rows.append(_row(run, test))
    return pd.DataFrame(rows, columns=COLUMNS)


@cache
def measured() -> pd.DataFrame:
    """What this project measured, mostly with runs whose weights it does not ship."""
    return pd.read_csv(shipped_dir() / MEASURED, encoding="utf-8").fillna({"changes": ""})


def training_cost(variant: str, size: int) -> float:
    """Seconds to train on an image, on one core. A variant that was not timed gets the median."""
    costs = measured().groupby("variant")["ms_per_image"].median() / 1000
    work = 0.8 + 0.2 * (size / 28) ** 2  # only the first stages grow with the image
    return float(costs.get(variant, costs.median())) * work
