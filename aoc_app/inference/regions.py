"""A region run's outlines and evidence on a whole split, and what painting a region over does."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

import numpy as np
from jaxtyping import Float

from aoc_app.core.arrays import Logits, PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset
from aoc_app.inference.cache import Arrays, cached_arrays
from aoc_app.inference.splits import cached
from aoc_app.runs.run import Run

if TYPE_CHECKING:
    from torch import Tensor

    from aoc_app.models.base import Classifier, Images
    from aoc_app.models.region_caps import RegionCaps

Outlines = Float[np.ndarray, "image region y x"]  # assignments, on the grid of positions


@dataclass(frozen=True)
class Regions:
    """Of some images. The logits are `evidence.sum(1) + bias`."""

    assignment: Outlines
    evidence: Float[np.ndarray, "image region class"]
    bias: Float[np.ndarray, " class"]

    @property
    def area(self) -> Float[np.ndarray, "image region"]:
        """As shares of the image."""
        return self.assignment.mean((2, 3))

    @property
    def logits(self) -> Logits:
        return self.evidence.sum(1) + self.bias

    def of(self, rows: np.ndarray | slice) -> Regions:
        return Regions(self.assignment[rows], self.evidence[rows], self.bias)

    def maps(self, size: int) -> Float[np.ndarray, "image region y x"]:
        """At the images' size. They sum to 1 at each pixel."""
        import torch

        from aoc_app.layers.regions.painting import enlarge

        return enlarge(torch.tensor(self.assignment), size).numpy()


def region_model(run: Run) -> RegionCaps:
    if not run.offers("regions"):
        raise run.lacks("regions")
    return cast("RegionCaps", run.model)


def regions_of(
    model: RegionCaps, images: PixelStack, report: ProgressCallback | None = None
) -> Regions:
    from aoc_app.inference.logits import collect
    from aoc_app.layers.regions.painting import as_grid

    def measure(batch: Images) -> dict[str, Tensor]:
        assignment = model.assign(batch)
        evidence = model.weigh(model.features(batch), assignment)
        return {"assignment": as_grid(assignment), "evidence": evidence}

    bias = model.evidence.bias.detach().cpu().numpy()
    return Regions(**collect(model, images, measure, report), bias=bias)


def split_regions(
    run: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> Regions:
    """Computed once, and kept on disk."""
    if not run.offers("regions"):
        raise run.lacks("regions")

    def compute() -> Arrays:
        found = regions_of(region_model(run), dataset[split].images, report)
        _kept_outlines(run, dataset, split, lambda: found.assignment)
        return vars(found)

    return Regions(**cached(run, dataset, ("regions", split), compute))


def _kept_outlines(
    lender: Run, dataset: Dataset, split: str, compute: Callable[[], Outlines]
) -> Outlines:
    key = "outlines", lender.digest, dataset.info.checksum, split
    return cached_arrays(key, lambda: {"outlines": compute()})["outlines"]


def outlines_of(
    model: RegionCaps, images: PixelStack, report: ProgressCallback | None = None
) -> Outlines:
    from aoc_app.inference.logits import collect
    from aoc_app.layers.regions.painting import as_grid

    def measure(batch: Images) -> dict[str, Tensor]:
        return {"outlines": as_grid(model.assign(_resized(batch, model)))}

    return collect(model, images, measure, report)["outlines"]


def _resized(images: Images, outliner: RegionCaps) -> Images:
    """To the size that it was trained at, since texture is part of a pose."""
    from torch.nn.functional import interpolate

    size = round(outliner.grid.side * outliner.grid.step)
    if images.shape[-1] == size:
        return images
    return interpolate(images, size, mode="bicubic", antialias=True).clamp(0, 1)


def split_outlines(
    lender: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> Outlines:
    """A region run's outlines of a dataset of any size. Once they are on disk, it needs no torch.

    An image that the lender has at its own size is outlined there, and any other is resized."""

    def compute() -> Outlines:
        from aoc_app.data.local.by_content import shared_rows

        model = region_model(lender)
        outlines = outlines_of(model, dataset[split].images, report)
        if dataset.info.size != lender.record.data.size:
            with suppress(UserError):  # its data is gone, or has no such split
                rows, theirs = shared_rows(dataset, own := lender.dataset(), split)
                outlines[rows] = split_outlines(lender, own, split)[theirs]
        return outlines

    return _kept_outlines(lender, dataset, split, compute)


def logits_under(
    model: Classifier,
    images: PixelStack,
    covers: Float[np.ndarray, "image y x"],
    report: ProgressCallback | None = None,
    fill: Callable[[Images], Images] | None = None,
) -> Logits:
    """With each image painted over by its cover, which is on the grid of positions.

    `fill` gives what is painted in, in place of the border's colour."""
    from aoc_app.inference.logits import collect
    from aoc_app.layers.regions.painting import enlarge, paint_over

    done = 0

    def measure(batch: Images) -> dict[str, Tensor]:
        nonlocal done
        cover = enlarge(batch.new_tensor(covers[done : done + len(batch), None]), batch.shape[-1])
        done += len(batch)
        painted = batch.lerp(fill(batch), cover) if fill else paint_over(batch, cover)
        return {"logits": model(painted)}

    return collect(model, images, measure, report)["logits"]


def blurred(images: Images) -> Images:
    """A fill that no region model is trained with: a Gaussian blur, a quarter of the image wide."""
    import torch

    places = torch.linspace(0, 1, images.shape[-1], device=images.device)
    weights = (-((places[:, None] - places) / 0.25).square() / 2).softmax(1)
    return weights @ images @ weights.T


def each_painted(
    model: Classifier,
    outlines: Outlines,
    images: PixelStack,
    report: ProgressCallback | None = None,
    fill: Callable[[Images], Images] | None = None,
) -> Float[np.ndarray, "image region class"]:
    """The logits with each region painted over in turn."""
    logits = []
    for region in range(count := outlines.shape[1]):

        def progress(share: float, region: int = region) -> None:
            if report:
                report((region + share) / count)

        logits.append(logits_under(model, images, outlines[:, region], progress, fill))
    return np.stack(logits, 1)


def split_painted(
    run: Run, lender: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> Float[np.ndarray, "image region class"]:
    """The run's logits with each of `lender`'s regions painted over in turn. Kept on disk."""

    def compute() -> Arrays:
        from aoc_app.inference.logits import on_free_device

        outlines, images = split_outlines(lender, dataset, split), dataset[split].images
        return on_free_device(
            run.model, lambda model: {"logits": each_painted(model, outlines, images, report)}
        )

    return cached(run, dataset, ("painted", lender.digest, split), compute)["logits"]
