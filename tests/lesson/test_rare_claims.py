"""Each sentence of the chapter on a rare class is held against its scores, by scikit-learn."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, precision_score, recall_score, roc_curve

from aoc_app.lesson.chapters.rare import EVEN, SENSITIVE, figures
from aoc_app.lesson.measured import measure_rare_class, stored
from tests.lesson.claims import Claims

CLAIMS = Claims(
    "rare",
    [
        "A score over", "Recall is", "A missed melanoma", "Each dot is", "The curve holds",
        "The dot on it", "Now suppose", "The dots are",
    ],
)  # fmt: skip
checks, STEPS, FIGURES = CLAIMS.checks, CLAIMS.words.steps, figures()
POSITIVE, NEGATIVE = stored()["rare"]["positive"], stored()["rare"]["negative"]
SCORES = np.array(POSITIVE + NEGATIVE)
TRUTH = np.arange(len(SCORES)) < len(POSITIVE)


def at_prevalence(prevalence):
    """Weights that make the images count as 1,000 with this share of melanomas."""
    return 1000 * np.where(TRUTH, prevalence / len(POSITIVE), (1 - prevalence) / len(NEGATIVE))


def test_every_sentence_is_checked_or_claims_nothing():
    CLAIMS.assert_complete()


@pytest.mark.slow
@checks("AOC-Caps scored", "Only {melanomas}")
def test_the_stored_scores_are_the_shipped_runs_on_validation(real_data):
    for kind, scores in measure_rare_class().items():
        assert scores == pytest.approx(stored()["rare"][kind], abs=0.011)


@checks("Only from", "Accuracy counts")
def test_accuracy_hardly_notices_that_no_melanoma_is_found():
    assert STEPS[0].show["threshold"] == EVEN
    assert FIGURES["even"]["accuracy"] == pytest.approx(accuracy_score(TRUTH, SCORES >= EVEN))
    assert FIGURES["even"]["recall"] == pytest.approx(recall_score(TRUTH, SCORES >= EVEN))
    assert FIGURES["never"]["accuracy"] == pytest.approx(1 - TRUTH.mean())
    assert 0 < FIGURES["even"]["accuracy"] - FIGURES["never"]["accuracy"] < 0.03


@checks("But the two heaps", "False alarms rise", "A threshold only", "To lift the curve")
def test_no_threshold_lowers_both_errors():
    alarm_rate, recall, _ = roc_curve(TRUTH, SCORES)
    assert (np.diff(alarm_rate) >= 0).all() and (np.diff(recall) >= 0).all()
    assert alarm_rate[recall == 1].min() > 0.2
    # The first notch of the slider that finds nine in ten.
    assert recall_score(TRUTH, SCORES >= SENSITIVE + 0.25) < 0.9 <= FIGURES["sensitive"]["recall"]
    for name, threshold in {"even": EVEN, "sensitive": SENSITIVE}.items():
        assert FIGURES[name]["alarms"] == (threshold <= SCORES)[~TRUTH].sum()
    assert FIGURES["sensitive"]["accuracy"] < FIGURES["even"]["accuracy"] - 0.1


@checks("This threshold finds", "Their prevalence", "About 1 in 40", "Recall has not changed")
def test_precision_falls_with_the_prevalence_and_recall_does_not():
    alarm, weights = STEPS[2].show["threshold"] <= SCORES, at_prevalence(0.01)
    assert round(10 * recall_score(TRUTH, alarm)) == 9
    assert round(1 / precision_score(TRUTH, alarm)) == 4
    assert round(1 / precision_score(TRUTH, alarm, sample_weight=weights), -1) == 40
    assert STEPS[2].choices[STEPS[2].right] == "1 in 40"
    assert FIGURES["found"] == pytest.approx(weights[alarm & TRUTH].sum())
    assert FIGURES["alarms"] == pytest.approx(weights[alarm & ~TRUTH].sum())
