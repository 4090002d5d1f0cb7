"""A recipe's loss and its remedy. It gives one value an image, so that callers can weigh them."""

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from aoc_app.core.settings.recipes import Recipe
from aoc_app.layers.routing.router import BatchLabels, BatchLogits, Loss, Losses
from aoc_app.training.distillation import TEACHER_SHARE, distillation_loss
from aoc_app.training.legible import PRESENCE_WEIGHT, presence_loss


class Objective(nn.Module):
    """A recipe's loss, for training and for choosing an epoch."""

    log_prior: Float[Tensor, " class"]

    def __init__(self, recipe: Recipe, capsule_loss: Loss, counts: tuple[int, ...]) -> None:
        super().__init__()
        self.recipe, self.capsule_loss = recipe, capsule_loss
        seen = torch.tensor(counts).clamp(min=1)
        self.register_buffer("log_prior", (seen / seen.sum()).log())

    def _plain(self, logits: BatchLogits, labels: BatchLabels, progress: Tensor | float) -> Losses:
        if self.recipe.loss == "cross-entropy":
            return F.cross_entropy(logits, labels, reduction="none")
        return self.capsule_loss(logits, labels, progress)

    def forward(
        self,
        logits: BatchLogits,
        labels: BatchLabels,
        progress: Tensor | float,
        teacher: BatchLogits | None = None,
    ) -> Losses:
        remedy = self.recipe.remedy
        if remedy == "logit-adjustment":
            # Menon et al., 2021: a model that is handed the prior need not learn it.
            logits = logits + self.recipe.prior_correction * self.log_prior
        losses = self._plain(logits, labels, progress)
        if teacher is not None:
            losses = torch.lerp(losses, distillation_loss(logits, teacher), TEACHER_SHARE)
        if remedy == "class-weights":
            return losses / (len(self.log_prior) * self.log_prior.exp()[labels])
        if remedy == "focal-loss":  # Lin et al., 2017
            return losses * (1 - logits.softmax(1).gather(1, labels[:, None])[:, 0]).square()
        return losses

    @property
    def _prior_held(self) -> float:
        """How much of the log prior the remedy leaves in the logits."""
        if self.recipe.remedy == "logit-adjustment":
            return 1 - self.recipe.prior_correction
        return float(self.recipe.remedy in ("none", "focal-loss"))

    def validation(self, logits: BatchLogits, labels: BatchLabels) -> float:
        """The mean of the classes' mean losses, at the final margin so that epochs compare.

        That mean takes the classes for equally common. Logits that still hold the prior would lose
        by it as they sharpen, and an early, vague epoch would be kept."""
        held = self._prior_held if self.recipe.prior_free_validation else 0.0
        losses = self._plain(logits - held * self.log_prior.to(logits.device), labels, 1.0)
        if self.recipe.legible:  # or a run that goes on from `tuned` would keep its first epoch
            losses = losses + PRESENCE_WEIGHT * presence_loss(logits, labels)
        return torch.stack([losses[labels == c].mean() for c in labels.unique()]).mean().item()
