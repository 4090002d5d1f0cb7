"""What a model's insides do across a whole split."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np
import torch
from jaxtyping import Float, Int
from torch import Tensor

from aoc_app.analysis.routing import entropy, grids
from aoc_app.core.arrays import Logits
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.trace import Trace
from aoc_app.data.dataset import Dataset, Split
from aoc_app.inference.logits import Arrays, collect, on_free_device
from aoc_app.inference.splits import cached
from aoc_app.models.base import Classifier, Images
from aoc_app.runs.run import Run

SAMPLE = 24  # images a class, where the full trace is needed
_CLASSES_AT_ONCE = 1000  # images times classes, where the class layer keeps its votes


@dataclass(frozen=True)
class Survey:
    """The dictionaries are by layer. A model with no capsules has poses of no width."""

    class_poses: Float[np.ndarray, "image class pose"]
    pooled: Float[np.ndarray, "image channel"]  # the convolutions' output, averaged over positions
    usage: dict[str, Float[np.ndarray, "image type"]]  # the mean activation
    peak: dict[str, Float[np.ndarray, "image type"]]  # the highest activation
    peak_at: dict[str, Int[np.ndarray, "image type"]]  # and its position
    logits: Logits
    measure_entropy: Callable[[], Arrays] = field(repr=False)

    @cached_property
    def entropy(self) -> Float[np.ndarray, " image"]:
        """Of the class layer's last assignments. It takes a second pass, which keeps the votes."""
        return self.measure_entropy()["entropy"]

    @property
    def embedding(self) -> Float[np.ndarray, "image feature"]:
        """The class capsules' poses side by side, or without capsules, the pooled features."""
        return self.class_poses.reshape(len(self.pooled), -1) if self.usage else self.pooled


def _measure(model: Classifier, images: Images) -> dict[str, Tensor]:
    logits = model(images, trace := Trace(brief=True, keeps_routing=False))
    poses = logits.new_empty((*logits.shape, 0)) if trace.class_poses is None else trace.class_poses
    found = {"pooled": trace.features.mean((2, 3)), "logits": logits, "class_poses": poses}
    for name, grid in grids(trace).items():
        activation = trace.capsules[name].activation.unflatten(1, (-1, grid.types))
        found[f"peak/{name}"], found[f"peak_at/{name}"] = activation.max(1)
        found[f"usage/{name}"] = activation.mean(1)
    return found


def _entropy(model: Classifier, images: Images) -> dict[str, Tensor]:
    if not (layers := model.capsule_layers):
        return {"entropy": images.new_full((len(images),), torch.nan)}
    parts = images.split(max(_CLASSES_AT_ONCE // layers[-1].above.types, 1))
    found = [entropy(model.trace(some, brief=True).routing["class"])[:, -1] for some in parts]
    return {"entropy": torch.cat(found)}


def _as_survey(arrays: Arrays, measure_entropy: Callable[[], Arrays]) -> Survey:
    usage, peak, peak_at = (
        {key.partition("/")[2]: v for key, v in arrays.items() if key.startswith(f"{part}/")}
        for part in ("usage", "peak", "peak_at")
    )
    poses, pooled = arrays["class_poses"], arrays["pooled"]
    return Survey(poses, pooled, usage, peak, peak_at, arrays["logits"], measure_entropy)


def survey_images(
    model: Classifier, images: np.ndarray, report: ProgressCallback | None = None
) -> Survey:
    found = collect(model, images, partial(_measure, model), report)
    return _as_survey(found, partial(collect, model, images, partial(_entropy, model)))


def _of_split(
    measure: Callable[[Classifier, Images], dict[str, Tensor]],
    run: Run,
    dataset: Dataset,
    split: str,
    report: ProgressCallback | None = None,
) -> Arrays:
    if not len(dataset[split]):
        raise UserError(f"{dataset.info.name} has no images in its {split} split.")

    def work(model: Classifier) -> Arrays:
        return collect(model, dataset[split].images, partial(measure, model), report)

    key = "survey", measure.__name__, split
    return cached(run, dataset, key, lambda: on_free_device(run.model, work))


split_entropy = partial(_of_split, _entropy)


def survey(
    run: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> Survey:
    """Computed once, and kept on disk."""
    found = _of_split(_measure, run, dataset, split, report)
    return _as_survey(found, partial(split_entropy, run, dataset, split))


def class_means(values: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """The mean over each class's rows, and NaN for a class with none."""
    means = np.full((classes, *values.shape[1:]), np.nan)
    for c in np.unique(labels):
        means[c] = values[labels == c].mean(0)
    return means


@torch.no_grad()
def entropy_by_class(
    model: Classifier, split: Split, classes: int, report: ProgressCallback | None = None
) -> dict[str, Float[np.ndarray, "class iteration"]]:
    """For each layer, over the first few images of each class."""
    rows = np.concatenate([np.flatnonzero(split.labels == c)[:SAMPLE] for c in range(classes)])

    def measure(images: Images) -> dict[str, Tensor]:
        # A few at a time, since a full trace keeps every vote.
        found = [
            {name: entropy(routing) for name, routing in model.trace(few).routing.items()}
            for few in images.split(4)
        ]
        return {name: torch.cat([part[name] for part in found]) for name in found[0]}

    found = collect(model, split.images[rows], measure, report)
    return {name: class_means(each, split.labels[rows], classes) for name, each in found.items()}
