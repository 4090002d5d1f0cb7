"""Plants each cause, trains a model, and counts what the diagnosis names first.

python benchmarks/diagnosis.py FOLDER [--seeds 3 4 5 6 7 8]

The models' logits are kept in FOLDER, so a second run only diagnoses. The rules were developed on
seeds 0 to 8, so later seeds are the fairer test.
"""

import argparse
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from planting import FAULTS, MODELS, Case, planted

from aoc_app.analysis.failures.diagnosis import diagnose_class
from aoc_app.analysis.failures.observations import Observations, Sample
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.dataset import Dataset

DATASETS = ("phantoms", "pneumoniamnist")
TOOK = 0.1  # a planting took if it lowered the class's recall by this much


def observed(case: Case, logits: np.ndarray, with_training: bool = True) -> Observations:
    names, pixels = tuple(map(str, range(case.classes))), case.pixels()
    parts = {"train": ~case.held, "val": case.held, "test": case.held & False}
    dataset = Dataset(
        DataInfo("planted", "phantoms", names, 1, pixels.shape[1], "", official=False),
        {split: case.labels[rows] for split, rows in parts.items()},
        lambda split: pixels[parts[split]],
        lambda split: pd.DataFrame({"site": case.site[parts[split]]}),
    )
    known = np.where((case.held | with_training)[:, None], logits, np.nan)
    train, val = (
        Sample.of(dataset, split, np.arange(parts[split].sum()), known[parts[split]])
        for split in ("train", "val")
    )
    return Observations(names, train, val)


def verdicts(folder: Path, dataset: str, model: str, seed: int) -> Iterator[dict[str, object]]:
    for fault in FAULTS:
        case = planted(dataset, fault, seed)
        if not (path := folder / f"{dataset}_{model}_{fault}_{seed}.npy").exists():
            np.save(path, MODELS[model](case, seed))
        logits = np.load(path)
        recall = (logits.argmax(1) == case.target)[case.own & case.held].mean()
        if fault == "none":
            unharmed = recall
        for with_training in (True, False):
            seen = observed(case, logits, with_training)
            for c in range(case.classes) if fault == "none" else [case.target]:
                causes = diagnose_class(seen, c).causes
                yield {
                    "dataset": dataset,
                    "model": model,
                    "training predictions": with_training,
                    "planted": fault,
                    "took": fault == "none" or recall <= unharmed - TOOK,
                    "named": causes[0].cause if causes else "none",
                }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=range(3, 9))
    asked = parser.parse_args()
    asked.folder.mkdir(parents=True, exist_ok=True)
    cases = product(DATASETS, MODELS, asked.seeds)
    table = pd.DataFrame([row for case in cases for row in verdicts(asked.folder, *case)])
    table["right"] = table["planted"] == table["named"]
    order = [*FAULTS, "chance", "unknown"]
    for with_training, rows in table.groupby("training predictions", sort=False):
        print(f"\nWith{'' if with_training else 'out'} predictions for the training images")
        took, faulty = rows[rows["took"]], rows[rows["planted"] != "none"]
        matrix = pd.crosstab(took["planted"], took["named"])
        print(matrix.reindex(index=list(FAULTS), columns=order, fill_value=0).to_string())
        print(faulty.groupby("took")["right"].agg(["sum", "size"]))
        print(faulty[faulty["took"]].groupby(["dataset", "model"])["right"].agg(["sum", "size"]))


if __name__ == "__main__":
    main()
