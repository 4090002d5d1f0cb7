"""Refusing a name or a number that cannot be used, and listing names in a sentence."""

import math
from collections.abc import Iterable, Sequence
from numbers import Integral
from typing import Any

from aoc_app.core.errors import UserError


def require(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise UserError(f"{name} must be {rule}, not {value}.")


def check_name(what: str, name: object, known: Iterable[str]) -> None:
    names = list(known)
    if name not in names:
        choice = f"Choose from: {', '.join(names)}." if names else "This model has none."
        raise UserError(f"There is no {what} '{name}'. {choice}")


def whole_number(what: str, value: Any, lowest: int, highest: float = math.inf) -> int:
    """`value` as an int. It may come from NumPy or torch, as the result of `argmax` does."""
    number = value.item() if getattr(value, "ndim", None) == 0 else value
    if not isinstance(number, Integral) or not lowest <= int(number) <= highest:
        allowed = f"of {lowest} or more" if highest == math.inf else f"from {lowest} to {highest}"
        raise UserError(f"{what} must be a whole number {allowed}, not {number!r}.")
    return int(number)


def listed(words: Sequence[str]) -> str:
    """Such as "age, sex and site"."""
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
