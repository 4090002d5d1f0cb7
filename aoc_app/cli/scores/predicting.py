"""Commands that run a model on single images: predict and trace."""

from pathlib import Path
from typing import Annotated

import typer

from aoc_app.cli.output import AsJson, Device, RunName, Split, print_json, print_table
from aoc_app.cli.scores.results import RuleName, Source
from aoc_app.core.devices import pick_device
from aoc_app.core.files import check_suffix, npz_bytes, write_bytes


def predict(
    name: RunName,
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", help="Image files.")],
    rule_name: RuleName = None,
    device: Device = "auto",
    as_json: AsJson = False,
) -> None:
    """Classify image files."""
    import numpy as np

    from aoc_app.data.formats.images import read_for_run
    from aoc_app.metrics import softmax
    from aoc_app.runs.run import load_run
    from aoc_app.runs.saved_rules import load_rule

    run = load_run(name)
    rule = load_rule(run, rule_name) if rule_name else None
    data = run.record.data
    pixels = np.stack([read_for_run(file, data) for file in images])
    from aoc_app.inference.logits import logits_at_once, on_device

    logits = logits_at_once(on_device(run.model, pick_device(device)), pixels)
    probabilities = softmax(rule.apply(logits) if rule else logits)
    rows = [
        {
            "file": str(file),
            "predicted": int(row.argmax()),
            "class": data.class_names[row.argmax()],
            "probability": float(row.max()),
            "probabilities": row.tolist(),
        }
        for file, row in zip(images, probabilities, strict=True)
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(rows, ["file", "class", "probability"])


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
