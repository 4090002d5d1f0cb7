"""A region run lends its regions to any run on the same images: as columns for slices, and to
measure how far a model relies on each."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors
from jaxtyping import Float

from aoc_app.analysis.regions.measures import PRESENT
from aoc_app.analysis.scores.intervals import (
    Predictions,
    by_class,
    measure,
    scored_predictions,
    three_columns,
)
from aoc_app.core.arrays import ClassNames, PixelStack
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.copies import match_signatures, signatures
from aoc_app.data.dataset import Dataset, chunks_of
from aoc_app.data.properties import PROPERTIES
from aoc_app.data.stored.opening import source_hashes
from aoc_app.inference.regions import Outlines, split_outlines, split_painted
from aoc_app.inference.splits import split_logits
from aoc_app.runs.listing import list_runs
from aoc_app.runs.region_names import region_names
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.scored import scored_images
from aoc_app.runs.seen import published_family

INNER = "inner area"
COLOUR_COLUMN = re.compile(r"region \d+ (brightness|colour cast)")


def same_source(lender: Run, dataset: Dataset) -> bool:
    """Whether most of the validation images were read from where the lender's were."""
    ours, theirs = dataset.info, lender.record.data
    if ours.checksum == theirs.checksum:
        return True
    if any(families := [published_family(ours), published_family(theirs)]):
        return families[0] == families[1]
    known = {key for split in SPLITS for key in source_hashes(lender.dataset(), split)}
    return bool(np.mean([key in known for key in source_hashes(dataset, "val")]) >= 0.5)


def _same_by_sight(lender: Run, dataset: Dataset) -> bool:
    own = lender.dataset()
    known = np.concatenate([signatures(own[split].images) for split in SPLITS])
    return bool(match_signatures(known, signatures(dataset["val"].images[:200])).near.mean() >= 0.5)


def lender_of(run: Run, dataset: Dataset, named: Run | str | Path | None = None) -> Run | None:
    """The region run that is `named`, or the run itself, or another on the same images.

    A shipped one comes first, then one of the same size, then the newest. A damaged one is
    passed over."""
    data = dataset.info
    if named is not None:
        lender = named if isinstance(named, Run) else load_run(named)
        if not lender.offers("regions"):
            raise lender.lacks("regions")
        same = same_source(lender, dataset) or _same_by_sight(lender, dataset)
        if not same or lender.record.data.channels != data.channels:
            raise UserError(
                f"{lender.name} cannot lend its regions to {run.name}: it was trained on "
                f"{lender.record.data.name}, whose images are not those of {data.name}."
            )
        return lender
    if run.offers("regions"):
        return run
    others = [one for one in list_runs().runs if one.record.finished and one.offers("regions")]
    others.sort(key=lambda r: (r.shipped, r.record.data.size == data.size, r.record.created))
    for other in reversed(others):
        with suppress(UserError, safetensors.SafetensorError):  # its data is gone, or it is damaged
            if other.record.data.channels == data.channels and same_source(other, dataset):
                safetensors.deserialize(other.weights)  # `check` would load torch
                region_names(other)
                return other
    return None


