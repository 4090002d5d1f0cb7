"""Whether region capsules find a planted mark, and how much painting it over wins back.

python benchmarks/regions/shortcuts.py FOLDER    # trains into FOLDER, and goes on where it stopped

The mark's region is the one that holds most of the marks' pixels. The first region that is pointed
at in the marked class is painted over, as a user would. Accuracy is on the held-out images: `clean`
without marks, `moved` with the mark on the other classes, and `painted` by the combined run.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from marks import MARKS, planted

from aoc_app import load_run, train
from aoc_app.analysis.combining import combine
from aoc_app.analysis.regions.shortcuts import shortcuts_of
from aoc_app.core.devices import tune_process
from aoc_app.inference.logits import logits_of
from aoc_app.inference.regions import regions_of

SEEDS = range(3)
BUDGET = {"epochs": 6, "mirror": True, "turn": True, "skip_test": True}


def trained(folder, name, seed):
    """The run, and the arrays of `planted`."""
    arrays, out = planted(MARKS[name], seed), folder / f"{name.replace(' ', '-')}-{seed}"
    if not out.exists():
        given = {key: value for key, value in arrays.items() if key.endswith(("images", "labels"))}
        np.savez(file := out.with_suffix(".npz"), **given)
        return train(file, "region-caps", seed=seed, out=out, progress=False, **BUDGET), arrays
    run = load_run(out)
    return run if run.record.finished else train(resume=run, progress=False), arrays


def accuracy(run, arrays, kind="images"):
    predicted = logits_of(run.model, arrays[f"test_{kind}"]).argmax(1)
    return (predicted == arrays["test_labels"][:, 0]).mean()


def scored(run, arrays, label):
    marked = arrays["val_covers"].any((1, 2))
    maps = regions_of(run.model, arrays["val_images"][marked]).maps(28)
    covers = arrays["val_covers"][marked]
    held = np.einsum("iryx,iyx->r", maps, covers) / covers.sum()
    found = shortcuts_of(run, run.dataset()).shortcuts
    pointed = next((one.region for one in found if one.label == label), None)
    clean, moved = accuracy(run, arrays, "clean"), accuracy(run, arrays)
    painted = moved
    if pointed is not None:
        with tempfile.TemporaryDirectory() as out:
            painted = accuracy(combine(run, without_region=pointed, out=out), arrays)
    return {
        "region": held.argmax(),
        "holds": held.max(),
        "pointed": pointed == held.argmax(),
        "others": sum(one.region != held.argmax() for one in found),
        "clean": clean,
        "moved": moved,
        "painted": painted,
        "won_back": (painted - moved) / (clean - moved),
    }


if __name__ == "__main__":
    tune_process()
    (folder := Path(sys.argv[1])).mkdir(parents=True, exist_ok=True)
    rows = []
    for seed in SEEDS:
        for name, mark in MARKS.items():
            run, arrays = trained(folder, name, seed)
            rows.append({"mark": name, "seed": seed} | scored(run, arrays, mark.label))
            print(run.name, file=sys.stderr)
    table = pd.DataFrame(rows).sort_values(["mark", "seed"])
    print(table.round(3).to_string(index=False))
    both = table["pointed"] & (table["won_back"] >= 0.8)
    print(
        f"Of {len(table)}, {table['pointed'].sum()} are pointed at, and {both.sum()} win back 80%."
    )
