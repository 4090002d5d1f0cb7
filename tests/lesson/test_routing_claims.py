"""Each sentence of the lesson is held against the model and the scene that it is shown on."""

from functools import cache
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit

from aoc_app import load_run
from aoc_app.analysis.audit import audit
from aoc_app.core.paths import shipped_dir
from aoc_app.data.catalogue import labels_parts
from aoc_app.data.shapes.geometry import OBJECTS, compose, layout
from aoc_app.data.shapes.poses import from_model
from aoc_app.data.shapes.scenes import NONE
from aoc_app.data.shapes.splits import split_scenes
from aoc_app.inference.logits import logits_of, trace_image
from aoc_app.layers.parts import PARTS
from aoc_app.lesson.measured import X_RAY_RUNS, stored
from aoc_app.lesson.networks import RUNS
from aoc_app.lesson.scenes import SCENES, part, pixels_of, whole
from tests.lesson.claims import Claims

HOUSE, BOAT, FISH, ROCKET = map(list(OBJECTS).index, ["house", "boat", "fish", "rocket"])
OFF = 0.15  # the lesson leaves out objects with a lower activation
MEASURED = stored()
# The opening words of sentences that define a term, give an instruction or explain a drawing.
NO_CLAIM = [
    "The next step", "Drag ", "A bar is", "A unit in a CNN", "A capsule gives", "“What is it",
    "That guess is", "The ghost is the object", "Click ", "Now all four", "Each ghost has",
    "The white house is", "Its spread is how", "Routing has to", "An object’s presence is",
    "Then the M-step runs", "The two steps take", "That is a parse tree", "A line is as",
    "Objects with an activation", "The lines show", "Each bar is", "Do not count", "A capsule is",
    "White is their mean", "Result: ", "Round 3: ", "An arrow is", "A chest X-ray", "The outline",
]  # fmt: skip
CLAIMS = Claims("routing", NO_CLAIM)
WORDS, checks = CLAIMS.words, CLAIMS.checks


def scene_of(step, preset=None):
    show = WORDS.steps[step - 1].show
    return SCENES[show["presets"][preset] if preset else show["scene"]]


@cache
def run(role):
    return load_run(RUNS[role])


def activations(scene, role="capsules"):
    return expit(logits_of(run(role).model, pixels_of(scene)[None])[0])


def active(scene, role="capsules"):
    return np.flatnonzero(activations(scene, role) > 0.5).tolist()


def routed(scene, role="capsules"):
    """The trace, with one capsule for each of the scene's parts, in their order."""
    trace = trace_image(run(role).model, pixels_of(scene))
    routing, primary = trace.routing["class"], trace.capsules["primary"]
    found = np.flatnonzero(primary.activation.numpy())
    pose = from_model(primary.pose.numpy())
    rows = [
        min(found[found % len(PARTS) == p.kind], key=lambda i: abs(pose[i, 0] - p.x - 1j * p.y))
        for p in scene
    ]
    assert sorted(rows) == found.tolist(), "the detector finds each part once, and nothing else"
    presence, shares = primary.activation[rows].numpy(), routing.assignment[:, 0, rows].numpy()
    return SimpleNamespace(
        pose=pose[rows],
        presence=presence,
        raw_votes=routing.votes[0, rows].numpy(),
        votes=from_model(routing.votes[0, rows].numpy()),
        shares=shares,
        mass=presence @ shares,
        raw_mean=routing.mean[:, 0].numpy(),
        mean=from_model(routing.mean[:, 0].numpy()),
        spread=routing.variance[:, 0, :, 0].sqrt().numpy(),
        activation=routing.activation[:, 0].numpy(),
    )


def pose_of(p):
    return np.array([p.x + 1j * p.y, p.scale * np.exp(1j * np.radians(p.turn))])


def apart(first, second):
    """The farthest, in pixels, that the parts of two houses at these poses lie from each other."""
    places = [compose(pose[..., None, :], layout()[HOUSE])[..., 0] for pose in (first, second)]
    return np.abs(places[0] - places[1]).max(-1)


def scatter(votes):
    return apart(votes[:, None], votes[None]).max()


def test_every_sentence_is_checked_or_claims_nothing():
    CLAIMS.assert_complete()


@checks("Two small networks", "In all their pictures", "One is an ordinary", "The control, ")
@checks("They were taught", "This is the lesson’s network")
def test_the_three_networks_were_trained_alike():
    records = [run(role).record for role in RUNS]
    assert len({(r.data, r.training, r.seed, r.train_counts, r.started_from) for r in records}) == 1
    assert labels_parts(records[0].data) and len(records[0].data.class_names) == 6
    assert [(r.variant, r.model.iterations) for r in records[:2]] == [
        ("parts-caps", 5),
        ("parts-caps", 1),
    ]
    assert not run("cnn").model.capsule_layers
    train = split_scenes("train")
    assert np.abs(np.angle(train.object_pose[train.present][:, 1], deg=True)).max() <= 45
    for kind in range(len(PARTS)):
        loose = np.angle(train.pose[(train.kind == kind) & (train.owner == NONE)][:, 1])
        assert np.histogram(loose, 12, (-np.pi, np.pi))[0].min() > 100


