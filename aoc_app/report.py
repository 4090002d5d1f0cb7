"""A run as one HTML file that opens offline."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import jinja2
import numpy as np
import pandas as pd

from aoc_app.analysis.failures import image_table
from aoc_app.analysis.failures.diagnosis import Diagnosis, diagnose_class, observe
from aoc_app.analysis.failures.slices import slice_table
from aoc_app.analysis.failures.trials.results import report_tables
from aoc_app.analysis.scores.confusion import findings, weakest_classes
from aoc_app.analysis.scores.intervals import (
    Predictions,
    class_intervals,
    overall_intervals,
    scored_predictions,
)
from aoc_app.analysis.scores.pooling import pooling_note
from aoc_app.analysis.scores.questions import cases_of, headings, question_notes, question_table
from aoc_app.analysis.scores.sets import ASSUMPTION, coverage_table, deferral_text, set_scores
from aoc_app.analysis.scores.summary import leak_effect, scores_table
from aoc_app.analysis.tables import readable
from aoc_app.core.arrays import Logits
from aoc_app.core.errors import UserError
from aoc_app.data.dataset import TABLE_COLUMNS, Dataset
from aoc_app.data.loading import matched
from aoc_app.data.outside import outside_sets, with_outside
from aoc_app.data.privacy import private_hidden
from aoc_app.figures.gallery import gallery
from aoc_app.figures.scores.confusion import confusion
from aoc_app.inference.splits import score_split, split_logits
from aoc_app.inference.tables import details_table
from aoc_app.metrics import confusion_matrix, score
from aoc_app.rules import SetRule
from aoc_app.runs.anonymous import without_conditions
from aoc_app.runs.collection.questions import Questions, asked, readable_rules
from aoc_app.runs.provenance import dataset_label, provenance
from aoc_app.runs.run import Run
from aoc_app.runs.scored import (
    FITTED_HERE,
    ScoredImages,
    score_notes,
    scored_images,
    stored_notes,
    stored_scores,
)
from aoc_app.runs.seen import published_family
from aoc_app.runs.trained_on import outside_notes

_WORST, _DIAGNOSED = 24, 10


def _settings(run: Run) -> dict[str, object]:
    steps = {"steps taken": provenance(run).steps} if run.offers("training") else {}
    return run.kind.settings | steps


def _epochs(run: Run) -> pd.DataFrame:
    table = run.history().filter(["epoch", "train_loss", "val_loss", "val_accuracy", "val_recall"])
    return table.astype({"epoch": int}) if len(table) else table


def _html(table: pd.DataFrame, digits: int = 3) -> str:
    return readable(table, digits).to_html(index=False, border=0) if len(table) else ""


def _anonymous(dataset: Dataset) -> Dataset:
    """Without its metadata, unless that is published."""

    def read_table(split: str) -> pd.DataFrame:
        return dataset.table(split).filter(TABLE_COLUMNS)

    if dataset.public:
        return dataset
    return replace(dataset, read_images=lambda split: dataset[split].images, read_table=read_table)


def _diagnoses(run: Run, names: bool) -> list[Diagnosis]:
    """Of the weakest classes that have a cause, on the run's own data."""
    try:
        seen = observe(run, run.dataset() if names else _anonymous(run.dataset()))
    except UserError:
        return []
    weakest = weakest_classes(confusion_matrix(seen.held.logits, seen.held.labels))
    found = (diagnose_class(seen, c) for c in weakest[:_DIAGNOSED])
    return [diagnosis for diagnosis in found if diagnosis.causes]


def _trials(run: Run, diagnoses: list[Diagnosis], names: bool) -> list[str]:
    """A table for each diagnosed class."""
    if not (classes := [run.class_names.index(found.name) for found in diagnoses]):
        return []
    dataset = run.dataset() if names else _anonymous(run.dataset())
    return [_html(table, 2) for table in report_tables(run, dataset, classes)]


def _failures(
    run: Run, dataset: Dataset, images: ScoredImages, logits: Logits, names: bool
) -> dict[str, str]:
    """The worst mistakes: their pictures, if they may be shown, and a table."""
    split = images.split
    table = image_table(logits, dataset.labels[split]).iloc[images.rows]
    table = table.query("label != predicted").nlargest(_WORST, "loss")
    found, rows = {"pictures": "", "table": ""}, table.index.to_numpy()
    if shown := names or published_family(dataset.info):
        notes = [f"loss {loss:.2f}" for loss in table["loss"]]
        picture = gallery(dataset[split], rows, run.class_names, logits.argmax(1), notes=notes)
        found["pictures"] = picture.svg()
    if names or not shown:
        details = details_table(logits, dataset, split).loc[rows].drop(columns="split")
        details = details if names else details[["index", "label", "predicted", "confidence"]]
        style = "{:.4g}".format
        found["table"] = details.to_html(index=False, na_rep="", border=0, float_format=style)
    return found


