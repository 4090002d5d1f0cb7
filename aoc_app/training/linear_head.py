"""The `linear` recipe: a class layer on a frozen backbone, whose features are computed once."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from jaxtyping import Float
from torch import nn

from aoc_app.core.errors import UserError
from aoc_app.data.dataset import Dataset
from aoc_app.inference.cache import cached_arrays
from aoc_app.inference.logits import pooled_features
from aoc_app.models.base import Classifier
from aoc_app.runs.status import Stopped
from aoc_app.training.checkpoint import Checkpoint, snapshot
from aoc_app.training.epoch_scores import training_scores
from aoc_app.training.epochs import Epochs, history_row
from aoc_app.training.optimizers import learning_rate
from aoc_app.training.process_group import ProcessGroup

Features = dict[str, Float[np.ndarray, "image feature"]]  # by split
_AT_ONCE = 1024  # images whose features are kept on disk together, so that a stop loses little


def frozen_features(
    model: Classifier,
    backbone: object,
    dataset: Dataset,
    splits: list[str],
    should_stop: Callable[[float], bool],
) -> Features:
    """`backbone` stands for its weights, so that another run on them finds these features.
    `should_stop` is called with the share that is done."""
    total, done, features = sum(len(dataset.labels[split]) for split in splits), 0, {}

    def report(count: int, share: float) -> None:
        if should_stop((done + share * count) / total):
            raise Stopped

    for split in splits:
        images, parts = dataset[split].images, []
        for first in range(0, len(images), _AT_ONCE):
            some = images[first : first + _AT_ONCE]
            compute = partial(pooled_features, model.eval(), some, partial(report, len(some)))
            key = backbone, dataset.info.checksum, split, first
            parts.append(cached_arrays(key, compute)["pooled"])
            done += len(some)
        features[split] = np.concatenate(parts)
    return features


def fit_head(epochs: Epochs, features: Features) -> Checkpoint:
    """All epochs, which take seconds. The learner's model is left with the best one's head."""
    learner, recipe = epochs.learner, epochs.learner.record.training
    objective, labels = learner.objective.cpu(), epochs.labels.cpu()
    teacher = None if epochs.teacher is None else epochs.teacher.cpu()
    train, val = torch.from_numpy(features["train"]), torch.from_numpy(features["val"])
    if not (train.isfinite().all() and val.isfinite().all()):
        raise UserError("The backbone's features are not finite. Its weights may be damaged.")
    # Standardised, so that one learning rate suits every backbone.
    mean, spread = train[epochs.rows].mean(0), train[epochs.rows].std(0)
    spread = spread.clamp(min=max(spread.mean().item() / 10, 1e-6))
    train, val = (train - mean) / spread, (val - mean) / spread
    head = nn.Linear(train.shape[1], len(learner.record.train_counts))
    for parameter in head.parameters():
        nn.init.zeros_(parameter)
    groups: list[dict[str, Any]] = [
        {"params": [head.weight]},
        {"params": [head.bias], "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, weight_decay=recipe.weight_decay)
    state, alone = Checkpoint(), ProcessGroup(torch.device("cpu"))
    for epoch in range(1, recipe.epochs + 1):
        start, totals = time.perf_counter(), torch.zeros(2)
        order = torch.from_numpy(epochs.order(np.random.default_rng([learner.record.seed, epoch])))
        for step, rows in enumerate(order, (epoch - 1) * learner.steps_per_epoch):
            for group in optimizer.param_groups:
                group["lr"] = learning_rate(recipe, step / learner.steps)
            optimizer.zero_grad()
            logits, taught = head(train[rows]), None if teacher is None else teacher[rows]
            losses = objective(logits, labels[rows], 1.0, taught)
            losses.mean().backward()
            optimizer.step()
            totals += torch.stack([losses.detach().sum(), (logits.argmax(1) == labels[rows]).sum()])
        trained = training_scores(alone, totals, order.numel())
        logits = head(val).detach()
        state.history.append(history_row(epochs, alone, epoch, trained, logits, start))
        if state.best_epoch == epoch:  # the standardising is folded into the layer
            weight = head.weight.detach() / spread
            best = {"weight": weight, "bias": head.bias.detach() - weight @ mean}
            learner.model.class_layer.load_state_dict(best)
    state.best = snapshot(learner.model.state_dict())
    return state
