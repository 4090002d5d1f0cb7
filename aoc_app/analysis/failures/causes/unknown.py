from typing import Self

from aoc_app.analysis.failures.causes.base import Case, Cause, Flags, recalls
from aoc_app.analysis.scores.intervals import design_effect, proportion, text_of

_FOLDS, _MOST_NEEDED = 5, 1000
_ENOUGH = 10  # held-out images, without which offsets can be fitted to suit any class


def _is_alone(case: Case) -> bool:
    return len(case.held) == len(case.seen.held)


class Unknown(Cause):
    """It has no test, and stands in where a class fails and no cause shows in the data."""

    cause, title = "unknown", "Not known"
    advice = (
        "See what the trials gain. Cross-validation lets its training images be judged too, if "
        "the held-out ones are too few."
    )
    step, button = "folds", f"Cross-validate in {_FOLDS} folds"

    @staticmethod
    def stands_in(case: Case) -> bool:
        """Not where the offsets are surely all that is wrong."""
        return case.recall.value < case.goal or len(case.held) < _ENOUGH or _is_alone(case)

    @classmethod
    def of(cls, case: Case) -> Self:
        """With how many more images would settle whether the class fails, where that is open."""
        recall, count, needed = case.recall, len(case.held), None
        score = f"its recall is {text_of(recall)} on {count:,} held-out images"
        if not count:
            evidence, needed = "It has no held-out image, so it cannot be judged.", 30
        elif _is_alone(case):
            evidence = "No other class has a held-out image, so its ranking cannot be judged."
        elif recall.value >= case.goal:
            evidence, needed = case.opening(f"{score}, which are too few to tell."), 30 - count
        elif recall.high >= case.goal:
            effect = design_effect(case.missed, case.held.groups)
            sizes = range(count + 1, count + _MOST_NEEDED)
            highs = ((n, proportion(recall.value * n / effect, n / effect).high) for n in sizes)
            needed = next((n for n, high in highs if high < case.goal), sizes.stop) - count
            more = f"About {needed}" if needed < _MOST_NEEDED else f"Over {_MOST_NEEDED:,}"
            evidence = case.opening(
                f"{score}, which may be bad luck. {more} more would tell whether it is below "
                f"{case.goal:g}."
            )
        else:
            evidence = case.opening(f"{score}, and no cause shows in them.")
        images, drawn = case.held.places[case.missed], recalls({"held out": recall})
        return cls(evidence, 0.0, {"more_images": needed}, images, drawn, weak=True)

    def shows_in(self, case: Case) -> None:
        return None

    def changes(self, name: str) -> list[Flags]:
        return [{"folds": _FOLDS, "fold": None}]
