"""Any number of runs on the same images, with paired differences from a baseline."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from aoc_app.analysis.scores.comparison import Row, class_comparison, overall_comparison
from aoc_app.analysis.scores.intervals import Predictions, predictions_on
from aoc_app.analysis.scores.questions import cases_of, question_notes
from aoc_app.analysis.scores.sets import set_scores
from aoc_app.analysis.scores.summary import leak_effect, mix_of_cases
from aoc_app.analysis.tables import described
from aoc_app.core.arrays import Logits
from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.files import as_builtins
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset
from aoc_app.data.local.by_content import shared_rows
from aoc_app.data.outside import outside_sets, with_outside
from aoc_app.data.rows import Rows
from aoc_app.data.stored import store
from aoc_app.inference.splits import split_logits
from aoc_app.metrics import score
from aoc_app.rules import AnyRule, SetRule
from aoc_app.runs.collection.questions import Classes, Questions, asked
from aoc_app.runs.collection.related import are_siblings
from aoc_app.runs.kind import extra_inputs_note
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.saved_rules import load_rule
from aoc_app.runs.scored import FITTED_HERE, ScoredImages, scored_images

RULE_MARK = "@"  # between a run's name and one of its rules


@dataclass(frozen=True)
class ComparedRun:
    """A run, as it is or under one of its saved rules."""

    run: Run
    rule: str | None = None

    @classmethod
    def named(cls, name: "str | Path | Run", keep_leaked: bool = False) -> "ComparedRun":
        if isinstance(name, Run):
            return cls(name.keeping_leaked(keep_leaked or name.keep_leaked))
        try:
            return cls(load_run(name, keep_leaked))
        except UserError:
            run, _, rule = str(name).rpartition(RULE_MARK)
            if not run:
                raise
        load_rule(found := load_run(run, keep_leaked), rule)
        return cls(found, rule)

    @property
    def name(self) -> str:
        return self.run.name + (f"{RULE_MARK}{self.rule}" if self.rule else "")

    @property
    def saved_rule(self) -> AnyRule | None:
        return load_rule(self.run, self.rule) if self.rule else None


Families = dict[str, list[ComparedRun]]  # by name, the seeds and folds of each setting


def group_by_setting(entries: Sequence[ComparedRun]) -> list[list[ComparedRun]]:
    """The seeds and folds of one setting join the first of them."""
    families: list[list[ComparedRun]] = []
    for entry in entries:
        for family in families:
            if all(
                e.rule == entry.rule and are_siblings(e.run.record, entry.run.record)
                for e in family
            ):
                family.append(entry)
                break
        else:
            families.append([entry])
    return families


class Copy(NamedTuple):
    """A run's own copy of the images, which may be of another size, order or revision."""

    dataset: Dataset
    rows: Rows  # of each image of the first run's split; -1 where it lacks that image


@dataclass(frozen=True)
class SharedImages:
    """The images that runs are compared on: all have them, and none has seen them."""

    images: ScoredImages  # by their rows in the first run's dataset
    dataset: Dataset  # the first run's, under the latest labels
    copies: dict[str, Copy]  # by the runs' names
    notes: list[str]  # what a reader must know about them
    warnings: list[str]  # those of the notes that say how the runs' data differs
    with_leaked: Rows  # the rows before a published set's leaked images were left out

    def predictions(self, run: Run, logits: Logits, rows: Rows | None = None) -> Predictions:
        """`logits` are of the whole split of the run's own copy."""
        whole = predictions_on(self.dataset, self.images.split, logits[self.copies[run.name].rows])
        return whole.of_rows(self.images.rows if rows is None else rows)

    def logits(self, entry: ComparedRun, report: ProgressCallback | None = None) -> Logits:
        run, split = entry.run, self.images.split
        logits = split_logits(run, self.copies[run.name].dataset, split, report=report)
        return rule.apply(logits) if (rule := entry.saved_rule) else logits


def relabelled(dataset: Dataset, split: str, rows: Rows, labels: np.ndarray) -> Dataset:
    if np.array_equal(dataset.labels[split][rows], labels):
        return dataset
    changed = dataset.labels[split].copy()
    changed[rows] = labels
    return replace(
        dataset, labels=dataset.labels | {split: changed}, read_images=lambda s: dataset[s].images
    )


