"""Operating points and prediction sets keep their promises on new images, in simulations."""

from contextlib import suppress

import numpy as np
import pytest
from crepes import ConformalClassifier
from scipy import special, stats
from sklearn.metrics import roc_curve

from aoc_app import UserError
from aoc_app.analysis.rules.confidence import large_group
from aoc_app.analysis.rules.crossings import added_crossings
from aoc_app.analysis.rules.operating_points import Curve, Goal
from aoc_app.analysis.rules.sets import fit_sets, luck_note, too_few_notes
from aoc_app.analysis.scores.intervals import Predictions
from aoc_app.analysis.scores.sets import set_scores
from aoc_app.rules import Rule, ScreeningRule, SetRule

NAMES = ("common", "other", "rare")


def patients(random, counts, grouped=False):
    """So many of each class. Grouped ones have images that are much alike, and those with more
    images are harder, as lesions that were photographed twice are."""
    labels = np.repeat(np.arange(len(counts)), counts)
    sizes = random.geometric(0.35, len(labels)) if grouped else np.ones(len(labels), int)
    clear = np.array([2.5, 2, 1])[labels] - 0.1 * sizes
    logits = random.normal(size=(len(labels), 3)) + clear[:, None] * np.eye(3)[labels]
    groups = np.repeat(np.arange(len(labels)), sizes)
    logits = logits[groups] + 0.2 * random.normal(size=(len(groups), 3))
    return Predictions(logits, labels[groups], groups if grouped else None)


@pytest.mark.slow
@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("aim", ["sensitivity", "specificity"])
def test_a_confident_threshold_holds_as_often_as_it_says(aim, grouped):
    random, trials = np.random.default_rng(0), 400
    new = Curve(patients(random, [20_000] * 3, grouped), (2,))
    thresholds = []
    for _ in range(trials):
        held = patients(random, [60, 60, 60], grouped)
        curve, careless = Curve(held, (2,)), Curve(held._replace(groups=None), (2,))
        sure = Goal(aim, 0.8, 0.9)
        plain = curve.threshold(Goal(aim, 0.8))
        thresholds.append([curve.threshold(sure), plain, careless.threshold(sure)])
    rates = new.rates(np.array(thresholds))[aim == "specificity"]
    sure, plain, careless = (rates >= 0.8).mean(0)
    assert sure >= 0.9 - 2 * np.sqrt(0.9 * 0.1 / trials)
    assert rates[:, 0].mean() < 0.92  # and it is not merely the most timid one
    assert 0.35 < plain < 0.65
    assert not grouped or careless < 0.85


def uneven(random, counts):
    """One patient in seven has ten images, and is much harder."""
    labels = np.repeat([0, 1], counts)
    many = random.random(len(labels)) < 1 / 7
    scores = random.normal(size=len(labels)) + labels * np.where(many, 0.5, 3)
    groups = np.repeat(np.arange(len(labels)), np.where(many, 10, 1))
    return Predictions(np.c_[np.zeros(len(groups)), scores[groups]], labels[groups], groups)


@pytest.mark.slow
def test_a_few_uneven_patients_get_a_promise_that_holds_or_none():
    random, goal = np.random.default_rng(0), Goal("sensitivity", 0.8, 0.9)
    new, thresholds = Curve(uneven(random, [100, 20_000]), (1,)), {14: [], 60: []}
    for count in [*thresholds] * 200:
        large = large_group(uneven(random, [0, 5 * count]).groups)  # in training
        with suppress(UserError):
            curve = Curve(uneven(random, [80, count]), (1,), (large, large))
            thresholds[count].append(curve.threshold(goal))
    assert not thresholds[14] and len(thresholds[60]) > 150
    assert (new.rates(np.array(thresholds[60]))[0] >= 0.8).mean() >= 0.9


@pytest.mark.slow
@pytest.mark.parametrize("grouped", [False, True])
def test_sets_cover_a_rare_class_too(grouped):
    random, trials = np.random.default_rng(0), 400
    coverage = []
    for _ in range(trials):
        held, new = (patients(random, n, grouped) for n in ([200, 60, 14], [100] * 3))
        sets = fit_sets(held, 0.8).decide(new.logits)
        coverage.append([sets[new.labels == c, c].mean() for c in range(3)])
    error = np.std(coverage, 0) / np.sqrt(trials)
    assert (np.mean(coverage, 0) >= 0.8 - 3 * error).all()  # without groups it is just 0.8
    assert (np.mean(coverage, 0) < 0.9).all()


