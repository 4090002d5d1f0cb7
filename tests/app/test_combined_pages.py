"""Runs that have no network of their own, on the pages that judge a run."""

import pytest

import aoc_app
from tests.app.test_pages import opened, text_of, tour
from tests.failures.test_combining import with_facts
from tests.planted import imported

SHIPPED = "dermamnist/aoc-caps-combined"


@pytest.mark.slow
def test_a_run_with_metadata_opens_on_every_tab(tmp_path):
    run = imported(tmp_path / "images", "look-alike", with_facts)
    made = aoc_app.combine(run, column=["age", "late"])
    tour(made.name, ["overview", "metrics", "failures", "compare", "train"])
    assert "the metadata age and late" in text_of(opened("compare", run=run.name))
