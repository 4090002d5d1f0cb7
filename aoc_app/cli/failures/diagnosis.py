"""Commands that ask why a class fails: diagnose and slices."""

from __future__ import annotations

import shlex
import textwrap
from typing import Annotated

import typer

from aoc_app.cli.output import (
    AsJson,
    RunName,
    Split,
    TableFile,
    print_frame,
    print_json,
    print_records,
    save_frame,
)
from aoc_app.cli.scores.results import KeepLeaked
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.errors import UserError
from aoc_app.core.progress import notes, reporting

Class = Annotated[str | None, typer.Option("--class", help="One class, by name or number.")]


def _say(text: str, indent: str = "") -> None:
    typer.echo(textwrap.fill(text, 96, initial_indent=indent, subsequent_indent=" " * len(indent)))


def diagnose(
    name: RunName,
    class_name: Class = None,
    goal: Annotated[float, typer.Option(help="A class with a lower recall fails.")] = 0.8,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
) -> None:
    """Name the causes of each class's failures, from training and validation images."""
    from aoc_app.analysis.failures import diagnosis
    from aoc_app.analysis.scores.estimates import Estimate
    from aoc_app.runs.run import load_run
    from aoc_app.runs.scored import scored_images

    run = load_run(name, keep_leaked)
    tune_if_needed()
    with reporting("Running the model") as report:
        found = diagnosis.diagnose(run, class_name, goal=goal, report=report)
    if as_json:
        print_json(found)
        return
    for one in sorted(found, key=lambda one: Estimate(*one["recall"]).value or 0):
        _say(f"{one['class']}: {one['summary']}")
        for place, cause in enumerate(one["causes"], 1):
            likely = f"{cause['certainty']} " if cause["cause"] != "unknown" else ""
            _say(f"{likely}{cause['cause']}: {cause['evidence']}", f"  {place}. ")
            if place == 1:
                _say(f"Next: {cause['next_step']}", "     ")
        if one["shared"]:
            _say(one["shared"], "  ")
        typer.echo()
    if any(one["causes"] for one in found):
        typer.echo(f"To try the remedies: {shlex.join(['aoc-caps', 'trials', run.name])}\n")
    for one in found[0]["shortcuts"]:
        region = f"Region {one['region']} of {one['regions_from']}. {one['evidence']}"
        _say(f"A shortcut, or a true sign? {region} Judge by its cut-outs, on Failures.")
        typer.echo(f"  To paint it over: {one['command']}\n")
    for note in [*scored_images(run, run.dataset(), "val").notes, *found[0]["missing"]]:
        notes.print(note)


def slices(
    name: RunName,
    by: Annotated[str | None, typer.Option(help="A metadata column or image property.")] = None,
    class_name: Class = None,
    split: Split = "val",
    shortcuts: Annotated[
        bool, typer.Option("--shortcuts", help="List what predicts a label in training.")
    ] = False,
    background: Annotated[
        bool, typer.Option("--background", help="Give the recall with the background blanked.")
    ] = False,
    maps: Annotated[
        bool, typer.Option("--maps", help="Give each map's share that lies on the mask.")
    ] = False,
    reliance: Annotated[
        bool, typer.Option("--reliance", help="Give the scores with each region painted over.")
    ] = False,
    regions_from: Annotated[
        str | None, typer.Option(help="The region run that lends its regions. Default: one found.")
    ] = None,
    positive: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Score this group against the rest; repeat it."),
    ] = None,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
    out: TableFile = None,
) -> None:
    """Score by a metadata column or an image property, or find the worst slices of all."""
    from aoc_app.core.settings.data import class_number
    from aoc_app.runs.collection.questions import positive_group
    from aoc_app.runs.run import load_run

    if sum(map(bool, (by, shortcuts, background, maps, reliance))) > 1:
        raise UserError("Give only one of --by, --shortcuts, --background, --maps and --reliance.")
    run = load_run(name, keep_leaked)
    if positive and (class_name or background or maps or reliance):
        raise UserError("--positive goes with --by or --shortcuts, or alone.")
    group = positive_group(positive, run.class_names) if positive else ()
    only = class_name and run.class_names[class_number(class_name, run.class_names)]
    tune_if_needed()
    from aoc_app.analysis.failures.slices import slice_table
    from aoc_app.analysis.regions.lending import lender_of, reliance_table
    from aoc_app.runs.scored import scored_images

    lender = lender_of(run, run.dataset(), regions_from)
    with reporting("Running the model") as report:
        if reliance:
            table = reliance_table(run, lender, run.dataset(), split, report)
        elif background or maps:
            from aoc_app.analysis.failures.background import blanked_recall, map_shares  # torch

            table = (map_shares if maps else blanked_recall)(run, run.dataset(), split, report)
        else:
            table = slice_table(run, run.dataset(), split, by, shortcuts, report, lender, group)
    table = table[table["class"] == only] if only and not maps else table
    if table.empty and not (by or background or maps):
        notes.print(
            "No column or property predicts a class in training."
            if shortcuts
            else "No slice does worse than chance would explain. Name a column with --by."
        )
    images = scored_images(run, run.dataset(), split)
    notes.print(images.text)
    if lender and not (background or maps):
        table = table.assign(regions_from=lender.name) if as_json or out else table
        notes.print(f"Any regions are those of {lender.name}.")
    if out:
        save_frame(table, out, {"run": run.name} | images.about | {"notes": images.text})
    if as_json:
        print_records(table, images.about)
    else:
        print_frame(table)
