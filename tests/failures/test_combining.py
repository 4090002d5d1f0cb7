"""Runs that are combined with metadata, with predictions, and across image sizes."""

import io
import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax

import aoc_app
from aoc_app.analysis.combining import combine
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.formats.images import read_for_run
from aoc_app.data.loading import at_size
from aoc_app.data.local.revisions import revise
from aoc_app.data.stored import store
from aoc_app.inference.columns import WEIGHT, fit, fit_columns, usable_columns
from aoc_app.inference.members import member_logits
from aoc_app.inference.splits import split_logits
from aoc_app.runs.collection.sharing import delete_run, export_run, import_run, rename_run
from aoc_app.runs.creating.probes import probe_request
from aoc_app.runs.provenance import provenance
from tests.planted import imported
from tests.support import photographs, write_files


def with_facts(table):
    """Oslo has nearly all the rare images, and `late` is known only outside training."""
    random, rare = np.random.default_rng(0), table["label"] == "rare"
    in_oslo = random.random(len(table)) < np.where(rare, 0.9, 0.1)
    clinic = np.where(in_oslo, "Oslo", "Lima")
    return table.assign(
        clinic=clinic,
        age=np.round(random.normal(50, 10, len(table)) + 15 * rare),
        late=np.where(table["split"] == "train", "", clinic),
        serial=[f"s{i}" for i in range(len(table))],
        patient_id=np.arange(len(table)) // 6 * 3 + np.arange(len(table)) % 3,
    )


@pytest.fixture
def alike(tmp_path):
    """Predictions that cannot tell the rare class from the common one."""
    return imported(tmp_path / "images", "look-alike", with_facts)


def test_a_column_adds_its_likelihood_ratio_and_an_unknown_value_nothing():
    counts = np.array([[3000, 500], [1000, 1500]])  # value, class
    values, labels = (np.repeat(axis.ravel(), counts.ravel()) for axis in np.indices((2, 2)))
    ages = np.random.default_rng(0).uniform(20, 80, len(labels))
    model = fit(pd.DataFrame({"site": np.array(["A", "B"])[values], "age": ages}), labels, 2)
    ratio = np.log(counts / counts.sum(0))
    found = model.evidence(pd.DataFrame({"site": ["a", "B "], "age": [50, "50"]}))
    assert np.diff(found) == pytest.approx(WEIGHT * np.diff(ratio), abs=0.06)
    unknown = pd.DataFrame({"site": ["C", None, "", "unknown"], "age": [999, np.nan, "", "n/a"]})
    assert not model.evidence(unknown).any()


@pytest.mark.slow
def test_metadata_mends_a_look_alike_and_outlives_its_member(alike, command, tmp_path):
    data = alike.dataset()
    assert usable_columns(alike, data) == ["site", "clinic", "age", "late"]
    for name, cause in [("serial", "Nothing can be learned"), ("height", "It has: site, clinic")]:
        with pytest.raises(UserError, match=cause):
            combine(alike, column=name)
    before = split_logits(alike, data, "test")
    made = command("combine", alike.name, "--column", "Clinic", "--column", "age", "--json").json()
    assert made["scores"]["test"]["auc"] > alike.metrics()["test"]["auc"] + 0.05
    run = rename_run(aoc_app.load_run(made["name"]), "with-facts")
    assert "with the metadata clinic and age" in provenance(run).text
    with pytest.raises(UserError, match="uses age already"):
        combine(run, column="age")

    (archive := tmp_path / "run.zip").write_bytes(export_run(run))
    with zipfile.ZipFile(archive) as files:
        assert not any(b"oslo" in files.read(name).lower() for name in files.namelist())
    delete_run(alike), delete_run(run)
    again = import_run(archive)
    assert aoc_app.evaluate(again)["confusion"] == made["scores"]["test"]["confusion"]
    for words in ("diagnose", again.name), ("report", again.name, "--out", tmp_path / "a.html"):
        assert command(*words).status == 0

    def with_table(change):
        info = replace(data.info, name="other")
        return replace(data, info=info, read_table=lambda split: change(data.table(split)))

    blank = with_table(lambda table: table.assign(clinic="Rome", age=np.nan))
    assert split_logits(again, blank, "test") == pytest.approx(log_softmax(before, 1), abs=1e-5)
    with pytest.raises(UserError, match="needs the metadata age"):
        split_logits(again, with_table(lambda table: table.drop(columns="age")), "test")


@pytest.mark.slow
def test_a_column_that_training_lacks_never_judges_a_patient_by_their_own_labels(alike):
    data = alike.dataset()
    groups = data.table("val")["group"]
    own = (groups == groups[0]).to_numpy()

    def evidence(changed, rows):
        labels = data.labels | {changed: np.where(rows, 1, data.labels[changed])}
        fitted = fit_columns(alike, replace(data, labels=labels), ["late"])
        return {split: fitted.on_split(data, split) for split in labels}

    usual, relabelled = evidence("val", False), evidence("val", own)
    assert own.sum() == 2
    assert not usual["train"].any()
    assert relabelled["val"][own] == pytest.approx(usual["val"][own], abs=1e-9)
    assert np.abs(relabelled["test"] - usual["test"]).max() > 0.01
    assert all((evidence("test", True)[split] == usual[split]).all() for split in usual)
    made = combine(alike, column="late")
    expected = log_softmax(split_logits(alike, data, "val"), 1) + usual["val"]
    assert split_logits(made, data, "val") == pytest.approx(expected, abs=1e-5)
    assert "cross-fitted" in provenance(made).text


