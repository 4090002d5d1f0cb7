"""The analyses of one image's internals, against the trace and against planted answers."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
import torch
from scipy import stats

from aoc_app import UserError, load_run
from aoc_app.analysis.features.spectra import spectrum
from aoc_app.analysis.routing import entropy, parse_tree, support
from aoc_app.analysis.survey import class_means, survey_images
from aoc_app.analysis.votes import open_vote, project
from aoc_app.figures.routing.stepper import _ellipse, step_through
from aoc_app.figures.scores.confusion import confusion
from aoc_app.inference.logits import trace_image


@pytest.fixture(scope="module", params=["aoc-caps-tuned-3-iterations", "aoc-caps-dynamic-tuned"])
def model(request):
    return load_run(f"phantoms/{request.param}").model


@pytest.fixture(scope="module")
def trace(model, phantoms):
    return trace_image(model, phantoms["val"].images[1])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda t: support(t, "clas", 0), "no routed layer 'clas'. Choose from: .*class"),
        (lambda t: support(t, "class", 6), "parent must be a whole number from 0 to 5, not 6"),
        (lambda t: support(t, "class", "face"), "not 'face'"),
        (lambda t: support(t, "class", 0, window=1), "window"),
        (lambda t: support(t, "class", 0, iteration=-4), "iteration .* not -4"),
        (lambda t: parse_tree(t, 6), "class must be"),
        (lambda t: parse_tree(t, 0, (3, -1)), "breadth"),
        (lambda t: parse_tree(t, 0, 3), "breadth"),
        (lambda t: project(t.routing["class"], 1, 0), "window"),
        (lambda t: project(t.routing["class"], 0, 1.5), "parent"),
        (lambda t: project(t, 0, 0), "one layer's routing"),
        (lambda t: open_vote(t, "primary", 0, 0, 0), "no routed layer"),
        (lambda t: open_vote(t, "class", 0, 999, 0), "child"),
        (lambda t: open_vote(t, "class", 0, 0, 0, iteration=3), "iteration"),
        (lambda t: entropy(t), "one layer's routing"),
    ],
)
def test_what_cannot_be_used_is_named(trace, call, cause):
    with pytest.raises(UserError, match=cause):
        call(trace)


def test_the_result_of_argmax_is_a_parent_and_a_batch_is_not_an_image(model, trace):
    best = trace.logits.argmax()
    assert parse_tree(trace, best) == parse_tree(trace, int(best) - 6)
    with pytest.raises(UserError, match="of_image"), torch.no_grad():
        support(model.trace(torch.rand(2, 1, 28, 28)), "class", 0)


def test_support_leads_to_the_one_position_that_is_active(shipped, phantoms):
    trace = trace_image(shipped.model, phantoms["val"].images[0])
    positions = trace.wiring["conv1"].windows // 8
    trace.routing["conv1"].child_activation.mul_(positions == 5 * 14 + 9)
    found = support(trace, "class", 0)["primary"]
    assert np.argwhere(found > 0).tolist() == [[5, 9]]
    assert (
        np.isnan(found[13]).all()
        and np.isnan(found[:, 13]).all()
        and not np.isnan(found[:13, :13]).any()
    )


def test_the_projection_is_a_pca_and_the_ellipse_its_gaussian(trace):
    routing = trace.routing["class"]
    plane, weight = project(routing, 0, 1), routing.child_activation[0].numpy()
    spread = np.cov(routing.votes[0, :, 1].T, aweights=weight)
    assert np.cov(plane.votes.T, aweights=weight).trace() / spread.trace() == pytest.approx(
        plane.kept
    )
    turn, *radii = _ellipse(covariance := np.array([[1.0, 0.8], [0.8, 3.0]]))
    along = np.array([np.cos(np.radians(turn)), np.sin(np.radians(turn))])
    assert covariance @ along == pytest.approx((radii[0] / 2) ** 2 * along)
    assert sorted(radii) == pytest.approx(2 * np.linalg.eigvalsh(covariance) ** 0.5)


def test_the_animation_ends_on_the_traces_assignments(trace):
    routing = trace.routing["class"]
    picture = step_through(routing, 0, {2: ("cart", "red")})
    dots = [e for e in ElementTree.fromstring(picture.svg()).iter() if "data-link" in e.attrib]
    dots.sort(key=lambda dot: int(dot.get("data-link")))
    shades = [float(dot.get("data-styles").rpartition(":")[2].strip('"]')) for dot in dots]
    assert shades == pytest.approx(0.04 + 0.96 * routing.assignment[-1, 0, :, 2].numpy(), abs=0.006)
    assert len(picture.steps) == 3 * len(routing.assignment)


@pytest.mark.parametrize("active", [1, 5])
def test_only_active_children_are_drawn_and_they_lie_within_the_panel(trace, active):
    routing = trace.routing["class"]
    few = routing.child_activation * (torch.arange(routing.votes.shape[1]) < active)
    picture = step_through(replace(routing, child_activation=few), 0, {2: ("cart", "red")})
    dots = [e for e in ElementTree.fromstring(picture.svg()).iter() if "data-link" in e.attrib]
    assert len(dots) == active and "nan" not in picture.svg()
    assert all(0 < float(dot.get(axis)) < 270 for dot in dots for axis in ("cx", "cy"))


def test_entropy_and_the_survey(model, trace, phantoms):
    routing = trace.routing["class"]
    expected = np.average(
        stats.entropy(routing.assignment[:, 0], base=6, axis=-1), 1, routing.child_activation[0]
    )
    assert entropy(routing).numpy() == pytest.approx(expected, abs=1e-5)
    assert expected[0] == pytest.approx(1) and expected[-1] < expected[0]
    found = survey_images(model, phantoms["val"].images[:3])
    assert found.logits[1] == pytest.approx(trace.logits.numpy(), abs=1e-3)
    poses = routing.mean[-1, 0].numpy()  # the survey keeps no votes, and must find the same
    assert found.class_poses[1] == pytest.approx(poses, abs=1e-3)
    assert found.entropy[1] == pytest.approx(expected[-1], abs=1e-3)
    assert (
        found.peak_at["primary"][1].tolist()
        == trace.capsules["primary"].activation.view(-1, 8).argmax(0).tolist()
    )


def test_class_means_count_right_answers():
    means = class_means(np.array([True, True, False, True]), np.array([0, 0, 0, 2]), 3)
    assert means == pytest.approx([2 / 3, np.nan, 1], nan_ok=True)


@pytest.mark.parametrize("side", [7, 14, 28])
def test_a_wave_has_its_frequency_on_any_grid(side):
    wave = 5 + torch.sin(2 * torch.pi * 3 * torch.arange(side) / side).expand(2, side, side)
    assert spectrum(wave).centre == pytest.approx(3)


def test_markup_in_a_class_name_stays_text():
    name = "<script>a&b</script>"
    drawn = ElementTree.fromstring(confusion(np.eye(2, dtype=int), (name, "b")).svg())
    assert name in drawn.itertext() and not [e for e in drawn.iter() if "script" in e.tag]
