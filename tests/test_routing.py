"""Routing is real: these are the ways in which EM code often routes in name only."""

import numpy as np
import pytest
import torch
from sklearn.mixture import GaussianMixture

from aoc_app.kernels.reference import Children, Gaussians, e_step
from aoc_app.layers.routing.dynamic import route_by_agreement
from aoc_app.layers.routing.em import EmRouting


def planted(activation=None):
    """Children 0-19 agree on a pose for parent 0, and 20-39 on another for parent 1."""
    torch.manual_seed(0)
    owner, centres = torch.arange(40) // 20, 0.5 * torch.randn(3, 4, 4)
    weight = 1.5 * torch.randn(40, 3, 4, 4)
    weight[torch.arange(40), owner] = centres[owner] + 0.05 * torch.randn(40, 4, 4)
    activation = torch.ones(1, 40) if activation is None else activation
    pose = torch.eye(4).view(1, 1, 16).repeat(1, 40, 1)
    return (
        Children(pose, activation, torch.arange(40)[None], weight, torch.zeros(40, 2)),
        owner,
        centres,
    )


def test_em_finds_planted_clusters():
    children, owner, centres = planted()
    pose, logit, routing = EmRouting(parents=3, iterations=5).traced(children)
    assert torch.equal(routing.assignment[0, -1, 0].argmax(-1), owner)
    assert (routing.assignment[0, 0] == 1 / 3).all()
    torch.testing.assert_close(pose[0, 0, :2], centres[:2].flatten(1), atol=0.05, rtol=0)
    assert logit[0, 0, :2].sigmoid().min() > logit[0, 0, 2].sigmoid() + 0.3


def test_a_silent_child_is_as_good_as_absent():
    activation = torch.ones(1, 40)
    activation[0, :10] = 0
    routing = EmRouting(parents=3, iterations=2)
    full, silent = planted()[0], planted(activation)[0]
    absent = full._replace(
        windows=full.windows[:, 10:], weight=full.weight[10:], offset=full.offset[10:]
    )
    torch.testing.assert_close(routing(silent), routing(absent), atol=1e-4, rtol=1e-4)
    assert not torch.allclose(routing(silent)[1], routing(full)[1], atol=0.05)


def test_the_e_step_is_a_gaussian_mixtures():
    points = np.random.default_rng(0).normal(size=(60, 16))
    mixture = GaussianMixture(3, covariance_type="diag", random_state=0).fit(points)
    bias = np.log(mixture.weights_) - 0.5 * np.log(mixture.covariances_).sum(1)
    parents = Gaussians(
        *(torch.tensor(x)[None, None] for x in (mixture.means_, mixture.covariances_, bias))
    )
    votes = torch.tensor(points)[None, None, :, None].expand(-1, -1, -1, 3, -1)
    assert e_step(votes, parents)[0, 0].numpy() == pytest.approx(mixture.predict_proba(points))


def test_dynamic_routing_follows_agreement():
    torch.manual_seed(0)
    votes = 0.3 * torch.randn(1, 1, 20, 2, 8)
    votes[0, 0, :, 1] += 0.3
    logit, routing = route_by_agreement(votes, torch.ones(1, 1, 20), 3)
    shares = routing.assignment[0, :, 0, :, 1].mean(1)
    assert shares[0] == 0.5 < shares[1] < shares[2]
    torch.testing.assert_close(logit.sigmoid(), routing.activation[:, -1])
