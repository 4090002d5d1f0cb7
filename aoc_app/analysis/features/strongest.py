"""Which setting of an intervention changes one image most, so that a view can open on it.

`logits_under` runs the model on that image, under an intervention.
"""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from jaxtyping import Float

from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.metrics import softmax

T = TypeVar("T")
ImageLogits = Float[np.ndarray, " class"]
LogitsUnder = Callable[[Intervention], ImageLogits]
PLAIN_TO_SEE = 0.2  # a change in a probability


def change(before: ImageLogits, after: ImageLogits) -> float:
    """The largest change in a class's probability."""
    return float(np.abs(softmax(after) - softmax(before)).max())


def strongest_first(logits_under: LogitsUnder, candidates: Sequence[Intervention]) -> list[int]:
    """Places in `candidates`."""
    before = logits_under(UNCHANGED)
    changes = np.array([change(before, logits_under(each)) for each in candidates])
    return np.argsort(-changes, kind="stable").tolist()


def patches(size: int) -> list[tuple[int, int, int]]:
    """Nine squares of half the image's side, each as top, left and side."""
    side = max(size // 2, 1)
    starts = 0, (size - side) // 2, size - side
    return [(top, left, side) for top in starts for left in starts]


def enough_to_see(
    logits_under: LogitsUnder, parts: Sequence[T], changing: Callable[[tuple[T, ...]], Intervention]
) -> tuple[T, ...]:
    """The strongest parts, such as types or gates, as many as it takes to change the image plainly.

    One is often not enough, since the others make up for it."""
    order = strongest_first(logits_under, [changing((part,)) for part in parts])
    before = logits_under(UNCHANGED)
    for count in range(1, len(parts) + 1):
        chosen = tuple(parts[i] for i in sorted(order[:count]))
        if change(before, logits_under(changing(chosen))) >= PLAIN_TO_SEE:
            break
    return chosen
