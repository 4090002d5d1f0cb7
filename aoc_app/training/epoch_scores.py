"""An epoch's scores, which torchmetrics sums across processes."""

from collections.abc import Callable
from functools import partial

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torchmetrics import MeanMetric, Metric
from torchmetrics.classification import MulticlassAccuracy, MulticlassRecall

from aoc_app.training.process_group import ProcessGroup


def _over_all(group: ProcessGroup, kind: Callable[..., Metric], *inputs: Tensor) -> Tensor:
    metric = kind(sync_on_compute=group.size > 1).to(group.device)
    metric.update(*(tensor.to(group.device) for tensor in inputs))
    return metric.compute().cpu()


def training_scores(group: ProcessGroup, totals: Float[Tensor, " 2"], images: float) -> list[float]:
    """The mean loss and the accuracy, from this process's sums over so many images."""
    weight = torch.tensor(float(images))
    return [_over_all(group, MeanMetric, total / images, weight).item() for total in totals]


def validation_scores(
    group: ProcessGroup, logits: Float[Tensor, "image class"], labels: Int[Tensor, " image"]
) -> tuple[float, Float[Tensor, " class"]]:
    """The accuracy, and each class's recall, which is NaN for a class with no image. Each
    process counts its shard."""
    classes, shard = logits.shape[1], (logits.argmax(1)[group.shard], labels[group.shard])
    accuracy = _over_all(group, partial(MulticlassAccuracy, classes, average="micro"), *shard)
    recalls = _over_all(group, partial(MulticlassRecall, classes, average=None), *shard)
    return accuracy.item(), recalls.where(labels.bincount(minlength=classes) > 0, torch.nan)
