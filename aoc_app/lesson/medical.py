"""The step on AOC-Caps: a chest X-ray with its support maps, and the audit's figures."""

from typing import Any

import numpy as np

from aoc_app.analysis.audit import audit
from aoc_app.lesson.measured import X_RAY_RUNS
from aoc_app.lesson.networks import RUNS
from aoc_app.runs.run import load_run

PHANTOM_RUNS = ("phantoms/aoc-caps-tuned", "phantoms/aoc-caps-legible")
_ABOUT = {
    "tuned": "Trained as usual",
    "legible": "Also trained to switch absent classes off and to favour places of high contrast",
}


def x_ray(measured: dict[str, Any]) -> dict[str, Any]:
    maps = []
    for recipe, found in measured["maps"].items():
        support = np.array(found["support"])
        caption = (
            f"{_ABOUT[recipe]}. Amber runs from 1 to {support.max():.1f} times the map’s mean."
        )
        amber = ((support - 1) / (support.max() - 1)).clip(0).round(2).tolist()
        kept = {key: found[key] for key in ("start", "step", "classes", "activations")}
        maps.append({"name": recipe, "caption": caption, "amber": amber} | kept)
    return {"pixels": measured["pixels"], "maps": maps}


def support_shares() -> list[dict[str, Any]]:
    """How much of each network's map lies on true parts, and how much would by chance."""

    def row(name: str, run: str) -> dict[str, Any]:
        found = audit(load_run(run)).measures["support_share"]
        return {"name": name, "share": round(found.value, 3), "chance": round(found.chance or 0, 3)}

    phantoms = [row(*pair) for pair in zip(X_RAY_RUNS, PHANTOM_RUNS, strict=True)]
    return [
        {"title": "AOC-Caps, on Phantoms", "rows": phantoms},
        {"title": "The network of steps 1–9, on Shapes", "rows": [row("taught", RUNS["capsules"])]},
    ]
