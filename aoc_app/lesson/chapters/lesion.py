"""A real lesion, on the shipped region network."""

from aoc_app.lesson.skin.shared import data, figures

__all__ = ["data", "figures"]
