"""Models that read only the object, or only what lies around it."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch

from aoc_app.analysis.failures import background
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import Dataset
from aoc_app.runs.scored import ScoredImages

MASK = np.pad(np.full((8, 8), True), 4)
LABELS = np.arange(40) % 2


@pytest.fixture
def all_count(monkeypatch):
    images = ScoredImages(dataset().info, "val", len(LABELS), np.arange(len(LABELS)))
    monkeypatch.setattr(background, "scored_images", lambda *_: images)


def dataset():
    """Class 1 has a bright object, and also a bright corner."""
    images = np.full((40, 16, 16, 1), 50, np.uint8)
    images[LABELS == 1, 4:12, 4:12] = images[LABELS == 1, :2, :2] = 250
    info = DataInfo("masked", "phantoms", ("dark", "bright"), 1, 16, "masked", official=False)
    masks = np.repeat(MASK[None], 40, 0)
    return Dataset(info, {"val": LABELS}, lambda _: images, read_masks=lambda _: masks)


@pytest.mark.parametrize(("pixel", "needs", "ignores"), [
    (8, "no_object", "no_background"), (0, "no_background", "no_object")
])  # fmt: skip
def test_blanking_shows_what_is_read(monkeypatch, all_count, pixel, needs, ignores):
    def logits(_, images, report=None):
        return np.c_[np.full(len(images), 150.0), images[:, pixel, pixel, 0]]

    data = dataset()
    monkeypatch.setattr(background, "logits_of", logits)
    monkeypatch.setattr(background, "split_logits", lambda *_: logits(None, data["val"].images))
    monkeypatch.setattr(background, "cached", lambda *arguments: arguments[-1]())
    run = SimpleNamespace(model=torch.nn.Linear(1, 1), class_names=data.info.class_names)
    bright = background.blanked_recall(run, data, "val").iloc[1]
    assert bright[["whole", ignores, needs]].tolist() == [1, 1, 0]


def test_a_flat_map_scores_the_masks_area(monkeypatch, all_count):
    def maps(_, images, report):
        shape = images.shape[:3]
        return {"flat": np.ones(shape), "on it": np.broadcast_to(MASK * 1.0, shape)}

    monkeypatch.setattr(background, "quick_maps", maps)
    table = background.map_shares(SimpleNamespace(model=None), dataset(), "val")
    assert table["on_mask"].tolist() == pytest.approx([0.25, 1])
    assert table["area"].tolist() == [0.25, 0.25]


def test_the_command_needs_masks(tiny_run, command):
    assert "has no masks" in command("slices", tiny_run.folder, "--background").err