def _answers(
    run: Run, predictions: Predictions, questions: Questions, split: str
) -> list[dict[str, Sequence[str]]]:
    """A section for the group and the grades, one by patient, and one for each rule's sets."""
    names, rules, sections = run.class_names, readable_rules(run), []
    cases = cases_of(predictions, questions)

    def add(title: str, notes: list[str], *tables: pd.DataFrame) -> None:
        sections.append({"title": title, "notes": notes, "tables": list(map(_html, tables))})

    if questions.positive or questions.grades:
        table = question_table(predictions, questions, rules)
        fitted = split == "val" and len(table) > 1 + questions.per_group
        notes = question_notes(cases, replace(questions, per_group=False), names)
        title = "Screening" if questions.positive else "Grades"
        add(
            title,
            notes + [FITTED_HERE] * fitted,
            readable(table).rename(columns=headings(questions.prevalence)),
        )
    if questions.per_group:
        scores = score(cases.logits, cases.labels, names, official=False)
        overall = scores_table(scores, cases).query("`class`.isna()")
        add(
            "By patient or lesion",
            [pooling_note(cases)],
            overall.drop(columns=["class", "images"]),
            class_intervals(scores, cases).rename(columns={"name": "class", "support": "cases"}),
        )
    for name, rule in rules.items():
        if isinstance(rule, SetRule):
            sets = set_scores(rule, predictions)
            notes = [deferral_text(sets), ASSUMPTION] + [FITTED_HERE] * (split == "val")
            add(f"The sets of the rule {name}", notes, coverage_table(sets, names))
    return sections


def html_report(
    run: Run,
    split: str = "test",
    names: bool = False,
    outside: Dataset | None = None,
    questions: Questions | None = None,
) -> str:
    """Without the data or the model, it has the stored scores and no images. `names` adds users'
    own images, file names and metadata. With `outside`, the scores are on that dataset.
    `questions` are by default those that are marked for the dataset."""
    questions, answers = questions or asked(run.record.data), []
    record, failures, predictions, slices = run.record, None, None, ""
    shown_run = (
        run if names and not private_hidden() else replace(run, record=without_conditions(record))
    )
    scored, history = record.data, list(provenance(shown_run).notes)
    if not outside and split in outside_sets(record.data):
        outside, split = with_outside(run.dataset(), record.data, split).outside, "test"
    try:
        run.check()
        dataset = matched(outside, record.data) if outside else run.dataset()
    except UserError:
        more = questions.named or questions.per_group or questions.prevalence
        if outside or more or (scores := stored_scores(run, split)) is None:
            raise
        about = stored_notes(run, scores)
    else:
        scored = dataset.info
        if not len(dataset[split]):
            raise UserError(f"{scored.name} has no {split} split. Choose another with --split.")
        if outside:
            history += [f"Scored on {dataset_label(scored)}.", *outside_notes(run, dataset, split)]
        elif scored.checksum != record.data.checksum:
            history.append("The data scored here is not the copy that the run was trained on.")
        logits, images = split_logits(run, dataset, split), scored_images(run, dataset, split)
        scores = score_split(run, dataset, split, logits)
        about = list(dict.fromkeys([*score_notes(scores), *images.notes]))
        if unseen := scores.get("without_leaked"):
            about.append(leak_effect(scores, unseen))
        predictions = scored_predictions(images, dataset, logits)
        found = slice_table(run, dataset if names else _anonymous(dataset), split)
        slices = _html(found.head(_WORST), 2) or "<p>None is worse than chance would explain.</p>"
        answers = _answers(run, predictions, questions, split)
        failures = _failures(run, dataset, images, logits, names)
    # No paths: a report is passed around.
    settings = _settings(shown_run) | {"data checksum": scored.checksum}
    if scored.checksum != record.data.checksum:
        settings["checksum when trained"] = record.data.checksum
    diagnoses = _diagnoses(run, names) if predictions else []
    template = (Path(__file__).parent / "report.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        title=f"{run.folder.name} on {dataset_label(record.data)}",
        history=history,
        split=split,
        count=sum(row["support"] for row in scores["per_class"]),
        about=about,
        scores=scores,
        findings=findings(scores),
        classes=class_intervals(scores, predictions).to_dict("records"),
        intervals=overall_intervals(predictions) if predictions else {},
        grouped=bool(predictions and predictions.groups is not None),
        diagnoses=diagnoses,
        trials=_trials(run, diagnoses, names),
        answers=answers,
        slices=slices,
        epochs=_html(_epochs(run)),
        confusion=confusion(
            np.array(scores["confusion"]), run.class_names, width=700, positive=questions.positive
        ).svg(),
        failures=failures,
        settings=settings,
    )
