"""Each sentence of the chapter on dynamic routing is held against the model and its scene."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from aoc_app import load_run
from aoc_app.core.settings.recipes import RECIPES
from aoc_app.data.shapes.geometry import OBJECTS
from aoc_app.inference.logits import trace_image
from aoc_app.lesson.chapters.dynamic import EPOCHS, VARIANTS, data, figures, rerun
from aoc_app.lesson.comparison import dynamic_routing, false_objects
from aoc_app.lesson.measured import stored
from aoc_app.lesson.networks import RUNS
from aoc_app.lesson.scenes import SCENES, pixels_of
from aoc_app.reproduce.summary import differences
from aoc_app.runs.collection.results import measured
from tests.lesson.claims import Claims
from tests.lesson.test_routing_claims import FISH, HOUSE, active, routed, run

CLAIMS = Claims(
    "dynamic",
    [
        "Each part votes", "The older dynamic", "A coloured arrow", "An arrow fades", "Round 4: ",
        "Each ghost is", "The dashed ring", "A bar is", "Lines join", "A fair contest", "A dot is",
        "So short a run", "Suppose that",
    ],
)  # fmt: skip
checks = CLAIMS.checks


def scene_of(step, preset=None):
    show = CLAIMS.words.steps[step - 1].show
    return SCENES[show["presets"][preset] if preset else show["scene"]]


def dynamic(scene):
    """Of the parts that were found."""
    em = trace_image(run("capsules").model, pixels_of(scene)).routing["class"]
    rows = em.child_activation[0].nonzero().flatten()
    batched = ("votes", "child_activation", "assignment")
    found = dynamic_routing(replace(em, **{name: getattr(em, name)[None] for name in batched}))
    votes, shares = found.votes[0, 0, rows].numpy(), found.assignment[0, :, 0, rows].numpy()
    return SimpleNamespace(
        votes=votes,
        shares=shares,
        sums=np.einsum("tij,ijh->tjh", shares, votes),
        presence=found.activation[0, :, 0].numpy(),
    )


def widest_angle(votes):
    unit = votes / np.linalg.norm(votes, axis=-1, keepdims=True)
    return np.degrees(np.arccos((unit @ unit.T).min()))


def test_every_sentence_is_checked_or_claims_nothing():
    CLAIMS.assert_complete()


@checks("An object adds up", "The sum’s length", "A part gives more", "The votes for the house")
@checks("Round 1: ", "Round 2: ", "Round 3: ", "Round 5: ", "In dynamic routing, one arrow")
def test_the_sum_of_votes_that_point_one_way_grows():
    found = dynamic(scene_of(1))
    length = np.linalg.norm(found.sums, axis=-1)
    assert len(length) == len(CLAIMS.words.steps[0].frames)
    assert found.presence == pytest.approx(length**2 / (1 + length**2), abs=1e-4)
    assert found.shares[0] == pytest.approx(1 / 6)
    squashed = found.sums[0] * (found.presence[0] / length[0])[:, None]
    pull = np.exp((found.votes * squashed).sum(-1))
    assert found.shares[1] == pytest.approx(pull / pull.sum(1, keepdims=True), abs=1e-4)
    assert widest_angle(found.votes[:, HOUSE]) < 20 and widest_angle(found.votes[:, FISH]) > 90
    assert (np.diff(length[:, HOUSE]) > 0).all() and (np.diff(length[:, FISH]) < 0).all()
    assert found.shares[-1, :, HOUSE].min() > 0.85 and found.shares[-1, :, FISH].max() < 0.02


@checks("A sum is long when", "EM routing also measures", "Both routings run", "Only EM: ")
def test_only_em_notices_a_house_that_is_pulled_apart():
    whole, pieces = scene_of(2), scene_of(2, "Pull apart")
    assert active(whole) == [HOUSE] and active(pieces) == []
    assert routed(pieces).spread[0, HOUSE] > 1.5 * routed(whole).spread[0, HOUSE]
    found = dynamic(pieces)
    assert widest_angle(found.votes[:, HOUSE]) < 90
    assert found.presence[-1, HOUSE] > 0.9 and dynamic(whole).presence[-1, HOUSE] > 0.9


@pytest.mark.slow
@checks("Dynamic routing reports")
def test_the_quoted_shares_of_scrambled_scenes_are_the_models():
    quoted = stored()["false_objects"]
    assert false_objects(most=150) == pytest.approx(quoted, abs=0.04)
    assert quoted["em"] == pytest.approx(1 - stored()["capsules"]["scrambled_rejected"], abs=1e-3)


@checks("EM keeps a separate", "Dynamic routing makes a fish", "EM’s fish", "These votes suit")
def test_dynamic_routing_makes_a_fish_of_one_stray():
    assert np.flatnonzero(dynamic(scene_of(3)).presence[-1] > 0.5).tolist() == [HOUSE]
    found = dynamic(with_stray := scene_of(3, "Add a stray"))
    assert np.flatnonzero(found.presence[-1] > 0.5).tolist() == [HOUSE, FISH]
    assert (found.shares[-1, :, FISH] > 0.1).sum() == 1
    assert active(with_stray) == [HOUSE] and active(with_stray[-1:]) == []
    assert load_run(RUNS["capsules"]).model.objects.routing.description.kind == "em"


@checks("The AOC-Caps paper did", "We reran one", "No: dynamic routing leads", "Our rerun used")
def test_the_paper_has_em_ahead_and_the_rerun_has_not():
    quoted = data()["claim"]["quoted"]
    assert len(quoted) == 7 and all(row["em"] > row["dynamic"] for row in quoted)
    assert RECIPES["paper"].epochs == 120
    gaps = differences(measured(), "dermamnist", VARIANTS["dynamic"], "accuracy")
    (gap,) = [each for each in gaps if each.epochs == EPOCHS]
    assert gap.high < 0 and figures()["lead"] == pytest.approx(-100 * gap.mean)
    assert not rerun("official").any(axis=None)


@checks("Dynamic routing asks", "EM asks", "Dynamic routing sees", "The blocks’ votes", "EM sees")
def test_only_dynamic_routing_makes_objects_of_four_blocks():
    found = dynamic(blocks := scene_of(5, "Four blocks"))
    seen = np.flatnonzero(found.presence[-1] > 0.5)
    assert [list(OBJECTS)[j] for j in seen] == ["house", "flower"] and active(blocks) == []
    apart = np.ptp(found.votes[:, HOUSE], axis=0)
    assert apart[[2, 5]].min() > 5 * apart[[0, 1, 3, 4]].max()  # places, against angle and size
    assert routed(blocks).spread[0, HOUSE] > 2 * routed(scene_of(5)).spread[0, HOUSE]
    last = CLAIMS.words.steps[-1]
    assert last.choices[last.right] == "Dynamic"
