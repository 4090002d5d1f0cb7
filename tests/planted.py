"""Three classes of small images, of which "rare" has one planted fault, and a linear model."""

import numpy as np
import pandas as pd
from PIL import Image
from sklearn.linear_model import LogisticRegression

import aoc_app
from aoc_app.analysis.failures.observations import Observations, Sample
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import Dataset

NAMES = ("common", "other", "rare")
SIZES = {"train": 120, "val": 60, "test": 30}


def arrays(fault="none", seed=0):
    """A table with a row an image, the images, and the logits."""
    random = np.random.default_rng(seed)
    splits = np.repeat(list(SIZES), 3 * np.array(list(SIZES.values())))
    count, train = len(splits), splits == "train"
    labels, site = np.arange(count) % 3, random.choice(list("ABC"), count)
    looks, rare, keep = labels.copy(), labels == 2, np.full(count, True)
    if fault == "labels":
        looks[rare & (random.random(count) < 0.3)] = 0
    elif fault == "slice":
        looks[rare & (site == "B")] = 0
    elif fault == "shift":
        looks[rare & ~train] = 3
    elif fault == "look-alike":
        looks[rare] = 0
    elif fault == "few-examples":
        keep[np.flatnonzero(rare & train)[4:]] = False
    patterns = np.random.default_rng(9).normal(0, 0.028, (4, 16, 16))
    patterns[3] = patterns[:2].mean(0) + 0.1
    images = 0.5 + patterns[looks] + random.normal(0, 0.1, (count, 16, 16))
    images, labels, train = (
        (images.clip(0, 1) * 255).astype(np.uint8)[keep],
        labels[keep],
        train[keep],
    )
    pixels = images.reshape(len(images), -1) / 255
    model = LogisticRegression(C=3 if fault == "few-examples" else 0.05, tol=1e-3)
    logits = model.fit(pixels[train], labels[train]).decision_function(pixels)
    if fault == "threshold":
        logits[:, 2] -= 1.5
    elif fault == "chance":
        logits = logits[:, [2, 1, 0]]
    return pd.DataFrame({"split": splits, "site": site})[keep].assign(label=labels), images, logits


def observed(fault="none", seed=0, training=True):
    table, images, logits = arrays(fault, seed)
    rows = {split: np.flatnonzero(table["split"] == split) for split in SIZES}
    dataset = Dataset(
        DataInfo("planted", "phantoms", NAMES, 1, 16, "", official=False),
        {split: table["label"].to_numpy()[rows[split]] for split in SIZES},
        lambda split: images[rows[split], ..., None],
        lambda split: table.iloc[rows[split]].reset_index(drop=True),
    )
    if not training:
        logits[rows["train"]] = np.nan
    samples = (
        Sample.of(dataset, split, np.arange(len(rows[split])), logits[rows[split]])
        for split in ("train", "val")
    )
    return Observations(NAMES, *samples)


def imported(folder, fault, change=lambda table: table, splits=tuple(SIZES)):
    """The same as files with a table, and a run of the model's predictions."""
    table, images, logits = arrays(fault)
    folder.mkdir(parents=True)
    table = table.assign(file=[f"{i:03}.png" for i in range(len(table))])
    for file, image in zip(table["file"], images, strict=True):
        Image.fromarray(image).save(folder / file)
    change(table.assign(label=np.array(NAMES)[table["label"]])).to_csv(
        folder / "t.csv", index=False
    )
    given = pd.DataFrame(logits, table["file"], NAMES)[table["split"].isin(splits).to_numpy()]
    return aoc_app.import_predictions(given.reset_index(), aoc_app.load_dataset(folder, 16))
