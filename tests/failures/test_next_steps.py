"""Each cause's next step, and the measure of whether it helped."""

import pytest

import aoc_app
from aoc_app.analysis.failures import next_steps
from aoc_app.analysis.failures.causes.base import CAUSES
from aoc_app.analysis.failures.diagnosis import diagnose_class
from aoc_app.analysis.scores.compare import ComparedRun
from aoc_app.rules import Rule
from aoc_app.runs.saved_rules import save_rule
from tests.planted import imported, observed


@pytest.mark.slow
def test_a_saved_rule_is_known_by_its_values(tmp_path):
    run = imported(tmp_path / "a", "threshold")
    bonus = diagnose_class(observed("threshold"), 2).causes[0].figures["bonus"]
    assert next_steps.favouring_rule(run, 2, bonus)[0] == "favour rare"
    save_rule(run, "Favour Rare", Rule(bias=(0, 0, -bonus)))
    assert next_steps.favouring_rule(run, 2, bonus)[0] == "favour rare 2"
    save_rule(run, "mine", Rule(temperature=2, bias=(1, 1, 1 + bonus / 2)))
    assert next_steps.favouring_rule(run, 2, bonus)[0] == "mine"
    assert (
        next_steps.outcome(run, run.dataset(), 2, ComparedRun(run, "mine")).verdict == "It helped"
    )
    assert next_steps.outcome(run, run.dataset(), 2, ComparedRun(run)).verdict == "No clear change"


@pytest.mark.parametrize(
    ("cause", "changes"),
    [
        ("shift", {"training"}),
        ("unknown", {"train_counts", "fold"}),
    ],
)
def test_a_step_changes_one_thing_and_skips_the_test_split(tiny, tiny_run, cause, changes):
    run = aoc_app.load_run(tiny_run.folder)
    before = vars(next_steps.request_like(run, str(tiny)).record())
    for request in next_steps.trainings(run, str(tiny), 2, CAUSES[cause]("", 1, {}, None, None)):
        after = vars(request.record())
        changed = {name for name in after if after[name] != before[name]} - {"created"}
        assert changed == changes | {"skip_test"}
