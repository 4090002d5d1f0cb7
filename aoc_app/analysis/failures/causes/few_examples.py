import math
from typing import Self

from aoc_app.analysis.failures.causes.base import FEW, Case, Cause, recalls
from aoc_app.analysis.scores.intervals import text_of

HANDFUL = 20  # training images


def _are_few(case: Case) -> bool:
    """Up to twice `FEW` are few beside a class that is ten times as large."""
    return case.training_images <= max(FEW, min(2 * FEW, case.seen.counts.max() / 10))


class FewExamples(Cause):
    """It has few training images, or it is fitted in training and missed elsewhere."""

    cause, title, priority = "few-examples", "Few examples", 3
    advice = (
        "Get more images of it. The trials say roughly how many, and whether a pretrained "
        "backbone does better with those that you have."
    )

    @classmethod
    def find(cls, case: Case) -> Self | None:
        if not case.fails:
            return None
        fitted, recall, count = case.training_recall, case.recall, case.training_images
        largest, sentences, gained = int(case.seen.counts.max()), [], 1.0
        if _are_few(case):
            most = f", where the largest class has {largest:,}" * (largest >= 2 * count)
            images = {0: "no training image", 1: "only 1 training image"}
            has = images.get(count, f"only {count} training images")
            sentences.append(f"It has {has}{most}." + " That is too few." * (0 < count <= FEW))
        if fitted.value >= case.goal > recall.value and fitted.value > recall.high:
            on = "in training" if sentences else f"on its {count:,} training images"
            gap = f"its recall is {text_of(fitted)} {on}, and {text_of(recall)} on held-out images."
            gained = 1.0 if sentences else case.part_of_misses(fitted.value - recall.value)
            sentences.append(case.opening(gap))
        if not sentences:
            return None
        rows = {} if math.isnan(fitted.value) else {"in training": fitted}
        figures = {"training_images": count, "training_recall": fitted}
        missed, drawn = case.held.places[case.missed], recalls(rows | {"held out": recall})
        # A flexible model fits any number of images. Other classes may have as few, and this one
        # may be ranked well enough all the same.
        enough = count > largest / 2 or recall.value >= case.goal
        weak = not _are_few(case) or (count > HANDFUL and enough)
        return cls(" ".join(sentences), gained, figures, missed, drawn, weak)

    def shows_in(self, case: Case) -> bool | None:
        """Other runs had as few images, so the question is whether they suffer too. Their
        training images are not scored, so a gap cannot be seen."""
        if not _are_few(case):
            return None
        return (case.decided or case).in_doubt()
