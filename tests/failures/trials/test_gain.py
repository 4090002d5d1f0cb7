"""The gain in average precision with its interval, and a cross-fitted bonus."""

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist
from sklearn.metrics import average_precision_score

from aoc_app.analysis.failures.trade import best_bonus, trade
from aoc_app.analysis.failures.trials.gain import (
    Gain,
    average_precision,
    corrected,
    gain_of,
    without_each,
)
from aoc_app.analysis.failures.trials.more_images import images_needed
from aoc_app.analysis.failures.trials.probe import main_components


def test_average_precision_is_scikit_learns_with_ties_and_without_each_image():
    random = np.random.default_rng(0)
    scores, own = random.integers(0, 6, 25).astype(float), random.random(25) < 0.3
    assert average_precision(scores, own) == pytest.approx(average_precision_score(own, scores))
    each = [average_precision_score(np.delete(own, i), np.delete(scores, i)) for i in range(25)]
    assert without_each(scores, own) == pytest.approx(each)


def drawn(random, lesions, photographs=1):
    """Two models' scores. A tenth of the lesions are of the class."""
    own, groups = np.arange(lesions) % 10 == 0, np.arange(lesions).repeat(photographs)
    scores = (
        random.normal(size=lesions) + random.normal(0, 0.5, (2, lesions)) + np.outer([2, 2.4], own)
    )
    before, after = scores[:, groups] + random.normal(0, 0.1, len(groups))
    return before, after, own[groups], groups


@pytest.mark.parametrize(("lesions", "photographs"), [(120, 1), (400, 1), (200, 4)])
def test_the_interval_covers_the_true_gain(lesions, photographs):
    random = np.random.default_rng(0)
    before, after, own, _ = drawn(random, 50_000)
    truth = average_precision(after, own) - average_precision(before, own)
    found = np.array([gain_of(*drawn(random, lesions, photographs)).estimate() for _ in range(150)])
    assert ((found[:, 1] < truth) & (truth < found[:, 2])).mean() >= 0.94
    assert np.median(found[:, 2] - found[:, 1]) < 6.5 * found[:, 0].std()


def test_groups_and_more_trials_widen_it_and_one_patient_tells_nothing():
    before, after, own, groups = drawn(np.random.default_rng(1), 200, 4)

    def width(groups, others=0):
        return np.diff(
            corrected([gain_of(before, after, own, groups), *[Gain(0)] * others])[0][1:]
        )[0]

    assert 1.5 * width(None) < width(groups) < width(groups, 40) / 1.5
    assert gain_of(before, after, own, np.where(own, -1, groups)).estimate()[1:] == (-1, 1)
    assert np.isnan(gain_of(before, after, own & False).estimate()).all()


def test_the_trials_that_help_are_those_that_benjamini_and_hochberg_pick():
    random, picked = np.random.default_rng(0), set()
    for _ in range(40):
        values = random.normal(0.01, 0.015, 9)
        chance = stats.t.sf(values / 0.01, 30)
        truth = (stats.false_discovery_control(chance) < 0.05) & (chance < 0.025)
        assert [one.low > 0 for one in corrected([Gain(v, 0.01, 30) for v in values])] == [*truth]
        picked.add(truth.sum())
    assert {0, 1, 2, 3} <= picked and corrected([]) == []


def test_a_clear_gain_on_15_images_is_found_among_random_columns_and_they_are_not():
    random, own, said = np.random.default_rng(0), np.arange(300) < 15, []
    for _ in range(80):
        before, *noise = random.normal(size=(6, 300))
        columns = [1.2 * (noise[0] + 2 * own), *(0.2 * one for one in noise[1:])]
        gains = [gain_of(before + own, before + own + column, own) for column in columns]
        said.append([one.low > 0 for one in corrected(gains)])
    assert np.mean(said, 0)[0] > 0.7 and np.array(said)[:, 1:].any(1).mean() < 0.05


def test_a_bonus_that_fits_only_noise_promises_nothing():
    random, labels = np.random.default_rng(0), (np.arange(200) < 12).astype(int)
    fitted, crossed = [], []
    for _ in range(60):
        logits = np.c_[np.full(200, 3), random.normal(size=200)]
        said = logits[:, 1] + best_bonus(logits, labels, 1) > 3
        for gains, decisions in (fitted, said), (crossed, trade(logits, labels, None, 1).after):
            gains.append(decisions[:12].mean() - decisions[12:].mean())
    assert np.mean(fitted) > 0.12 and abs(np.mean(crossed)) < 0.06


def test_a_wide_backbones_features_are_kept_narrow_with_their_distances():
    random = np.random.default_rng(0)
    features = (random.normal(size=(410, 20)) @ random.normal(size=(20, 500))).astype(np.float32)
    train, val = main_components(features[:400], features[400:])
    assert train.shape == (400, 384) and train.dtype == np.float32
    standardised = features[400:] / features[:400].std(0)
    assert pdist(val) == pytest.approx(pdist(standardised), rel=1e-3)


def test_the_curve_follows_a_power_law():
    assert images_needed([25, 50, 100], [0.2, 0.6, 0.8]) == 33  # 20 / 133 is 0.15
    assert images_needed([25, 50, 100], [0.8, 0.8, 0.8]) is None
    assert images_needed([25, 50, 100], [0.2, 0.6, 0.59]) is None
    assert images_needed([25, 50, 100], [0.9, 0.95, 0.99]) is None
