from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from aoc_app.analysis.failures.trials.base import Change, Outcome, Trial
from aoc_app.analysis.failures.trials.bench import Bench, Part
from aoc_app.core.arrays import Logits
from aoc_app.core.checks import listed
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import content_hash
from aoc_app.data.groups import image_groups
from aoc_app.inference.cache import Arrays
from aoc_app.inference.columns import WEIGHT, fit, fit_columns, fitting_rows, usable_columns

_LEVEL = 0.05  # of the tests that let columns into the joint trial, all together
_SECONDS = 3e-6  # to fit one column, for each image and class


@dataclass(frozen=True, eq=False)
class Columns(Trial):
    """Each column of the metadata, and together those that say something of the class."""

    kind, priority = "column", 0

    names: tuple[str, ...]

    @classmethod
    def propose(cls, bench: Bench) -> list[Self]:
        used = bench.run.kind.counted_metadata
        names = tuple(name for name in usable_columns(bench.run, bench.dataset) if name not in used)
        return [cls(bench, names)] if names else []

    @cached_property
    def subject(self) -> object:
        tables = (self.bench.dataset.metadata(s)[list(self.names)] for s in ("train", "val"))
        hashes = (pd.util.hash_pandas_object(table).to_numpy().tobytes() for table in tables)
        return self.names, *map(content_hash, hashes)

    @property
    def words(self) -> str:
        return f"The metadata: {', '.join(self.names)}"

    @property
    def tells(self) -> str:
        return "the image is not enough"

    @property
    def seconds(self) -> float:
        counts = self.bench.run.record.train_counts
        return len(self.bench.parts) * len(self.names) * sum(counts) * len(counts) * _SECONDS

    def _with(self, names: list[str], part: Part, _: ProgressCallback) -> Logits | None:
        fitted = fit_columns(part.run, self.bench.dataset, names)
        if part.split == "train" and fitted.cross_fitted:  # these images lack them
            return None
        evidence = fitted.on_split(self.bench.dataset, part.split)[part.rows]
        return special.log_softmax(part.logits.astype(float), 1) + evidence

    def _informs(self, name: str) -> bool:
        """A likelihood-ratio test on the rows that the column is fitted to, one for each group.
        Choosing by the held-out gain would flatter the columns that were chosen."""
        run, dataset = self.bench.run, self.bench.dataset
        split, rows = "train", fitting_rows(run, dataset)
        if fit_columns(run, dataset, [name]).cross_fitted:
            split, rows = "val", self.bench.parts[0].rows
        if (groups := image_groups(dataset, split)) is not None:
            rows = rows[np.unique(groups[rows], return_index=True)[1]]
        table, labels = dataset.metadata(split)[[name]].iloc[rows], dataset.labels[split][rows]
        model = fit(table, labels, classes := len(run.class_names))
        prior = special.log_softmax(np.log(np.bincount(labels, minlength=classes) + 0.5))
        posterior = special.log_softmax(prior + model.evidence(table) / WEIGHT, 1)
        ratio = 2 * (posterior - prior)[np.arange(len(labels)), labels].sum()
        freedom = max(model.columns[0].width - 1, 1) * (classes - 1)
        return bool(special.chdtrc(freedom, max(ratio, 0)) < _LEVEL / len(self.names))

    def compute(self, report: ProgressCallback | None) -> Arrays:
        chosen, logits = list(np.eye(len(self.names), dtype=bool)), []
        if len(chosen) > 1 and sum(together := list(map(self._informs, self.names))) > 1:
            chosen.append(np.array(together))
        for marks in chosen:
            logits.append(self.bench.gather(partial(self._with, self._named(marks))))
            if report:
                report(len(logits) / len(chosen))
        return {"chosen": np.array(chosen), "logits": np.array(logits)}

    def _named(self, marks: np.ndarray) -> list[str]:
        return [name for name, marked in zip(self.names, marks, strict=True) if marked]

    def outcomes(self, found: Arrays, c: int) -> list[Outcome]:
        outcomes = []
        for marks, logits in zip(found["chosen"], found["logits"], strict=True):
            names = tuple(self._named(marks))
            words, cost = f"The column {names[0]}", "a fact with each image"
            if len(names) > 1:
                words, cost = f"The columns {listed(names)}", f"{len(names)} facts with each image"
            outcomes.append(Outcome(words, logits, cost, Change(columns=names)))
        return outcomes
