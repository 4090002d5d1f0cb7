"""A run's logits on a whole split, computed once and kept on disk."""

from collections.abc import Callable
from functools import partial

import numpy as np
from jaxtyping import Float

from aoc_app.core.arrays import Logits
from aoc_app.core.errors import UserError
from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import matched
from aoc_app.inference.cache import Arrays, cache_file, cached_arrays
from aoc_app.runs.run import Run
from aoc_app.runs.scored import SplitScores, score_images, scored_images, stored_scores
from aoc_app.runs.trained_on import outside_notes


def check_classes(run: Run, dataset: Dataset) -> None:
    """For whatever compares the run's predictions with the dataset's labels."""
    found, known = len(dataset.info.class_names), len(run.class_names)
    if found != known:
        raise UserError(
            f"{dataset.info.name} has {found} classes, and {run.name} has {known}. "
            "`run.dataset(source)` matches classes by name."
        )


def data_to_score(run: Run, outside: Dataset | None, split: str) -> tuple[Dataset, list[str]]:
    """The run's own data or else `outside`, and what a reader of the scores must know of it."""
    dataset = matched(outside, run.record.data) if outside else run.dataset()
    name, is_same = dataset.info.name, dataset.info.checksum == run.record.data.checksum
    if not len(dataset[split]):
        raise UserError(f"{name} has no {split} split. Choose another with --split.")
    if outside or is_same:
        return dataset, outside_notes(run, dataset, split)
    return dataset, [f"This copy of {name} is not the one that the run was trained on."]


def cached(run: Run, dataset: Dataset, key: object, compute: Callable[[], Arrays]) -> Arrays:
    """`compute()`, kept on disk under the run's weights and code, the data's checksum and `key`."""
    found, wanted = dataset.info, run.record.data
    if (found.channels, found.size) != (wanted.channels, wanted.size):
        raise UserError(
            f"{found.name} has {found.channels}-channel images of {found.size} pixels, and "
            f"{run.name} takes {wanted.channels}-channel images of {wanted.size}."
        )
    arrays = cached_arrays((run.digest, run.code_digest, found.checksum, key), compute)
    if run.code_digest:  # to be shown where the plug-in is absent
        cached_arrays((run.digest, None, found.checksum, key), lambda: arrays)
    return arrays


def split_logits(
    run: Run,
    dataset: Dataset,
    split: str,
    device: str = "auto",
    report: ProgressCallback | None = None,
    intervention: Intervention = UNCHANGED,
) -> Logits:
    if intervention == UNCHANGED:
        return run.kind.logits(run, dataset, split, device, report)
    return model_logits(run, dataset, split, device, report, intervention)


def model_logits(
    run: Run,
    dataset: Dataset,
    split: str,
    device: str,
    report: ProgressCallback | None,
    intervention: Intervention = UNCHANGED,
) -> Logits:
    def compute() -> Arrays:
        from aoc_app.inference.logits import logits_of, on_free_device  # torch

        images = dataset[split].images
        work = partial(logits_of, images=images, report=report, intervention=intervention)
        return {"logits": on_free_device(run.model, work, device)}

    return cached(run, dataset, ("logits", split, intervention), compute)["logits"]


def model_features(
    run: Run, dataset: Dataset, split: str, report: ProgressCallback | None
) -> Float[np.ndarray, "image feature"]:
    """The embedding of a model that has no capsules."""

    def compute() -> Arrays:
        from aoc_app.inference.logits import on_free_device, pooled_features  # torch

        images = dataset[split].images
        return on_free_device(run.model, lambda model: pooled_features(model, images, report))

    return cached(run, dataset, ("features", split), compute)["pooled"]


def has_features(run: Run, split: str) -> bool:
    """Whether `model_features` of its own data are on disk."""
    key = run.digest, run.code_digest, run.record.data.checksum, ("features", split)
    return cache_file(key).exists()


def keep_results(
    run: Run, dataset: Dataset, split: str, logits: Logits, pooled: np.ndarray
) -> None:
    """What training has already computed, so that the two functions above need not."""
    cached(run, dataset, ("logits", split, UNCHANGED), lambda: {"logits": logits})
    cached(run, dataset, ("features", split), lambda: {"pooled": pooled})


def score_split(
    run: Run, dataset: Dataset, split: str, logits: Logits, rule: str | None = None
) -> SplitScores:
    """On the images that the run has not seen. `logits` are of the whole split, and `rule` names
    the one that has been applied to them."""
    check_classes(run, dataset)
    images = scored_images(run, dataset, split, rule)
    return score_images(images, logits, dataset.labels[split], run.class_names)


def current_scores(run: Run, split: str) -> SplitScores | None:
    """The stored scores, or new ones where an earlier version's include what the run has seen."""
    if (scores := stored_scores(run, split)) or split not in run.metrics():
        return scores
    return score_split(run, dataset := run.dataset(), split, split_logits(run, dataset, split))
