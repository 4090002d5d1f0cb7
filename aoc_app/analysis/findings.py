"""What a confusion matrix says, in plain sentences."""

from dataclasses import dataclass

import numpy as np

from aoc_app.metrics import Scores


@dataclass(frozen=True)
class Finding:
    text: str
    cell: tuple[int, int]  # the true and predicted class of the images that show it


def weakest_classes(confusion: np.ndarray) -> list[int]:
    """Those with mistakes, the lowest recall first."""
    support, hits = confusion.sum(1), confusion.diagonal()
    return sorted(np.flatnonzero(hits < support).tolist(), key=lambda c: hits[c] / support[c])


def findings(scores: Scores, most: int = 2) -> list[Finding]:
    confusion, names = np.array(scores["confusion"]), [c["name"] for c in scores["per_class"]]
    support, hits, found = confusion.sum(1), confusion.diagonal(), []
    for rank, c in enumerate(weakest_classes(confusion)[:most]):
        taken = int(np.where(np.arange(len(names)) == c, -1, confusion[c]).argmax())
        opening = "The weakest class is" if rank == 0 else "Next is"
        text = (
            f"{opening} “{names[c]}”: {hits[c]} of {support[c]} are found, "
            f"and {confusion[c, taken]} go to “{names[taken]}”."
        )
        found.append(Finding(text, (c, taken)))
    top = int(support.argmax())
    text = (
        f"“{names[top]}” is {support[top] / support.sum():.0%} of the images and gives "
        f"{hits[top] / max(hits.sum(), 1):.0%} of the right answers."
    )
    if rest := support.sum() - support[top]:
        text += f" On the rest, accuracy is {(hits.sum() - hits[top]) / rest:.0%}."
    return [*found, Finding(text if found else f"There are no mistakes. {text}", (top, top))]
