"""Which setting of an intervention changes one image most, so that a view can open on it.

`logits_under` runs the model on that image, under an intervention.
"""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from aoc_app.core.intervention import UNCHANGED, Intervention
from aoc_app.metrics import softmax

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


def types_to_silence(logits_under: LogitsUnder, layer: str, types: int) -> tuple[int, ...]:
    """The strongest types, as many as it takes to change the image plainly.

    One is seldom enough, since the others make up for it."""
    singly = [Intervention(silenced=(layer, kind)) for kind in range(types)]
    order, before = strongest_first(logits_under, singly), logits_under(UNCHANGED)
    for count in range(1, types + 1):
        chosen = tuple(sorted(order[:count]))
        if change(before, logits_under(Intervention(silenced=(layer, chosen)))) >= PLAIN_TO_SEE:
            break
    return chosen