def region_colours(
    images: PixelStack, outlines: Outlines
) -> Float[np.ndarray, "image region channel"]:
    """Each region's mean colour, from 0 to 1. NaN where it is not present."""
    size, side = images.shape[1], outlines.shape[-1]
    pooling = np.eye(side)[np.arange(size * side) // size].reshape(size, side, side).sum(1) / size
    parts = [
        np.einsum("iyxc,yv,xu->ivuc", images[rows] / 255, pooling, pooling, optimize=True)
        for rows in chunks_of(images.shape)
    ]
    area = outlines.mean((2, 3))[..., None]
    total = np.einsum("irvu,ivuc->irc", outlines, np.concatenate(parts), optimize=True) / side**2
    return total / np.where(area >= PRESENT, area, np.nan)


def inner_regions(images: PixelStack, outlines: Outlines) -> list[int]:
    """Those that keep off the images' edge, and differ from it in colour, as an object would."""
    mean, edge = outlines.mean(0), np.ones(outlines.shape[2:], bool)
    edge[1:-1, 1:-1] = False
    off_edge = mean[:, edge].mean(1) < mean[:, ~edge].mean(1) / 2
    ends = [images[:, [0, -1]], images[:, :, [0, -1]].swapaxes(1, 2)]
    border = np.median(np.concatenate(ends, 1), (1, 2))[:, None] / 255
    distance = np.linalg.norm(region_colours(images, outlines) - border, axis=-1)
    area = outlines.mean((2, 3)) * ~np.isnan(distance) * off_edge
    total, held = np.nansum(distance * area, 0), area.sum(0)
    # A ring of background around the object keeps off the edge too, but has the edge's colour.
    return np.flatnonzero(total * held.sum() > held * total.sum() / 3).tolist()


def _inner(lender: Run, dataset: Dataset) -> list[int]:
    """Found on validation images, so that they are the same in every split."""
    return inner_regions(dataset["val"].images, split_outlines(lender, dataset, "val"))


def region_columns(images: PixelStack, outlines: Outlines, inner: list[int]) -> pd.DataFrame:
    """A row an image: the area of the `inner` regions together, and each one's area and colour."""
    area, colours = outlines.mean((2, 3)), region_colours(images, outlines)
    columns = {INNER: area[:, inner].sum(1)} if inner else {}
    for region, colour in enumerate(colours.swapaxes(0, 1)):
        columns[f"region {region} area"] = area[:, region] * (area[:, region] >= PRESENT)
        columns[f"region {region} brightness"] = colour.mean(1)
        if colour.shape[1] == 3:
            columns[f"region {region} colour cast"] = colour[:, 0] - colour[:, 2]
    return pd.DataFrame(columns).astype(float).round(3)


def lent_columns(
    lender: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> pd.DataFrame:
    outlines = split_outlines(lender, dataset, split, report)
    return region_columns(dataset[split].images, outlines, _inner(lender, dataset))


def column_note(column: str, lender: Run, dataset: Dataset) -> str:
    """What one of `lent_columns` means. Empty for any other column."""
    if column == INNER:
        inner = ", ".join(map(str, _inner(lender, dataset)))
        held = f"the regions of {lender.name} that stand out from the edge ({inner})"
        return f"The {INNER} is the share of the image in {held}."
    if not (found := re.fullmatch(r"region (\d+) (area|brightness|colour cast)", column)):
        return ""
    region = region_names(lender).numbered(int(found[1]))
    if found[2] == "area":
        return f"It is the share of the image in “{region}” of {lender.name}."
    absent = "and is missing where that region is absent"
    return f"It is {PROPERTIES[found[2]]}, within “{region}” of {lender.name}, {absent}."


def reliance(
    whole: Predictions,
    painted: Float[np.ndarray, "image region class"],
    area: Float[np.ndarray, "image region"],
    names: ClassNames,
) -> pd.DataFrame:
    """A row for each class and region: how the class's scores change with the region painted over.

    The AUC says what the model can still tell apart. The recall also moves with a mere shift."""
    classes, rows = np.unique(whole.labels).tolist(), []
    before = {score: measure(whole, score, classes) for score in ("auc", "recall")}
    for region in range(painted.shape[1]):
        after = [whole._replace(logits=painted[:, region])]
        changes = {score: by_class(after, score, classes, [whole]) for score in before}
        for i, c in enumerate(classes):
            own = whole.labels == c
            row = {"class": names[c], "region": region, "images": int(own.sum())}
            row["area"] = float(area[own, region].mean())
            for score, found in before.items():
                row[score] = found[i].estimate.value
                row |= three_columns(f"{score}_change", changes[score][i].estimate)
            rows.append((c, row))
    return pd.DataFrame(row for _, row in sorted(rows, key=lambda each: each[0]))


def reliance_table(
    run: Run,
    lender: Run | None,
    dataset: Dataset,
    split: str,
    report: ProgressCallback | None = None,
) -> pd.DataFrame:
    """Runs the model once for each region, on the images that count."""
    if not run.offers("model"):
        raise run.lacks("model")
    if lender is None:
        raise Lacking(
            f"No region run is known on the images of {dataset.info.name}. Train the variant "
            "region-caps on them, or name a run with --regions-from."
        )
    images = scored_images(run, dataset, split)
    painted = split_painted(run, lender, dataset, split, report)[images.rows]
    whole = scored_predictions(images, dataset, split_logits(run, dataset, split))
    area = split_outlines(lender, dataset, split)[images.rows].mean((2, 3))
    return reliance(whole, painted, area, run.class_names)
