"""One window's votes, close up: a flat view of pose space, and the arithmetic of one vote."""

from dataclasses import dataclass

import numpy as np
from jaxtyping import Float

from aoc_app.core.trace import Routing, Trace


@dataclass(frozen=True)
class Plane:
    """One parent's votes and fits, along the two directions in which its votes differ most."""

    votes: Float[np.ndarray, "child 2"]
    mean: Float[np.ndarray, "iteration 2"]
    covariance: Float[np.ndarray, "iteration 2 2"] | None  # under EM only
    kept: float  # the share of the votes' variance that the plane shows


def project(routing: Routing, window: int, parent: int) -> Plane:
    """The plane depends on the votes alone, so it stays put while routing goes on."""
    votes = routing.votes[window, :, parent].double().numpy()
    weight = routing.child_activation[window].double().numpy() + 1e-9
    variances, directions = np.linalg.eigh(np.cov(votes.T, aweights=weight))
    basis = directions[:, :-3:-1]
    covariance = None
    if routing.variance is not None:
        covariance = np.einsum("ha,th,hb->tab", basis, routing.variance[:, window, parent], basis)
    mean = routing.mean[:, window, parent].numpy() @ basis
    return Plane(votes @ basis, mean, covariance, variances[-2:].sum() / (variances.sum() or 1))


@dataclass(frozen=True)
class Vote:
    """How a child's vote became its assignment at one iteration. Vectors are rows."""

    pose: Float[np.ndarray, "row column"]
    weight: Float[np.ndarray, "row column"]
    vote: Float[np.ndarray, "row column"]
    mean: Float[np.ndarray, "row column"]  # the parent, one iteration earlier
    sigma: Float[np.ndarray, "row column"] | None
    parent_activation: float
    kind: str
    fit: float  # the squared distance in sigmas under EM, or else the dot product with `mean`
    scores: Float[np.ndarray, " parent"]  # their softmax is the child's assignments
    assignment: float
    child_activation: float


def open_vote(
    trace: Trace, layer: str, window: int, child: int, parent: int, iteration: int = 1
) -> Vote:
    """`iteration` counts from 0, and must be 1 or more, as the first assignments are uniform.

    IDPA and receptors keep the scores of their last iteration alone, so it must be that one.
    """
    routing, wiring = trace.routing[layer], trace.wiring[layer]
    weight = wiring.weight[child % len(wiring.weight), parent].numpy()
    shape = -1, weight.shape[1]
    votes = routing.votes[window, child].numpy()
    means = routing.mean[: max(iteration, 1), window].numpy()
    activation, sigma = routing.activation[iteration - 1, window].numpy(), None
    if routing.score is not None:
        fit, scores = (means[-1] * votes).sum(-1), routing.score[window, child].numpy()
    elif routing.variance is None:
        agreement = (means * votes).sum(-1)
        fit, scores = agreement[-1], agreement.sum(0)
    else:
        sigma = routing.variance[iteration - 1, window].sqrt().numpy()
        fit = (((votes - means[-1]) / sigma) ** 2).sum(-1)
        scores = np.log(activation) - np.log(sigma).sum(-1) - fit / 2
    return Vote(
        pose=trace.capsules[wiring.below.name]
        .pose[wiring.windows[window, child]]
        .numpy()
        .reshape(-1, len(weight)),
        weight=weight,
        vote=votes[parent].reshape(shape),
        mean=means[-1, parent].reshape(shape),
        sigma=None if sigma is None else sigma[parent].reshape(shape),
        parent_activation=float(activation[parent]),
        kind=routing.kind,
        fit=float(fit[parent]),
        scores=scores,
        assignment=float(routing.assignment[iteration, window, child, parent]),
        child_activation=float(routing.child_activation[window, child]),
    )
