"""Starts the app. Streamlit reads the theme from the folder beside app.py."""

import os
import subprocess
import sys
from typing import Annotated

import typer

from aoc_app.core.access import READ_ONLY
from aoc_app.core.paths import app_dir, python_environment


def serve(
    port: Annotated[int | None, typer.Option(min=1, max=65535, help="8501 if it is free.")] = None,
    read_only: Annotated[
        bool, typer.Option("--read-only", help="No training, downloads or server paths.")
    ] = False,
) -> None:
    """Start the explorer."""
    command = [sys.executable, "-m", "streamlit", "run", str(app_dir() / "app.py")]
    command += [f"--server.port={port}"] if port else []
    environment = python_environment() | ({READ_ONLY: "1"} if read_only else {})
    if sys.platform == "win32":
        raise typer.Exit(subprocess.call(command, env=environment))
    os.execve(sys.executable, command, environment)  # so that a signal to us reaches the server
