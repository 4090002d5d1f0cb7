"""The run, split and image that all pages share."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from io import BytesIO
from typing import TypeVar

import numpy as np
import pandas as pd
import streamlit as st
from jaxtyping import Float

from aoc_app.analysis.embedding import Embedding, split_embedding
from aoc_app.core.access import read_only
from aoc_app.core.arrays import Logits, Pixels, PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.core.trace import Trace
from aoc_app.data.catalogue import catalogue, entry_of
from aoc_app.data.dataset import Dataset, Split
from aoc_app.data.formats.images import read_for_run
from aoc_app.data.groups import dataset_state, image_groups
from aoc_app.data.outside import outside_sets
from aoc_app.data.privacy import private_hidden
from aoc_app.data.stored import store
from aoc_app.figures.marks import Subject
from aoc_app.inference.splits import score_split, split_logits
from aoc_app.metrics import SplitScores
from aoc_app.models.registry import variant_has
from aoc_app.rules import AnyRule
from aoc_app.runs.collection.questions import (
    Questions,
    grade_order,
    marked_grades,
    marked_positive,
    positive_group,
)
from aoc_app.runs.run import Run
from aoc_app.runs.scored import ScoredImages, scored_images
from aoc_app.ui import loaders, state

T = TypeVar("T")
UPLOAD = "uploaded image"


class Pinned:
    pin = state.Field(int, shared=True)  # the class that the user cares about


class Leaks:
    keep = state.Field(bool, False, key="keep_leaked", lasts="run", shared=True)


class Asked:
    """What is asked beyond the scores by class. A read-only app can store no mark, so there the
    address holds the group and the grades too."""

    positive = state.Field(tuple[int, ...], None, shared=True)
    grades = state.Field(tuple[int, ...], None, shared=True)
    prevalence = state.Field(float, shared=True)
    per_group = state.Field(bool, False, shared=True)


def questions_of(data: DataInfo) -> Questions:
    """Anyone can type an address, so what cannot be asked is left out."""
    group, grades = marked_positive(data), marked_grades(data)
    with suppress(UserError):
        if read_only() and Asked.positive.value is not None:
            group = ()
            group = positive_group(Asked.positive.value, data.class_names)
    with suppress(UserError):
        if read_only() and Asked.grades.value is not None:
            grades = ()
            grades = grade_order(Asked.grades.value, data.class_names)
    prevalence = Asked.prevalence.value
    usable = group and prevalence is not None and 0 < prevalence < 1
    return Questions(group, prevalence if usable else None, False, grades)


def select(**changes: object) -> None:
    """Changes the selection, from a callback. None clears a part of it."""
    if changes.get("index") is not None:
        changes = {"upload": None} | changes
    state.change(**changes)


def field_key(column: str) -> str:
    """Of the widget for an upload's metadata. Another upload starts with it empty."""
    return f"{column} of {st.session_state[UPLOAD].file_id}"


def dataset_key(source: str) -> str:
    """Stands for a dataset in the address, which should hold no path."""
    return source if entry_of(source) else hashlib.sha256(source.encode()).hexdigest()[:12]


def select_dataset(source: str, variant: str, **more: object) -> None:
    """With its first run of the variant, once it has one."""
    variant = variant if variant_has(variant, "model") else "aoc-caps"
    select(run=None, dataset=dataset_key(source), variant=variant, **more)