def _copy_of(run: Run, first: Run, dataset: Dataset, split: str) -> Copy:
    own, theirs = first.record.data, run.record.data
    if own.class_names != theirs.class_names:
        raise UserError(f"{run.name} has other classes than {first.name}.")
    places = np.arange(len(dataset.labels[split]))
    if run == first or (other := run.dataset()).info.checksum == dataset.info.checksum:
        return Copy(dataset, places)
    if split not in SPLITS:
        if split not in outside_sets(theirs):
            raise UserError(f"{run.name} reads images at another size or scale than this set has.")
        return Copy(with_outside(other, theirs, split), places)
    rows, other_rows = shared_rows(dataset, other, split)
    places = np.full_like(places, -1)
    places[rows] = other_rows
    return Copy(other, places)


def shared_images(
    runs: Sequence[Run], dataset: Dataset, split: str, leaked: bool = True
) -> SharedImages:
    """`dataset` is the first run's. Without `leaked`, the leaked images of a published set are
    left out too."""
    copies = {run.name: _copy_of(run, runs[0], dataset, split) for run in runs}
    rows = np.flatnonzero(np.all([copy.rows >= 0 for copy in copies.values()], 0))
    if not len(rows):
        raise UserError(f"These runs' datasets have no {split} image in common.")
    warnings, labelled = [], dataset
    if split in SPLITS and any(copy.dataset is not dataset for copy in copies.values()):
        age = {str(folder): place for place, folder in enumerate(store.described())}
        latest = max(copies.values(), key=lambda copy: age.get(copy.dataset.info.source, -1))
        labelled = relabelled(dataset, split, rows, latest.dataset.labels[split][latest.rows[rows]])
        warnings.append(
            f"Their data differs. They are scored on the {len(rows):,} {split} images that they "
            f"share, with the labels of {store.title(latest.dataset.info.source)}."
        )
        if rest := len(dataset.labels[split]) - len(rows):
            warnings.append(f"{runs[0].name} has {rest:,} more, which are left out.")

    warnings += filter(None, (extra_inputs_note(run.kind, run.name) for run in runs))
    each = [(scored_images(run, copies[run.name].dataset, split), run.name) for run in runs]

    def any_of(kind: str) -> Rows:
        marks = [np.isin(copies[name].rows, getattr(own, kind)) for own, name in each]
        return np.flatnonzero(np.any(marks, 0))

    kept = any_of("leaked")
    images = replace(
        each[0][0],
        rows=rows,
        left_out=rows[:0],
        passed_over=max(own.passed_over for own, _ in each),
        unchecked=any(own.unchecked for own, _ in each),
        find_leaked=lambda: kept,
    ).without(any_of("left_out"))
    with_leaked = images.rows
    images = images if leaked else images.without(kept)
    notes = warnings + images.notes
    if len(images.left_out) and len(with_leaked) == images.count:  # else `leak_notes` says it
        labels, names = labelled.labels[split], dataset.info.class_names
        counts = (np.bincount(labels[some], minlength=len(names)) for some in (rows, images.rows))
        notes.append(mix_of_cases(names, *counts))
    return SharedImages(images, labelled, copies, notes, warnings, with_leaked)


def leak_notes(shared: SharedImages, entry: ComparedRun, logits: Logits) -> list[str]:
    """What leaked images that count, or would count by default, do to one run's accuracy."""
    unleaked = np.setdiff1d(shared.images.rows, shared.images.leaked)
    if not 0 < len(unleaked) < len(shared.with_leaked):
        return []
    both = (shared.predictions(entry.run, logits, rows) for rows in (shared.with_leaked, unleaked))
    whole, part = (score(p.logits, p.labels, entry.run.class_names, official=False) for p in both)
    return [leak_effect(whole, part, f"The accuracy of {entry.name}")]


def table_rows(families: Families, found: dict[str, Predictions]) -> list[Row]:
    """The first family is the baseline. `found` is by entries' names."""
    first = next(iter(families.values()))
    return [
        Row(
            name,
            [found[entry.name] for entry in family],
            [entry.saved_rule for entry in family],
            not overlap(family, first),
        )
        for name, family in families.items()
    ]


def comparison(
    families: Families, found: dict[str, Predictions], images: ScoredImages, questions: Questions
) -> pd.DataFrame:
    """`overall_comparison`, with each family's rule."""
    unleaked = np.flatnonzero(~np.isin(images.rows, images.leaked))
    some = unleaked if 0 < len(unleaked) < images.count else None
    table = overall_comparison(table_rows(families, found), questions, some)
    return table.assign(rule=[family[0].rule for family in families.values()])


