import numpy as np
import pytest

from aoc_app.analysis.failures.suspected_labels import suspected_labels
from aoc_app.inference.logits import logits_of


@pytest.mark.slow
def test_planted_label_errors_are_suspected(shipped, phantoms):
    labels = phantoms["val"].labels.copy()
    planted = np.flatnonzero(labels == 0)[:20]
    labels[planted] = 1 + np.arange(20) % 5
    suspects = suspected_labels(logits_of(shipped.model, phantoms["val"].images), labels)
    assert np.isin(suspects[:15], planted).sum() >= 12


def _scores(looks, seed):
    return 6 * np.eye(3)[looks] + np.random.default_rng(seed).normal(size=(len(looks), 3))


def test_other_models_must_agree_unless_they_know_nothing():
    labels = np.arange(300) % 3
    looks = np.where(np.isin(np.arange(300), np.arange(2, 60, 3)), 0, labels)
    found = suspected_labels(logits := _scores(looks, 0), labels)
    assert len(found) >= 5 and (looks != labels)[found].all()
    for other, expected in [(looks, found), (labels, []), (0 * labels, found)]:
        assert list(suspected_labels(logits, labels, [_scores(other, 1)])) == list(expected)


def test_a_class_that_was_not_learned_has_no_suspects():
    labels = np.repeat([0, 1, 2], [200, 100, 13])
    for seed in range(5):
        logits = _scores(np.where(np.arange(313) > 300, 0, labels), seed)
        assert not len(suspected_labels(logits, labels))
