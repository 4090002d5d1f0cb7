"""The train command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from aoc_app.cli.data import read_data
from aoc_app.cli.flags import with_flags
from aoc_app.cli.scores.results import print_split_scores
from aoc_app.core.devices import tune_process
from aoc_app.core.progress import notes
from aoc_app.core.settings.flags import TrainConfig


@with_flags(TrainConfig)
def train(
    out: Annotated[
        Path | None, typer.Option(help="The run's folder. Default: in AOC_RUNS_DIR.")
    ] = None,
    resume: Annotated[
        str | None, typer.Option(help="Go on with this run from its last epoch.")
    ] = None,
    queued: Annotated[bool, typer.Option("--queued", hidden=True)] = False,
    **flags: Any,
) -> None:
    """Train a model, select an epoch on validation, score it, and write a run."""
    from aoc_app.runs.status import Stopped
    from aoc_app.training.driver import Training

    given = {k: tuple(v) if isinstance(v, list) else v for k, v in flags.items() if v is not None}
    training = Training(given, lambda request: read_data(request.dataset, flags), out, resume)
    tune_process()
    try:
        for run, trained_now in training.runs(queued):
            if trained_now:
                print_split_scores(run.metrics()["val" if run.record.skip_test else "test"])
                typer.echo(f"Epoch {run.record.selected_epoch} was selected. The run is {run.name}")
            else:
                typer.echo(f"This one is trained already. The run is {run.name}")
    except (Stopped, KeyboardInterrupt) as cause:
        if training.run:
            notes.print(f"Stopped. Go on with: aoc-caps train --resume {training.run.folder}")
        raise typer.Exit(0 if isinstance(cause, Stopped) else 130) from None
