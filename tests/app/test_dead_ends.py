"""Pages that lack a run, its data or a split say what to do, and figures say what they are of."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import aoc_app
from aoc_app.core.paths import runs_dir
from aoc_app.runs.record import read_record, write_record
from aoc_app.ui import downloads
from tests.app.test_pages import opened, text_of
from tests.support import tiny_arrays


def press(app, start):
    [button] = [b for b in app.button if b.label.replace("\\", "").startswith(start)]
    return button.click().run()


def copied(run, name, **changes):
    folder = shutil.copytree(run.folder, runs_dir() / name)
    write_record(folder, replace(read_record(folder), **changes))
    return name


@pytest.mark.slow
def test_the_shipped_resnet_is_listed_and_found():
    app = opened("routing", run="dermamnist/aoc-caps-tuned")
    assert "resnet18, aoc-caps-combined (predictions)" in app.sidebar.selectbox[1].options
    app = opened("metrics", dataset="dermamnist", variant="resnet18")
    assert "no run" not in text_of(app) + " ".join(app.sidebar.selectbox[1].options)
    assert "dermamnist/resnet18" in press(app, "Open its predictions on Derma").query_params["run"]


@pytest.mark.slow
def test_a_folded_variant_can_be_chosen_and_leads_to_the_dataset_that_has_a_run():
    app = opened("overview")
    assert not any("resnet50" in name for name in app.sidebar.selectbox[1].options)
    app.sidebar.selectbox[1].set_value("open the other variants").run()
    assert "other resnet50" in [button.key for button in app.button]
    app = press(
        opened("overview", dataset="phantoms", variant="small-cnn"), "Open its run on Shapes"
    )
    assert "shapes/small-cnn-tuned" in app.query_params["run"]


@pytest.mark.slow
@pytest.mark.parametrize("page", ["data", "train", "failures"])
def test_a_run_whose_data_is_gone_says_to_import_it(tiny_run, tmp_path, page):
    data = replace(tiny_run.record.data, source=str(tmp_path / "gone.npz"), checksum="0" * 32)
    app = opened(page, run=copied(tiny_run, "gone/mine", data=data))
    assert "aoc-caps import-data" in text_of(app)


@pytest.mark.slow
def test_the_diagnosis_tab_says_why_it_is_missing(tiny):
    logits = np.random.default_rng(0).normal(size=(48, 3))
    logits[np.arange(48), tiny_arrays()["test_labels"].ravel()] += 4
    run = aoc_app.import_predictions({"test_logits": logits}, tiny)
    app = opened("failures", run=run.name)
    assert "no predictions for the validation split" in text_of(app)


@pytest.mark.slow
def test_next_keeps_the_class_that_is_explained(tiny_run, monkeypatch):
    monkeypatch.setattr("aoc_app.analysis.attribution._STEPS", (4,))
    query = {"tab": "Is attention an explanation?", "explained": "2", "index": "0"}
    app = opened("attention", run=copied(tiny_run, "tiny/mine"), **query)
    app.button_group("sidebar split").set_value("val").run()  # which selects another image
    assert "2" in app.query_params["explained"]
    assert "explained" not in press(app, "Follow the prediction").query_params


@pytest.mark.parametrize("tab", ["Tables", "Claims", "Cost"])
def test_the_papers_page_cites_it_and_says_what_its_figures_are_of(tab):
    app = opened("paper", tab=tab, on="dermamnist")
    for words in ("10.3390/app12052634", "all 2,005 images of the test split", "a reconstruction"):
        assert words in text_of(app)


def test_cost_says_which_rows_are_yours_and_their_seeds(tiny_run, phantoms):
    for seed in (7, 8):
        copied(tiny_run, f"phantoms/seed-{seed}", data=phantoms.info, seed=seed)
    app = opened("paper", tab="Cost", on="phantoms")
    listed = app.dataframe[0].value
    assert sorted(listed.Seed[listed.Source == "your runs"]) == [7, 8]
    assert set(listed.Source) == {"your runs", "measured here"}
    assert "reconstruction" not in text_of(app)


@pytest.mark.slow
def test_charts_and_galleries_count_the_images_that_the_scores_do(tmp_path):
    arrays = tiny_arrays()
    for part in ("images", "labels"):
        arrays[f"test_{part}"][:10] = arrays[f"train_{part}"][:10]
    np.savez(tmp_path / "leaky.npz", **arrays)
    labels = arrays["test_labels"].ravel()
    logits = 4 * np.eye(3)[labels] + np.random.default_rng(0).normal(size=(48, 3)) / 10
    logits[:10] = np.roll(logits[:10], 1, axis=1)  # only the images that were seen are wrong
    run = aoc_app.import_predictions({"test_logits": logits}, tmp_path / "leaky.npz")

    def table(name, **query):
        app = opened("metrics", run=run.name, **query)
        rows = app.session_state[downloads._OFFERED].tables[name]
        return rows if isinstance(rows, pd.DataFrame) else rows()

    cell = table("cell images", true="0", predicted="0")
    assert sorted(cell.index) == [row for row in np.flatnonzero(labels == 0) if row >= 10]
    assert table("cell images", true="0", predicted="1").empty
    assert (table("referral", tab="Calibration")["error"] == 0).all()
    curves = table("curves", tab="Curves")
    assert (curves["precision"][curves["recall"] < 1].dropna() == 1).all()
