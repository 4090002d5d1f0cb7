"""Commands that run a model on images one by one: predict and trace."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from aoc_app.cli.output import AsJson, Device, RunName, Split, print_json, print_table
from aoc_app.cli.scores.results import RuleName, Source
from aoc_app.core.devices import tune_if_needed
from aoc_app.core.files import check_suffix, npz_bytes, write_bytes
from aoc_app.core.progress import notes, reporting

if TYPE_CHECKING:
    from aoc_app.inference.predicting import Answers

Images = Annotated[
    list[Path], typer.Argument(metavar="IMAGE...", help="Image files, folders or zips.")
]
Metadata = Annotated[
    Path | None, typer.Option(help="A table of the files, with the columns that the run needs.")
]
Value = Annotated[
    list[str] | None, typer.Option(metavar="COLUMN=VALUE", help="Such a column, for all images.")
]
_MOST_UNREAD = 50


def _print_answers(answers: Answers) -> None:
    """An unfamiliar image is given no class here, since a reader would believe it."""
    columns = ["file", "class", "probability"]
    columns += [key for key in ("positive", "set", "doubtful") if key in answers[0]]
    rows = [
        dict.fromkeys(columns) | {"file": one["file"], "class": "unfamiliar"}
        if one["unfamiliar"]
        else one | {"set": "; ".join(one.get("set", ()))}
        for one in answers
    ]
    print_table(rows, columns)


def _totals(answers: Answers) -> list[str]:
    """What the counts of the classes leave unsaid."""
    familiar = answers.familiar
    lines = [f"unfamiliar: {len(answers) - len(familiar)} of {len(answers)}, in no class's count"]
    if "positive" in answers[0]:
        lines.append(f"positive: {sum(one['positive'] for one in familiar)} of {len(familiar)}")
    if "set" in answers[0]:
        doubtful = sum(one["doubtful"] for one in familiar)
        lines.append(f"doubtful: {doubtful} of {len(familiar)}")
    return lines + [f"unread: {len(answers.unread)}"] * bool(answers.unread)


def predict(
    name: RunName,
    images: Images,
    rule_name: RuleName = None,
    out: Annotated[Path | None, typer.Option(help="Write the answers to a CSV file.")] = None,
    metadata: Metadata = None,
    value: Value = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Classify images, and count each class."""
    tune_if_needed()
    from aoc_app.inference import predicting

    with reporting("Classifying") as report:
        answers = predicting.predict(
            name,
            images,
            rule=rule_name,
            out=out,
            metadata=metadata,
            value=value or (),
            device=device,
            report=report,
        )
    for note in [*answers.unread[:_MOST_UNREAD], *answers.notes]:
        notes.print(note)
    if (more := len(answers.unread) - _MOST_UNREAD) > 0:
        notes.print(f"{more:,} more images cannot be read.")
    if as_json:
        print_json(list(answers))
        return
    if not out:
        _print_answers(answers)
    total = len(answers.familiar)
    counts = [
        {"class": class_name, "count": count, "share": count / total if total else None}
        for class_name, count in answers.counts().items()
    ]
    if out or len(answers) > 1 or answers.unread:
        print_table(counts, ["class", "count", "share"])
        typer.echo("\n".join(_totals(answers)))


def trace(
    name: RunName,
    index: Annotated[int, typer.Option(help="The image's row in the split.")],
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    split: Split = "test",
    dataset: Source = None,
) -> None:
    """Save everything that the model computes for one image."""
    from aoc_app.runs.run import load_run

    check_suffix(out, ".npz")
    run = load_run(name)
    image = run.dataset(dataset)[split].image(index)
    from aoc_app.inference.logits import trace_image

    write_bytes(out, npz_bytes(trace_image(run.model, image).tensors()))
    typer.echo(out)
