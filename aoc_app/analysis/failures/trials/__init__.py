"""Remedies that are tried before they are advised. Each is one subclass of `Trial`, in one file of
this folder."""

import pkgutil
from importlib import import_module

from aoc_app.analysis.failures.trials.base import TRIALS, Trial
from aoc_app.analysis.failures.trials.bench import Bench


def plan(bench: Bench) -> list[Trial]:
    """Every trial that applies to the run, in the order in which they are run."""
    for module in pkgutil.iter_modules(__path__):
        import_module(f"{__name__}.{module.name}")
    found = [trial for kind in TRIALS.values() for trial in kind.propose(bench)]
    return sorted(found, key=lambda trial: (trial.priority, trial.seconds))
