"""The Routing page and the interventions show what they say, on the shipped runs."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy.special import softmax

from aoc_app import load_dataset, load_run
from aoc_app.analysis.audit import audit
from aoc_app.analysis.features.strongest import PLAIN_TO_SEE, change, enough_to_see
from aoc_app.analysis.promises import trust
from aoc_app.core.intervention import Intervention
from aoc_app.figures.routing.stepper import step_through
from aoc_app.inference.logits import trace_image

PARENTS = {j: (f"class {j}", "red") for j in range(3)}


def traced(variant, *intervention):
    image = load_dataset("phantoms")["val"].images[0]
    return trace_image(load_run(f"phantoms/{variant}").model, image, *intervention)


def elements(picture, attribute):
    return [e for e in ElementTree.fromstring(picture.svg()).iter() if attribute in e.attrib]


@pytest.mark.parametrize("variant", ["aoc-caps-idpa-tuned", "aoc-caps-receptor-tuned"])
def test_routing_without_activations_ends_on_the_prediction(variant):
    trace = traced(variant)
    probabilities = softmax(trace.logits.numpy())
    picture = step_through(trace.routing["class"], 0, PARENTS, probabilities)
    texts = [json.loads(e.get("data-texts")) for e in elements(picture, "data-texts")]
    shares = trace.routing["class"].activation[-1, 0, :3]
    assert [float(each[-2]) for each in texts[1::2]] == pytest.approx(shares.tolist(), abs=0.005)
    assert [float(each[-1]) for each in texts[1::2]] == pytest.approx(probabilities[:3], abs=0.005)
    assert picture.steps[-1].startswith("Readout") and texts[0][-1].startswith("probability")
    assert "Readout" not in step_through(trace.routing["conv2"], 0, PARENTS).steps[-1]


def test_strong_votes_are_drawn_over_faint_ones():
    trace = traced("aoc-caps-tuned")
    routing, leader = trace.routing["class"], int(trace.logits.argmax())
    picture = step_through(routing, 0, {leader: ("leader", "red")}, softmax(trace.logits.numpy()))
    children = [int(dot.get("data-link")) for dot in elements(picture, "data-link")]
    shares = routing.assignment[-1, 0, children, leader].numpy()
    assert np.ptp(shares) > 0.5 and (np.maximum.accumulate(shares) - shares).max() < 0.011
    assert "Readout" not in picture.steps[-1]


def test_the_trees_note_says_that_it_is_an_average():
    found = audit(load_run("phantoms/aoc-caps-tuned"))
    assert trust(found, "tree")[0].sentence.startswith(f"On average over {found.images:,} valid")


def test_as_many_types_are_silenced_as_it_takes_to_see_a_change():
    def logits_under(intervention):
        silenced = np.ravel(intervention.silenced[1] if intervention.silenced else []).astype(int)
        return np.array([6 - np.array([0.5, 3, 0.1, 2.5])[silenced].sum(), 0])

    found = enough_to_see(logits_under, range(4), lambda some: Intervention(silenced=("x", some)))
    assert found == (1, 3)
    assert change(logits_under(Intervention()), np.array([3, 0])) < PLAIN_TO_SEE
    primary = traced("aoc-caps-tuned", Intervention(silenced=("primary", (1, 3)))).capsules[
        "primary"
    ]
    assert (primary.activation.view(-1, 8).sum(0) == 0).nonzero().flatten().tolist() == [1, 3]
