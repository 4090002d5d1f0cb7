"""The audit command."""

from typing import Annotated

import typer

from aoc_app.cli.output import AsJson, RunName, print_json, print_table
from aoc_app.cli.scores.results import KeepLeaked, Source
from aoc_app.core.devices import tune_process
from aoc_app.core.progress import reporting

Sample = Annotated[
    int | None,
    typer.Option(
        help="How many validation images. Default: 192, or 1024 for a region run.",
        show_default=False,
    ),
]


def audit(
    name: RunName,
    dataset: Source = None,
    sample: Sample = None,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
) -> None:
    """Measure how far a capsule run does what capsules promise."""
    from aoc_app.runs.run import load_run

    run = load_run(name, keep_leaked)
    data = run.dataset(dataset) if dataset else None
    tune_process()
    from aoc_app.analysis import audit as auditing
    from aoc_app.analysis.promises import findings

    with reporting("Auditing") as report:
        result = auditing.audit(run, data, images=sample, report=report)
    found = findings(result, auditing.reference_audit())
    if as_json:
        about = {"run": run.name, "images": result.images, "truth": result.truth}
        print_json(about | {"promises": found} | (vars(result.regions) if result.regions else {}))
        return
    columns = "measure", "this run", "chance", "parts-caps"
    figures = [(f.label, f.value, f.chance, f.parts_caps) for one in found for f in one.figures]
    print_table([dict(zip(columns, row, strict=True)) for row in figures], columns)
    for finding in found:
        typer.echo(f"{finding.grade:<8} {finding.verdict}")
    typer.echo(f"\nMeasured on {result.images} validation images.")
    if result.regions:
        one, other = (run.class_names[c] for c in result.regions.pair)
        typer.echo(f"Agreement is on the margin between {one} and {other}.")
