"""What there is: datasets, variants and runs."""

import signal
import sys
from typing import Annotated, Any

import typer

from aoc_app.cli.output import AsJson, print_json, print_table
from aoc_app.core.errors import UserError
from aoc_app.core.progress import notes, reporting
from aoc_app.models.plugins import plugin_problems
from aoc_app.models.registry import all_variants


def _show(rows: list[dict[str, Any]], as_json: bool, *columns: str) -> None:
    if as_json:
        print_json(rows)
    else:
        print_table(rows, columns)


def datasets(as_json: AsJson = False) -> None:
    """List the datasets, and whether each is on this machine."""
    from aoc_app.data.catalogue import catalogue
    from aoc_app.data.loading import load_dataset
    from aoc_app.data.stored.store import stored_folders

    rows = [
        {"name": entry.name, "present": entry.present, "classes": len(entry.class_names)}
        | {"channels": entry.channels, **entry.counts, "licence": entry.licence}
        for entry in catalogue().values()
    ]
    for folder in stored_folders():
        try:
            own = load_dataset(folder)
        except UserError as error:
            notes.print(f"Left out: {error}")
            continue
        row = {"name": folder.name, "present": True, "classes": len(own.info.class_names)}
        counts = {split: len(labels) for split, labels in own.labels.items()}
        rows.append(row | {"channels": own.info.channels, **counts, "licence": None})
    _show(rows, as_json, *rows[0])


def download(name: Annotated[str, typer.Argument(help="A name from `datasets`.")]) -> None:
    """Download a dataset into AOC_DATA_DIR. It goes on from where an earlier try ended."""
    from aoc_app.data.catalogue import find_entry
    from aoc_app.data.download import download as fetch

    entry = find_entry(name)
    usual = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with reporting(entry.title) as report:
            fetch(entry, lambda share, text: report(share, f"{entry.title}: {text}"))
    except (KeyboardInterrupt, SystemExit):
        notes.print("Stopped. The same command goes on from there.")
        raise
    finally:
        signal.signal(signal.SIGTERM, usual)
    typer.echo("\n".join(map(str, entry.downloads)) or f"{entry.title} is built in.")


def variants(as_json: AsJson = False) -> None:
    """List the model variants."""
    found = all_variants().items()
    rows = [{"name": k, "routing": v.routing, "summary": v.summary} for k, v in found]
    _show(rows, as_json, *rows[0])
    notes.print("Any pretrained model of timm is a variant too, as timm:resnet18.a1_in1k is.")
    for problem in plugin_problems():
        notes.print(problem)


def runs(as_json: AsJson = False) -> None:
    """List the shipped runs and your own."""
    from aoc_app.jobs.queue import job_of
    from aoc_app.runs.listing import list_runs
    from aoc_app.runs.provenance import provenance

    listing = list_runs()
    rows = [
        {
            "name": run.name,
            "dataset": run.record.data.name,
            "variant": run.record.variant,
            "recipe": run.record.recipe,
            "epochs": run.record.training.epochs if run.offers("training") else 0,
            "state": job_of(run).state,
            "shipped": run.shipped,
            "folder": str(run.folder),
            "steps": provenance(run).steps,
            "provenance": provenance(run).text,
        }
        for run in listing.runs
    ]
    _show(rows, as_json, "name", "epochs", "steps", "state", "shipped", "provenance")
    for problem in listing.problems:
        notes.print(f"Left out: {problem}")
