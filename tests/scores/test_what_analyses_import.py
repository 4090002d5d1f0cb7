"""Analyses take arrays and tables, and those of stored predictions need no torch."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import aoc_app
from tests.planted import imported

ANALYSIS = Path(aoc_app.__file__).parent / "analysis"
STORES = "aoc_app.runs", "aoc_app.data.stored", "aoc_app.inference.splits"
# These hold the functions that take a run, and hand its arrays to the others.
TAKE_A_RUN = {
    "audit",
    "combining",
    "embedding",
    "fitting",
    "survey",
    "failures/background",
    "failures/diagnosis",
    "failures/next_steps",
    "failures/other_runs",
    "failures/slices",
    *(f"failures/trials/{name}" for name in ("bench", "cost", "other_runs", "painting", "probe")),
    "failures/trials/results",
    "regions/lending",
    "regions/misses",
    "regions/shortcuts",
    "regions/summary",
    "rules/saving",
    "scores/compare",
}
SCRIPT = """
import sys
import aoc_app
from aoc_app.cli import app

a, b = sys.argv[1:]
aoc_app.evaluate(a), aoc_app.slices(a), aoc_app.compare([a, b]), aoc_app.diagnose(a)
for line in ["evaluate", a], ["slices", a], ["compare", a, b], ["diagnose", a], ["trials", a]:
    assert not app(line, standalone_mode=False)
assert "torch" not in sys.modules
"""


def _imports(path):
    """Those for type annotations alone are left out."""
    tree = ast.parse(path.read_text(encoding="utf-8"))
    tree.body = [node for node in tree.body if not isinstance(node, ast.If)]
    return [node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]


def test_few_analyses_reach_into_runs_and_stores():
    reaching = {
        path.relative_to(ANALYSIS).with_suffix("").as_posix()
        for path in ANALYSIS.rglob("*.py")
        if any(module.startswith(STORES) for module in _imports(path))
    }
    assert reaching == TAKE_A_RUN


@pytest.mark.slow
def test_stored_predictions_are_judged_without_torch(tmp_path):
    first = imported(tmp_path / "a", "slice")
    logits = {f"{s}_logits": aoc_app.evaluate(first, split=s).logits / 2 for s in ("val", "test")}
    second = aoc_app.import_predictions(logits, first.dataset())
    line = [sys.executable, "-c", SCRIPT, first.folder, second.folder]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