def compared_sets(
    entries: Iterable[ComparedRun], found: dict[str, Predictions], questions: Questions
) -> dict[str, dict[str, Any]]:
    """`set_scores`, by the names of those entries that are under a set rule."""
    return {
        entry.name: set_scores(rule, cases_of(found[entry.name], questions))
        for entry in entries
        if isinstance(rule := entry.saved_rule, SetRule)
    }


def overlap(family: list[ComparedRun], other: list[ComparedRun]) -> bool:
    return bool({entry.name for entry in family} & {entry.name for entry in other})


def saved_notes(notes: list[str]) -> str:
    return " ".join([*notes, "Recall, F1 and AUC are macro means."])


class Compared(NamedTuple):
    table: pd.DataFrame
    by_class: pd.DataFrame
    sets: dict[str, dict[str, Any]]
    images: ScoredImages
    notes: list[str]

    def records(self) -> list[dict[str, Any]]:
        """The table's rows, each with its classes' as `per_class`, and its `sets` if it has any."""
        rows = described(self.table, self.images.about).to_dict("records")
        for row in rows:
            own = self.by_class[self.by_class["run"] == row["run"]].drop(columns="run")
            row["per_class"] = own.rename(columns={"class": "name"}).to_dict("records")
            row |= {"sets": self.sets[row["run"]]} if row["run"] in self.sets else {}
        return as_builtins(rows)


def compare_entries(
    entries: Sequence[ComparedRun],
    split: str | None,
    leaked: bool,
    apart: bool,
    report: ProgressCallback | None,
    **asking: Any,
) -> Compared:
    """`asking` are the keywords of `asked`."""
    entries = list({entry.name: entry for entry in entries}.values())
    if len(entries) < 2:
        raise UserError("Name two or more different runs to compare.")
    runs, rules = [entry.run for entry in entries], [entry.saved_rule for entry in entries]
    split = split or ("val" if any(run.record.skip_test for run in runs) else "test")
    check_name("split", split, SPLITS)
    shared, names = shared_images(runs, runs[0].dataset(), split, leaked), runs[0].class_names
    questions = asked(runs[0].record.data, rules, **asking)
    logits = {entry.name: shared.logits(entry, report) for entry in entries}
    found = {entry.name: shared.predictions(entry.run, logits[entry.name]) for entry in entries}
    families = {entry.name: [entry] for entry in entries}
    if not apart:
        joined = {family_name(family): family for family in group_by_setting(entries)}
        families = joined if len(joined) > 1 else families | joined
    notes = [f"On {shared.images.count:,} {split} images.", *shared.notes]
    notes += leak_notes(shared, entries[0], logits[entries[0].name])
    notes += [FITTED_HERE] if split == "val" and any(rules) else []
    notes += question_notes(cases_of(found[entries[0].name], questions), questions, names, rules)
    return Compared(
        comparison(families, found, shared.images, questions),
        class_comparison(table_rows(families, found), questions, names),
        compared_sets(entries, found, questions),
        shared.images,
        notes,
    )


def compare(
    runs: Sequence[Run | str | Path],
    split: str | None = None,
    *,
    leaked: bool = True,
    keep_leaked: bool = False,
    apart: bool = False,
    by_class: bool = False,
    positive: Classes | None = None,
    prevalence: float | None = None,
    per_group: bool = False,
    ordered: bool | Classes = False,
    report: ProgressCallback | None = None,
) -> tuple[pd.DataFrame, list[str]]:
    """What `aoc-caps compare` prints: the table, overall or `by_class`, and notes on its images.

    The split is test, unless a run has left that alone. Runs that differ only in seed or fold
    share a row, unless they are to be kept `apart`. The next keywords are those of `evaluate`."""
    entries = [ComparedRun.named(run, keep_leaked) for run in runs]
    asking = {"prevalence": prevalence, "per_group": per_group, "ordered": ordered}
    found = compare_entries(entries, split, leaked, apart, report, positive=positive, **asking)
    return described(found.by_class if by_class else found.table, found.images.about), found.notes


def family_name(family: list[ComparedRun]) -> str:
    return family[0].name + (f" and {len(family) - 1} more" if len(family) > 1 else "")
