"""A model with its optimiser, and one step of learning."""

from collections.abc import Iterable
from typing import cast

import torch
from jaxtyping import Float, Int, UInt8
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn, update_bn

from aoc_app.core.devices import has_bfloat16, is_out_of_memory, move_to
from aoc_app.data.augment import as_input, augment
from aoc_app.data.catalogue import labels_parts
from aoc_app.models.base import Classifier, Images
from aoc_app.models.registry import find_variant
from aoc_app.runs.record import Record
from aoc_app.runs.run import new_model
from aoc_app.training.graph import Backprop, graphed
from aoc_app.training.legible import with_legibility
from aoc_app.training.losses import Objective
from aoc_app.training.optimizers import learning_rate, optimizers
from aoc_app.training.part_labels import part_label_loss, with_fresh_scenes
from aoc_app.training.process_group import ProcessGroup

# Pixels, labels and the augmentation's noise, then any part labels, then any teachers' logits.
# Each has a row an image.
Batch = tuple[Tensor, ...]


class _WithPenalty(nn.Module):
    """DistributedDataParallel follows only what `forward` does."""

    def __init__(self, model: Classifier, legible: bool) -> None:
        super().__init__()
        self.model, self.legible = model, legible

    def forward(
        self, images: Tensor, labels: Tensor, *part_labels: Tensor
    ) -> tuple[Tensor, Tensor | float]:
        if part_labels:
            return part_label_loss(self.model, images, *part_labels)
        if self.legible:
            return with_legibility(self.model, images, labels)
        return self.model.with_penalty(images, labels)


