"""Commands that pass a run on, or tidy it away."""

from pathlib import Path
from typing import Annotated

import typer

from aoc_app.cli.data import read_data
from aoc_app.cli.output import AsJson, RunName, Split, print_json, print_table
from aoc_app.cli.scores.questions import Grades, Ordered, PerGroup, Positive, Prevalence
from aoc_app.cli.scores.results import KeepLeaked
from aoc_app.core.files import check_suffix, write_bytes
from aoc_app.core.paths import shipped_dir
from aoc_app.core.progress import notes

Names = Annotated[
    bool,
    typer.Option(
        "--names",
        help="Add what may identify patients: file names, metadata and, in a report, the images.",
    ),
]


def export(
    name: RunName,
    out: Annotated[Path, typer.Option(help="The zip to write.")],
    names: Names = False,
) -> None:
    """Write a run and its decision rules as a zip."""
    from aoc_app.runs.collection.sharing import export_run
    from aoc_app.runs.run import load_run

    check_suffix(out, ".zip")
    write_bytes(out, export_run(load_run(name), names))
    typer.echo(out)


def import_run(file: Annotated[Path, typer.Argument(help="A zip from `export`.")]) -> None:
    """Add an exported run to your runs."""
    from aoc_app.runs.collection import sharing

    typer.echo(sharing.import_run(file).name)


def import_predictions(
    file: Annotated[Path, typer.Argument(help="A CSV, Excel, .npz or .npy file.")],
    dataset: Annotated[str, typer.Option(help="A name from `datasets`, or a path.")],
    out: Annotated[Path | None, typer.Option(help="The run's folder.")] = None,
    name: Annotated[str | None, typer.Option(help="The run's name. Default: the file's.")] = None,
    split: Annotated[str | None, typer.Option(help="The split of rows that name none.")] = None,
    values: Annotated[
        str | None, typer.Option(help="probabilities or logits. Default: told by the values.")
    ] = None,
    classes: Annotated[
        str | None, typer.Option(help="The order of numbered columns, as in A,B,C.")
    ] = None,
    note: Annotated[str, typer.Option(help="What the model was. Shown with its scores.")] = "",
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
) -> None:
    """Make a run of any model's probabilities or logits."""
    from aoc_app.inference.kinds import imported
    from aoc_app.runs.scored import score_notes

    data = read_data(dataset, {})
    run = imported.import_predictions(
        file,
        data,
        out,
        name=name,
        split=split,
        values=values,
        classes=classes,
        note=note,
        keep_leaked=keep_leaked,
    )
    kind = imported.ImportedPredictions(run.record)
    notes.print(kind.how_read)
    for part, scores in run.metrics().items():
        for text in score_notes(scores):
            notes.print(f"{part}: {text}")
    if as_json:
        print_json(
            {
                "name": run.name,
                "folder": str(run.folder),
                "scores": run.metrics(),
                "columns": kind.columns,
            }
        )
        return
    rows = [{"split": part, **scores} for part, scores in run.metrics().items()]
    print_table(rows, ["split", "images", "accuracy", "recall", "f1", "auc"])
    typer.echo(f"The run is {run.name}")


def rename(name: RunName, to: Annotated[str, typer.Argument(help="The new last part.")]) -> None:
    """Rename one of your runs."""
    from aoc_app.runs.collection.sharing import rename_run
    from aoc_app.runs.run import load_run

    typer.echo(rename_run(load_run(name), to).name)


def delete(
    name: RunName, yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False
) -> None:
    """Delete one of your runs, for good."""
    from aoc_app.runs.collection.sharing import delete_folder
    from aoc_app.runs.run import find_folder

    folder = find_folder(name)
    if not yes and not folder.is_relative_to(shipped_dir()):
        typer.confirm(f"Delete {name} for good?", abort=True, err=True)
    delete_folder(folder)


def report(
    name: RunName,
    out: Annotated[Path, typer.Option(help="The HTML file to write.")],
    split: Split = "test",
    dataset: Annotated[str | None, typer.Option(help="Score on this outside data.")] = None,
    names: Names = False,
    positive: Positive = None,
    prevalence: Prevalence = None,
    per_group: PerGroup = False,
    ordered: Ordered = False,
    grades: Grades = None,
    keep_leaked: KeepLeaked = False,
) -> None:
    """Write a run's scores, failures, diagnosis, slices and history as one HTML file."""
    from aoc_app.report import html_report
    from aoc_app.runs.collection.questions import asked
    from aoc_app.runs.run import load_run

    check_suffix(out, ".html", ".htm")
    run = load_run(name, keep_leaked)
    data = run.record.data
    questions = asked(data, (), positive or None, prevalence, per_group, grades or ordered)
    outside = read_data(dataset, {}, run=data, scoring=split) if dataset else None
    write_bytes(out, html_report(run, split, names, outside, questions).encode())
    typer.echo(out)
