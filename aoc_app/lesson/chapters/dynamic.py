"""Dynamic routing against EM: the Shapes network's votes, and the paper's first claim."""

from typing import Any

import pandas as pd

from aoc_app.core.paths import shipped_dir
from aoc_app.data.catalogue import find_entry
from aoc_app.lesson.chapters import routing
from aoc_app.lesson.chapters.routing import shown
from aoc_app.lesson.measured import stored
from aoc_app.reproduce.paper import reported

__all__ = ["data", "figures", "shown"]

VARIANTS = {"em": "aoc-caps", "dynamic": "aoc-caps-dynamic"}
EPOCHS = 10
_DATASETS = ("derma", "oct", "organa", "organc", "organs", "path", "pneumonia")


def _quoted(dataset: str) -> dict[str, Any]:
    rows = {kind: reported(variant, dataset) or {} for kind, variant in VARIANTS.items()}
    return {"name": find_entry(dataset).title} | {k: row["accuracy"] for k, row in rows.items()}


def rerun(column: str) -> pd.DataFrame:
    """By seed and routing, on DermaMNIST under the paper's recipe."""
    runs = pd.read_csv(shipped_dir() / "measured.csv", encoding="utf-8")
    alike = (runs.dataset == "dermamnist") & (runs.recipe == "paper") & (runs.epochs == EPOCHS)
    runs = runs[alike & runs.changes.isna()].set_index("seed").sort_index()
    return pd.DataFrame({k: runs[runs.variant == v][column] for k, v in VARIANTS.items()})


def data() -> dict[str, Any]:
    seeds = rerun("accuracy").to_dict("index")
    claim = {
        "quoted": [_quoted(f"{name}mnist") for name in _DATASETS],
        "seeds": [{"name": f"seed {seed}"} | row for seed, row in seeds.items()],
        "epochs": EPOCHS,
    }
    return routing.data() | {"claim": claim}


def figures() -> dict[str, Any]:
    accuracy, size = rerun("accuracy").mean(), rerun("parameters").mean()
    return {
        "scrambled": stored()["false_objects"],
        "epochs": EPOCHS,
        "lead": 100 * (accuracy["dynamic"] - accuracy["em"]),
        "size": size["dynamic"] / size["em"],
    }
