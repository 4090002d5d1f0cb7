"""Stores the photographs and figures of the lesson's chapters on `region-caps`.

python benchmarks/regions/lesson.py ZIP    needs DermaMNIST; then run benchmarks/lesson.py

ZIP holds HAM10000's masks, as `benchmarks/shipped/audits.py` reads them.
"""

import json
import sys
from pathlib import Path

from aoc_app import load_dataset, load_run
from aoc_app.lesson.skin import measured
from aoc_app.lesson.skin.weights import RUN

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "shipped"))
from audits import lesion_masks

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    dataset, model = load_dataset("dermamnist"), load_run(RUN).model
    val, masks = dataset["val"], lesion_masks(sys.argv[1], dataset, "val")
    validation = measured.Validation(model, val.images, val.labels)
    figures = validation.without_masks() | {
        "gate_on_lesion": validation.gate_on_lesion(masks),
        "dice_by_round": validation.dice_by_round(masks),
        "credit": measured.CREDIT,
        "photographs": measured.choose_photographs(val.images, val.labels),
    }
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: round(float(text), 4))
    text = json.dumps(rounded, indent=1) + "\n"
    measured.STORED.write_text(text, encoding="utf-8")
