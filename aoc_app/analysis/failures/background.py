"""Whether a model reads the object or what lies around it, by a dataset's masks."""

import numpy as np
import pandas as pd

from aoc_app.analysis.attribution import quick_maps
from aoc_app.analysis.audit import sample_rows
from aoc_app.analysis.routing.truth import share_on
from aoc_app.analysis.scores.intervals import scored_predictions, share, three_columns
from aoc_app.core.arrays import PixelStack
from aoc_app.core.errors import Lacking
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset, Masks, has_mask, stack_in_chunks
from aoc_app.inference.logits import logits_of, on_free_device
from aoc_app.inference.splits import cached, split_logits
from aoc_app.models.base import Classifier
from aoc_app.runs.run import Run
from aoc_app.runs.scored import scored_images

MAPPED = 60  # images, among which the classes take turns


def _masks(dataset: Dataset, split: str) -> Masks:
    masks = dataset.masks(split)
    if masks is None or not masks.any():
        raise Lacking(f"The {split} split has no masks. Import the data with --masks.")
    return masks


def blanked(images: PixelStack, where: Masks, masks: Masks) -> PixelStack:
    """The pixels `where` take the mean colour of their image's background."""

    def read(rows: slice) -> PixelStack:
        around = ~masks[rows, ..., None]
        total = (images[rows] * around).sum((1, 2), int, keepdims=True)
        colour = total / np.maximum(around.sum((1, 2), keepdims=True), 1)
        return np.where(where[rows, ..., None], colour.round().astype(np.uint8), images[rows])

    return stack_in_chunks(images.shape, read)


def blanked_recall(
    run: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> pd.DataFrame:
    """Each class's recall on its images that have a mask: whole, without the background, and as a
    control, without the object."""
    masks, images = _masks(dataset, split), dataset[split].images

    def work(model: Classifier) -> dict[str, np.ndarray]:
        parts = {"no_background": ~masks, "no_object": masks}
        return {k: logits_of(model, blanked(images, v, masks), report) for k, v in parts.items()}

    key = "blanked", split, hash(tuple(masks.sum((1, 2)).tolist()))
    scored = scored_images(run, dataset, split)
    logits, labels, groups = scored_predictions(scored, dataset, split_logits(run, dataset, split))
    found = cached(run, dataset, key, lambda: on_free_device(run.model, work))
    found = {kind: each[scored.rows] for kind, each in found.items()}
    found, rows = {"whole": logits} | found, []
    for c, name in enumerate(run.class_names):
        if (own := (labels == c) & has_mask(masks)[scored.rows]).any():
            rows.append({"class": name, "images": int(own.sum())})
            for kind, values in found.items():
                rows[-1] |= three_columns(kind, share(values.argmax(1) == c, own, groups))
    return pd.DataFrame(rows)


def map_shares(
    run: Run, dataset: Dataset, split: str, report: ProgressCallback | None = None
) -> pd.DataFrame:
    """For each map of the predicted class, its share on the mask, beside the mask's share of the
    `area`, and the map's share on `other_masks`, which it gets by where objects tend to be."""
    masks, part = _masks(dataset, split), dataset[split]
    usable = has_mask(masks) & np.isin(range(len(part)), scored_images(run, dataset, split).rows)
    rows = sample_rows(part.labels, MAPPED, usable)
    rows = rows[usable[rows]]
    table = []
    for name, maps in quick_maps(run.model, part.images[rows], report).items():
        if found := share_on(np.abs(maps), masks[rows]):
            used = masks[rows][np.abs(maps).any((1, 2))]
            table.append((name, len(used), found[0], used.mean(), found[1]))
    return pd.DataFrame(table, columns=["map", "images", "on_mask", "area", "other_masks"])
