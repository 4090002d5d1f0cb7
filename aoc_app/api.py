"""What the commands `train` and `evaluate` do, for a notebook or a script."""

from __future__ import annotations

import html
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from aoc_app.analysis.scores.questions import answers_table, with_answers
from aoc_app.analysis.scores.sets import coverage_table
from aoc_app.core.arrays import Logits
from aoc_app.core.checks import check_name
from aoc_app.core.errors import UserError
from aoc_app.core.progress import reporting
from aoc_app.core.settings.data import SPLITS
from aoc_app.core.settings.flags import SCORING_FLAGS, DataFlags, TrainConfig
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import load
from aoc_app.data.own.importing import Options
from aoc_app.figures.picture import Picture
from aoc_app.figures.scores.confusion import confusion
from aoc_app.inference.splits import data_to_score, score_split, split_logits
from aoc_app.inference.tables import details_table
from aoc_app.runs.collection.questions import Classes, Questions, asked
from aoc_app.runs.creating.request import Request
from aoc_app.runs.provenance import provenance
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.saved_rules import load_rule
from aoc_app.runs.scored import score_notes, scored_images
from aoc_app.runs.status import Stopped

RunLike = Run | str | Path
_OVERALL = ("accuracy", "precision", "recall", "f1", "auc")


def _run(run: RunLike) -> Run:
    return run if isinstance(run, Run) else load_run(run)