@checks("Only the capsule network", "Of test objects turned")
@checks("Both are running", "It reads the scene’s pixels")  # and see test_routing_browser.py
def test_only_the_capsules_know_an_upside_down_house():
    assert scene_of(1) == whole("house", 24, 24, 0, 1.2)
    assert active(scene_of(1)) == active(scene_of(1), "cnn") == [HOUSE]
    for turn in (160, 170, 180, -170, -160):
        turned = whole("house", 24, 24, turn, 1.2)
        assert active(turned) == [HOUSE] and HOUSE not in active(turned, "cnn")
    assert MEASURED["capsules"]["turned"] > 0.95 and MEASURED["cnn"]["turned"] < 0.5


@checks("Here a few convolutions", "Its pose follows", "White outlines")
@pytest.mark.parametrize(("x", "y", "turn"), [(8, 9, 0), (39, 10, 100), (9, 40, -140)])
def test_a_parts_pose_follows_it_and_its_presence_stays(x, y, turn):
    scene = list(scene_of(2))
    scene[2] = flag = scene[2]._replace(x=x, y=y, turn=turn)
    found = routed(scene)
    assert abs(found.pose[2, 0] - pose_of(flag)[0]) < 1
    assert abs(np.angle(found.pose[2, 1] / pose_of(flag)[1], deg=True)) < 10
    assert found.presence.min() > 0.9


@pytest.mark.slow
@checks("A part’s pose says", "A vote is the part’s", "There is one matrix", "The ghost follows")
@checks("A roof sits", "Each part votes for")
def test_a_vote_is_fixed_to_its_part():
    errors = []
    for turn in range(-180, 180, 10):
        found = routed([whole("house", 27, 23, turn, 1.2)[0], *scene_of(3)[1:]])
        errors.append(apart(found.votes[0, HOUSE], pose_of(part("flag", 27, 23, turn, 1.2))))
    assert np.median(errors) < 1.2 and max(errors) < 4  # pixels, of a house 30 high
    weights = run("capsules").model.objects.transforms().detach().numpy()
    assert weights.shape[:2] == (len(PARTS), len(OBJECTS)) == found.votes.shape[:2]
    learned = from_model(weights[..., :2, :].reshape(4, 6, 6)) - [24 + 24j, 0]
    assert found.votes == pytest.approx(compose(found.pose[:, None], learned), abs=1e-3)


@checks("Their ghosts of a house", "Such agreement is rare", "No: the ghosts", "In {capsules[scr")
@checks("A whole is active")
def test_votes_agree_for_the_house_alone_and_not_once_it_is_scrambled():
    votes = routed(scene_of(4)).votes
    assert scatter(votes[:, HOUSE]) < 5
    assert min(scatter(votes[:, other]) for other in range(1, 6)) > 12
    assert active(scene_of(4)) == [HOUSE]
    for broken in (scene_of(4, "Scramble"), SCENES["house in pieces"]):
        assert scatter(routed(broken).votes[:, HOUSE]) > 12 and activations(broken).max() < OFF
    assert MEASURED["capsules"]["scrambled_rejected"] > 0.9


@checks("Stray parts vote too", "EM routing (expectation", "At first each part", "In the M-step")
@checks("It moves onto the real", "With equal shares", "Round 1: ", "The M-step averages")
def test_strays_pull_the_first_mean_away():
    among, alone = routed(scene_of(5)), routed(scene_of(5)[:4])
    assert len(among.shares) == 5 == len(WORDS.steps[6].frames) - 1
    assert among.shares[0] == pytest.approx(1 / 6) and among.presence.min() > 0.9
    average = np.average(among.raw_votes[:, HOUSE], 0, among.presence)
    assert among.raw_mean[0, HOUSE] == pytest.approx(average, abs=1e-3)
    true = pose_of(part("flag", 14, 22, -10))
    assert apart(alone.mean[0, HOUSE], true) < 1.5 and apart(among.mean[0, HOUSE], true) > 5
    assert alone.spread[0, HOUSE] < among.spread[0, HOUSE] / 2


@checks("Its mass is the sum", "The activation is high only", "Its mass grows")
@checks("Its spread falls", "Few votes may agree")
def test_the_house_switches_on_as_its_mass_grows():
    found = routed(scene_of(6))
    assert found.shares[0, :, HOUSE] == pytest.approx(1 / 6)
    assert found.shares[-1, :, HOUSE].min() > 0.95
    assert found.activation[0, HOUSE] < 0.1 and found.activation[-1, HOUSE] > 0.9
    router = run("capsules").model.objects.routing
    mass, spread = found.mass[:, HOUSE], found.spread[:, HOUSE]
    scatter = spread**2 - router.variance_prior / mass
    assert spread[-1] < 0.7 * spread[0] and scatter[-1] == pytest.approx(scatter[0], rel=0.05)
    for mass, spread, on in [(4, 0.15, True), (1, 0.15, False), (4, 0.7, False)]:
        moments = torch.full((6,), float(mass)), torch.zeros(6, 6), torch.full((6, 6), spread**2)
        assert ((router.activate(moments)[0] > 0) == on).all()


