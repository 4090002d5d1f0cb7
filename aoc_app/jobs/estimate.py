"""How long training will take, judged from runs that exist."""

from contextlib import suppress

from aoc_app.core.errors import UserError
from aoc_app.runs.listing import list_runs

_START_UP = 15  # seconds of imports and scoring


def duration_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds / 5) * 5, 5)} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 90 * 60 else f"{seconds / 3600:.1f} hours"


def estimate(variant: str, images: int, size: int, device_type: str) -> str | None:
    """A phrase such as "about 4 minutes, going by ...", for training on `images` in all."""
    candidates = sorted(
        (run for run in list_runs().runs if run.record.device),
        key=lambda run: (
            str(run.record.device).startswith(device_type),
            run.record.data.size == size,
            run.record.variant == variant,
            not run.shipped,
            run.record.created,
        ),
    )
    for run in reversed(candidates):
        with suppress(UserError, KeyError):
            rate = (
                run.history()["images_per_second"].quantile(0.75)
                * (run.record.data.size / size) ** 2
            )
            basis = "on one CPU core" if run.shipped else f"going by a run on {run.record.device}"
            return f"about {duration_text(_START_UP + images / rate)} {basis}"
    return None
