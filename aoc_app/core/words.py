"""Pieces of sentences."""

from collections.abc import Sequence


def listed(words: Sequence[str]) -> str:
    """Such as "age, sex and site"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