@pytest.mark.slow
def test_dermamnist_has_three_columns_to_try(real_data):
    run = aoc_app.load_run("dermamnist/resnet18")
    assert usable_columns(run, run.dataset()) == ["age", "sex", "localization"]
    with pytest.raises(UserError, match="after the diagnosis"):
        combine(run, column="DX type")


@pytest.mark.slow
def test_members_of_two_sizes_each_read_the_originals(tmp_path):
    folder = write_files(tmp_path / "photos", files := photographs())
    pd.DataFrame({"file": list(files), "clinic": list("AAB") * 20}).to_csv(
        folder / "facts.csv", index=False
    )
    quick = {"variant": "small-cnn", "epochs": 1, "progress": False}
    small = aoc_app.train(folder, size=16, label_column="folder1", mirror=True, **quick)
    data = small.dataset()
    assert probe_request(small, data, originals=True).size == 112
    large = aoc_app.train(data.info.source, size=32, **quick)
    assert large.dataset().files("val") == data.files("val")
    assert aoc_app.load_dataset("photos").info.size == 16
    revised = revise(data, {("val", 0): "exclude", ("train", 0): 2})
    sized = at_size(revised, 32)
    assert (sized["val"].images == large.dataset()["val"].images[1:]).all()
    assert sized.labels["train"][0] == 2

    each = [split_logits(run, run.dataset(), "val") for run in (small, large)]
    mean = combine(small, large)
    assert split_logits(mean, data, "val") == pytest.approx(log_softmax(each, 2).mean(0), abs=1e-5)
    assert "16-pixel images: the images at 32 pixels" in provenance(mean).text
    assert member_logits(small, large.dataset(), "val") == pytest.approx(each[0])
    made = combine(combine(mean, column="clinic"), views=True)
    expected = split_logits(made, data, "val")
    assert np.abs(expected - split_logits(mean, data, "val")).max() > 1e-3
    assert made.kind.metadata == ("clinic",)
    aoc_app.train(data, teacher=made, **quick)

    sources = [store.folder_of(large.record.data), store.folder_of(sized.info)]
    delete_run(small), delete_run(large)
    for source in sources:
        store.discard(source)
    made = import_run(io.BytesIO(export_run(made)))

    def read(how):
        return np.stack([read_for_run(folder / file, how) for file in data.files("val")])

    assert made.kind.predict(made, read, data.metadata("val")) == pytest.approx(expected, abs=1e-4)
    assert "'C'" in made.kind.unknown_values(made, pd.DataFrame({"clinic": ["a", "C", ""]}))[0]
    assert (
        aoc_app.evaluate(made, folder, label_column="folder1", keep_leaked=True, progress=False)[
            "images"
        ]
        == 60
    )
    shutil.rmtree(folder)
    assert split_logits(made, data, "val") == pytest.approx(expected, abs=1e-5)


@pytest.mark.slow
def test_rows_are_paired_across_sizes_only_where_their_images_agree(tmp_path):
    random = np.random.default_rng(0)
    images = {s: random.integers(256, size=(20, 4, 4), dtype=np.uint8) for s in SPLITS}

    def run_on(name, zoom, order, classes):
        arrays = {"class_names": np.array(classes)}
        for split, pixels in images.items():
            arrays[f"{split}_images"] = pixels[order].repeat(zoom, 1).repeat(zoom, 2)
            arrays[f"{split}_labels"] = np.where(np.arange(20) < 10, *np.argsort(classes))
        np.savez(path := tmp_path / f"{name}.npz", **arrays)
        return aoc_app.import_predictions({"val_logits": random.normal(size=(20, 2))}, path)

    rows = np.arange(20)
    small, large = run_on("small", 4, rows, ["a", "b"]), run_on("large", 8, rows, ["b", "a"])
    theirs = split_logits(large, large.dataset(), "val")
    assert (member_logits(large, small.dataset(), "val") == theirs[:, ::-1]).all()
    nested = combine(small, combine(large, small))
    ours = log_softmax(split_logits(small, small.dataset(), "val"), 1)
    inner = log_softmax((log_softmax(theirs, 1)[:, ::-1] + ours) / 2, 1)
    found = split_logits(nested, small.dataset(), "val")
    assert found == pytest.approx((ours + inner) / 2, abs=1e-5)
    with pytest.raises(UserError, match="does not hold those of small"):
        combine(small, run_on("shuffled", 8, np.roll(rows, 3), ["a", "b"]))


def test_the_shipped_combined_run_does_not_count_its_columns_twice(real_data):
    with pytest.raises(UserError, match="uses age already"):
        combine("dermamnist/aoc-caps-combined", column="age")
