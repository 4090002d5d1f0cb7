"""What operating points and prediction sets share: where to cut a list of held-out scores."""

from numbers import Real

import numpy as np
from jaxtyping import Float

from aoc_app.core.arrays import Groups
from aoc_app.core.errors import UserError

Values = Float[np.ndarray, " image"]
_ROUNDING = 2e-5  # how far an image's score may move with the device or the batch


def checked_share(what: str, value: object, *, whole: bool = False) -> float:
    """Above 0 and below 1. It may be 1 if it can be `whole`."""
    if not isinstance(value, Real) or not (0 < float(value) < 1 or (whole and value == 1)):
        top = "at most 1" if whole else "below 1"
        raise UserError(f"The {what} must be above 0 and {top}, such as 0.9, not {value!r}.")
    return float(value)


def group_size(groups: Groups | None) -> float:
    """The size of the average image's group (Kish, 1965).

    So many images count as one, since a patient's images may all be right or wrong together."""
    if groups is None or not len(groups):
        return 1.0
    sizes = np.unique(groups, return_counts=True)[1]
    return float(sizes @ sizes / len(groups))


def just_below(value: float, others: Values) -> float:
    """A threshold that lets `value` pass in spite of rounding, and none of the lower `others`."""
    lower = others[others < value].max(initial=-np.inf)
    return float(max(value - _ROUNDING, (value + lower) / 2))


def images_text(count: int, groups: Groups | None) -> str:
    """Such as "12 images, of 9 patients or lesions"."""
    text = f"{count:,} image{'s' * (count != 1)}"
    if groups is None or (separate := len(np.unique(groups))) == count:
        return text
    return (
        f"{text}, of {separate:,} {'patients or lesions' if separate > 1 else 'patient or lesion'}"
    )
