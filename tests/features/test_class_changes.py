"""An intervention is judged by ranking first."""

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import roc_auc_score

from aoc_app.analysis.features.interventions import class_changes, largest_changes


def test_a_shift_loses_no_ranking_and_noise_does():
    random, labels, names = np.random.default_rng(0), np.arange(600) % 3, ("a", "b", "c")
    before = 2 * np.eye(3)[labels] + random.normal(size=(600, 3))
    shifted = class_changes(before, before - [0, 3, 0], labels, None, names)
    aucs = [roc_auc_score(labels == c, softmax(before, 1)[:, c]) for c in range(3)]
    assert shifted["AUC before"].tolist() == pytest.approx(aucs)
    assert shifted["AUC after"].tolist() == pytest.approx(aucs, abs=1e-4)
    assert shifted["recall after"][1] < shifted["recall before"][1] - 0.4
    assert largest_changes(shifted).startswith("No class is surely ranked worse. The recall of “b”")
    blind = np.c_[before[:, :2], random.normal(size=600)]
    assert largest_changes(class_changes(before, blind, labels, None, names)).startswith(
        "“c” loses"
    )
