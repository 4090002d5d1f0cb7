"""Does the class capsule's pose follow the object, while its presence stays put?"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from jaxtyping import Complex, Float

from aoc_app.analysis.survey import survey_images
from aoc_app.analysis.transforms import MOTIONS, TRANSFORMS, shift_and_factor, transformed
from aoc_app.core.arrays import Pixels, PixelStack, Range
from aoc_app.core.checks import check_name, whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.augment import SHIFT, TILT, ZOOM
from aoc_app.data.catalogue import recorded_parts
from aoc_app.data.dataset import Dataset
from aoc_app.data.shapes.geometry import compose
from aoc_app.data.shapes.rendering import render
from aoc_app.data.shapes.scenes import NONE, Scenes
from aoc_app.data.shapes.splits import split_scenes
from aoc_app.inference.logits import check_image, logits_of
from aoc_app.metrics import softmax
from aoc_app.models.base import Classifier

if TYPE_CHECKING:
    from aoc_app.runs.record import Record

# An object's pose as Shapes gives it: its place x + iy, and its direction scale × exp(i angle).
Poses = Complex[np.ndarray, "*pose 2"]


POSE_PARTS = ("y", "x", "angle", "scale")
_MOST_FITTED = 1000


@dataclass(frozen=True)
class Sweep:
    amounts: Float[np.ndarray, " step"]
    images: PixelStack
    probabilities: Float[np.ndarray, "step class"]
    poses: Float[np.ndarray, "step class pose"]
    logits: Float[np.ndarray, "step class"]
    true_poses: Complex[np.ndarray, "step 2"] | None = None  # of a scene's object


def _swept(model: Classifier, transform: str, images: PixelStack) -> Sweep:
    logits, poses = logits_of(model, images), survey_images(model, images).class_poses
    return Sweep(TRANSFORMS[transform].amounts, images, softmax(logits), poses, logits)


def sweep(model: Classifier, image: Pixels, transform: str) -> Sweep:
    """The model's answers as the image is turned, shifted, scaled, blurred or made noisy."""
    check_name("transform", transform, TRANSFORMS)
    check_image(model, image)
    images = [transformed(image, transform, amount) for amount in TRANSFORMS[transform].amounts]
    return _swept(model, transform, np.stack(images))


def sweep_scene(model: Classifier, scene: Scenes, transform: str) -> Sweep:
    """As `sweep`, for one scene of Shapes. It moves about its object, and is drawn afresh."""
    check_name("transform", transform, TRANSFORMS)
    amounts, [pose] = TRANSFORMS[transform].amounts, scene.object_pose[scene.present]
    if transform not in MOTIONS:
        still = np.tile(pose, (len(amounts), 1))
        return replace(sweep(model, render(scene)[0], transform), true_poses=still)
    shift, factor = np.array([shift_and_factor(transform, amount) for amount in amounts]).T
    motion = np.stack([shift + pose[0] * (1 - factor), factor], -1)
    copies = scene[np.zeros(len(amounts), int)]
    moved = replace(copies, pose=compose(motion[:, None], copies.pose))
    return replace(_swept(model, transform, render(moved)), true_poses=compose(motion, pose))


def plainest_scene(split: str, target: int) -> int:
    """The row of Shapes that shows this class with the fewest stray parts, and most upright."""
    scenes = split_scenes(split)
    tilt = np.abs(np.angle(scenes.object_pose[:, target, 1]))
    return int(np.lexsort((tilt, (scenes.kind != NONE).sum(1), ~scenes.present[:, target]))[0])


def named_pose(pose: Poses) -> dict[str, np.ndarray]:
    """In degrees clockwise from upright, and in pixels from the top left corner."""
    place, direction = pose[..., 0], pose[..., 1]
    angle = np.angle(direction, deg=True)
    return {"angle": angle, "x": place.real, "y": place.imag, "size": np.abs(direction)}


def main_directions(
    poses: Float[np.ndarray, "step pose"], start: int
) -> tuple[Float[np.ndarray, "direction step"], Float[np.ndarray, " direction"]]:
    """A pose's path from step `start` on its first two principal axes, and the variance of each."""
    _, spread, axes = np.linalg.svd(poses - poses.mean(0), full_matrices=False)
    variance = spread**2
    return axes[:2] @ (poses - poses[start]).T, variance[:2] / (variance.sum() or 1)


def trained_range(record: Record, transform: str, split: str, index: int | None) -> Range | None:
    """The amounts that training covered for this image. An upload has no `index`.

    That is the reach of augmentation, beyond the training images' own poses where those are known.
    """
    if transform not in MOTIONS:
        return None
    # Scales multiply, so they are handled as logarithms.
    reach = {
        "Rotate": 180 if record.data.turn else np.degrees(TILT),
        "Shift": SHIFT * record.data.size / 2,
        "Scale": ZOOM,
    }
    limits = np.array([-1, 1]) * (reach[transform] if record.training.augment else 0.0)
    trained, shown = recorded_parts(record.data, "train"), recorded_parts(record.data, split)
    if trained and shown and index is not None:
        part = {"Rotate": "angle", "Shift": "x", "Scale": "size"}[transform]
        values = named_pose(np.vstack([shown.poses[index], trained.poses]))[part]
        own, *seen = np.log(values) if transform == "Scale" else values
        limits = limits + np.array([min(seen), max(seen)]) - own
    low, high = np.exp(limits) if transform == "Scale" else limits
    return (float(low), float(high)) if low < high else None


def linear_probe(
    fit_features: np.ndarray, fit_truth: np.ndarray, features: np.ndarray, truth: np.ndarray
) -> Float[np.ndarray, " part"]:
    """R² on the second set, of a ridge regression whose strength is chosen within the first."""
    from sklearn.linear_model import RidgeCV
    from sklearn.metrics import r2_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    ridge = RidgeCV(np.logspace(-3, 3, 13), alpha_per_target=True)
    probe = make_pipeline(StandardScaler(), ridge).fit(fit_features, fit_truth)
    return r2_score(truth, probe.predict(features), multioutput="raw_values")


def can_probe(dataset: Dataset) -> bool:
    """Scenes that can be drawn again need no probe: a sweep sets their true poses."""
    parts = dataset.true_parts("val")
    return parts is not None and parts.scenes is None


def pose_probe(
    model: Classifier,
    phantoms: Dataset,
    target: int,
    split: str = "test",
    report: ProgressCallback | None = None,
) -> dict[str, Float[np.ndarray, " part"]]:
    """How well a linear map recovers one class's true poses: fitted on train, scored on `split`."""
    if not can_probe(phantoms):
        raise UserError(
            f"The probe needs Phantoms' true poses, and was given {phantoms.info.name}."
        )
    target = whole_number("The target class", target, 0, len(phantoms.info.class_names) - 1)
    check_name("split", split, SPLITS)
    check_image(model, phantoms[split].images[0])
    if not model.capsule_layers:
        raise UserError("This model has no class capsules to probe.")
    sets = []
    for name in ("train", split):
        rows = np.flatnonzero(phantoms.labels[name] == target)[:_MOST_FITTED]
        found = survey_images(model, phantoms[name].images[rows], report)
        features = {"Class capsule": found.class_poses[:, target], "Pooled features": found.pooled}
        parts = phantoms.true_parts(name)
        assert parts
        pose = named_pose(parts.poses[rows])
        sets.append((features, np.stack([pose[key] for key in ("y", "x", "angle", "size")], -1)))
    (fit, fit_truth), (held, truth) = sets
    return {kind: linear_probe(fit[kind], fit_truth, held[kind], truth) for kind in fit}
