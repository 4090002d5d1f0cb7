"""One epoch: batches in a seeded order, then validation."""

import math
import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np
import torch
from jaxtyping import Float, Int

from aoc_app.core.arrays import PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.settings.recipes import OVERSAMPLING
from aoc_app.data.augment import NOISE_PER_IMAGE, as_input
from aoc_app.data.dataset import Dataset
from aoc_app.data.properties import oversampled
from aoc_app.data.rows import Rows
from aoc_app.inference.logits import logits_of
from aoc_app.runs.record import Record
from aoc_app.runs.status import Stopped
from aoc_app.runs.trained_on import trained_rows
from aoc_app.training.epoch_scores import training_scores, validation_scores
from aoc_app.training.learner import Batch, Learner
from aoc_app.training.optimizers import learning_rate
from aoc_app.training.painted_images import Covers, PaintedImages
from aoc_app.training.part_labels import part_label_batch
from aoc_app.training.process_group import ProcessGroup

_LAST_GOOD = "The last good epoch is kept. A lower learning rate may help."
_BATCH_NORM_IMAGES = 480  # at most; few enough to add little to an epoch
_SAMPLE_IMAGES, _SAMPLE_PIXELS = 1000, 20_000_000  # at most, for `Classifier.fit_to_sample`


def _sampling(record: Record, dataset: Dataset, rows: Rows) -> Float[np.ndarray, " row"] | None:
    """How likely each image is to be drawn. None where an epoch takes each of them once."""
    recipe, labels = record.training, dataset.labels["train"][rows]
    weights = np.array(recipe.class_draws(record.train_counts))[labels]
    if balanced := recipe.remedy in ("balanced-sampling", "class-layer"):
        weights /= np.array(record.train_counts)[labels]
    if recipe.oversample:
        weights[oversampled(dataset, recipe.oversample)[rows]] *= OVERSAMPLING
    return weights / weights.sum() if balanced or recipe.oversample or recipe.rare_draws else None


def systematic_sample(
    probabilities: Float[np.ndarray, " row"], count: int, random: np.random.Generator
) -> Int[np.ndarray, " count"]:
    """Each row as often as it is expected, rounded up or down, in random order."""
    order = random.permutation(len(probabilities))
    marks = (np.arange(count) + random.random()) / count
    return random.permutation(order[np.searchsorted(np.cumsum(probabilities[order])[:-1], marks)])


