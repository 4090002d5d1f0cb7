"""A planted mark is pointed out, and painted over in a combined run and in training."""

import shutil

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import log_softmax

from aoc_app import UserError, evaluate, import_predictions, load_run, train, trials
from aoc_app.analysis.combining import combine
from aoc_app.analysis.regions.shortcuts import find_shortcuts, shortcuts_of
from aoc_app.inference.logits import logits_of
from aoc_app.inference.regions import split_regions
from aoc_app.inference.splits import split_logits
from aoc_app.runs.collection.sharing import delete_run, export_run, import_run
from aoc_app.runs.provenance import provenance
from tests.app.test_pages import opened, text_of
from tests.failures.trials.test_trials import kept, precision

LABELS = np.repeat([0, 1, 2], [60, 20, 20])


def pointed(shares, relied_on=True):
    """One region, which each class holds in its share of images."""
    held = np.concatenate([np.arange(n) < s * n for n, s in zip([60, 20, 20], shares, strict=True)])

    def paint(rows, regions):
        return (1 if regions and relied_on else 6) * np.eye(3)[LABELS[rows]] + [2, 0, 0]

    return find_shortcuts(held[:, None], LABELS, paint)


def test_a_region_of_one_class_that_the_model_relies_on_is_pointed_out():
    (found,) = pointed([0.05, 0.8, 0])
    assert (found.label, found.in_class.value, found.elsewhere.value) == (1, 0.8, 3 / 80)
    assert (found.reliance, found.recall, found.recall_painted) == (pytest.approx(5), 1, 0)
    assert not pointed([0.05, 0.8, 0], relied_on=False)


@pytest.mark.parametrize("shares", [[1, 1, 1], [0.4, 0.9, 0.4], [0, 0.8, 0.7], [0, 0.1, 0]])
def test_a_shared_or_rare_region_is_not(shares):
    assert not pointed(shares)


def marked_discs():
    """Only a violet square tells class 1. In the test split, class 0 has it."""
    random, (y, x), arrays = np.random.default_rng(0), np.indices((28, 28)), {}
    for split, count in [("train", 96), ("val", 24), ("test", 24)]:
        labels = np.arange(count) % 2
        images = random.normal(0, 8, (count, 28, 28, 3)) + random.uniform(
            160, 190, (count, 1, 1, 3)
        )
        for image, label in zip(images, labels, strict=True):
            cy, cx = 14 + random.uniform(-2, 2, 2)
            image[np.hypot(y - cy, x - cx) < random.uniform(4, 7)] -= 80
            if label != (split == "test"):
                top, left = 1 + 21 * random.integers(2, size=2)
                image[top : top + 5, left : left + 5] = 90, 40, 190
        arrays |= {f"{split}_images": images.astype(np.uint8), f"{split}_labels": labels[:, None]}
    return arrays


BUDGET = {"batch_size": 16, "mirror": True, "turn": True, "keep_leaked": True, "progress": False}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("marked")
    np.savez(data := folder / "marked.npz", **marked_discs())
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("AOC_RUNS_DIR", str(folder / "runs"))
        patch.setenv("AOC_DATA_DIR", str(folder / "data"))
        train(data, "region-caps", epochs=3, **BUDGET)
        train(data, "small-cnn", epochs=5, **BUDGET)
    return folder / "runs"


@pytest.fixture
def runs(trained, tmp_path):
    """A region run, a plain one, and the region that holds the square."""
    shutil.copytree(trained / "marked", tmp_path / "runs" / "marked")
    regions, plain = (load_run(f"marked/{v}-tuned-1", True) for v in ("region-caps", "small-cnn"))
    data = regions.dataset()
    maps = split_regions(regions, data, "val").maps(28)
    violet = (data["val"].images == (90, 40, 190)).all(-1)
    return regions, plain, int(maps.swapaxes(0, 1)[:, violet].mean(1).argmax())


@pytest.mark.slow
def test_the_mark_is_pointed_out_in_a_healthy_class_through_lent_regions(runs, monkeypatch):
    regions, plain, mark = runs
    assert plain.metrics()["val"]["accuracy"] > 0.9
    first = shortcuts_of(plain, plain.dataset()).as_json()[0]
    assert (first["region"], first["class"]) == (mark, "class 1")
    assert first["command"].endswith(f"--without-region {mark} --regions-from {regions.name}")
    # Painting twice can move a score, which is no reliance.
    monkeypatch.setattr("aoc_app.analysis.regions.shortcuts.RELIANCE", -np.inf)
    for painted in (mark, mark - 1):
        made = combine(plain, without_region=painted, keep_leaked=True)
        found = [one.region for one in shortcuts_of(made, plain.dataset()).shortcuts]
        assert (mark in found) == (painted != mark)


