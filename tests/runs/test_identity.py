"""An image is known by its content and its name, through runs, exports, reports and pages."""

import io
import shutil
import zipfile
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from aoc_app import UserError, load_dataset, load_run
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.loading import load
from aoc_app.data.local.revisions import pending_changes, revise
from aoc_app.data.metadata import matching
from aoc_app.data.own.importing import Options
from aoc_app.report import html_report
from aoc_app.runs.collection.sharing import export_run, import_run
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.provenance import provenance
from aoc_app.runs.record import write_record
from aoc_app.runs.run import WEIGHTS, new_model
from aoc_app.ui import downloads
from tests.app.test_pages import check, opened, text_of
from tests.datasets.test_layouts import csv, noise, pictures
from tests.support import encoded, write_files

ROWS = [(f"secret{i}.png", "ab"[i % 2], 20 + i, ("back", "scalp", "")[i % 3]) for i in range(40)]
FILES = pictures(row[0] for row in ROWS) | {"t.csv": csv(("file", "label", "age", "site"), *ROWS)}


def untrained(source, **flags):
    """Who was trained on what does not depend on the weights."""
    import safetensors.torch

    run = create_run(Request(str(source), "small-cnn", **flags))
    weights = {key: value.contiguous() for key, value in new_model(run.record).state_dict().items()}
    safetensors.torch.save_file(weights, run.folder / WEIGHTS)
    write_record(run.folder, replace(run.record, finished=True))
    return load_run(run.folder)


@pytest.fixture
def mine(tmp_path):
    data = load_dataset(folder := write_files(tmp_path / "moles", FILES))
    return SimpleNamespace(folder=folder, data=data, run=untrained(data.info.source))


@pytest.mark.slow
def test_details_have_each_images_file_and_metadata(mine, command, tmp_path):
    paths = tmp_path / "details.csv", tmp_path / "predictions.csv"
    command("evaluate", mine.run.name, "--details", paths[0], "--predictions", paths[1])
    details, predictions = map(pd.read_csv, paths)
    assert ",".join(details) == "split,index,file,label,predicted,confidence,age,site"
    assert ",".join(predictions) == "index,label,predicted,p0,p1"
    assert set(details[["file", "label", "age", "site"]].fillna("").itertuples(False)) < set(ROWS)
    assert details["confidence"].tolist() == predictions[["p0", "p1"]].max(axis=1).tolist()


@pytest.mark.slow
def test_scoring_on_trained_images_leaves_them_out(mine, command, tmp_path):
    assert "Left out" not in command("evaluate", mine.run.name, "--dataset", "moles").err
    said = command("evaluate", mine.run.name, "--dataset", mine.folder).err
    assert "Left out: 28 of 40 images" in said
    wider = load(mine.folder, Options(shares={"test": 0.4}))
    later = untrained(wider.info.source, start_from=mine.run.name)
    last = untrained(wider.info.source, start_from=later.name)
    shutil.rmtree(mine.run.folder)
    assert "trained on 10 of this run's test images" in provenance(last).text
    assert "Left out: 28 of 40" in command("evaluate", last.name, "--dataset", mine.folder).err


@pytest.mark.slow
@pytest.mark.parametrize("data_first", [True, False])
def test_an_exported_run_gives_matching_data_its_splits(mine, tmp_path, monkeypatch, data_first):
    wider = load(mine.folder, Options(shares={"test": 0.4}))
    theirs = revise(wider, {("test", 0): 1 - int(wider.labels["test"][0]), ("val", 0): "exclude"})
    exported = io.BytesIO(export_run(untrained(theirs.info.source)))
    copy = shutil.copytree(mine.folder, tmp_path / "copy", copy_function=shutil.copy)
    shutil.rmtree(tmp_path / "runs")
    if data_first:
        load_dataset(copy)
    run = import_run(exported)
    if not data_first:
        with pytest.raises(UserError, match="Import its images at 28 pixels"):
            run.dataset()
        assert load_dataset(copy).files("test") == theirs.files("test")
    assert run.dataset().info.checksum == theirs.info.checksum
    assert [run.dataset().files(s) for s in SPLITS] == [theirs.files(s) for s in SPLITS]
    assert "Test labels changed: 1." in provenance(run).notes


@pytest.mark.slow
@pytest.mark.parametrize("asked", [False, True])
def test_exports_and_reports_hold_names_only_when_asked(mine, asked):
    with zipfile.ZipFile(io.BytesIO(export_run(mine.run, asked))) as archive:
        exported = b"".join(map(archive.read, archive.namelist()))
    for content in (exported, html_report(mine.run, "train", asked).encode()):
        assert (b"secret" in content, b"scalp" in content) == (asked, asked)


