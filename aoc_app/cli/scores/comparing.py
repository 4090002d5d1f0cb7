"""The command that scores several runs on the same images: compare."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import typer

from aoc_app.cli.output import AsJson, TableFile, print_frame, print_json, print_records, save_frame
from aoc_app.cli.scores.questions import Grades, Ordered, PerGroup, Positive, Prevalence
from aoc_app.cli.scores.results import KeepLeaked
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.errors import UserError
from aoc_app.core.progress import notes, reporting

if TYPE_CHECKING:
    import pandas as pd


def _print_overall(table: pd.DataFrame) -> None:
    """In parts, since it is too wide for one table."""
    from aoc_app.analysis.scores.questions import TITLES

    asked = [name for name in table if name.startswith(tuple(TITLES))]
    rest = [name for name in table if name not in (*asked, "run", "rule")]
    for names in (rest, asked):
        changes, unleaked = ([n for n in names if end in n] for end in ("_change", "_leaked"))
        scores = [name for name in names if name not in (*changes, *unleaked)]
        for columns in filter(None, (scores, changes, unleaked)):
            print_frame(table[["run", *columns]].dropna(subset=columns, how="all"))


def compare(
    names: Annotated[
        list[str], typer.Argument(metavar="RUN...", help="RUN@RULE is a run under a saved rule.")
    ],
    split: Annotated[
        str | None, typer.Option(help="Default: test, or val if a run skips it.")
    ] = None,
    leaked: Annotated[
        bool, typer.Option(help="Count the leaked images of a published set's official split.")
    ] = True,
    apart: Annotated[bool, typer.Option("--apart", help="Give each seed and fold a row.")] = False,
    by_class: Annotated[
        bool, typer.Option("--by-class", help="Print or save only the table by class.")
    ] = False,
    positive: Positive = None,
    prevalence: Prevalence = None,
    per_group: PerGroup = False,
    ordered: Ordered = False,
    grades: Grades = None,
    keep_leaked: KeepLeaked = False,
    as_json: AsJson = False,
    out: TableFile = None,
) -> None:
    """Score runs on the same images, overall and by class, with paired changes from the first."""
    from aoc_app.analysis.scores.compare import ComparedRun, compare_entries, saved_notes
    from aoc_app.analysis.scores.comparison import brief_by_class
    from aoc_app.cli.scores.rules import print_sets

    if keep_leaked and not leaked:
        raise UserError("Give only one of --keep-leaked and --no-leaked.")
    entries = [ComparedRun.named(name, keep_leaked) for name in names]
    asking = {"prevalence": prevalence, "per_group": per_group, "ordered": grades or ordered}
    tune_if_needed()
    with reporting("Running the models") as report:
        found = compare_entries(
            entries, split, leaked, apart, report, positive=positive or None, **asking
        )
    for note in found.notes:
        notes.print(note)
    if out:
        said = " ".join(found.notes) if by_class else saved_notes(found.notes)
        table = found.by_class if by_class else found.table
        save_frame(table, out, found.images.about | {"notes": said})
    if as_json and by_class:
        print_records(found.by_class, found.images.about)
    elif as_json:
        print_json(found.records())
    else:
        if not by_class:
            _print_overall(found.table)
        print_frame(brief_by_class(found.by_class))
        for name, sets in found.sets.items():
            typer.echo(f"The sets of {name}")
            print_sets(sets, entries[0].run.class_names)