@pytest.mark.filterwarnings("ignore:.*too small")
@pytest.mark.parametrize("coverage", [0.62, 0.87, 0.96])
def test_the_sets_are_those_of_crepes(coverage):
    random = np.random.default_rng(1)
    held, new = patients(random, [150, 40, 12]), patients(random, [100] * 3)
    doubt, new_doubt = (1 - special.softmax(some.logits, 1) for some in (held, new))
    theirs = ConformalClassifier().fit(doubt[np.arange(202), held.labels], bins=held.labels)
    expected = [
        theirs.predict_set(new_doubt, np.full(300, c), confidence=coverage, smoothing=False)[:, c]
        for c in range(3)
    ]
    assert np.array_equal(fit_sets(held, coverage).decide(new.logits), np.transpose(expected))


@pytest.mark.parametrize("rounded", [False, True])
def test_each_goal_gets_the_best_point_of_the_curve(rounded):
    logits, labels, _ = patients(np.random.default_rng(2), [120, 50, 30])
    logits, own = logits.round() if rounded else logits, labels > 0
    score = special.softmax(logits, 1)[:, 1:].sum(1).round(12)
    alarms, found, _ = roc_curve(own, score, drop_intermediate=False)

    def point(*goal):
        said = Curve(Predictions(logits, labels), (1, 2)).rule(Goal(*goal), NAMES).decide(logits)
        return said[own].mean(), said[~own].mean()

    for target in (0.3, 0.9, 1):
        reached, price = point("sensitivity", target)
        assert reached >= target and price == alarms[found >= target].min()
        reached, price = point("specificity", target)
        assert 1 - price >= target - 1e-12 and reached == found[alarms <= 1 - target + 1e-12].max()
    for cost in (0.01, 1, 7):
        reached, price = point("miss cost", cost)
        least = (cost * 80 * (1 - found) + 120 * alarms).min()
        assert cost * 80 * (1 - reached) + 120 * price == pytest.approx(least)


def test_it_says_how_many_images_a_confidence_would_take():
    def threshold(positives, copies=1):
        logits, labels, _ = patients(np.random.default_rng(0), [50, 0, positives])
        rows = np.repeat(np.arange(len(labels)), copies)
        held = Predictions(logits[rows], labels[rows], rows)
        return Curve(held, (2,)).threshold(Goal("sensitivity", 0.9, 0.95))

    assert stats.binom.cdf(0, 29, 0.1) < 0.05 < stats.binom.cdf(0, 28, 0.1)
    with pytest.raises(UserError, match="at least 29 positive"):
        threshold(28)
    assert threshold(29) == threshold(29, copies=3)
    assert threshold(90) == threshold(90, copies=3)
    with pytest.raises(UserError, match=r"at least 86 positive.*84 images, of 28 patients"):
        threshold(28, copies=3)


def test_a_class_with_too_few_images_is_in_every_set_and_is_no_answer():
    held = patients(np.random.default_rng(0), [50, 9, 8])
    rule = fit_sets(held, 0.9)
    assert rule.decide(held.logits)[:, 2].all()
    scores = set_scores(rule, held)
    assert scores["too_few"] == [False, False, True] and scores["answered"] == 0
    assert "“rare” has too few" in too_few_notes(rule, held, NAMES)[0]
    assert "it has 8 images, and that takes 9" in too_few_notes(rule, held, NAMES)[0]
    luck = luck_note(rule, held, NAMES)
    assert "“other” rests on 9" in luck and f"below {0.05 ** (1 / 9):.2f}" in luck
    with pytest.raises(UserError, match="at least 99 validation images of a class"):
        fit_sets(held, 0.99)


def test_what_a_rule_leaves_and_adds_is_counted():
    chances = [[8, 1, 1], [8, 1, 1], [5, 4, 1], [1, 1, 8], [1, 8, 1], [3.4, 3.3, 3.3]]
    cases = Predictions(np.log(np.divide(chances, 10)), np.array([0, 2, 1, 2, 0, 0]))
    sets = SetRule(coverage=0.9, thresholds=(special.logit(0.39),) * 3)
    scores = set_scores(sets, cases)
    assert scores["sizes"] == [1, 4, 1, 0] and scores["coverage"] == [1 / 3, 1, 0.5]
    assert [scores[key] for key in ("answered", "errors_left", "errors_before")] == [4, 2, 3]
    screening = ScreeningRule(classes=3, positive=(1, 2), threshold=special.logit(0.45))
    for rule, after in [(sets, (1, 1)), (screening, (1, 2)), (Rule(bias=(0, 9, 0)), (0, 3))]:
        assert added_crossings(rule, cases, (1, 2))[:2] == ((2, 1), after)
