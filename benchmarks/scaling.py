"""Each analysis at the usual size, at ten times the images, and at ten times the classes.

    python benchmarks/scaling.py [--cap GB] [NAME ...]

Each is timed in a process of its own, which is ended if its memory passes the cap. The model has
random weights. Analyses that need no model get the logits of a weak classifier.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import numpy as np
import psutil

SIZES = {"usual": (1000, 10), "10× images": (10_000, 10), "10× classes": (1000, 100)}  # in val
NAMES = [
    *("logits", "embedding", "neighbours", "PCA", "t-SNE", "copies", "scores", "intervals"),
    *("confusion", "curves", "slices", "diagnosis"),
]


def analyses(images: int, classes: int) -> dict:
    from aoc_app import build_model
    from aoc_app.analysis import survey
    from aoc_app.analysis.failures import diagnosis, embedding_map, neighbours, observations, slices
    from aoc_app.analysis.scores import curves, intervals
    from aoc_app.core.settings.data import DataInfo
    from aoc_app.data.copies import find_copies
    from aoc_app.data.dataset import Dataset
    from aoc_app.data.properties import facts_of
    from aoc_app.figures.scores.confusion import confusion
    from aoc_app.inference.logits import logits_of
    from aoc_app.metrics import confusion_matrix, score

    random, names = np.random.default_rng(0), tuple(f"class {c}" for c in range(classes))
    counts = {"train": 7 * images, "val": images}
    labels = {split: np.arange(count) % classes for split, count in counts.items()}
    pixels = {s: random.integers(256, size=(n, 28, 28, 1), dtype="u1") for s, n in counts.items()}
    logits = {s: random.standard_normal((n, classes), "f4") for s, n in counts.items()}
    for split, values in logits.items():
        values[np.arange(len(values)), labels[split]] += 2
    data = Dataset(DataInfo("x", "phantoms", names, 1, 28, "", official=False), labels, pixels.get)
    model, val = build_model("aoc-caps", 1, classes).eval(), (logits["val"], labels["val"])
    logits_of(model, pixels["val"][:2])  # loads the kernel
    embedding = random.standard_normal((images, 16 * classes), "f4") + logits["val"].repeat(16, 1)

    def diagnose() -> object:
        samples = (
            observations.Sample.of(data, s, np.arange(n), logits[s]) for s, n in counts.items()
        )
        return diagnosis.diagnose_class(observations.Observations(names, *samples), 0)

    return {
        "logits": lambda: logits_of(model, pixels["val"]),
        "embedding": lambda: survey.survey_images(model, pixels["val"]).embedding,
        "neighbours": lambda: neighbours.neighbours(embedding, embedding[0], np.arange(images)),
        "PCA": lambda: embedding_map.project_2d(embedding, "PCA"),
        "t-SNE": lambda: embedding_map.project_2d(embedding, "t-SNE"),
        "copies": lambda: find_copies(pixels["train"], pixels["val"]),
        "scores": lambda: score(*val, names, official=False),
        "intervals": lambda: intervals.overall_intervals(intervals.Predictions(*val)),
        "confusion": lambda: confusion(confusion_matrix(*val), names).svg(),
        "curves": lambda: curves.curves(*val, names),
        "slices": lambda: slices.worst_slices(
            intervals.Predictions(*val), facts_of(data, "val"), names
        ),
        "diagnosis": diagnose,
    }


def child(name: str, images: int, classes: int) -> None:
    analysis = analyses(images, classes)[name]
    print(psutil.Process().memory_info().rss, flush=True)
    start = time.perf_counter()
    analysis()
    print(time.perf_counter() - start, flush=True)
    os._exit(0)  # unloading torch would add 100 MB to the peak


def measured(name: str, size: tuple[int, int], cap: float) -> str:
    """Seconds, and the megabytes that it adds to its inputs'."""
    command = [sys.executable, __file__, "--child", json.dumps([name, *size])]
    with psutil.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        peak = before = int(process.stdout.readline())
        while process.poll() is None and peak < cap:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if peak >= cap:
            process.kill()
            return "over the cap"
        return f"{float(process.stdout.readline()):.2f} s, {(peak - before) >> 20} MB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--cap", type=float, default=2.5, help="gigabytes")
    parser.add_argument("--child", type=json.loads, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.child:
        child(*asked.child)
        return
    print(f"| Analysis | {' | '.join(SIZES)} |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as os.environ["AOC_RUNS_DIR"]:
        for name in asked.names:
            cells = [measured(name, size, asked.cap * 1e9) for size in SIZES.values()]
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
