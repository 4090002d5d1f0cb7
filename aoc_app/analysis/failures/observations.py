"""What a diagnosis looks at: a run's training and validation images, and never its test split."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float
from scipy import special

from aoc_app.analysis.failures.offsets import class_offsets
from aoc_app.analysis.scores.estimates import Estimate
from aoc_app.analysis.scores.intervals import Predictions, grouped_auc, overall
from aoc_app.core.arrays import ClassNames, Groups, Labels, Logits
from aoc_app.data.dataset import Dataset
from aoc_app.data.groups import image_groups, lone_groups
from aoc_app.data.properties import PROPERTIES, coarse_pixels, facts_of
from aoc_app.data.rows import Rows

if TYPE_CHECKING:
    from aoc_app.runs.scored import ScoredImages

T = TypeVar("T")
_COMPONENTS, _FOLDS, _MOST_FITTED, _MOST_COMPARED = 40, 5, 10_000, 600


@dataclass(frozen=True)
class Sample:
    """Some images, and all that is known of them."""

    places: pd.DataFrame  # the columns split and index
    labels: Labels
    groups: Groups  # an image with no patient or lesion is a group of its own
    facts: pd.DataFrame  # metadata and image properties
    pixels: Float[np.ndarray, "image pixel"]  # coarse
    logits: Logits

    @classmethod
    def of(cls, dataset: Dataset, split: str, rows: Rows, logits: Logits) -> Sample:
        """`logits` are those of the rows, and NaN where there are none."""
        images, groups = dataset[split].images, image_groups(dataset, split)
        if groups is None:
            groups = lone_groups(dataset, split)
        return cls(
            pd.DataFrame({"split": split, "index": rows}),
            dataset.labels[split][rows],
            groups[rows],
            facts_of(dataset, split).iloc[rows].reset_index(drop=True),
            coarse_pixels(images)[rows],
            without_zeros(logits),
        )

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, rows: np.ndarray) -> Sample:
        places, facts = (t.iloc[rows].reset_index(drop=True) for t in (self.places, self.facts))
        arrays = self.pixels[rows], self.logits[rows]
        return Sample(places, self.labels[rows], self.groups[rows], facts, *arrays)

    def __add__(self, other: Sample) -> Sample:
        return Sample(
            pd.concat([self.places, other.places], ignore_index=True),
            np.concatenate([self.labels, other.labels]),
            np.concatenate([self.groups, other.groups]),
            pd.concat([self.facts, other.facts], ignore_index=True),
            np.concatenate([self.pixels, other.pixels]),
            np.concatenate([self.logits, other.logits]),
        )

    @cached_property
    def predicted(self) -> Labels:
        return self.logits.argmax(1)

    @property
    def properties(self) -> pd.DataFrame:
        return self.facts[[name for name in PROPERTIES if name in self.facts]]

    def scored(self) -> Sample:
        """Without the images that have no prediction, whose logits are NaN."""
        return self[~np.isnan(self.logits).any(1)]

    def less(self, offsets: Float[np.ndarray, " class"]) -> Sample:
        return replace(self, logits=self.logits - offsets)

    def margin(self, c: int, rival: int | None = None) -> Float[np.ndarray, " image"]:
        """A class's logit less its rival's, or less the highest other. Above 0 the class wins."""
        others = np.delete(self.logits, c, 1).max(1) if rival is None else self.logits[:, rival]
        return self.logits[:, c].astype(float) - others


class OtherRun(NamedTuple):
    name: str
    logits: Logits  # of the same validation images
    alike: bool = True  # it had the same training images to learn from, but for a fold


@dataclass(frozen=True)
class Observations:
    names: ClassNames
    train: Sample  # those that the run was trained on
    val: Sample
    out_of_fold: Sample | None = None  # training images, each judged by a model that never saw it
    images: ScoredImages | None = None  # which of the validation split's count
    others: tuple[OtherRun, ...] = ()
    origin: Observations | None = field(default=None, repr=False)  # of which only the logits differ

    @property
    def about(self) -> dict[str, object]:
        """The held-out images, as a saved table describes them."""
        split = "val" if self.out_of_fold is None else "val and out-of-fold train"
        return (self.images.about if self.images else {}) | {
            "split": split,
            "images": len(self.held),
        }

    @cached_property
    def held(self) -> Sample:
        return self.val if self.out_of_fold is None else self.val + self.out_of_fold

    @cached_property
    def fitted(self) -> Sample:
        return self.train.scored()

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.train.labels, minlength=len(self.names))

    @cached_property
    def levelled(self) -> Observations:
        """The same, whatever constants are added to the classes' logits."""
        offsets = class_offsets(self.held.logits, self.held.labels)
        train, val = self.train.less(offsets), self.val.less(offsets)
        unseen = self.out_of_fold and self.out_of_fold.less(offsets)
        return replace(self, train=train, val=val, out_of_fold=unseen, origin=self.origin or self)

    @cached_property
    def macro_auc(self) -> Estimate:
        held = self.held
        return overall([Predictions(held.logits, held.labels, held.groups)], "auc").estimate

    @cached_property
    def opinions(self) -> dict[str, Observations]:
        """What each other run sees. One at chance has no opinion, and nor has a copy of another."""
        if self.origin:
            return self.origin.opinions
        untried = replace(self.train, logits=np.full_like(self.train.logits, np.nan))
        found, known = {}, [_shape_of(self.val.logits)]
        for other in self.others:
            val = replace(self.val, logits=other.logits)
            seen, shape = Observations(self.names, untried, val, origin=self), _shape_of(val.logits)
            copied = any(np.allclose(shape, earlier, atol=1e-3) for earlier in known)
            if not copied and seen.levelled.macro_auc.low > 0.5:
                found[other.name] = seen
                known.append(shape)
        return found

    @cached_property
    def _results(self) -> dict[object, Any]:
        return self.origin._results if self.origin else {}

    def once(self, key: object, compute: Callable[[], T]) -> T:
        """For what depends on the images alone, and so holds for every run on them."""
        if key not in self._results:
            self._results[key] = compute()
        return self._results[key]

    @property
    def probe(self) -> Sample:
        return self.once("probe", lambda: pixel_probe(self.train + self.val).scored())


