import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

from aoc_app import load_run
from aoc_app.figures.scores.claims import cost_chart
from aoc_app.reproduce import plan
from aoc_app.reproduce.paper import DATASETS, TABLES, reported
from aoc_app.reproduce.summary import differences, table_rows
from aoc_app.runs.collection.results import COLUMNS, SCORES, measured, results_of
from tests.support import tiny_arrays


def test_every_cell_of_the_papers_tables_is_quoted():
    models = {v for name in ("9", "10", "11", "12") for v in TABLES[name].variants}
    models |= set(TABLES["12"].quoted_only)
    assert all(0 < reported(m, dataset)["accuracy"] < 1 for m in models for dataset in DATASETS)
    assert list(reported("aoc-caps", "dermamnist").values()) == [0.786, 0.485, 0.417, 0.447, 0.89]


@pytest.mark.slow
def test_by_default_it_is_the_papers_full_protocol(command):
    assert command("reproduce", "--estimate").out.startswith("70 of 70 runs are left, for about ")
    missing = command("reproduce")
    assert missing.status == 2 and "PathMNIST is not on this machine" in missing.err


@pytest.mark.slow
def test_it_goes_on_after_an_interruption_and_skips_what_is_done(command, tmp_path):
    (tmp_path / "data").mkdir()
    np.savez(tmp_path / "data" / "dermamnist.npz", **tiny_arrays((12, 9, 6), size=28))
    interrupted = plan.Trial("dermamnist", "aoc-caps-dynamic", "paper", epochs=2).started("cpu")
    (interrupted.folder / "stop").touch()
    words = ["reproduce", "--table=9", "--dataset=dermamnist", "--epochs=2", f"--out={tmp_path}"]
    threads = torch.get_num_threads()
    first = command(*words, "--device=cpu", "--device=cpu")
    assert torch.get_num_threads() == threads
    assert first.status == 0 and "2 of 2 runs are left" in first.err
    scores = load_run(interrupted.folder).metrics()["test"]
    row = pd.read_csv(tmp_path / "results.csv").set_index("variant").loc["aoc-caps-dynamic"]
    assert row[list(SCORES)].tolist() == pytest.approx([scores[name] for name in SCORES])
    assert row.created == interrupted.record.created
    table = (tmp_path / "tables.md").read_text(encoding="utf-8")
    assert "| *aoc-caps-dynamic* | *quoted from the paper* | *0.732* |" in table
    assert f"| aoc-caps-dynamic | measured | {scores['accuracy']:.3f} |" in table
    again = command(*words)
    assert "0 of 2 runs are left" in again.err and again.out == first.out


@pytest.mark.parametrize(
    ("rate", "wanted"), [(600, (10, None, 96)), (122, (2, None, 48)), (8, (2, 15, 16))]
)
def test_a_budget_in_minutes(rate, wanted, monkeypatch):
    monkeypatch.setattr(plan, "images_per_second", lambda request: rate)
    found = plan.fitted(plan.Trial("phantoms", "aoc-caps", "tuned", 0).request, 1)
    assert (found.epochs, found.steps, found.batch_size) == wanted


def test_a_row_counts_the_models_parameters(shipped):
    [count] = results_of([shipped]).parameters
    assert count == sum(p.numel() for p in shipped.model.parameters())


def test_claims_pair_seeds_of_equal_budgets_as_scipy_does():
    ours, theirs = [0.8, 0.75, 0.79], [0.7, 0.72, 0.71]
    runs = [("aoc-caps", 10, seed, value) for seed, value in enumerate(ours)]
    runs += [("capsnet-em", 10, seed, theirs[seed]) for seed in (2, 0, 1)]
    runs += [("aoc-caps", 120, 0, 0.99)]
    alike = {"dataset": "dermamnist", "recipe": "paper", "changes": "", "steps": 730}
    results = pd.DataFrame(runs, columns=["variant", "epochs", "seed", "accuracy"]).assign(**alike)
    results = results.reindex(columns=COLUMNS, fill_value=1)
    [found] = differences(results, "dermamnist", "capsnet-em", "accuracy")
    expected = stats.ttest_rel(ours, theirs).confidence_interval()
    assert (found.seeds, found.low, found.high) == pytest.approx((3, *expected))
    rows = table_rows(TABLES["9"], "dermamnist", {"here": results})
    assert rows.Accuracy.tolist() == ["0.786", "0.780 ± 0.026", "0.990", "0.732", ""]


def test_the_cost_chart_names_the_front_and_only_the_cheapest_of_a_tie():
    runs = measured().head(5)
    runs = runs.assign(
        variant=list("abcde"),
        parameters=[900, 10, 100, 100, 50],
        accuracy=[1.0, 0.5, 1.0, 1.0, 0.4],
    )
    figure = cost_chart({"here": runs, "yours": runs.head(0)}, "parameters", "accuracy")
    assert list(figure.data[0].text) == ["", "b", "c", "", ""]
