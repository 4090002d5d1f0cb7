"""The flags that ask for more than the scores by class, and how their answers are printed."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import typer

from aoc_app.cli.output import print_frame

_PANEL = "Screening, patients and grades"
Positive = Annotated[
    list[str] | None,
    typer.Option(
        metavar="CLASS",
        help="A class of the positive group; repeat it. Default: the group marked on Metrics.",
        rich_help_panel=_PANEL,
    ),
]
Prevalence = Annotated[
    float | None,
    typer.Option(
        help="Give predictive values where this share is positive, as 0.02.", rich_help_panel=_PANEL
    ),
]
PerGroup = Annotated[
    bool,
    typer.Option(
        "--per-group",
        help="Score each patient or lesion once, by its images' mean probabilities.",
        rich_help_panel=_PANEL,
    ),
]
Ordered = Annotated[
    bool, typer.Option("--ordered", help="The classes are ordered grades.", rich_help_panel=_PANEL)
]
Grades = Annotated[
    list[str] | None,
    typer.Option(
        "--grade",
        metavar="CLASS",
        help="States the grades' order; repeat it, from the lowest. It implies --ordered.",
        rich_help_panel=_PANEL,
    ),
]


def print_answers(scores: Mapping[str, Any], names: Sequence[str]) -> None:
    """The `screening`, `ordinal` and `sets` that `scores` have."""
    from aoc_app.analysis.scores.questions import answers_table
    from aoc_app.cli.scores.rules import print_sets

    print_frame(answers_table(scores))
    if "sets" in scores:
        print_sets(scores["sets"], names)
