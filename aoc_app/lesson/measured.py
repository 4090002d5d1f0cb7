"""The figures that the lesson quotes. `benchmarks/lesson.py` stores them in `measured.json`.

They are stored so that the lesson opens at once, and needs no dataset.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logsumexp

from aoc_app.analysis.routing import class_support, grids
from aoc_app.analysis.routing.parsing import TURN_BINS, accuracy_by_turn, parsing_scores
from aoc_app.core.arrays import Pixels
from aoc_app.inference.logits import logits_of, trace_image
from aoc_app.lesson.networks import RUNS
from aoc_app.runs.run import load_run

STORED = Path(__file__).with_name("measured.json")
X_RAY_RUNS = {
    "tuned": "pneumoniamnist/aoc-caps-tuned",
    "legible": "pneumoniamnist/aoc-caps-legible",
}

RARE_RUN, RARE_CLASS = "dermamnist/aoc-caps-tuned", "melanoma"


def stored() -> dict[str, Any]:
    return json.loads(STORED.read_text(encoding="utf-8"))


def measure_shapes() -> dict[str, Any]:
    """On the test split's scenes."""
    models = {role: load_run(name).model for role, name in RUNS.items()}
    by_turn = {role: accuracy_by_turn(models[role], "test") for role in ("cnn", "capsules")}
    turns = (TURN_BINS[1:] + TURN_BINS[:-1]) / 2
    return {role: parsing_scores(model, "test") for role, model in models.items()} | {
        "by_turn": {"turns": turns.tolist()} | by_turn
    }


def measure_x_ray(image: Pixels) -> dict[str, Any]:
    """Each run's answer, and its support map as a multiple of the map's mean."""
    maps = {}
    for recipe, name in X_RAY_RUNS.items():
        run = load_run(name)
        trace = trace_image(run.model, image)
        predicted, grid = int(trace.logits.argmax()), grids(trace)["primary"]
        maps[recipe] = {
            "predicted": run.class_names[predicted],
            "classes": run.class_names,
            "activations": trace.logits.sigmoid().tolist(),
            "start": grid.origin + 0.5 - grid.step / 2,
            "step": grid.step,
            "support": np.nan_to_num(class_support(trace, predicted)).tolist(),
        }
    return {"pixels": image[..., 0].tolist(), "maps": maps}


def measure_rare_class() -> dict[str, list[float]]:
    """The log-odds of the rare class for each validation image, in rising order."""
    run = load_run(RARE_RUN)
    val, rare = run.dataset()["val"], run.class_names.index(RARE_CLASS)
    logits = logits_of(run.model, val.images).astype(float)
    odds = (logits[:, rare] - logsumexp(np.delete(logits, rare, 1), 1)).round(2)
    return {
        "positive": np.sort(odds[val.labels == rare]).tolist(),
        "negative": np.sort(odds[val.labels != rare]).tolist(),
    }
