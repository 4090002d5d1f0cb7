"""A constant on one class's logit moves every recall, and says nothing of what a model can tell
apart. Causes in the data are therefore sought in logits from which such offsets are taken out."""

import numpy as np
from jaxtyping import Float
from scipy import optimize, special

from aoc_app.core.arrays import Labels, Logits

_SCALES = 0.1, 20.0  # of standardised logits; the bounds keep chance and perfection finite


def class_offsets(logits: Logits, labels: Labels) -> Float[np.ndarray, " class"]:
    """What to subtract so that no class is favoured. Adding to a logit adds as much to its offset.

    They minimise the cross-entropy, with one temperature and the same weight for every class. A
    class with no image here is put out of the running."""
    present, labels = np.unique(labels, return_inverse=True)
    weights = 1 / (np.bincount(labels)[labels] * len(present))
    logits = logits - logits.mean(1, keepdims=True, dtype=float)
    centres = weights @ logits
    spread = max(float(np.sqrt(weights @ ((logits - centres) ** 2).mean(1))), 1e-3)
    values = (logits - centres) / spread
    known, true = values[:, present], labels[:, None] == np.arange(len(present))

    def loss(point: np.ndarray) -> tuple[float, np.ndarray]:
        logs = special.log_softmax(point[0] * known + point[1:], axis=1)
        errors = weights[:, None] * (np.exp(logs) - true)
        return -weights @ logs[true], np.r_[(errors * known).sum(), errors.sum(0)]

    start, bounds = np.r_[1, np.zeros(len(present))], [_SCALES, *[(None, None)] * len(present)]
    best = optimize.minimize(loss, start, jac=True, bounds=bounds, tol=1e-12).x
    shifts = np.full(len(centres), np.ptp(values) + np.abs(best[1:] / best[0]).max() + 1)
    shifts[present] = -best[1:] / best[0]
    return centres + spread * shifts


def without_offsets(logits: Logits, labels: Labels) -> Logits:
    return logits - class_offsets(logits, labels)
