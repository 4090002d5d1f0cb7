"""The command that makes a run from others."""

from pathlib import Path
from typing import Annotated

import typer

from aoc_app.cli.output import AsJson, print_json, print_table
from aoc_app.cli.scores.results import KeepLeaked
from aoc_app.core.devices import tune_process
from aoc_app.core.progress import notes, reporting


def combine(
    names: Annotated[list[str], typer.Argument(metavar="RUN...", help="The runs to average.")],
    views: Annotated[
        bool, typer.Option("--views", help="Average over the turns and mirror images allowed.")
    ] = False,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Add this metadata, if known before the diagnosis."),
    ] = None,
    without_region: Annotated[
        list[int] | None, typer.Option(metavar="N", help="Paint this region over first.")
    ] = None,
    regions_from: Annotated[
        str | None, typer.Option(metavar="RUN", help="The region run whose regions those are.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="The run's folder.")] = None,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
) -> None:
    """Make a run from others, without training a network."""
    tune_process()
    from aoc_app.analysis import combining
    from aoc_app.runs.provenance import provenance
    from aoc_app.runs.scored import score_notes

    with reporting("Scoring") as report:
        run = combining.combine(
            names,
            views=views,
            column=column or (),
            without_region=without_region or (),
            regions_from=regions_from,
            out=out,
            keep_leaked=keep_leaked,
            report=report,
        )
    scores = run.metrics()
    notes.print(provenance(run).text)
    for split, found in scores.items():
        for text in score_notes(found):
            notes.print(f"{split}: {text}")
    if as_json:
        print_json({"name": run.name, "folder": str(run.folder), "scores": scores})
        return
    print_table(list(scores.values()), ["split", "images", "accuracy", "recall", "f1", "auc"])
    typer.echo(f"The run is {run.name}")
