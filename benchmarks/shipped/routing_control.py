"""Rewrites checkpoints/routing_control.csv: AOC-Caps on Phantoms, with and without routing.

aoc-caps train --dataset phantoms --optimizer adamw --epochs 20 --skip-test --iterations I --seed S
python benchmarks/shipped/routing_control.py RUN...
"""

import sys

import pandas as pd

from aoc_app import load_run
from aoc_app.core.paths import shipped_dir

if __name__ == "__main__":
    table = pd.DataFrame(
        {"iterations": run.record.model.iterations, "seed": run.record.seed}
        | {name: run.metrics()["val"][name] for name in ("accuracy", "recall", "f1", "auc")}
        for run in map(load_run, sys.argv[1:])
    ).sort_values(["iterations", "seed"])
    path = shipped_dir() / "routing_control.csv"
    table.to_csv(path, index=False, float_format="%.4f", lineterminator="\n")
    print(table.drop(columns="seed").groupby("iterations").agg(["mean", "std"]).round(3))
