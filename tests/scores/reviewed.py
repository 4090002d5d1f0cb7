"""Imported predictions of four grades, with a site for each image and two images a patient."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
from PIL import Image
from scipy import special

import aoc_app

NAMES = ("mild", "moderate", "none", "severe")
FROM_THE_LOWEST = ["none", "mild", "moderate", "severe"]
SICK = ["moderate", "severe"]


def write_data(folder):
    """The last patient's two images have different labels."""
    random, count = np.random.default_rng(0), 160
    patient = np.arange(count) // 2
    table = pd.DataFrame({"file": [f"{i:03}.png" for i in range(count)], "patient": patient})
    table["split"] = np.repeat(["train", "val", "test"], [16, 48, 96])
    table["label"] = np.array(NAMES)[patient % 4]
    table.loc[count - 1, "label"] = "none"
    table["site"] = np.where(patient % 3, "north", "south")
    table["positive"] = "a column of the user's"
    for file in table["file"]:
        Image.fromarray(random.integers(0, 255, (16, 16), np.uint8)).save(folder / file)
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def reviewed(folder, seed=0, signal=1.5):
    """A run, and its test images as a table with a column of probabilities for each class."""
    table = pd.read_csv(folder / "labels.csv")
    noise = np.random.default_rng(seed).normal(size=(len(table), 4))
    logits = noise + signal * (table[["label"]].to_numpy() == np.array(NAMES))
    table[list(NAMES)] = special.softmax(logits, axis=1)
    table["predicted"] = table[list(NAMES)].idxmax(axis=1)
    given = table[table["split"] != "train"][["file", *NAMES]]
    run = aoc_app.import_predictions(given, aoc_app.load_dataset(folder, 16))
    return SimpleNamespace(run=run, test=table[table["split"] == "test"].reset_index(drop=True))
