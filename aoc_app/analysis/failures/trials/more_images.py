from typing import Self

import numpy as np

from aoc_app.analysis.failures.trials.base import Outcome
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.gain import WORTH_HAVING, average_precision
from aoc_app.analysis.failures.trials.probe import Probe
from aoc_app.core.arrays import Labels, Logits
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import training_rows
from aoc_app.inference.cache import Arrays
from aoc_app.metrics import log_odds

_PENALTY = 0.01  # scikit-learn's C, on standardised features
_FEWEST, _FARTHEST = 4, 10  # training images; and how many times as many the curve may foretell


def _probe_logits(found: Arrays, counts: Labels) -> Logits:
    """Of the validation images, from so many training images of each class."""
    from sklearn.linear_model import LogisticRegression

    rows = training_rows(found["training labels"], tuple(counts))
    model = LogisticRegression(C=_PENALTY, max_iter=300, tol=1e-3)
    model.fit(found["training features"][rows], found["training labels"][rows])
    scores = model.decision_function(found["features"])
    scores = np.c_[-scores, scores] / 2 if scores.ndim == 1 else scores
    logits = np.full((len(scores), len(counts)), scores.min() - 30)
    logits[:, counts > 0] = scores
    return logits


def images_needed(sizes: list[int], precisions: list[float]) -> int | None:
    """For a gain that is worth having, if what is missing falls as a power of their number
    (Hestness et al., 2017). None where that is out of reach, or the curve has stopped rising."""
    missing = np.maximum(1 - np.array(precisions), 1e-3)
    power = np.polyfit(np.log(sizes), np.log(missing), 1)[0]
    left = 1 - WORTH_HAVING / missing[-1]
    if not (power < 0 and missing[-1] < missing[-2] and left > _FARTHEST**power):
        return None
    return max(round(float(f"{sizes[-1] * (left ** (1 / power) - 1):.2g}")), 1)


class MoreImages(Probe):
    """A probe's learning curve, over a quarter, a half and all of the class's training images.
    The gain is that of the last doubling."""

    kind, priority = "learning-curve", 5

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        """On the probe with most pixels that is trained, or else on the quickest."""
        probes = cls.each(bench)
        return [one for one in probes if not one.trains][-1:] or probes[:1]

    @property
    def tells(self) -> str:
        return "the class has too few images"

    @property
    def words(self) -> str:
        return "More training images, by a probe's learning curve"

    def ready(self, report: ProgressCallback | None) -> Self:
        return Probe.ready(self.propose(self.bench)[0], report)

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        assert self.probe
        held, counts = self.bench.held, self.probe.record.train_counts
        kept = np.bincount(found["training labels"], minlength=len(counts))
        if not _FEWEST <= kept[c] == counts[c] or np.count_nonzero(kept) < 2:
            return []
        sizes, rows = [counts[c] // part for part in (4, 2, 1)], slice(len(found["features"]))
        curve = np.full((len(sizes), *held.logits.shape), np.nan)
        for logits, size in zip(curve, sizes, strict=True):
            logits[rows] = _probe_logits(found, np.where(np.arange(len(kept)) == c, size, kept))
        own = held.labels[rows] == c
        precisions = [average_precision(log_odds(logits[rows])[:, c], own) for logits in curve]
        more = images_needed(sizes, precisions) if own.any() else None
        cost = f"about {more:,} more images" if more else f"over {_FARTHEST}× the images"
        words = (
            f"More training images: a probe with {sizes[-1]:,} of the class against {sizes[1]:,}"
        )
        return [Outcome(words, curve[-1], f"{cost} for +{WORTH_HAVING}", before=curve[1])]
