"""The command that fits a decision rule, and the tables of its kinds."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from aoc_app.cli.output import AsJson, RunName, print_frame, print_json, print_table
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.progress import notes, reporting


def print_sets(scores: dict[str, Any], names: Sequence[str]) -> None:
    from aoc_app.analysis.scores.sets import coverage_table, deferral_text

    print_frame(coverage_table(scores, names))
    sizes = {str(size): count for size, count in enumerate(scores["sizes"]) if count}
    print_table([{"classes in the set": "images", **sizes}], ["classes in the set", *sizes])
    notes.print(deferral_text(scores))


def _number(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text)


def rule(
    run: RunName,
    name: Annotated[str, typer.Option("--name", help="What `--rule` will call it.")],
    calibrate: Annotated[bool, typer.Option("--calibrate", help="Fit a temperature.")] = False,
    balance: Annotated[
        bool, typer.Option("--balance", help="Divide the training frequencies out.")
    ] = False,
    recall: Annotated[
        list[str] | None, typer.Option(metavar="CLASS=R", help="Bring a class to this recall.")
    ] = None,
    positive: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Screen for these classes. Default: the marked group."),
    ] = None,
    sensitivity: Annotated[float | None, _number("S", "Find this share of positives.")] = None,
    specificity: Annotated[float | None, _number("S", "Clear this share of negatives.")] = None,
    miss_cost: Annotated[float | None, _number("K", "A miss costs K false alarms.")] = None,
    confidence: Annotated[
        float | None, _number("C", "The chance that the goal holds on new images.")
    ] = None,
    coverage: Annotated[
        float | None, _number("C", "Give sets that hold this share of each class.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Overwrite another rule of this name.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Fit a decision rule on the validation images, and save it."""
    tune_if_needed()
    import pandas as pd

    from aoc_app.analysis.rules import saving
    from aoc_app.analysis.scores.screening import SCREENING

    with reporting("Scoring") as report:
        found = saving.rule(
            run,
            name,
            calibrate=calibrate,
            balance=balance,
            recall=recall,
            positive=positive,
            sensitivity=sensitivity,
            specificity=specificity,
            miss_cost=miss_cost,
            confidence=confidence,
            coverage=coverage,
            replace=replace,
            report=report,
        )
    for note in found["notes"]:
        notes.print(note)
    if as_json:
        print_json(found)
        return
    if "sets" in found:
        print_sets(found["sets"], found["classes"])
    elif "screening" in found:
        scores = pd.DataFrame([found["screening"]])
        shown = [key for key in scores if key.partition("_")[0] in SCREENING]
        print_frame(scores[["threshold", *shown]].astype(float))
    else:
        print_frame(pd.DataFrame(found["by_class"]))
    typer.echo(f"The rule is {found['run']}@{found['name']}: {found['description']}")
