"""Whether a new image is like those that a run was trained on.

It is judged by the pixels, so the test is the same for every kind of run. An image's texture and
colour are one vector, and its layout another. Each has a Gaussian, fitted to the training images,
and a limit on the Mahalanobis distance. Only those are stored, so the data need not be at hand.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from jaxtyping import Bool, Float

from aoc_app.core.arrays import PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.files import npz_bytes
from aoc_app.core.paths import shipped_dir
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import Dataset, chunks_of, thumbnails, training_rows
from aoc_app.data.formats.archives import open_archive
from aoc_app.inference.cache import Arrays, cached_arrays
from aoc_app.runs.run import FAMILIAR, Run

Features = Float[np.ndarray, "image feature"]
FALSE_ALARMS = 0.01  # the share of held-out images that the limits are set to call unfamiliar
_SAMPLE, _FOLDS = 6000, 5
_BLANK = 2.0  # a standard deviation, in grey levels


def _log_size(values: Float[np.ndarray, "image y x"]) -> Float[np.ndarray, " image"]:
    """On a log scale, a blank picture is as far from a real one as noise is."""
    return np.log(np.abs(values).mean((1, 2)) + 0.1)


def _texture(images: PixelStack) -> Features:
    """At two coarse scales, which a resize or JPEG hardly changes; then the colour."""
    fine = thumbnails(images, 14)
    columns = []
    for grey in (fine.mean(-1), thumbnails(images, 7).mean(-1)):
        down, across = np.diff(grey, axis=1), np.diff(grey, axis=2)
        columns += [_log_size(down), _log_size(across), _log_size(np.diff(down, axis=2))]
    columns.append(np.log(grey.std((1, 2)) + 0.1))
    hue = fine - fine.mean(-1, keepdims=True)
    columns.append(np.log(hue.std((1, 2)).mean(-1) + 0.3))
    return np.column_stack([*columns, fine.mean((1, 2)) / 32])


def _layout(images: PixelStack) -> Features:
    """Where it is light and dark, whatever its brightness and contrast."""
    grey = thumbnails(images, 7).mean(-1).reshape(len(images), -1)
    return (grey - grey.mean(1, keepdims=True)) / (grey.std(1, keepdims=True) + 1)


_ASPECTS = {"texture": _texture, "layout": _layout}


def _gaussian(features: Features) -> Float[np.ndarray, "1+feature feature"]:
    """The mean, above the inverse covariance. The fewer the images, the rounder it is made."""
    centred = features - (mean := features.mean(0))
    covariance = centred.T @ centred / len(features)
    ridge = 5e-3 + np.trace(covariance) / len(features)
    return np.vstack([mean, np.linalg.inv(covariance + ridge * np.eye(len(mean)))])


def _distances(gaussian: np.ndarray, features: Features) -> Float[np.ndarray, " image"]:
    centred = features - gaussian[0]
    return np.sqrt((centred @ gaussian[1:] * centred).sum(1))


def _limit(features: Features) -> float:
    """From distances to Gaussians that were fitted without the image."""
    fold = np.arange(len(features)) % _FOLDS
    held_out = [
        _distances(_gaussian(features[fold != k]), features[fold == k]) for k in np.unique(fold)
    ]
    usual = np.quantile(np.concatenate(held_out), 1 - FALSE_ALARMS / len(_ASPECTS))
    # A few images do not show how far the others of their kind reach.
    return float(max(usual, 1) * (1 + 10 / len(features)))


def _some_softened(images: PixelStack) -> PixelStack:
    """As a picture is that was enlarged to be saved."""
    from scipy.ndimage import gaussian_filter

    images[1::4] = gaussian_filter(images[1::4].astype(np.float32), 0.5, axes=(1, 2)).round()
    return images


def _sample(dataset: Dataset) -> Iterator[PixelStack]:
    """As many of each class as there are room for, or a rare class would be unfamiliar."""
    classes = len(dataset.info.class_names)
    for split, share in (("train", 0.8), ("val", 0.2)):
        part = dataset[split]
        rows = training_rows(part.labels, (max(int(share * _SAMPLE) // classes, 1),) * classes)
        shape = len(rows), *part.images.shape[1:]
        yield from (_some_softened(part.images[rows[some]]) for some in chunks_of(shape))


def _fit(dataset: Dataset) -> Arrays:
    arrays = {"checksum": np.array(dataset.info.checksum)}
    chunks = [[describe(images) for describe in _ASPECTS.values()] for images in _sample(dataset)]
    for name, parts in zip(_ASPECTS, zip(*chunks, strict=True), strict=True):
        features = np.concatenate(parts, dtype=float)
        arrays[name] = _gaussian(features).astype(np.float32)
        arrays[f"{name}_limit"] = np.array(_limit(features))
    return arrays


@dataclass(frozen=True)
class Familiar:
    """What a dataset's images are like. With no `arrays` that is not known."""

    arrays: Arrays | None

    def unfamiliar(self, images: PixelStack) -> Bool[np.ndarray, " image"]:
        if self.arrays is None:
            return thumbnails(images, 14).std((1, 2)).max(-1) < _BLANK
        far = [
            _distances(self.arrays[name], describe(images)) > self.arrays[f"{name}_limit"]
            for name, describe in _ASPECTS.items()
        ]
        return np.any(far, axis=0)


def familiar_in(dataset: Dataset) -> Familiar:
    return Familiar(cached_arrays(("familiar", dataset.info.checksum), lambda: _fit(dataset)))


def familiar_files(dataset: Dataset) -> dict[str, bytes]:
    """For the folder of a run on this data."""
    return {FAMILIAR: npz_bytes(_fit(dataset))}


def _stored(path: Path, data: DataInfo) -> Familiar | None:
    """None where the file is missing, damaged or of other data."""
    with suppress(UserError, KeyError), open_archive(path, ".npz") as archive:
        arrays = {n.removesuffix(".npy"): np.load(archive.open(n)) for n in archive.namelist()}
        found = Familiar(arrays)
        found.unfamiliar(np.zeros((1, data.size, data.size, data.channels), np.uint8))
        if str(arrays["checksum"]) == data.checksum:
            return found
    return None


def familiar_to(run: Run) -> Familiar:
    """From the run's folder, or the shipped runs', or else from its data if that is here."""
    data = run.record.data
    for path in (run.folder / FAMILIAR, *shipped_dir().glob(f"*_{FAMILIAR}")):
        if found := _stored(path, data):
            return found
    with suppress(UserError):
        return familiar_in(run.dataset())
    return Familiar(None)
