"""A probe: a linear head on a pretrained backbone, trained on the rows that a run was."""

from contextlib import suppress

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.local.originals import original
from aoc_app.data.stored.opening import source_hashes
from aoc_app.runs.creating.request import Request
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import Run

BACKBONE = "timm:vit_small_patch14_dinov2.lvd142m"
_PATCH, _SIDES = 14, (112, 224)


def _side(wanted: int) -> int:
    return min(max(-(-wanted // _PATCH) * _PATCH, _SIDES[0]), _SIDES[1])


def _has_more_pixels(dataset: Dataset) -> bool:
    with suppress(UserError):
        size = dataset.info.size
        return size < _SIDES[1] and max(original(dataset, "train", 0).size) > size
    return False


def probe_request(run: Run, dataset: Dataset, originals: bool = False) -> Request | None:
    """At the run's size, or on the `originals` of its images, which is None where there are no
    larger ones. It needs no timm and reads no image but one."""
    record, size = run.record, dataset.info.size
    if originals and not _has_more_pixels(dataset):
        return None
    side = _side(2 * size if originals else size)
    return Request(
        dataset.info.source,
        BACKBONE,
        "linear",
        size=side if originals else None,
        input_size=side,
        thin=tuple(f"{name}={share:g}" for name, share in record.thinned.items()),
        folds=record.fold.count if record.fold else None,
        fold=record.fold.number if record.fold else None,
        keep_leaked=record.keep_leaked,
        skip_test=record.skip_test,
    )


def _same_images(a: Dataset, b: Dataset) -> bool:
    """And labels, but for those of the test split."""
    return all(source_hashes(a, s) == source_hashes(b, s) for s in SPLITS) and all(
        (a.labels[s] == b.labels[s]).all() for s in ("train", "val")
    )


def find_probe(run: Run, dataset: Dataset, originals: bool = False) -> Run | None:
    """The latest linear head, on any backbone, that has the run's rows. A finished one leads."""
    own, found = run.record, []
    for other in list_runs().runs:
        its = other.record
        rows = (its.thinned, its.fold and its.fold.number, its.fold and its.fold.count)
        if (
            other != run
            and its.training.frozen
            and rows == (own.thinned, own.fold and own.fold.number, own.fold and own.fold.count)
            and its.keep_leaked == own.keep_leaked
            and (its.data.size > dataset.info.size) == originals
            and its.data.class_names == run.class_names
        ):
            with suppress(UserError):
                same = its.data.checksum == dataset.info.checksum
                if same or (originals and _same_images(other.dataset(), dataset)):
                    found.append(other)
    return max(found, key=lambda one: (one.record.finished, one.record.created), default=None)
