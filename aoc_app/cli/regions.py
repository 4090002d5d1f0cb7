"""The regions command."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoc_app.cli.output import (
    AsJson,
    RunName,
    Split,
    print_frame,
    print_json,
    print_records,
    print_table,
)
from aoc_app.cli.scores.results import KeepLeaked
from aoc_app.core.devices import tune_process
from aoc_app.core.errors import UserError
from aoc_app.core.progress import notes, reporting

if TYPE_CHECKING:
    from aoc_app.runs.run import Run

Arrays = Annotated[
    Path | None, typer.Option(help="Also write each image's maps and evidence to an .npz file.")
]
Class = Annotated[
    str | None, typer.Option("--class", help="Set this class's missed images against its found.")
]


def _print_misses(run: Run, class_name: str, as_json: bool) -> None:
    from aoc_app.analysis.regions.misses import class_misses
    from aoc_app.core.settings.data import class_number
    from aoc_app.runs.region_names import region_names

    c = class_number(class_name, run.class_names)
    with reporting("Running the model") as report:
        misses = class_misses(run, run.dataset(), c, report=report)
    notes.print(" ".join(misses.sentences(run.class_names, region_names(run))))
    if as_json:
        about = {"class": run.class_names[c], "taken_for": run.class_names[misses.rival]}
        counts = {"missed_images": len(misses.missed), "found_images": len(misses.found)}
        print_records(misses.regions, about | counts)
    else:
        print_frame(misses.regions)
        print_frame(misses.traits.dropna(subset="difference"))


def regions(
    name: RunName,
    split: Split = "val",
    class_name: Class = None,
    out: Arrays = None,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
) -> None:
    """List a region run's regions, with their areas and their evidence for each class."""
    tune_process()
    from aoc_app.analysis.regions import summary
    from aoc_app.analysis.regions.measures import PRESENT
    from aoc_app.runs.run import load_run

    run = load_run(name, keep_leaked)
    if class_name is not None:
        if out or split != "val":
            raise UserError("--class compares validation images, and takes no --split or --out.")
        _print_misses(run, class_name, as_json)
        return
    with reporting("Running the model") as report:
        found = summary.regions(run, split=split, out=out, report=report)
    if as_json:
        print_json(found)
        return
    print_table(found, ["region", "name", "area", "present"])
    by_class = [
        {"class": class_name}
        | {f"region {one['region']}": one["evidence_by_class"][c] for one in found}
        for c, class_name in enumerate(run.class_names)
    ]
    print_table(by_class, list(by_class[0]))
    for one in filter(None, (each["shortcut"] for each in found)):
        typer.echo(f"Region {one['region']} may be a shortcut, or a true sign. {one['evidence']}")
        typer.echo(f"To paint it over: {one['command']}")
    notes.print(
        f"On the whole {split} split. A region is present where it holds {PRESENT:.1%} of "
        "the image. The second table is its mean evidence for each class, in that class's images."
    )
    if any(one["model_labelled"] for one in found):
        notes.print("The shipped names are model-labelled.")
