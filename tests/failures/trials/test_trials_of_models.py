"""Trials that run a network: views, folds, probes and their curves, and the queue."""

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

import aoc_app
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.results import try_all
from aoc_app.jobs import trials as jobs
from aoc_app.models.pretrained import Pretrained
from aoc_app.runs.listing import list_runs
from tests.failures.trials.test_trials import kept, knowing, precision
from tests.support import wait_for

pytestmark = pytest.mark.slow


@pytest.fixture
def cached_results():
    """A job's process keeps its results in the runs folder."""


def stripes(tmp_path):
    """Class 1 has stripes. They lie across in training, and either way in the other splits."""
    random, arrays = np.random.default_rng(0), {}
    for split, count in [("train", 64), ("val", 160), ("test", 8)]:
        labels, images = np.arange(count) % 2, random.normal(100, 12, (count, 16, 16))
        images[:, ::2] += 60
        images[::2] = random.permuted(images[::2], axis=1)  # the same pixels, in no stripes
        if split != "train":
            images[1::4] = images[1::4].swapaxes(1, 2)
        arrays |= {f"{split}_images": images.astype(np.uint8), f"{split}_labels": labels}
    np.savez(path := tmp_path / "stripes.npz", **arrays)
    return path


def test_an_unsteady_model_gains_by_views_in_the_queue_and_folds_are_pooled(tmp_path, command):
    flags = {
        "epochs": 3,
        "batch_size": 16,
        "recipe": "paper",
        "keep_leaked": True,
        "progress": False,
    }
    run = aoc_app.train(data := stripes(tmp_path), "small-cnn", turn=True, **flags)
    run = aoc_app.load_run(run.name, keep_leaked=True)
    bench = Bench(run, run.dataset(), list_runs().runs)
    views = try_all(bench, 0).untried[0].trial
    jobs.submit(views)
    wait_for(lambda: jobs.state_of(views) not in ("queued", "running"))
    [result] = try_all(bench, 0).results(1)
    assert result.helps and result.images == 80 and jobs.state_of(views) is None
    made = kept(command, result.as_json()).keeping_leaked()
    assert precision(made, 1) - precision(run, 1) == pytest.approx(result.gain.value)

    aoc_app.train(data, "small-cnn", turn=True, folds=2, **flags)
    images = {row["kind"]: row["images"] for row in aoc_app.trials(run, 1)}
    assert images == {"views": 80 + 32, "other-run": 80}


@pytest.fixture
def backbone(monkeypatch):
    """In place of a download: a small network whose features are the image's pixels."""

    def features(self, images):
        side = torch.nn.functional.adaptive_avg_pool2d(images[:, :1], 32)
        return side.reshape(len(images), -1, 1, 1)

    monkeypatch.setattr("aoc_app.runs.creating.probes.BACKBONE", "timm:test_resnet.r160_in1k")
    monkeypatch.setattr(Pretrained, "load_pretrained", lambda *_: None)
    monkeypatch.setattr(Pretrained, "features", features)


def photographs(folder):
    """At 32 pixels. "fine" has a checker that is lost at 16, and "rare" has a faint pattern."""
    random, rows = np.random.default_rng(0), []
    faint, checker = random.normal(0, 2.2, (32, 32)), 40 * (np.indices((32, 32)).sum(0) % 2 - 0.5)
    folder.mkdir()
    for label, pattern, trained in [("fine", checker, 40), ("plain", 0, 40), ("rare", faint, 12)]:
        for split in ["train"] * trained + ["val"] * 50 + ["test"] * 2:
            image = Image.fromarray(np.uint8(random.normal(128, 20, (32, 32)) + pattern))
            image.save(folder / (file := f"{len(rows):03}.png"))
            rows.append({"file": file, "label": label, "split": split})
    pd.DataFrame(rows).to_csv(folder / "table.csv", index=False)
    return aoc_app.load_dataset(folder, 16)


def test_probes_tell_which_class_needs_more_pixels_and_which_more_images(
    tmp_path, command, backbone
):
    run = knowing(photographs(tmp_path / "photographs"), 0)
    quick = aoc_app.trials(run)
    assert quick == [] and len(quick.untried) == 3 and "downloads" in quick.untried[0]
    found = aoc_app.trials(run, slow=True)
    assert found == aoc_app.trials(run)  # they are kept
    coarse, fine = (
        next(row for row in found if row["class"] == "fine" and words in row["trial"])
        for words in ("probe at 16 pixels", "probe on the originals")
    )
    assert fine["helps"] and not coarse["helps"]
    gain = precision(kept(command, fine), 0) - precision(run, 0)
    assert fine["gain"][0] == pytest.approx(gain)
    curves = {row["class"]: row for row in found if row["kind"] == "learning-curve"}
    assert curves["rare"]["gain"][0] > 0.04 and abs(curves["fine"]["gain"][0]) < 0.005
    assert "more images" in curves["rare"]["cost"] and "more images" not in curves["fine"]["cost"]
    assert "with 12 of the class against 6" in curves["rare"]["trial"]
