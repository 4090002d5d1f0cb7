"""Region capsules on DermaMNIST's validation split, beside one region and one iteration.

python benchmarks/regions/controls.py FOLDER ZIP

It trains into FOLDER, goes on where it stopped, and rewrites checkpoints/region_controls.csv. ZIP
holds HAM10000's masks.
"""

import sys
from dataclasses import replace
from pathlib import Path

import pandas as pd

from aoc_app import load_run, train
from aoc_app.analysis.regions.measures import dice
from aoc_app.core.devices import tune_process
from aoc_app.core.paths import shipped_dir
from aoc_app.inference.regions import split_regions
from aoc_app.models.registry import VARIANTS

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "shipped"))
from audits import lesion_masks

VARIANTS["one-region"] = replace(VARIANTS["region-caps"], options={"regions": 1, "spare": 0})
CONTROLS = {
    "seven regions": {"variant": "region-caps"},
    "one iteration": {"variant": "region-caps", "iterations": 1},
    "one region": {"variant": "one-region"},
}
BUDGET = {"optimizer": "adamw", "epochs": 4, "batch_size": 48, "skip_test": True, "progress": False}


def trained(folder, name, seed):
    if not (out := folder / f"{name.replace(' ', '-')}-{seed}").exists():
        return train("dermamnist", seed=seed, out=out, **CONTROLS[name], **BUDGET)
    run = load_run(out)
    return run if run.record.finished else train(resume=run, progress=False)


def measured(run, archive):
    dataset, scores = run.dataset(), run.metrics()["val"]
    maps = split_regions(run, dataset, "val").maps(dataset.info.size)
    overlap = dice(maps, lesion_masks(archive, dataset, "val")).value
    return {"accuracy": scores["accuracy"], "auc": scores["auc"], "dice": overlap}


if __name__ == "__main__":
    tune_process()
    folder, archive = map(Path, sys.argv[1:])
    table = pd.DataFrame(
        {"control": name, "seed": seed} | measured(trained(folder, name, seed), archive)
        for seed in range(3)
        for name in CONTROLS
    )
    path = shipped_dir() / "region_controls.csv"
    table.to_csv(path, index=False, float_format="%.4f", lineterminator="\n")
    print(table.drop(columns="seed").groupby("control").agg(["mean", "std"]).round(3))
