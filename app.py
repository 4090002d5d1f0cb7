"""The AOC-Caps explorer. Start it with `streamlit run app.py`."""

from aoc_app.ui.shell import run_app

run_app()
