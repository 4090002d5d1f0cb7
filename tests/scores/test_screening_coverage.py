"""The intervals of kappa, and of predictive values at another prevalence, in seeded trials."""

import numpy as np
import pytest
from scipy.special import ndtr
from sklearn.metrics import cohen_kappa_score

from aoc_app.analysis.scores.estimates import Grouping, kappa_of
from aoc_app.analysis.scores.screening import measure_screening

TRIALS = 500


def noise(random, trials, patients, each):
    """Standard normal, and mostly shared by a patient's images."""
    shared = random.normal(size=(trials, patients)).repeat(each, 1)
    return 0.8 * shared + 0.6 * random.normal(size=shared.shape)


def grades(random, trials, patients, each, guessed):
    """Rare high grades, called about right but for a share of patients who get a guess."""
    size = trials, patients
    true = random.choice(5, size, p=[0.7, 0.1, 0.1, 0.07, 0.03]).repeat(each, 1)
    called = (true + 0.6 * noise(random, *size, each)).round().clip(0, 4).astype(int)
    wild = (random.random(size) < guessed).repeat(each, 1)
    return true, np.where(wild, random.integers(0, 5, size).repeat(each, 1), called)


def coverage(found, truth):
    return np.mean((found.low <= truth) & (truth <= found.high))


@pytest.mark.parametrize("guessed", [0.03, 0.3])
@pytest.mark.parametrize("each", [1, 4])
def test_kappa(guessed, each):
    random = np.random.default_rng(0)
    true, called = grades(random, 1, 50_000, 1, guessed)
    truth = cohen_kappa_score(true[0], called[0], weights="quadratic")
    drawn = grades(random, TRIALS, 100, each, guessed)
    assert 0.93 <= coverage(kappa_of(*drawn, 5, Grouping(np.arange(100).repeat(each))), truth) < 1
    if each > 1:
        assert coverage(kappa_of(*drawn, 5, Grouping(None)), truth) < 0.9


@pytest.mark.parametrize("each", [1, 4])
def test_predictive_values(each):
    own, grouping = np.arange(120).repeat(each) < 15, Grouping(np.arange(120).repeat(each))
    odds = noise(np.random.default_rng(0), TRIALS, 120, each) + np.where(own, 0.5, -1.3)
    found = measure_screening(odds, own, odds > 0, grouping, prevalence=0.02)
    hits, alarms = 0.02 * ndtr(0.5), 0.98 * ndtr(-1.3)
    assert 0.93 <= coverage(found["ppv"], hits / (hits + alarms)) < 0.995
    assert 0.93 <= coverage(found["npv"], (0.98 - alarms) / (1 - hits - alarms)) < 0.995