class Learner:
    def __init__(self, record: Record, group: ProcessGroup) -> None:
        self.record, self.group, recipe = record, group, record.training
        self.batch_size = min(recipe.batch_size, sum(record.train_counts))
        self.steps_per_epoch = record.steps_per_epoch
        self.steps = self.steps_per_epoch * recipe.epochs
        torch.manual_seed(record.seed)
        self.model = move_to(new_model(record), group.device)
        self._averaged = AveragedModel(self.model).eval()
        self._averaged.n_averaged.fill_(1)  # at 0, a resumed average would be overwritten
        self.average = cast(Classifier, self._averaged.module)  # what is validated and saved
        self.frozen_backbone = recipe.remedy == "class-layer"  # Kang et al., 2020
        if self.frozen_backbone:
            self.model.eval().requires_grad_(False).class_layer.requires_grad_(True)
        capsule_loss = self.model.capsule_loss
        self.objective = Objective(recipe, capsule_loss, record.train_counts).to(group.device)
        has_detector = find_variant(record.variant).has("detector")
        self.uses_part_labels = has_detector and labels_parts(record.data)
        self.draws = torch.tensor(recipe.class_draws(record.train_counts), device=group.device)
        self.optimizers = optimizers(recipe, self.model)
        self.bfloat16 = has_bfloat16(group.device)
        self._network: nn.Module = _WithPenalty(self.model, recipe.legible)
        if group.size > 1:
            self._network = DistributedDataParallel(
                self._network, find_unused_parameters=self.model.has_unused_parameters
            )
        self.graph: Backprop | None = None

    def _images(self, pixels: Tensor, augment_noise: Tensor) -> Images:
        images = as_input(pixels)
        if not self.record.training.augment:
            return images
        # Apple's GPUs cannot be relied on for bicubic sampling.
        where = "cpu" if images.device.type == "mps" else images.device
        augmented = augment(
            images.to(where), augment_noise.to(where), self.record.data, self.record.training.jitter
        )
        return augmented.to(images.device)

    def backprop(
        self,
        progress: Float[Tensor, ""],
        pixels: UInt8[Tensor, "batch y x channel"],
        labels: Int[Tensor, " batch"],
        augment_noise: Float[Tensor, "batch noise"],
        *more: Tensor,
    ) -> Float[Tensor, " 3"]:
        """Sets the gradients. Returns this shard's summed loss, correct answers and images."""
        self.model.zero_grad()
        part_labels, teacher = (more[:-1], more[-1]) if self.record.teachers else (more, None)
        images = self._images(pixels, augment_noise)
        with torch.autocast(images.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False):
            logits, penalty = self._network(images, labels, *part_labels)
        # Drawing a class k times as often multiplies its odds by k. The loss is told so, and the
        # model's own logits keep the classes' true frequencies (Menon et al., 2021).
        odds = self.draws.log()
        taught = None if teacher is None else teacher + odds
        loss = (self.objective(logits + odds, labels, progress, taught) + penalty).sum()
        # Processes' gradients are averaged, and their shards of a batch may differ in size.
        (loss * (self.group.size / self.batch_size)).backward()
        with torch.no_grad():  # the history is of the training split, however it is drawn
            losses = self.objective(logits.float(), labels, progress, teacher) + penalty
            scores = torch.stack([losses, logits.argmax(1) == labels, torch.ones_like(losses)])
            return (scores / self.draws[labels]).sum(1)

    def capture(self, example: Batch, other: Batch) -> None:
        # With dropout, a graph could not be checked against a plain step.
        repeatable = not self.model.random_in_training
        if self.group.device.type == "cuda" and self.group.size == 1 and repeatable:
            half = torch.full((), 0.5, device=self.group.device)
            self.graph = graphed(self.backprop, self.model, [half, *example], [half, *other])

    def step(self, batch: Batch, number: int) -> Float[Tensor, " 3"]:
        recipe, progress = self.record.training, number / self.steps
        totals = (self.graph or self.backprop)(
            torch.full((), progress, device=self.group.device), *batch
        )
        for optimizer in self.optimizers.values():
            for parameters in optimizer.param_groups:
                parameters["lr"] = learning_rate(recipe, progress) * parameters.get("rate", 1)
            optimizer.step()
        # The horizon starts short, so that the random initial weights are soon forgotten.
        horizon = max(min(recipe.averaging * self.steps, number / 8), 1)
        self._averaged.multi_avg_fn = get_ema_multi_avg_fn(1 - 1 / horizon)
        self._averaged.update_parameters(self.model)
        return totals

    def _seen_in_training(self, batch: Batch) -> Images:
        pixels, _, augment_noise, *more = batch
        images = self._images(pixels, augment_noise)
        return with_fresh_scenes(images, more[0]) if self.uses_part_labels else images

    def refit_batch_norm(self, batches: Iterable[Batch]) -> None:
        """Measures the averaged model's batch-norm statistics afresh. The running ones describe
        earlier weights, which matters when an epoch has only a few steps."""
        norms = [part for part in self.average.modules() if isinstance(part, nn.BatchNorm2d)]
        if self.frozen_backbone:  # the class layer was trained against the stored statistics
            return
        update_bn(map(self._seen_in_training, batches), self.average.batch_normed)
        for norm in norms:
            for statistic in (norm.running_mean, norm.running_var):
                assert statistic is not None
                statistic.copy_(self.group.sum(statistic) / self.group.size)

    def batch_that_fits(self, batch: Batch) -> int | None:
        """After running out of memory: the largest half, quarter and so on that does not."""
        self._network, size = _WithPenalty(self.model, self.record.training.legible), len(batch[0])
        while (size := size // 2) >= 2:
            try:
                self.backprop(torch.zeros((), device=self.group.device), *(t[:size] for t in batch))
            except Exception as error:
                if not is_out_of_memory(error):
                    raise
            else:
                return size * self.group.size
        return None

    def state(self) -> dict[str, Tensor]:
        parts = {"model": self.model.state_dict(), "average": self.average.state_dict()}
        for name, optimizer in self.optimizers.items():
            parts |= {f"{name}{i}": part for i, part in optimizer.state_dict()["state"].items()}
        return {f"{name}/{key}": v for name, part in parts.items() for key, v in part.items()}

    def start_from(self, weights: dict[str, Tensor]) -> None:
        self.model.start_from(weights)
        self.average.load_state_dict(self.model.state_dict())

    def restore(self, state: dict[str, Tensor]) -> None:
        def part(name: str) -> dict[str, Tensor]:
            return {k.partition("/")[2]: v for k, v in state.items() if k.startswith(f"{name}/")}

        self.model.load_state_dict(part("model"))
        self.average.load_state_dict(part("average"))
        for name, optimizer in self.optimizers.items():
            parameters = [p for group in optimizer.param_groups for p in group["params"]]
            # The fused optimiser needs each moment laid out in memory like its parameter.
            moments = {
                i: {
                    key: torch.empty_like(p).copy_(value) if key != "step" else value
                    for key, value in part(f"{name}{i}").items()
                }
                for i, p in enumerate(parameters)
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