@dataclass
class OpenRun:
    """A run with its data, and one image of it."""

    run: Run
    dataset: Dataset
    split: str
    index: int
    upload: Pixels | None = None
    rule: AnyRule | None = None  # applied to all its logits

    @property
    def is_outside(self) -> bool:
        return self.split not in SPLITS

    @property
    def names(self) -> tuple[str, ...]:
        return self.run.class_names

    @property
    def part(self) -> Split:
        return self.dataset[self.split]

    @property
    def image(self) -> Pixels:
        return self.part.images[self.index] if self.upload is None else self.upload

    @property
    def label(self) -> int | None:
        return int(self.part.labels[self.index]) if self.upload is None else None

    @cached_property
    def trace(self) -> Trace:
        return loaders.trace(self.run, self.image)

    @property
    def image_logits(self) -> Float[np.ndarray, " class"]:
        if self.run.offers("model"):
            logits = self.trace.logits.numpy()
        elif self.upload is None:
            return self.logits()[self.index]
        else:
            logits = self._upload_logits
        return self.rule.apply(logits) if self.rule else logits

    @property
    def upload_metadata(self) -> pd.DataFrame:
        """What the user has typed in the sidebar. It is kept out of the address."""
        typed = {name: [st.session_state.get(field_key(name))] for name in self.run.kind.metadata}
        return pd.DataFrame(typed, [0], dtype=object)

    @cached_property
    def _upload_logits(self) -> Float[np.ndarray, " class"]:
        def read(data: DataInfo) -> PixelStack:
            return read_for_run(st.session_state[UPLOAD], data)[None]

        return self.run.kind.predict(self.run, read, self.upload_metadata, "cpu")[0]

    @property
    def about(self) -> dict[str, object]:
        """What a download of the whole split names."""
        return {"run": self.run.name, "split": self.split}

    @property
    def rule_name(self) -> str | None:
        return self.rule.description if self.rule else None

    def images_of(self, split: str) -> ScoredImages:
        """Those that count in a score. Raises a UserError where the run has seen them all."""
        return scored_images(self.run, self.dataset, split, self.rule_name)

    @property
    def images(self) -> ScoredImages:
        return self.images_of(self.split)

    @property
    def questions(self) -> Questions:
        pooling = Asked.per_group.value and image_groups(self.dataset, self.split) is not None
        return replace(questions_of(self.run.record.data), per_group=pooling)

    @property
    def positive(self) -> tuple[int, ...]:
        """The marked group, if there is one."""
        return questions_of(self.run.record.data).positive

    @property
    def subject(self) -> Subject:
        return Subject(self.image, self.names, self.label, int(self.image_logits.argmax()))

    def cached_with_progress(
        self, key: object, text: str, compute: Callable[[ProgressCallback], T]
    ) -> T:
        """A result that depends on the weights, the data and `key`."""
        subject = self.run.digest, self.run.keep_leaked, dataset_state(self.dataset)
        return loaders.cached_with_progress((*subject, key), text, compute)

    def logits(self, split: str | None = None) -> Logits:
        name = split or self.split
        logits = self.cached_with_progress(
            ("logits", name),
            f"Running the model on the {name} split",
            lambda report: split_logits(self.run, self.dataset, name, report=report),
        )
        return self.rule.apply(logits) if self.rule else logits

    def embedding(self, split: str | None = None) -> Embedding:
        name = split or self.split
        return self.cached_with_progress(
            ("embedding", name),
            f"Looking inside the model on the {name} split",
            lambda report: split_embedding(self.run, self.dataset, name, report),
        )

    def scores(self) -> SplitScores:
        logits = self.logits()
        return self.cached_with_progress(
            ("scores", self.split, self.rule),
            "Scoring",
            lambda _: score_split(self.run, self.dataset, self.split, logits, self.rule_name),
        )


@dataclass
class Selection:
    runs: list[Run]  # all that can be read, finished or not
    source: str  # the dataset
    variant: str
    split: str
    run: Run | None = None
    view: OpenRun | None = None  # None without a run, or without its data
    absence: UserError | None = None  # why the run's data cannot be had
    notes: list[str] = field(default_factory=list)
    found: dict[tuple[str, str], str] = field(default_factory=dict, repr=False)  # by `source_of`

    def offers(self, part: str) -> bool:
        """What the open run offers, or without one, what a run of the variant would."""
        return self.run.offers(part) if self.run else variant_has(self.variant, part)

    def source_of(self, run: Run) -> str:
        """Its dataset as this machine knows it: a run from elsewhere names another's path."""
        key = run.record.data.source, run.record.data.checksum
        if key not in self.found:
            self.found[key] = store.find(run.record.data)
        return self.found[key]

    @property
    def splits(self) -> tuple[str, ...]:
        """The run's, and then the outside test sets that its model can be scored on."""
        if self.run and self.run.offers("new images"):
            return *SPLITS, *outside_sets(self.run.record.data)
        return self.run.splits if self.run else SPLITS

    @property
    def sources(self) -> list[str]:
        """Every dataset that can be picked."""
        stored = [] if private_hidden() else store.current_sources()
        own = [*stored, *map(self.source_of, self.runs)]
        return list(dict.fromkeys([*catalogue(), *own, self.source]))

    @property
    def usable(self) -> list[Run]:
        return [run for run in self.runs if run.record.finished or run == self.run]

    def runs_of(self, source: str, variant: str | None = None) -> list[Run]:
        """The shipped `tuned` run leads, and one that sees more than the images does not."""
        found = [
            run
            for run in self.usable
            if self.source_of(run) == source and variant in (None, run.record.variant)
        ]
        found.sort(key=lambda run: bool(run.kind.extra_inputs))
        return sorted(found, key=lambda r: (not r.shipped, not r.name.endswith("-tuned")))

    def select_pair(self, source: str, variant: str) -> None:
        index = {} if source == self.source else {"index": None}
        if runs := self.runs_of(source, variant):
            select(run=runs[0].name, dataset=None, variant=None, **index)
        else:
            select_dataset(source, variant, **index)


def read_upload(file: BytesIO, run: Run) -> Pixels:
    return read_for_run(file, run.record.data)


def source_title(source: str) -> str:
    return entry.title if (entry := entry_of(source)) else store.title(source)


def dataset_labels(selection: Selection) -> dict[str, str]:
    """Each with its label. Those with a run lead, and those not on this machine come last."""

    def group(source: str) -> int:
        if selection.runs_of(source):
            return 0
        entry = entry_of(source)
        return 1 if entry is None or entry.present else 2

    notes = ["", " (no run)", " (to download)"]
    groups = {source: group(source) for source in selection.sources}
    return {s: source_title(s) + notes[groups[s]] for s in sorted(groups, key=groups.__getitem__)}
