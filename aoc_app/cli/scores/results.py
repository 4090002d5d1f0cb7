"""The command that scores a run: evaluate."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from aoc_app.cli.data import read_data
from aoc_app.cli.flags import with_flags
from aoc_app.cli.output import (
    AsJson,
    Device,
    RunName,
    Split,
    print_json,
    print_table,
)
from aoc_app.cli.scores.questions import (
    Grades,
    Ordered,
    PerGroup,
    Positive,
    Prevalence,
    print_answers,
)
from aoc_app.core.devices import pick_device, tune_if_needed
from aoc_app.core.errors import UserError
from aoc_app.core.files import check_suffix, write_bytes
from aoc_app.core.progress import notes, reporting
from aoc_app.core.settings.flags import SCORING_FLAGS, DataFlags

if TYPE_CHECKING:
    from aoc_app.metrics import SplitScores

_OVERALL = "accuracy", "precision", "recall", "f1", "f1_paper", "auc"
Source = Annotated[str | None, typer.Option(help="A name or a path. Default: the run's.")]
RuleName = Annotated[str | None, typer.Option("--rule", help="Apply this saved decision rule.")]
KeepLeaked = Annotated[
    bool, typer.Option("--keep-leaked", help="Also score the images that training has seen.")
]


def print_split_scores(scores: "SplitScores", as_json: bool = False) -> None:
    """With their images' counts, and the scores without leaked images beside them."""
    from aoc_app.analysis.scores.summary import leak_effect
    from aoc_app.runs.scored import score_notes

    unleaked = scores.get("without_leaked")
    for note in score_notes(scores, beside=False):
        notes.print(note)
    if unleaked:
        notes.print(leak_effect(scores, unleaked))
    if as_json:
        print_json(scores)
        return
    rows: list[dict[str, object]] = [{**scores}]
    if unleaked:
        counts = {"images": scores["images"] - scores["leaked"]}
        counts["left_out"] = scores["left_out"] + scores["leaked"]
        rows.append({**scores, **unleaked, **counts, "split": "without leaked"})
    cases = ["cases"] if "cases" in scores else []  # patients or lesions
    for row, part in zip(rows, (scores, unleaked or scores), strict=False):
        row["cases"] = sum(map(sum, part["confusion"]))
    print_table(rows, ["split", *_OVERALL, *cases, "images", "left_out", "passed_over"])
    print_table(scores["per_class"], ["name", "support", "precision", "recall", "f1", "auc"])


@with_flags(DataFlags, SCORING_FLAGS)
def evaluate(
    name: RunName,
    dataset: Source = None,
    split: Split = "test",
    rule_name: RuleName = None,
    positive: Positive = None,
    prevalence: Prevalence = None,
    per_group: PerGroup = False,
    ordered: Ordered = False,
    grades: Grades = None,
    keep_leaked: KeepLeaked = False,
    device: Device = "auto",
    as_json: AsJson = False,
    predictions: Annotated[Path | None, typer.Option(help="Write a CSV row an image.")] = None,
    details: Annotated[
        Path | None, typer.Option(help="Write a CSV row an image, with its file and metadata.")
    ] = None,
    **flags: Any,
) -> None:
    """Score a run by running its model, or from its imported predictions."""
    from aoc_app.analysis.scores.questions import with_answers
    from aoc_app.core.spreadsheets import csv_text
    from aoc_app.inference.splits import data_to_score, score_split, split_logits
    from aoc_app.inference.tables import details_table, predictions_table
    from aoc_app.runs.collection.questions import asked
    from aoc_app.runs.provenance import provenance
    from aoc_app.runs.run import load_run
    from aoc_app.runs.saved_rules import load_rule
    from aoc_app.runs.scored import scored_images

    tune_if_needed()
    run = load_run(name, keep_leaked)
    rule = load_rule(run, rule_name) if rule_name else None
    trained = run.record.data
    questions = asked(trained, [rule], positive or None, prevalence, per_group, grades or ordered)
    for path in filter(None, (predictions, details)):
        check_suffix(path, ".csv", ".txt")
    if flags["metadata"] and not dataset:
        raise UserError("--metadata is joined to the files of --dataset, so give that too.")
    for note in provenance(run).notes:
        notes.print(note)
    if not run.offers("predictions"):
        notes.print(str(run.lacks("model")))  # a cached result can still be shown
    outside = read_data(dataset, flags, run=trained, scoring=split) if dataset else None
    data, about = data_to_score(run, outside, split)
    for note in about:
        notes.print(note)
    scored = scored_images(run, data, split)
    if device != "auto":
        pick_device(device)  # a wrong one is refused, even if the result is cached
    with reporting("Scoring") as report:
        logits = split_logits(run, data, split, device, report)
    logits = rule.apply(logits) if rule else logits
    scores = score_split(run, data, split, logits, rule_name)
    scores, said = with_answers(scores, scored, data, logits, questions, rule)
    if predictions:
        table = predictions_table(logits, data.labels[split]).iloc[scored.rows]
        write_bytes(predictions, csv_text(table.reset_index()).encode())
    if details:
        table = details_table(logits, data, split, rule, questions.positive).iloc[scored.rows]
        write_bytes(details, csv_text(table).encode())
    for note in scored.doubts:
        notes.print(note)
    print_split_scores(scores, as_json)
    if not as_json:
        print_answers(scores, run.class_names)
    for note in said:
        notes.print(note)