def _as_flags(keywords: dict[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """Those that are set, as the command gets them. Python may give a `Run` for a name, a pair
    for a window, and one value, a list or a dict for a flag that is repeated."""

    def word(value: Any) -> Any:
        if isinstance(value, Path):
            return str(value)
        return value.name if isinstance(value, Run) else value

    flags = {}
    for name, value in keywords.items():
        check_name("setting", name, known)
        if value is None:
            continue
        if getattr(TrainConfig, name) == ():
            if isinstance(value, dict):
                value = [f"{key}={part}" for key, part in value.items()]
            several = isinstance(value, Iterable) and not isinstance(value, str)
            value = tuple(map(word, value if several else [value]))
        elif name == "window" and not isinstance(value, str):
            value = ",".join(map(str, value))
        flags[name] = word(value)
    return flags


def _read_already(dataset: Dataset, flags: Mapping[str, Any]) -> Dataset:
    for name in vars(DataFlags()):
        if flags.get(name) not in (None, dataset.info.size if name == "size" else None):
            raise UserError(f"This dataset is read already. Give `{name}` with its path.")
    return dataset


def train(
    dataset: Dataset | str | Path | None = None,
    variant: str | None = None,
    *,
    out: str | Path | None = None,
    resume: RunLike | None = None,
    progress: bool = True,
    **flags: Any,
) -> Run | list[Run]:
    """Trains, selects an epoch on validation, scores it, and returns the run.

    The flags are those of `aoc-caps train`, such as `epochs`, `teacher` and `label_column`.
    With several `seeds` or `folds` it returns a list, and a second call finishes what is missing.
    An interrupted run goes on with `resume`.
    """
    from aoc_app.training.driver import Training

    def read(request: Request) -> Dataset:
        return _read_already(dataset, flags) if isinstance(dataset, Dataset) else request.load()

    source = dataset.info.source if isinstance(dataset, Dataset) else dataset and str(dataset)
    flags = _as_flags(flags | {"dataset": source, "variant": variant}, vars(TrainConfig()))
    folder = _run(resume).folder if resume else None
    training = Training(flags, read, Path(out) if out else None, folder, bool(progress))
    try:
        runs = [run for run, _ in training.runs()]
    except (Stopped, KeyboardInterrupt) as cause:
        if not training.run:
            raise
        advice = f"Go on with aoc_app.train(resume={training.run.name!r})."
        if isinstance(cause, Stopped):
            raise UserError(f"The run was stopped. {advice}") from None
        cause.add_note(advice)
        raise
    return runs[0] if len(runs) == 1 else runs


class Evaluation(dict[str, Any]):
    """The keys of `aoc-caps evaluate --json`. A notebook shows its scores and confusion matrix."""

    def __init__(
        self,
        run: Run,
        dataset: Dataset,
        split: str,
        logits: Logits,
        notes: list[str],
        rule: str | None,
        questions: Questions,
    ) -> None:
        self.images = scored_images(run, dataset, split, rule)
        self.questions, self.rule = questions, load_rule(run, rule) if rule else None
        scores = score_split(run, dataset, split, logits, rule)
        scores, said = with_answers(scores, self.images, dataset, logits, questions, self.rule)
        super().__init__(scores)
        self.run, self.dataset, self.split = run, dataset, split
        self.logits, self.notes = logits, [*notes, *score_notes(self), *self.images.doubts, *said]

    def details(self) -> pd.DataFrame:
        """A row for each image that was scored, as `evaluate --details` writes."""
        answers = self.rule, self.questions.positive
        return details_table(self.logits, self.dataset, self.split, *answers).iloc[self.images.rows]

    def confusion(self) -> Picture:
        counts = np.array(self["confusion"])
        return confusion(counts, self.run.class_names, positive=self.questions.positive)

    def _repr_html_(self) -> str:
        overall = pd.DataFrame([{name: self[name] for name in _OVERALL}], [self.split])
        named = [pd.DataFrame(self["per_class"]), answers_table(self)]
        named += [coverage_table(self["sets"], self.run.class_names)] if "sets" in self else []
        tables = overall, *(t.set_index(t.columns[0]).rename_axis(None) for t in named if len(t))
        return "".join(
            [
                f"<p><b>{html.escape(self.run.name)}</b> {html.escape(' '.join(self.notes))}</p>",
                *(table.to_html(float_format="{:.3f}".format, na_rep="–") for table in tables),
                self.confusion().svg(),
            ]
        )


def evaluate(
    run: RunLike,
    dataset: Dataset | str | Path | None = None,
    split: str = "test",
    *,
    rule: str | None = None,
    positive: Classes | None = None,
    prevalence: float | None = None,
    per_group: bool = False,
    ordered: bool | Classes = False,
    keep_leaked: bool = False,
    device: str = "auto",
    progress: bool = True,
    **flags: Any,
) -> Evaluation:
    """Scores a run on its own dataset or another, under a saved decision rule if one is named.

    `positive` names a group of classes to screen for, and `prevalence` how common they are.
    `per_group` scores patients or lesions. `ordered` is True for grades, or lists them from the
    lowest. Images that the run has seen are left out, unless `keep_leaked`. The flags say how
    `dataset` is read, as those of `aoc-caps evaluate` do."""
    flags = _as_flags(flags, SCORING_FLAGS)
    if flags and dataset is None:
        raise UserError(f"`{next(iter(flags))}` says how `dataset` is read, so give that too.")
    check_name("split", split, SPLITS)
    run = _run(run)
    run = run.keeping_leaked(keep_leaked or run.keep_leaked)
    saved, trained, outside = load_rule(run, rule) if rule else None, run.record.data, None
    questions = asked(trained, [saved], positive, prevalence, per_group, ordered)
    if isinstance(dataset, Dataset):
        outside = _read_already(dataset, flags)
    elif dataset:
        reading = DataFlags(size=trained.size, **flags).reading_options()
        outside = load(dataset, Options(**reading, run=trained, scoring=split))
    data, about = data_to_score(run, outside, split)
    notes = [*provenance(run).notes, *about]
    scored_images(run, data, split)  # a refusal should not wait for the model
    with reporting("Scoring", bool(progress)) as report:
        logits = split_logits(run, data, split, device, report)
    logits = saved.apply(logits) if saved else logits
    return Evaluation(run, data, split, logits, notes, rule, questions)
