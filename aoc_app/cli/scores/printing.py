"""The figure command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from aoc_app.cli.flags import with_flags
from aoc_app.cli.output import AsJson, Device, RunName, Split, print_json, print_table
from aoc_app.cli.scores.questions import PerGroup, Positive, Prevalence
from aoc_app.cli.scores.results import KeepLeaked, RuleName, Source
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.errors import UserError
from aoc_app.core.progress import notes
from aoc_app.core.settings.flags import SCORING_FLAGS, DataFlags

Name = Annotated[
    str | None, typer.Argument(metavar="[NAME]", help="The figure. With none, they are listed.")
]
ByClass = Annotated[
    bool, typer.Option("--by-class", help="Draw each class, even if a group is marked.")
]


@with_flags(DataFlags, SCORING_FLAGS)
def figure(
    run: RunName,
    name: Name = None,
    out: Annotated[Path | None, typer.Option(help="The .svg or .pdf file to write.")] = None,
    dataset: Source = None,
    split: Split = "test",
    rule_name: RuleName = None,
    positive: Positive = None,
    prevalence: Prevalence = None,
    per_group: PerGroup = False,
    by_class: ByClass = False,
    keep_leaked: KeepLeaked = False,
    device: Device = "auto",
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Save a figure for a paper, a column wide."""
    tune_if_needed()
    from aoc_app import printing

    if bool(name) != bool(out):
        names = ", ".join(printing.FIGURES)
        raise UserError(f"Give both a figure's name and --out FILE.svg. The figures are: {names}.")
    page = printing.figure(
        run,
        name or None,
        out=out,
        dataset=dataset,
        split=split,
        rule=rule_name,
        positive=positive or None,
        prevalence=prevalence,
        per_group=per_group,
        by_class=by_class,
        keep_leaked=keep_leaked,
        device=device,
        progress=notes.is_terminal,
        **flags,
    )
    if isinstance(page, list):
        print_json(page) if as_json else print_table(page, ["name", "shows"])
        return
    for note in page.notes:
        notes.print(note)
    if as_json:
        print_json({"name": name, "file": str(out), "notes": page.notes})
    else:
        typer.echo(out)
