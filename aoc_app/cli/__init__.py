"""The aoc-caps command. Each command imports what it needs, so that --help answers at once."""

import io
import sys

import typer

from aoc_app.cli import (
    audit,
    data,
    doctor,
    lesson,
    listings,
    regions,
    reproducing,
    serve,
    sharing,
    training,
)
from aoc_app.cli.failures import combining, diagnosis, trials
from aoc_app.cli.scores import comparing, predicting, printing, results, rules
from aoc_app.core.errors import UserError

app = typer.Typer(
    help="Train AOC-Caps, score it, and look inside it.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("app")(serve.serve)
for command in (
    listings.datasets,
    listings.download,
    data.import_data,
    data.revise,
    listings.variants,
    listings.runs,
    training.train,
    sharing.import_predictions,
    combining.combine,
    results.evaluate,
    rules.rule,
    predicting.predict,
    predicting.trace,
    diagnosis.diagnose,
    trials.trials,
    diagnosis.slices,
    comparing.compare,
    printing.figure,
    regions.regions,
    audit.audit,
    lesson.lesson,
    reproducing.reproduce,
    sharing.report,
    sharing.export,
    sharing.import_run,
    sharing.rename,
    sharing.delete,
    doctor.doctor,
):
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a class's name may lie outside its code page
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="aoc-caps")
    except UserError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
