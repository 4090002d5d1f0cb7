"""Several seeds, cross-validation and oversampling."""

import numpy as np
import pandas as pd
import pytest

import aoc_app
from aoc_app import UserError, load_dataset
from aoc_app.analysis.failures.diagnosis import observe
from aoc_app.core.settings.recipes import OVERSAMPLING
from aoc_app.data.groups import image_groups
from aoc_app.data.rows import unpack_rows
from aoc_app.inference.splits import split_logits
from aoc_app.runs.creating.request import Request
from aoc_app.runs.trained_on import trained_rows
from aoc_app.training.epochs import Epochs
from aoc_app.training.learner import Learner
from aoc_app.training.process_group import join_process_group
from tests.planted import imported

QUICK = {"variant": "small-cnn", "epochs": 2, "batch_size": 16, "progress": False}


@pytest.fixture
def patients(tmp_path):
    """A dataset with a site for each image, and six images for each patient."""
    run = imported(tmp_path / "a", "none", lambda t: t.assign(patient=np.arange(len(t)) // 6))
    return run.dataset()


@pytest.mark.slow
def test_folds_are_stratified_and_keep_each_patient_together(patients):
    labels, groups = patients.labels["train"], image_groups(patients, "train")
    records = [one.record() for one in Request(patients.info.source, folds=4).series()]
    held_out = [unpack_rows(record.fold.held_out, len(labels)) for record in records]
    assert sorted(np.concatenate(held_out)) == list(range(len(labels)))
    for record, rows in zip(records, held_out, strict=True):
        trained = trained_rows(record, labels)
        assert not set(groups[rows]) & set(groups[trained])
        assert len(trained) + len(rows) == len(labels) and record.skip_test
        assert np.bincount(labels[rows]).tolist() == [30, 30, 30]


@pytest.mark.slow
def test_each_training_image_is_judged_by_the_fold_that_left_it_out(tiny):
    folds, data = aoc_app.train(tiny, folds=2, **QUICK), load_dataset(tiny)
    assert [list(run.metrics()) for run in folds] == [["train", "val"]] * 2
    seen = observe(aoc_app.train(tiny, **QUICK), data)
    assert len(seen.held) == len(data["train"]) + len(data["val"])
    predicted = pd.Series(seen.out_of_fold.margin(0), seen.out_of_fold.places["index"])
    for run in folds:
        rows = unpack_rows(run.record.fold.held_out, len(data["train"]))
        logits = split_logits(run, data, "train")[rows]
        assert predicted[rows].tolist() == pytest.approx(
            logits[:, 0] - logits[:, 1:].max(1), abs=0.05
        )


@pytest.mark.slow
def test_seeds_get_a_folder_each_and_share_a_row(tiny, tiny_run, command, tmp_path):
    flags = "--variant", "small-cnn", "--epochs", 1, "--seed", 4, "--seeds", 3
    assert not command("train", "--dataset", tiny, *flags, "--out", tmp_path / "out").status
    runs = [aoc_app.load_run(tmp_path / "out" / f"seed-{seed}") for seed in (4, 5, 6)]
    assert len({run.weights for run in runs}) == 3
    aucs = [run.metrics()["test"]["auc"] for run in runs]
    table, _ = aoc_app.compare([tiny_run, *runs])
    assert table["runs"].tolist() == [1, 3]
    found = table.loc[1, ["auc", "auc_sd"]].tolist()
    assert found == pytest.approx([np.mean(aucs), np.std(aucs, ddof=1)], abs=1e-6)
    assert len(aoc_app.compare([tiny_run, *runs], apart=True)[0]) == 4


@pytest.mark.slow
def test_an_oversampled_slice_is_drawn_more_often(patients):
    record = Request(patients.info.source, "small-cnn", oversample=("site=B",)).record()
    with join_process_group("cpu") as group:
        epochs, random = Epochs(Learner(record, group), patients, None), np.random.default_rng(0)
    drawn = np.bincount(np.ravel([epochs.order(random) for _ in range(50)]))
    at_b = (patients.metadata("train")["site"] == "B").to_numpy()
    assert drawn[at_b].mean() / drawn[~at_b].mean() == pytest.approx(OVERSAMPLING, rel=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"folds": 1}, "from 2 to 20"),
        ({"folds": 0}, "from 2 to 20"),
        ({"folds": 3, "fold": 4}, "from 1 to 3"),
        ({"fold": 1}, "needs --folds"),
        ({"seeds": 0}, "from 1 to 100"),
        ({"oversample": "ward=3"}, "ward"),
    ],
)
def test_mistakes_are_named(tiny, settings, cause):
    with pytest.raises(UserError, match=cause):
        aoc_app.train(tiny, **QUICK, **settings)
