"""What a diagnosis may say whatever the offsets, and what other runs add to it."""

from dataclasses import replace

import numpy as np
import pytest

import aoc_app
from aoc_app.analysis.failures.diagnosis import diagnose_class
from aoc_app.analysis.failures.observations import Observations, OtherRun
from aoc_app.analysis.failures.offsets import class_offsets
from aoc_app.analysis.failures.other_runs import _stored, stored_key
from aoc_app.inference.logits import logits_of
from tests.planted import imported, observed


def named(seen, c=2):
    return [cause.cause for cause in diagnose_class(seen, c).causes]


def scores(looks, seed=0, strength=6.0, classes=3):
    noise = np.random.default_rng(seed).normal(size=(len(looks), classes))
    return strength * np.eye(classes)[looks] + noise


def saying(seen, logits, *others):
    """The same images, with other predictions for validation and none for training."""
    train = replace(seen.train, logits=np.full((len(seen.train), logits.shape[1]), np.nan))
    others = tuple(OtherRun(f"run {i}", other) for i, other in enumerate(others))
    names = seen.names[: logits.shape[1]]
    return Observations(names, train, replace(seen.val, logits=logits), others=others)


@pytest.mark.parametrize("seed", range(5))
def test_an_offset_follows_a_constant_on_its_logit(seed):
    random = np.random.default_rng(seed)
    labels = random.choice(4, 200, p=[0.8, 0.15, 0.05, 0])
    logits, added = scores(labels, seed, 2.0 * seed, 4), random.normal(0, 10, 4)
    moved = class_offsets(logits + added, labels) - class_offsets(logits, labels)
    assert moved == pytest.approx(added - added.mean(), abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", ["none", "labels", "slice", "shift", "look-alike", "few-examples", "chance"]
)
def test_while_a_class_fails_only_threshold_depends_on_the_offsets(fault):
    seen, random, found = observed(fault), np.random.default_rng(0), []
    for _ in range(6):
        offsets = random.normal(0, 1.5, 3) + np.array([0, 0, random.uniform(0, 6)])
        moved = replace(seen, train=seen.train.less(offsets), val=seen.val.less(offsets))
        if (diagnosis := diagnose_class(replace(moved, origin=seen), 2)).recall.value < 0.8:
            assert diagnosis.causes
            found.append(
                [(c.cause, c.evidence) for c in diagnosis.causes if c.cause != "threshold"]
            )
    assert len(found) >= 3 and all(one == found[0] for one in found)
    assert [cause for cause, _ in found[0][:1]] == [fault] * (fault != "none")


@pytest.mark.slow
def test_a_models_own_failure_is_not_wrong_labels():
    seen = observed()
    labels = seen.val.labels
    looks = np.where((labels == 2) & (np.arange(len(labels)) % 9 == 2), 0, labels)
    assert "labels" not in named(saying(seen, scores(looks)))  # the probe sees them as labelled
    blank = [replace(part, pixels=0 * part.pixels) for part in (seen.train, seen.val)]
    seen = Observations(seen.names, *blank)
    assert named(saying(seen, scores(looks), scores(looks, 1)))[0] == "labels"
    assert "labels" not in named(saying(seen, scores(looks), scores(labels, 1)))
    mostly = np.where((labels == 2) & (looks == 2), 0, labels)
    for c in (0, 2):
        assert "labels" not in named(saying(seen, scores(mostly), scores(mostly, 1)), c)


@pytest.mark.slow
def test_a_cause_is_likely_only_if_it_recurs(tmp_path):
    run = imported(tmp_path / "a", "look-alike")
    data, labels = run.dataset(), run.dataset().labels["val"]
    logits = aoc_app.evaluate(run, split="val").logits

    def after_importing(other):
        aoc_app.import_predictions({"val_logits": other}, data)
        [found] = aoc_app.diagnose(run, "rare")
        first = found["causes"][0]
        assert first["cause"] == "look-alike"
        return found, (first["certainty"], first["recurs_in"], first["of_runs"])

    assert after_importing(2 * logits + [1, 0, 0])[1] == ("possible", 0, 0)  # only a copy
    found, verdict = after_importing(twin := scores(np.where(labels == 2, 0, labels)))
    assert verdict == ("likely", 1, 1) and "recurs in 1 of 1" in found["causes"][0]["evidence"]
    missed = (labels == 2) & (logits.argmax(1) != 2) & (twin.argmax(1) != 2)
    assert found["shared_misses"] == np.flatnonzero(missed).tolist() != []
    after_importing(scores(labels, 1))
    found, verdict = after_importing(scores(labels, 2))
    assert verdict == ("possible", 1, 3) and found["shared_misses"] == []


@pytest.mark.slow
def test_misses_that_scatter_evenly_have_no_look_alike():
    seen, labels = observed(), np.arange(1800) % 6
    val = replace(seen.val[np.arange(1800) % 180], labels=labels, groups=np.arange(1800))
    seen = Observations(tuple("abcdef"), val, val)
    assert named(saying(seen, scores(labels, 0, 1.5, 6)), 0) == ["unknown"]


@pytest.fixture(scope="module")
def two_classes():
    seen = observed()
    return Observations(seen.names[:2], *(s[s.labels < 2] for s in (seen.train, seen.val)))


@pytest.mark.slow
@pytest.mark.parametrize("strength", [-6.0, 0.0])
def test_predictions_at_or_below_chance_are_no_look_alike(two_classes, strength):
    seen = saying(two_classes, scores(two_classes.val.labels, 0, strength, 2))
    for causes in (named(seen, 0), named(seen, 1)):
        assert causes[0] == "chance" and not {"look-alike", "labels"} & set(causes)


@pytest.mark.slow
def test_two_classes_are_not_told_who_takes_their_misses(two_classes):
    seen = saying(two_classes, scores(two_classes.val.labels, 0, 0.8, 2))
    cause = diagnose_class(seen, 1).causes[0]
    assert cause.cause == "look-alike" and "%" not in cause.evidence and "trials" in cause.advice


@pytest.mark.slow
@pytest.mark.parametrize("strength", [1.0, 6.0])
def test_seventeen_training_images_are_too_few(strength):
    seen = observed()
    rare = seen.train.labels == 2
    seen = replace(seen, train=seen.train[~rare | (rare.cumsum() <= 17)])
    logits = scores(seen.val.labels, 0, strength) - [0, 0, strength]
    cause = diagnose_class(saying(seen, logits), 2).causes[0]
    assert cause.cause == "few-examples"
    assert "only 17 training images" in cause.evidence and "too few" in cause.evidence


@pytest.mark.slow
def test_a_shipped_runs_stored_logits_are_its_models(shipped, phantoms):
    stored = _stored()[stored_key(shipped, phantoms)][:32]
    assert stored == pytest.approx(logits_of(shipped.model, phantoms["val"].images[:32]), abs=0.02)
