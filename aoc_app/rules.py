"""A decision rule: a change to a model's logits that needs no retraining."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Rule:
    format_version: int = FORMAT
    temperature: float = 1.0
    bias: tuple[float, ...]  # one for each class
    description: str = ""  # how it was fitted

    def apply(self, logits: Float[np.ndarray, "*image class"]) -> Float[np.ndarray, "*image class"]:
        return logits.astype(np.float64) / self.temperature + np.array(self.bias)