class Epochs:
    """`should_stop` is called with the number of steps done so far. An epoch is judged on the
    `val_rows` of the validation split, or without them on all of it."""

    def __init__(
        self,
        learner: Learner,
        dataset: Dataset,
        should_stop: Callable[[int], bool],
        teacher: Float[torch.Tensor, "image class"] | None = None,
        val_rows: Rows | None = None,
        covers: Covers | None = None,
    ) -> None:
        self.learner, self.group, self.should_stop = learner, learner.group, should_stop
        self.val, train = dataset["val"], dataset["train"]
        self.val_rows = np.arange(len(self.val)) if val_rows is None else val_rows
        self.rows = trained_rows(learner.record, train.labels)
        self.images: PixelStack | PaintedImages | torch.Tensor = train.images  # perhaps on disk
        if covers is not None:
            self.images = PaintedImages(train.images, covers, self.rows, learner.record.seed)
        elif (
            self.group.device.type == "cuda"
            and train.images.nbytes < torch.cuda.mem_get_info()[0] / 4
        ):
            self.images = torch.tensor(train.images, device=self.group.device)
        self.labels = torch.from_numpy(train.labels).to(self.group.device)
        self.teacher = None if teacher is None else teacher.to(self.group.device)
        self.probabilities = _sampling(learner.record, dataset, self.rows)

    def order(self, random: np.random.Generator) -> Int[np.ndarray, "step batch"]:
        shape = self.learner.steps_per_epoch, self.learner.batch_size
        if self.learner.record.training.rare_draws and self.probabilities is not None:
            drawn = systematic_sample(self.probabilities, math.prod(shape), random)
            return self.rows[drawn].reshape(shape)
        return random.choice(
            self.rows, shape, replace=self.probabilities is not None, p=self.probabilities
        )

    def batches(self, epoch: int) -> Iterator[Batch]:
        """Seeded by the epoch, so a resumed run sees what an unbroken one does. The images
        that do not fill a batch are different ones each time."""
        learner, device = self.learner, self.group.device
        random = np.random.default_rng([learner.record.seed, epoch])
        order = self.order(random)
        noise = 2 * random.random((*order.shape, NOISE_PER_IMAGE), np.float32) - 1
        torch.manual_seed(int(random.integers(2**32)))  # for dropout
        shards = (torch.from_numpy(part[:, self.group.shard]).to(device) for part in (order, noise))
        for whole_batch, rows, augment_noise in zip(order, *shards, strict=True):
            images = self.images
            pixels = (
                images[rows] if isinstance(images, torch.Tensor) else images[rows.cpu().numpy()]
            )
            batch = [torch.as_tensor(pixels), self.labels[rows], augment_noise]
            if learner.uses_part_labels:
                seed = int(random.integers(2**32))
                batch += part_label_batch(whole_batch, seed, self.group.shard)
            if self.teacher is not None:
                batch.append(self.teacher[rows])
            yield tuple(tensor.to(device) for tensor in batch)

    def fit_to_sample(self) -> None:
        """Before the first step from random weights. Each class is shown about equally."""
        learner, random = self.learner, np.random.default_rng(self.learner.record.seed)
        rows, labels = random.permutation(self.rows), self.labels.cpu().numpy()
        classes, size = np.unique(labels[rows]), learner.record.data.size
        each = max(min(_SAMPLE_IMAGES, _SAMPLE_PIXELS // size**2) // len(classes), 1)
        rows = np.concatenate([rows[labels[rows] == c][:each] for c in classes])
        pixels = torch.as_tensor(self.images[rows], device=self.group.device)
        learner.model.fit_to_sample(as_input(pixels), self.labels[rows])
        learner.average.load_state_dict(learner.model.state_dict())

    def prepare(self) -> None:
        self.learner.capture(next(self.batches(0)), next(self.batches(1)))

    def batch_that_fits(self) -> int | None:
        return self.learner.batch_that_fits(*islice(self.batches(0), 1))

    def _learn(self, epoch: int) -> list[float]:
        """Returns the mean loss and the accuracy."""
        learner, device = self.learner, self.group.device
        first = (epoch - 1) * learner.steps_per_epoch
        totals = torch.zeros(learner.steps_per_epoch, 3, device=device)
        interval = 1 if device.type == "cpu" else 25  # reading a GPU's results stalls it
        for step, batch in enumerate(self.batches(epoch), 1):
            totals[step - 1] = learner.step(batch, first + step - 1)
            if step % interval and step < learner.steps_per_epoch:
                continue
            broken = self.group.sum(totals)[:, 0].isfinite().logical_not().nonzero()
            if len(broken):
                where = f"step {int(broken[0]) + 1} of epoch {epoch}"
                raise UserError(f"The loss stopped being finite at {where}. {_LAST_GOOD}")
            if self.group.sum(torch.tensor(int(self.should_stop(first + step)), device=device)):
                raise Stopped
        return training_scores(self.group, totals.sum(0)[:2], totals[:, 2].sum().item())

    def validation_logits(self) -> torch.Tensor:
        average, group = self.learner.average, self.group
        logits = torch.zeros(len(self.val), len(self.learner.record.train_counts))
        if len(shard := self.val.images[group.shard]):
            logits[group.shard] = torch.from_numpy(logits_of(average, shard))
        return group.sum(logits.to(group.device)).cpu()

    def run(self, epoch: int) -> dict[str, float]:
        """A row of the history."""
        learner, start = self.learner, time.perf_counter()
        trained = self._learn(epoch)
        # The same batches after every epoch, so that their noise does not choose between epochs.
        count = math.ceil(_BATCH_NORM_IMAGES / learner.batch_size)
        learner.refit_batch_norm(islice(self.batches(0), count))
        return history_row(self, self.group, epoch, trained, self.validation_logits(), start)


def history_row(
    epochs: Epochs,
    group: ProcessGroup,
    epoch: int,
    trained: list[float],
    logits: Float[torch.Tensor, "image class"],
    start: float,
) -> dict[str, float]:
    """`trained` are the training scores, `logits` are of the validation split, and `start` is when
    the epoch began."""
    learner, labels = epochs.learner, torch.from_numpy(epochs.val.labels[epochs.val_rows])
    logits = logits[epochs.val_rows]
    if not logits.isfinite().all():
        raise UserError(f"The model stopped being finite in epoch {epoch}. {_LAST_GOOD}")
    train_loss, train_accuracy = trained
    accuracy, recalls = validation_scores(group, logits, labels)
    seconds, recipe = time.perf_counter() - start, learner.record.training
    return {
        "epoch": epoch,
        "train_loss": train_loss,
        "train_accuracy": train_accuracy,
        "val_loss": learner.objective.validation(logits, labels),
        "val_accuracy": accuracy,
        "val_recall": recalls.nanmean().item(),
        "learning_rate": learning_rate(recipe, epoch / recipe.epochs),
        "seconds": seconds,
        "images_per_second": learner.steps_per_epoch * learner.batch_size / seconds,
    } | {f"val_recall_{c}": recall for c, recall in enumerate(recalls.tolist())}