@pytest.mark.slow
def test_a_combined_run_paints_then_averages_and_outlives_its_members(runs, tmp_path):
    regions, plain, mark = runs
    data = plain.dataset()
    images, cover = data["test"].images, split_regions(regions, data, "test").maps(28)[:, mark]
    border = np.pad(np.zeros((24, 24), bool), 2, constant_values=True)
    colour = np.quantile(images[:, border], 0.5, axis=1, method="lower")[:, None, None]
    painted = (images + cover[..., None] * (colour - images.astype(float))) / 255
    sides = painted, painted[:, ::-1]
    views = [np.rot90(side, k, (1, 2)).transpose(0, 3, 1, 2) for side in sides for k in range(4)]
    with torch.no_grad():
        each = [r.model(torch.tensor(v.copy()).float()) for r in (plain, regions) for v in views]
    expected = log_softmax(np.stack(each), -1).mean(0)

    made = combine(plain, regions, views=True, without_region=mark, keep_leaked=True)
    assert made.record.format_version > 2
    assert f"region {mark} of {regions.name} painted over" in provenance(made).text
    (archive := tmp_path / "run.zip").write_bytes(export_run(made))
    for run in (plain, regions, made):
        delete_run(run)
    again = import_run(archive)
    assert logits_of(again.model, images) == pytest.approx(expected, abs=1e-3)
    right = expected.argmax(1) == data.labels["test"]
    assert again.metrics()["test"]["accuracy"] == pytest.approx(right.mean())


@pytest.mark.slow
def test_predictions_combine_with_a_model(runs):
    data = (plain := runs[1]).dataset()
    theirs = np.random.default_rng(0).normal(size=(len(data["val"]), 2))
    outside = import_predictions(theirs, data, split="val", values="logits", keep_leaked=True)
    made = combine(outside, plain, keep_leaked=True)
    expected = (log_softmax(theirs, 1) + log_softmax(split_logits(plain, data, "val"), 1)) / 2
    assert made.splits == ("val",)
    assert split_logits(made, data, "val") == pytest.approx(expected, abs=1e-5)
    with pytest.raises(UserError, match="holds only predictions"):
        combine(outside, views=True)


@pytest.mark.slow
def test_a_combined_run_has_seen_what_any_member_has(runs, tmp_path):
    arrays = marked_discs()
    random = np.random.default_rng(1)
    for split in ("train", "val", "test"):
        arrays[f"{split}_images"] = random.integers(256, size=arrays[f"{split}_images"].shape)
    arrays["test_images"][:5] = marked_discs()["train_images"][:5]
    np.savez(data := tmp_path / "other.npz", **{k: v.astype(np.uint8) for k, v in arrays.items()})
    own = train(data, "small-cnn", epochs=1, progress=False)
    with pytest.raises(UserError, match="neither --mirror nor --turn"):
        combine(own, views=True)
    made = combine(own, runs[1])
    delete_run(runs[1])
    assert own.metrics()["test"]["left_out"] == 0
    assert made.metrics()["test"]["left_out"] == evaluate(made, progress=False)["left_out"] == 5


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "two or more runs"),
        ({"without_region": 7}, "A region must be"),
        ({"regions_from": "marked/region-caps-tuned-1"}, "needs --without-region"),
        ({"without_region": 0, "regions_from": "marked/small-cnn-tuned-1"}, "no region capsules"),
    ],
)
def test_what_cannot_be_combined_is_refused(runs, options, cause):
    with pytest.raises(UserError, match=cause):
        combine(runs[1], **options)


@pytest.mark.slow
def test_a_combined_run_is_a_run_like_any_other(runs, command, tmp_path):
    regions, plain, mark = runs
    made = command("combine", regions.name, "--without-region", mark, "--keep-leaked", "--json")
    name, scores = made.json()["name"], made.json()["scores"]
    scored = command("evaluate", name, "--keep-leaked", "--json").json()
    assert scored["confusion"] == scores["test"]["confusion"]
    Image.fromarray(plain.dataset()["test"].images[0]).save(image := tmp_path / "one.png")
    teach = "--dataset", plain.record.data.source, "--epochs", 1, "--variant", "small-cnn"
    for words in [
        ("predict", name, image),
        ("compare", plain.name, name, "--keep-leaked"),
        ("diagnose", name, "--keep-leaked"),
        ("report", name, "--out", tmp_path / "report.html"),
        ("train", *teach, "--teacher", name, "--keep-leaked"),
    ]:
        assert command(*words).status == 0, words
    assert name in command("runs").out
    assert (
        command("train", *teach[:4], "--variant", "region-caps", "--start-from", name).status == 2
    )
    pointed = command("diagnose", regions.name, "--class", 0, "--keep-leaked", "--json").json()
    assert pointed[0]["shortcuts"][0]["region"] == mark


@pytest.mark.slow
def test_a_run_that_is_retrained_without_the_region_ignores_the_mark(runs):
    regions, plain, mark = runs
    data, without = plain.dataset(), {"without_region": mark, "regions_from": regions}
    with pytest.raises(UserError, match="has seen every fold"):
        train(data, "small-cnn", folds=2, **without, **BUDGET)
    again = train(data, "small-cnn", epochs=5, **without, **BUDGET)

    def effect_of_mark(run):
        margin, marked = split_logits(run, data, "val") @ [-1, 1], data.labels["val"] == 1
        return margin[marked].mean() - margin[~marked].mean()

    assert abs(effect_of_mark(again)) < effect_of_mark(plain) / 5
    assert f"region {mark} of {regions.name} painted over" in provenance(again).text


@pytest.mark.slow
def test_painting_is_tried_and_measures_the_run_that_its_command_makes(runs, command):
    _, plain, mark = runs
    row = next(row for row in trials(plain, 1) if row["kind"] == "painting")
    assert f"Region {mark}" in row["warning"] and row["gain"][0] < -0.1 and not row["helps"]
    made = kept(command, row).keeping_leaked()
    assert precision(made, 1) - precision(plain, 1) == pytest.approx(row["gain"][0])
    app = opened("failures", run=plain.name, keep_leaked="true", more="Shortcuts")
    assert "The model relies on it" in text_of(app).replace("\\", "")
