"""AOC-Caps: attentive octave convolutions, matrix capsules, and the tools to see inside them."""

from pkgutil import resolve_name
from typing import Any

__version__ = "0.3.0"

# Loaded on first use, so that the command and the app start without torch.
_HOMES = {
    "Classifier": "models.base",
    "Router": "layers.routing.router",
    "Trace": "core.trace",
    "UserError": "core.errors",
    "build_model": "models.registry",
    "combine": "analysis.combining",
    "compare": "analysis.scores.compare",
    "diagnose": "analysis.failures.diagnosis",
    "evaluate": "api",
    "figure": "printing",
    "import_predictions": "inference.kinds.imported",
    "load_dataset": "data.loading",
    "load_run": "runs.run",
    "predict": "inference.predicting",
    "regions": "analysis.regions.summary",
    "register_variant": "models.plugins",
    "rule": "analysis.rules.saving",
    "slices": "analysis.failures.slices",
    "train": "api",
    "trials": "analysis.failures.trials.results",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return resolve_name(f"{__name__}.{_HOMES[name]}:{name}")
