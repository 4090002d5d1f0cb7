"""The command that tries the remedies."""

from typing import Annotated

import typer

from aoc_app.cli.failures.diagnosis import Class
from aoc_app.cli.output import AsJson, RunName, print_frame, print_json
from aoc_app.cli.scores.results import KeepLeaked
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.progress import notes, reporting


def trials(
    name: RunName,
    class_name: Class = None,
    slow: Annotated[
        bool, typer.Option("--slow", help="Also run those that take minutes or train a probe.")
    ] = False,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
) -> None:
    """Try remedies on held-out images, and give each one's gain in a class's average precision."""
    from aoc_app.analysis.failures.trials.results import (
        NO_TRIAL,
        Trials,
        results_table,
        try_classes,
    )

    tune_if_needed()
    with reporting("Trying") as report:
        tried, results = try_classes(name, class_name, slow, keep_leaked, report)
    if as_json:
        print_json(list(Trials(tried, results)))
    else:
        for title, found in results.items():
            if not found:
                continue
            typer.echo(title)
            print_frame(results_table(found))
            for one in found:
                if one.helps and one.outcome.change:
                    typer.echo(f"  To keep: {one.outcome.change.command(tried.bench)}")
            typer.echo()
    every = [one for found in results.values() for one in found]
    if not every:
        notes.print(NO_TRIAL)
    for note in [*tried.bench.images.notes, *tried.advice(every)]:
        notes.print(note)
    for left in tried.untried:
        notes.print(f"Not tried: {left}{'' if left.obstacle else ' --slow runs it.'}")