def pixel_probe(sample: Sample) -> Sample:
    """A second opinion on every label: linear discriminants of the coarse pixels, out of fold. It
    is too stiff to learn wrong labels by heart, as the run's model may have."""
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    features, labels = _principal_components(sample.pixels, _COMPONENTS), sample.labels
    logits = np.full(sample.logits.shape, np.nan)
    for fit, held in _folds(sample.groups):
        fit = fit[np.bincount(labels[fit])[labels[fit]] > 1]
        if len(known := np.unique(labels[fit])) < 2:
            continue
        model = LinearDiscriminantAnalysis("lsqr", 0.05, np.full(len(known), 1 / len(known)))
        found = model.fit(features[fit], labels[fit]).decision_function(features[held])
        found = np.c_[-found, found] / 2 if found.ndim == 1 else found
        logits[held] = found.min(1, keepdims=True)
        logits[np.ix_(held, known)] = found
    return replace(sample, logits=logits)


def _shape_of(logits: Logits) -> Logits:
    """What is left of them without their offsets and their temperature."""
    centred = logits - logits.mean(1, keepdims=True)
    centred = centred - centred.mean(0)
    return centred / max(centred.std(), 1e-9)


@np.errstate(invalid="ignore")  # equal images have no variance to explain
def _principal_components(values: np.ndarray, most: int) -> Float[np.ndarray, "image component"]:
    from sklearn.decomposition import PCA  # scikit-learn is slow to import

    count = min(most, max(len(values) // 4, 1), values.shape[1])
    some = values[:: len(values) // _MOST_FITTED + 1].astype(float)
    return PCA(count, svd_solver="covariance_eigh").fit(some).transform(values)


def _folds(groups: Groups) -> Iterable[tuple[Rows, Rows]]:
    """The rows to fit and to hold out. One group alone gives none."""
    from sklearn.model_selection import GroupKFold

    if (count := min(_FOLDS, len(np.unique(groups)))) < 2:
        return []
    return GroupKFold(count, shuffle=True, random_state=0).split(groups, groups=groups)


class TwoSamples(NamedTuple):
    both: Sample
    is_first: Bool[np.ndarray, " image"]
    scores: Float[np.ndarray, " image"]  # higher where an image is more like the first sample
    auc: Estimate


def two_sample_test(first: Sample, second: Sample) -> TwoSamples:
    """A classifier two-sample test (Lopez-Paz and Oquab, 2017): ridge regression, out of fold,
    on the images' properties and coarse pixels."""
    from sklearn.linear_model import Ridge

    first, second = (s[np.arange(0, len(s), len(s) // _MOST_COMPARED + 1)] for s in (first, second))
    both, is_first = first + second, np.arange(len(first) + len(second)) < len(first)
    values = np.c_[both.properties.to_numpy(), _principal_components(both.pixels, 10)]
    values = (values - values.mean(0)) / (values.std(0) + 1e-6)
    # With the distances from the mean, it also sees a change in spread.
    values = np.c_[values, np.abs(values) - np.abs(values).mean(0)]
    scores = np.zeros(len(both))
    for fit, held in _folds(both.groups):
        # Without the intercept, which is lowest in the fold that holds most of the first sample.
        scores[held] = values[held] @ Ridge(0.1 * len(fit)).fit(values[fit], is_first[fit]).coef_
    return TwoSamples(both, is_first, scores, grouped_auc(scores, is_first, both.groups))


def without_zeros(logits: Logits) -> Logits:
    """A forest, or a table rounded to three digits, gives probabilities of exactly 0, whose
    logarithms are arbitrary. They become half of the smallest other probability."""
    logs = logits - special.logsumexp(logits.astype(float), axis=1, keepdims=True)
    lowest = logs < np.nanmin(logs, initial=0) + 0.1
    above = logs[~lowest & ~np.isnan(logs)]
    if lowest.sum() < max(0.01 * logs.size, 2) or not above.size:
        return logs
    return np.maximum(logs, above.min() - np.log(2))