@pytest.mark.slow
def test_a_run_scores_sixteen_bit_images_on_its_own_scale(tmp_path, command):
    def scans(folder, gain):
        images = {f"{'ab'[i % 2]}/{i}.png": noise(i).astype(np.uint16) * gain for i in range(8)}
        files = {name: encoded(Image.fromarray(values), "PNG") for name, values in images.items()}
        return write_files(tmp_path / folder, files)

    run, dim = untrained(scans("bright", 30)), scans("dim", 15)
    assert run.record.data.pixel_range == (0, 8191)
    assert run.dataset(dim)["train"].images.mean() == pytest.approx(128 * 15 * 255 / 8191, abs=3)
    command("evaluate", run.name, "--dataset", dim, "--details", tmp_path / "details.csv")
    first = pd.read_csv(tmp_path / "details.csv").iloc[0]
    predicted = command("predict", run.name, dim / first["file"], "--json").json()[0]
    assert predicted["probability"] == pytest.approx(first["confidence"], abs=1e-6)


def test_conditions_on_one_column_add_up_and_on_two_narrow_down():
    table = pd.DataFrame({"age": [20, 50, np.nan, 60], "site": ["back", "face", "face", None]})
    assert matching(table, ["site=face", "site="]).tolist() == [False, True, True, True]
    assert matching(table, ["site=face", "age=40..60"]).tolist() == [False, True, False, False]


@pytest.mark.slow
def test_the_gallery_searches_and_filters_and_marks_what_it_shows(mine):
    address = {"run": mine.run.name, "split": "train", "where": "site=back,age=20..40"}
    app = opened("failures", **(address := address | {"tab": "Gallery"}))
    shown = [
        i for i, file in enumerate(mine.data.files("train")) if int(file[6:-4]) in range(0, 21, 3)
    ]
    assert f"{len(shown)} in all" in text_of(app)
    app.main.toggle[0].set_value(True).run().button("gallery exclude").click().run()
    assert pending_changes(mine.data) == {("train", row): "exclude" for row in shown}
    app.text_input("gallery file").set_value(mine.data.files("val")[2].upper()).run()
    check(app)
    assert f"{mine.data.files('val')[2]}: **" in text_of(app)
    check(opened("failures", **address).button("gallery revise").click().run())
    assert len(load_dataset("moles-rev1").labels["train"]) == 28 - len(shown)
    assert pending_changes(mine.data) == {}


@pytest.mark.slow
def test_the_original_opens_and_the_app_goes_on_without_it(mine):
    def dialog():
        app = opened("data", run=mine.run.name, index="0")
        check(app.button("original").click().run())
        return text_of(app)

    assert f"{mine.data.files('test')[0]}, 16×16 pixels" in dialog()
    shutil.rmtree(mine.folder)
    assert "is no longer in" in (text := dialog()) and "age: **" in text


@pytest.mark.slow
def test_runs_of_two_revisions_are_compared_on_the_images_they_share(mine):
    flipped = 1 - int(mine.data.labels["test"][0])
    later = untrained(revise(mine.data, {("test", 0): flipped, ("test", 1): "exclude"}).info.source)
    for run in (mine.run, later):
        check(app := opened("compare", run=run.name))
        assert "5 test images that they share, with the labels of moles-rev1" in text_of(app)
        assert "Test labels changed: 1. Test images excluded: 1." in text_of(app)
    wider = untrained(load(mine.folder, Options(shares={"test": 0.4})).info.source)
    app = opened("compare", run=wider.name, against=mine.run.name)
    assert f"{wider.name} has 10 more, which are left out" in text_of(app)


@pytest.mark.slow
def test_visitors_see_no_names_and_no_dataset_without_a_run(mine, tmp_path, monkeypatch):
    (mine.folder / "secret-lost.png").write_bytes(b"")
    load_dataset(mine.folder)
    load_dataset(shutil.copytree(mine.folder, tmp_path / "unused"), 14)

    def everything(page, **query):
        check(app := opened(page, run=mine.run.name, **query))
        tables = app.session_state[downloads._OFFERED].tables.values()
        protos = [str(getattr(element, "proto", "")) for element in app]
        return " ".join([*protos, *(downloads.csv_bytes(table, {}).decode() for table in tables)])

    pages = [
        ("data", {}),
        ("failures", {"tab": "Gallery", "order": "loss"}),
        ("metrics", {"tab": "Slices"}),
    ]
    words = "secret", "scalp", "unused"
    assert all(word in "".join(everything(p, **q) for p, q in pages) for word in words)
    monkeypatch.setenv("AOC_READ_ONLY", "1")
    pages.append(
        ("failures", {"tab": "Gallery", "file": "1", "where": "age=20..30", "order": "loss"})
    )
    seen = "".join(everything(p, **q) for p, q in pages)
    assert [word for word in words if word in seen] == [] and "named like" not in seen
