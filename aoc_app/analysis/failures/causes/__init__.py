"""The reasons why a class may fail. Each is one subclass of `Cause`, in one file of this folder."""

import pkgutil
from dataclasses import replace
from importlib import import_module

from aoc_app.analysis.failures.causes.base import CAUSES, DECISIVE, SLIGHT, Case, Cause
from aoc_app.analysis.failures.causes.threshold import Outvoted
from aoc_app.analysis.failures.causes.unknown import Unknown

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def _rank(cause: Cause) -> tuple[bool, bool, float, float]:
    return cause.weak, not cause.decisive, 0 if cause.decisive else -cause.share, cause.priority


def _in_the_data(case: Case, least: float) -> list[Cause]:
    """Decisive causes by their priority, then the others by their share, and weak ones last."""
    found = filter(None, (kind.find(case) for kind in CAUSES.values() if kind is not Outvoted))
    return sorted((cause for cause in found if cause.share >= least), key=_rank)


def _with_recurrence(cause: Cause, case: Case) -> Cause:
    seen, shown = case.seen, []
    for other in seen.others:
        if other.alike and other.name in seen.opinions:
            theirs = Case(seen.opinions[other.name], case.c, case.goal)
            shown.append(cause.shows_in(theirs.levelled() if case.fails else theirs))
    return replace(cause, recurs=(shown.count(True), len(shown) - shown.count(None)))


def find_causes(case: Case) -> list[Cause]:
    """While a class fails, only `threshold` depends on the offsets of the classes' logits.

    A class that reaches its goal gets only causes that are decisive and not weak."""
    if not len(case.held):
        return [Unknown.of(case)]
    if not case.fails:
        named = [cause for cause in _in_the_data(case, DECISIVE) if not cause.weak]
        return [_with_recurrence(cause, case) for cause in named]
    levelled = case.levelled()
    named = _in_the_data(levelled, SLIGHT) or ([Unknown.of(levelled)] * Unknown.stands_in(levelled))
    if (outvoted := Outvoted.find(levelled)) and not (named and outvoted.weak):
        ahead = [not c.weak and (c.passes_for_offset or not outvoted.decisive) for c in named]
        named.insert(
            max((i + 1 for i, is_ahead in enumerate(ahead) if is_ahead), default=0), outvoted
        )
    return [_with_recurrence(cause, case) for cause in named]
