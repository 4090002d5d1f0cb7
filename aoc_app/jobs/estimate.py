"""How long training will take, judged from runs that exist."""

from contextlib import suppress

from aoc_app.core.errors import UserError
from aoc_app.core.progress import duration_text
from aoc_app.models.registry import find_variant
from aoc_app.runs.collection.results import training_cost
from aoc_app.runs.kind import kind_of
from aoc_app.runs.listing import list_runs
from aoc_app.runs.record import Record

_START_UP = 15  # seconds of imports and scoring
_FLOPS_A_CORE = 50e9  # about what ResNet-18 and DINOv2-small reach on a Zen 3


def training_seconds(variant: str, images: int, size: int, device_type: str) -> tuple[float, str]:
    """For `images` in all, and what the figure goes by."""
    cost = training_cost(variant, size)
    own = [
        run
        for run in list_runs().runs
        if not (run.shipped or run.offers("pretraining"))
        and str(run.record.device).startswith(device_type)
    ]
    own.sort(
        key=lambda r: (r.record.variant == variant, r.record.data.size == size, r.record.created)
    )
    for run in reversed(own):
        with suppress(UserError, KeyError):
            each = 1 / run.history()["images_per_second"].quantile(0.75)
            each *= cost / training_cost(run.record.variant, run.record.data.size)
            return _START_UP + images * each, f"going by a run on {run.record.device}"
    return _START_UP + images * cost, "on one CPU core"


def estimate_run(record: Record, device_type: str) -> str:
    """A phrase such as "about 4 minutes, going by ..."."""
    recipe, count = record.training, sum(record.train_counts)
    images = recipe.epochs * record.steps_per_epoch * min(recipe.batch_size, count)
    if (kind := kind_of(record)).offers("pretraining"):
        from aoc_app.models.pretrained import flops

        # A frozen backbone sees each image once, and the held-out ones add up to about a half.
        passes = 1.5 * count if recipe.frozen else 3 * images + 2 * count
        each = flops(find_variant(record.variant).options["name"], kind.input_size)
        return f"about {duration_text(_START_UP + passes * each / _FLOPS_A_CORE)} on one CPU core"
    return estimate(record.variant, images, record.data.size, device_type)


def estimate(variant: str, images: int, size: int, device_type: str) -> str:
    seconds, basis = training_seconds(variant, images, size, device_type)
    return f"about {duration_text(seconds)} {basis}"
