"""What a routing algorithm says about itself. Views read this, and never ask which one it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from jaxtyping import Float


@dataclass(frozen=True)
class Vote:
    """How a child's vote became its assignment at one iteration. Vectors are rows.

    `mean`, `sigma` and `parent_activation` are the parent's from the iteration before. The first
    iteration has none before it, so there they are its prior's, or without one, its own.
    """

    pose: Float[np.ndarray, "row k"]
    weight: Float[np.ndarray, "k column"]
    vote: Float[np.ndarray, "row column"]
    mean: Float[np.ndarray, "row column"]
    sigma: Float[np.ndarray, "row column"] | None
    parent_activation: float
    scores: Float[np.ndarray, " parent"]  # their softmax is the child's assignments
    assignment: float
    child_activation: float
    parent: int
    iteration: int  # from 0
    next_activation: float  # the parent's, once this iteration has used the assignment
    description: Description = field(repr=False)
    from_prior: bool = field(default=False, repr=False)
    entry_names: tuple[str, ...] = field(default=(), repr=False)  # where the pose was measured

    @property
    def kind(self) -> str:
        return self.description.kind

    @property
    def score(self) -> float:
        return float(self.scores[self.parent])

    @property
    def fit(self) -> float:
        """How the vote compares with the parent, by the algorithm's own measure."""
        return self.description.fit(self)


def _dot_product(vote: Vote) -> float:
    return float((vote.vote * vote.mean).sum())


def _score_alone(vote: Vote) -> dict[str, str]:
    return {"Score": rf"b_{{ij}} = {vote.score:.2f}"}


@dataclass(frozen=True)
class Description:
    kind: str  # the name that the algorithm is registered under
    # The three steps of an iteration, each as "Name: what happens."
    assign: str
    combine: str
    activate: str
    has_activations: bool = True  # if not, a trace holds each parent's share of the children
    starts_uniform: bool = True  # the first iteration shares each child equally
    compared_with: str | None = "Parent's pose"  # None if a score does not depend on the vote
    fit: Callable[[Vote], float] = _dot_product
    # LaTeX that takes one vote to its score b_ij, by what each line finds.
    work_out: Callable[[Vote], dict[str, str]] = _score_alone
    equations: tuple[str, ...] = ()  # a parent's, in LaTeX
    equations_note: str = ""
    caveat: str = ""  # shown above every view of this routing
    has_weights: bool = True  # if not, a child's vote is its own pose
    readout: str = ""  # a last step in the class layer, if its logits are not its activations
