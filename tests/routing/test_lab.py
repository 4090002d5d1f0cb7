"""The Lab's experiments, from an address."""

import pytest

from aoc_app.analysis.audit import REFERENCE
from aoc_app.ui.views.features import interventions
from tests.app.test_pages import opened, text_of


def test_two_objects_opens_on_parts_caps_which_finds_both():
    assert "hold **both objects**" in text_of(opened("lab", tab="Two objects"))


@pytest.mark.slow
def test_two_objects_on_the_selected_run_says_how_far_its_map_can_be_trusted():
    query = {"tab": "Two objects", "network": "selected", "second": "99", "example": "-4"}
    assert "no better than chance" in text_of(opened("lab", run="phantoms/aoc-caps-tuned", **query))
    assert "trained to follow contrast" in text_of(opened("lab", **query))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("query", "words"),
    [
        ({}, "37 of 37 steps"),
        ({"run": REFERENCE, "transform": "Scale", "amount": "0.8"}, "The capsule reads: angle"),
        ({"network": "selected", "transform": "Blur", "amount": "77"}, "Training did not vary"),
    ],
)
def test_equivariance_says_what_it_found(query, words):
    assert words in text_of(opened("lab", tab="Equivariance", **query))


def test_an_intervention_is_restored_from_its_address():
    query = {"change": "Silence a type", "layer": "conv1", "type": "15"}
    app = opened("lab", tab="Interventions", **query)
    assert app.session_state["control type"] == [15]
    assert "No probability moves" in text_of(app)


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "Branch off",
        "Iterations",
        "Uniform routing",
        "Silence a type",
        "Erase a patch",
        "Open a gate",
    ],
)
def test_every_intervention_opens_on_a_plain_change(change, monkeypatch):
    drawn, draw = [], interventions.before_after
    monkeypatch.setattr(interventions, "before_after", lambda *a: drawn.append(a) or draw(*a))
    opened("lab", tab="Interventions", change=change, type="99")
    before, after = (trace.logits.softmax(0) for trace in drawn[-1][:2])
    assert (after - before).abs().max() > 0.2


def test_a_run_with_no_decoder_has_no_reconstruction_tab():
    app = opened("lab", tab="Reconstruction")
    assert "Reconstruction" not in [tab.label for tab in app.tabs]
    assert "does not apply to this run" in text_of(app)
