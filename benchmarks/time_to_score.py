"""Validation scores against seconds of training, for Muon, AdamW, ResNet-18 and the yardstick.

    python benchmarks/time_to_score.py FOLDER [--dataset NAME] [--seeds 3] [SETTING ...]

A SETTING is VARIANT/OPTIMIZER/EPOCHS. It trains whatever FOLDER lacks, so it can be interrupted.
A machine's speed drifts, so each model is timed in this sitting: by its own training, or by two
more epochs. Run it on an idle machine. It prints a table, and draws FOLDER/DATASET.svg. The test
split is never scored.
"""

import argparse
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
import yardstick

from aoc_app import load_dataset, load_run, train
from aoc_app.core.devices import pick_device, tune_process
from aoc_app.runs.run import Run

SETTINGS = [
    *(f"aoc-caps/muon/{epochs}" for epochs in (6, 25)),
    "aoc-caps/adamw/6",
    "aoc-caps-large/muon/36",
    # In about the default's time, and the large model's.
    "resnet18/muon/2",
    *(f"resnet18/adamw/{epochs}" for epochs in (4, 14)),
]
SHIPPED = {"dermamnist": "dermamnist/aoc-caps-tuned"}  # AdamW's long run need not be repeated
SCORES, QUIET = ["accuracy", "f1", "auc"], {"skip_test": True, "progress": False}
TIMED: dict[tuple[str, str, int], float] = {}  # seconds an epoch, by `work`


def work(run: Run) -> tuple[str, str, int]:
    return run.record.variant, run.record.training.optimizer, run.record.training.batch_size


def timed(run: Run) -> Run:
    """Epochs include their validation. The first also compiles the kernel, so it is left out."""
    if len(seconds := run.history()["seconds"]) > 1:
        TIMED[work(run)] = seconds.iloc[1:].median()
    return run


def trained(folder: Path, dataset: str, setting: str, seed: int) -> Run:
    variant, optimizer, epochs = setting.split("/")
    if not (out := folder / f"{Path(dataset).stem}-{variant}-{optimizer}-{epochs}-{seed}").exists():
        flags = {"optimizer": optimizer, "epochs": int(epochs), "seed": seed}
        return timed(train(dataset, variant, out=out, **flags, **QUIET))
    run = load_run(out)
    return run if run.record.finished else train(resume=run, progress=False)


def seconds_an_epoch(dataset: str, run: Run) -> float:
    if work(run) not in TIMED:
        variant, optimizer, batch_size = work(run)
        flags = {"optimizer": optimizer, "batch_size": batch_size, "epochs": 2}
        with tempfile.TemporaryDirectory() as out:
            timed(train(dataset, variant, out=out, **flags, **QUIET))
    return TIMED[work(run)]


def row(dataset: str, run: Run) -> dict[str, object]:
    variant, recipe, scores = run.record.variant, run.record.training, run.metrics()["val"]
    return {
        "model": f"{variant}, {recipe.optimizer}",
        "epochs": recipe.epochs,
        "seconds": seconds_an_epoch(dataset, run) * recipe.epochs,
    } | {name: scores[name] for name in SCORES}


def with_yardstick(table: pd.DataFrame, dataset: str) -> pd.DataFrame:
    """It is only for timing, so it is given AdamW's scores at its own rate."""
    images = len(load_dataset(dataset)["train"])
    rate = yardstick.rate(pick_device("auto"), training=True, compiled=False)
    plain = table[table["model"] == "aoc-caps, adamw"]
    plain = plain.assign(model="the yardstick, adamw", seconds=plain["epochs"] * images / rate)
    return pd.concat([table, plain])


def draw(means: pd.DataFrame, path: Path) -> None:
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": path.name}
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    for (model, points), marker in zip(means.groupby("model"), "osD^vP*X" * 9, strict=False):
        axes.semilogx(points["seconds"], points["auc"], marker=marker, label=model)
    axes.vlines(means["seconds"], means["lowest"], means["highest"], "grey", zorder=0)
    axes.set(xlabel="Seconds of training", ylabel="Validation AUC, with the seeds' range")
    figure.legend(loc="outside right center", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("settings", nargs="*", default=SETTINGS, metavar="SETTING")
    parser.add_argument("--dataset", default="dermamnist")
    parser.add_argument("--seeds", type=int, default=3, help="to train; all in FOLDER are counted")
    parser.add_argument("--untimed", action="store_true", help="only train")
    options = parser.parse_intermixed_args()
    tune_process()
    folder, dataset = options.folder, options.dataset
    for seed in range(options.seeds):
        for setting in options.settings:
            scores = trained(folder, dataset, setting, seed).metrics()["val"]
            print(setting, seed, *(f"{name} {scores[name]:.4f}" for name in SCORES), flush=True)
    if options.untimed:
        return
    runs = [load_run(path) for path in sorted(folder.glob(f"{Path(dataset).stem}-*/"))]
    runs += [load_run(SHIPPED[dataset])] if dataset in SHIPPED else []
    table = pd.DataFrame(row(dataset, run) for run in runs if run.record.finished)
    settings = with_yardstick(table, dataset).groupby(["model", "epochs"])
    spread = {"seeds": settings.size(), "lowest": settings.auc.min(), "highest": settings.auc.max()}
    means = settings.mean().assign(**spread).reset_index()
    print(means.round(4).to_string(index=False))
    draw(means, folder / f"{Path(dataset).stem}.svg")


if __name__ == "__main__":
    main()
