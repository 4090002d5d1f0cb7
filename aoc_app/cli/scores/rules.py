"""The command that fits a decision rule, and the tables of its kinds."""

from collections.abc import Sequence
from typing import Any

from aoc_app.cli.output import print_frame, print_table
from aoc_app.core.progress import notes


def print_sets(scores: dict[str, Any], names: Sequence[str]) -> None:
    from aoc_app.analysis.rules.sets import coverage_table, deferral_text

    print_frame(coverage_table(scores, names))
    sizes = {str(size): count for size, count in enumerate(scores["sizes"]) if count}
    print_table([{"classes in the set": "images", **sizes}], ["classes in the set", *sizes])
    notes.print(deferral_text(scores))
