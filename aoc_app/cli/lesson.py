"""The command that writes the lesson as one file."""

from pathlib import Path
from typing import Annotated

import typer

from aoc_app.core.files import write_bytes


def lesson(out: Annotated[Path, typer.Option(help="The HTML file to write.")]) -> None:
    """Write the course as one file that works offline."""
    from aoc_app.lesson.page import lesson_file

    write_bytes(out, lesson_file().encode())
    typer.echo(out)
