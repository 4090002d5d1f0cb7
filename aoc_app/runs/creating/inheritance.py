"""The images that a new run has seen already, through its start and its teachers."""

from contextlib import suppress
from dataclasses import replace

from aoc_app.core.errors import UserError
from aoc_app.core.settings.flags import TrainConfig
from aoc_app.data.dataset import Dataset
from aoc_app.runs.creating.teachers import taught_images
from aoc_app.runs.provenance import as_ancestry
from aoc_app.runs.record import Ancestry
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.seen import (
    Fingerprints,
    UnknownTraining,
    inherited_fingerprints,
    joined,
    passed_on,
    published_family,
)


def _from_start(config: TrainConfig, start: Run, dataset: Dataset) -> Fingerprints | None:
    """None where it is not known what that run was trained on."""
    try:
        return passed_on(start, dataset.info, dataset)
    except UnknownTraining:
        if config.keep_leaked or published_family(start.record.data):
            return None
        raise


def inherited_images(config: TrainConfig, dataset: Dataset) -> Fingerprints:
    """What the runs that it learns from have seen."""
    parts = []
    if config.start_from:
        start = load_run(config.start_from)
        parts.append(_from_start(config, start, dataset) or inherited_fingerprints(start))
    for name in filter(None, [*config.teacher, config.regions_from]):
        with suppress(UnknownTraining):  # such a teacher needs --keep-leaked
            parts.append(taught_images(load_run(name), dataset))
    return joined(parts)


def ancestry_from(config: TrainConfig, start: Run, dataset: Dataset) -> Ancestry:
    seen, counts = _from_start(config, start, dataset), None
    if seen is not None:
        found = {split: int(seen.marks(dataset, split).sum()) for split in ("val", "test")}
        counts = {split: count for split, count in found.items() if count}
    return replace(as_ancestry(start), trained_on=counts, digest=start.digest)


def require_unseen(config: TrainConfig, dataset: Dataset) -> None:
    """Before training rather than after it."""
    inherited = Fingerprints() if config.keep_leaked else inherited_images(config, dataset)
    for split in ["val"] if config.skip_test else ["val", "test"]:
        if inherited and inherited.marks(dataset, split).all():
            earlier = " or ".join(
                filter(None, [config.start_from, *config.teacher, config.regions_from])
            )
            raise UserError(
                f"No {split} image would be left to score: {earlier} was trained on them all, "
                "on copies of them or on their patients. --keep-leaked keeps them."
            )
