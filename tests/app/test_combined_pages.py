"""Runs that have no network of their own, on the pages that judge a run."""

import pytest

import aoc_app
from tests.app.test_pages import opened, text_of, tour
from tests.failures.test_combining import with_facts
from tests.planted import imported

SHIPPED = "dermamnist/aoc-caps-combined"
SEES_MORE = "sees more than the 28-pixel images: HAM10000's photographs at 112 pixels, and the meta"


@pytest.mark.slow
def test_a_run_with_metadata_opens_on_the_pages_that_judge_it(tmp_path):
    run = imported(tmp_path / "images", "look-alike", with_facts)
    made = aoc_app.combine(run, column=["age", "late"])
    tour(made.name, ["overview", "metrics", "failures"])
    assert "the metadata age and late" in text_of(opened("compare", run=run.name))


def test_the_shipped_run_says_what_it_saw_even_without_its_data():
    assert SEES_MORE in text_of(opened("metrics", run=SHIPPED))


@pytest.mark.slow
def test_the_shipped_run_is_marked_in_a_comparison(real_data):
    notes = aoc_app.compare(["dermamnist/resnet18", SHIPPED], "val")[1]
    assert f"{SHIPPED} {SEES_MORE}" in " ".join(notes)