@checks("In the E-step", "It gives most to", "It keeps its own four", "As the strays lose")
@checks("A stray must go", "Round 2: ", "The mean follows", "Round 4: ", "Round 5: ")
def test_routing_sets_the_strays_aside():
    found, true = routed(scene_of(7)), pose_of(part("flag", 14, 22, -10))
    last = found.shares[-1]
    assert last[:4, HOUSE].min() > 0.95 and last[4:, HOUSE].max() < 0.01
    assert apart(found.mean[-1, HOUSE], true) < 1.5 < apart(found.mean[0, HOUSE], true)
    assert found.spread[-1, HOUSE] < found.spread[0, HOUSE] / 3
    assert last.sum(1) == pytest.approx(1) and found.activation[-1, 1:].max() < OFF
    assert np.abs(found.shares[3, :, HOUSE] - last[:, HOUSE]).max() < 0.05
    assert found.activation[-1] == pytest.approx(activations(scene_of(7)), abs=1e-5)
    distance = np.linalg.norm(found.raw_votes - found.raw_mean[-2], axis=-1)
    assert distance[:4].argmin(1).tolist() == [HOUSE] * 4


@checks("After the last round", "Here a rocket and", "The fish takes it", "A part’s shares add")
def test_two_objects_compete_for_a_triangle():
    triangle, *rest = scene_of(8)
    before, after = (routed([triangle._replace(x=triangle.x + dx), *rest]) for dx in (0, 6))
    for found, winner in [(before, ROCKET), (after, FISH)]:
        assert found.shares[-1].argmax(1).tolist() == [winner] + [ROCKET] * 3 + [FISH] * 3
        assert found.shares[-1].max(1).min() > 0.9
    change = after.activation[-1] - before.activation[-1]
    assert change[FISH] > 0.03 and change[ROCKET] < -0.03


@checks("It has poses and votes", "On this turned boat", "Only the one with routing")
@checks("Poses are what", "Routing is what", "The CNN does both")
def test_the_control_knows_a_turned_boat_but_fails_among_strays_and_on_two():
    assert routed(scene_of(9), "control").shares == pytest.approx(1 / 6)
    assert active(scene_of(9)) == active(scene_of(9), "control") == [BOAT]
    for preset, truth in [("Strays", [BOAT]), ("Two objects", [HOUSE, BOAT])]:
        assert active(scene_of(9, preset)) == truth != active(scene_of(9, preset), "control")
    assert MEASURED["control"]["turned"] > MEASURED["cnn"]["turned"] + 0.3
    assert MEASURED["capsules"]["both_found"] > MEASURED["control"]["both_found"] + 0.3
    cnn = MEASURED["cnn"]
    assert min(cnn["upright"], cnn["both_found"]) > 0.95 and cnn["turned"] < 0.5


@checks(
    "AOC-Caps, a published",
    "We trained it by two",
    "But nobody tells",
    "Amber marks",
    "On Phantoms, drawn",
    "The legible recipe",
)
def test_what_survives_in_aoc_caps():
    for recipe, name in X_RAY_RUNS.items():
        chest = load_run(name)
        kinds = [layer.routing.description.kind for layer in chest.model.capsule_layers]
        assert kinds == ["em"] * 3
        assert not labels_parts(chest.record.data)
        assert MEASURED["x_ray"]["maps"][recipe]["predicted"] == "pneumonia"
    support = audit(load_run("phantoms/aoc-caps-tuned")).measures["support_auc"]
    assert support.value < max(support.chance, 0.5) + 0.05
    legible = audit(load_run("phantoms/aoc-caps-legible"))
    taught = legible.measures["support_auc"]
    assert legible.taught_contrast and taught.value > taught.chance + 0.1
    assert taught.value < legible.measures["contrast_auc"].value + 0.05


@checks("The chapter “A real lesion”")
def test_region_capsules_outline_lesions():
    dice = pd.read_csv(shipped_dir() / "region_controls.csv").groupby("control")["dice"].mean()
    assert dice["seven regions"] > 0.75


@checks("Yes: it can be anywhere", "Only how its parts")
def test_a_boat_can_be_built_anywhere():
    assert active(scene_of(11)) == [] and active(scene_of(11, "Build it in a corner")) == [BOAT]
    for x, y, turn in [(24, 24, 0), (14, 14, 90), (34, 33, -135), (14, 34, 180)]:
        assert active(whole("boat", x, y, turn)) == [BOAT]


@checks("Three parts that agree")
@pytest.mark.parametrize("first", range(4))
def test_three_parts_are_enough_and_two_are_not(first):
    scene = SCENES[WORDS.playground.show["scene"]]
    assert HOUSE in active([p for i, p in enumerate(scene) if i != first])
    for second in set(range(4)) - {first}:
        assert HOUSE not in active([p for i, p in enumerate(scene) if i not in (first, second)])
