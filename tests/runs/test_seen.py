"""No score includes what the model has seen."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy.special import log_softmax
from sklearn.metrics import accuracy_score

import aoc_app
from aoc_app.analysis.audit import audit
from aoc_app.core.errors import UserError
from aoc_app.data.metadata import dermamnist_facts
from aoc_app.data.outside import add_outside
from aoc_app.inference.splits import current_scores, score_split, split_logits
from aoc_app.runs.collection.results import results_of
from aoc_app.runs.collection.sharing import export_run, import_run
from aoc_app.runs.creating.create import create_run
from aoc_app.runs.creating.request import Request
from aoc_app.runs.scored import scored_images
from aoc_app.runs.trained_on import trained_rows
from aoc_app.training.distillation import teacher_logits
from tests.app.test_pages import opened, text_of
from tests.support import dicom, encoded, tiny_arrays, write_files

QUICK = {"epochs": 1, "progress": False, "device": "cpu"}


def pictures(seed, count):
    return np.random.default_rng(seed).integers(0, 256, (count, 16, 16), np.uint8)


def as_jpeg(image):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=90)
    return np.asarray(Image.open(file))


def saved(path, **splits):
    splits = {"train": pictures(1, 24), "val": pictures(2, 8), "test": pictures(3, 12)} | splits
    arrays = {f"{split}_images": images for split, images in splits.items()}
    np.savez(path, **arrays, **{f"{s}_labels": np.arange(len(i)) % 2 for s, i in splits.items()})
    return path


def photographed(folder, rows):
    """`rows` are (split, patient, image), and the classes take turns."""
    folder.mkdir()
    for number, (_, _, image) in enumerate(rows):
        Image.fromarray(image).save(folder / f"{number:03}.png")
    table = [(f"{n:03}.png", "ab"[n % 2], *row[:2]) for n, row in enumerate(rows)]
    pd.DataFrame(table, columns=["file", "label", "split", "patient_id"]).to_csv(
        folder / "labels.csv", index=False
    )
    return aoc_app.load_dataset(folder, 16)


@pytest.fixture
def clinic(tmp_path):
    """The first 6 test images are of patients who have the first 6 training images too."""
    splits = ["train"] * 24 + ["val"] * 8 + ["test"] * 12
    patients = [f"MRN-{n}" for n in [*range(32), *range(6), *range(40, 46)]]
    return photographed(tmp_path / "clinic", [*zip(splits, patients, pictures(0, 44), strict=True)])


def accuracy(run, dataset, split, rows):
    predicted = split_logits(run, dataset, split).argmax(1)
    return accuracy_score(dataset.labels[split][rows], predicted[rows])


@pytest.mark.slow
def test_training_passes_over_the_patients_of_the_test_split(clinic):
    run = aoc_app.train(clinic, "small-cnn", **QUICK)
    assert trained_rows(run.record, clinic.labels["train"]).tolist() == list(range(6, 24))
    assert run.record.format_version == 3
    for scores in (run.metrics()["test"], aoc_app.evaluate(run)):
        assert [scores[key] for key in ("images", "left_out", "passed_over")] == [12, 0, 6]
    thinned = Request(clinic.info.source, thin=("a=0.5",), folds=2).record()
    assert trained_rows(thinned, clinic.labels["train"]).min() >= 6


@pytest.mark.slow
def test_leaked_images_are_scored_only_on_request(clinic, command, tmp_path):
    out, details = tmp_path / "run", tmp_path / "details.csv"
    flags = "--variant", "small-cnn", "--epochs", 1, "--out", out, "--keep-leaked"
    assert "Leaked: 6 of these 12" in command("train", "--dataset", clinic.info.source, *flags).err
    run = aoc_app.load_run(out)
    assert sum(run.record.train_counts) == 24
    unseen = command("evaluate", out, "--json", "--details", details).json()
    assert (unseen["images"], unseen["left_out"], np.sum(unseen["confusion"])) == (6, 6, 6)
    assert unseen["accuracy"] == accuracy(run, clinic, "test", slice(6, 12))
    assert pd.read_csv(details)["index"].tolist() == list(range(6, 12))
    whole = command("evaluate", out, "--json", "--keep-leaked").json()
    assert (whole["images"], whole["leaked"]) == (12, 6)
    assert whole["without_leaked"]["confusion"] == unseen["confusion"]
    assert whole == run.metrics()["test"] == aoc_app.evaluate(run, keep_leaked=True)
    assert "leaked images kept" in results_of([run])["changes"][0]

    # As an earlier version stored it.
    (out / "seen.npz").unlink()
    counts = "split", "images", "left_out", "leaked", "passed_over", "rule", "without_leaked"
    old = {key: value for key, value in whole.items() if key not in counts}
    (out / "metrics.json").write_text(json.dumps({"test": old}))
    assert run.metrics()["test"] == old
    assert current_scores(run, "test")["confusion"] == unseen["confusion"]
    assert results_of([run]).empty
    assert results_of([run], current_scores)["accuracy"][0] == unseen["accuracy"]


@pytest.mark.slow
def test_a_patient_is_known_in_another_dataset(clinic, tmp_path):
    run = aoc_app.train(clinic, "small-cnn", **QUICK)
    splits = ["train"] * 4 + ["val"] * 2 + ["test"] * 6
    patients = [f"MRN-{n}" for n in [*range(50, 56), 10, 11, 0, 60, 61, 62]]
    later = photographed(tmp_path / "later", [*zip(splits, patients, pictures(9, 12), strict=True)])
    assert aoc_app.evaluate(run, later).images.left_out.tolist() == [0, 1]


@pytest.mark.slow
def test_the_column_that_named_a_runs_patients_names_them_in_outside_data(clinic, tmp_path):
    labels = tmp_path / "clinic" / "labels.csv"
    labels.write_text(labels.read_text().replace("patient_id", "kod"))
    run = aoc_app.train(labels.parent, "small-cnn", size=16, group_column="kod", **QUICK)
    files = {
        f"{n}.png": encoded(Image.fromarray(one), "PNG") for n, one in enumerate(pictures(9, 3))
    }
    files["labels.csv"] = b"file,label,kod\n0.png,a,MRN-60\n1.png,b,MRN-10\n2.png,b,MRN-61\n"
    write_files(tmp_path / "later", files)
    assert aoc_app.evaluate(run, tmp_path / "later").images.left_out.tolist() == [1]


@pytest.mark.slow
def test_a_patient_is_known_after_the_run_has_moved_to_another_machine(
    clinic, tmp_path, monkeypatch
):
    archive = io.BytesIO(export_run(aoc_app.train(clinic, "small-cnn", **QUICK)))
    shutil.rmtree(tmp_path / "runs")
    monkeypatch.setenv("AOC_RUNS_DIR", str(tmp_path / "elsewhere"))
    run = import_run(archive)
    aoc_app.load_dataset(tmp_path / "clinic", 16)
    splits = ["train"] * 4 + ["val"] * 2 + ["test"] * 6
    patients = [f"MRN-{n}" for n in [*range(50, 56), 10, 11, 0, 60, 61, 62]]
    later = photographed(tmp_path / "later", [*zip(splits, patients, pictures(9, 12), strict=True)])
    assert aoc_app.evaluate(run, later).images.left_out.tolist() == [0, 1]


@pytest.mark.slow
def test_slices_under_another_window_are_seen_and_a_teacher_keeps_its_own(tmp_path):
    def scans(name, places, window):
        files = {}
        for n, split in places:  # each window shows its own half of a slice
            values = pictures(n, 1)[0].astype(np.uint16) + np.uint16([0] * 8 + [1000] * 8)
            files[f"{split}/{'ab'[n % 2]}/{n}.dcm"] = dicom(values, Modality="CT")
        write_files(tmp_path / name, files)
        return aoc_app.load_dataset(tmp_path / name, 16, window=window)

    places = [*enumerate(["train"] * 8 + ["val"] * 4 + ["test"] * 4)]
    first = aoc_app.train(low := scans("low", places, (128, 256)), "small-cnn", **QUICK)
    moved = scans("moved", [(0, "test"), *places[1:]], (1128, 256))
    record = Request(moved.info.source, "small-cnn", start_from=first.name).record()
    assert record.ancestry.trained_on == {"test": 1}
    high = scans("high", places, (1128, 256))
    student = create_run(Request(high.info.source, "small-cnn", teacher=(first.name,)))
    taught = teacher_logits(student.folder, student.record, high, "cpu")
    assert taught == pytest.approx(log_softmax(split_logits(first, low, "train"), 1), abs=1e-5)


@pytest.mark.slow
def test_a_thinned_student_has_seen_the_whole_published_set_of_its_teacher(
    phantoms, shipped, tmp_path
):
    thin = tuple(f"{name}=0.01" for name in shipped.class_names)
    student = create_run(Request("phantoms", "small-cnn", teacher=(shipped.name,), thin=thin))
    images = np.concatenate([phantoms["train"].images[:6], phantoms["test"].images[:6]])[..., 0]
    copies = aoc_app.load_dataset(
        saved(tmp_path / "copies.npz", train=images, val=images, test=images)
    )
    assert scored_images(student, copies, "test").left_out.tolist() == list(range(6))


def test_an_audit_leaves_out_what_was_seen(tiny_run, tmp_path):
    arrays = tiny_arrays()
    arrays["val_images"][2:] = arrays["train_images"][2 : len(arrays["val_images"])]
    np.savez(mixed := tmp_path / "mixed.npz", **arrays)
    assert audit(tiny_run, tiny_run.dataset(mixed), images=3).images == 2


@pytest.mark.slow
def test_copies_are_left_out_of_outside_data_after_the_runs_own_is_gone(tmp_path):
    run = aoc_app.train(own := saved(tmp_path / "own.npz"), "small-cnn", **QUICK)
    own.unlink()
    shutil.rmtree(tmp_path / "runs" / ".datasets", ignore_errors=True)
    trained = pictures(1, 24)
    copies = np.stack([*trained[:2], *map(as_jpeg, trained[2:4]), trained[4][:, ::-1]])
    mixed = saved(tmp_path / "mixed.npz", test=np.concatenate([copies, pictures(4, 7)]))
    found = aoc_app.evaluate(run, mixed)
    assert (found["images"], found["left_out"]) == (7, 5)
    assert found["accuracy"] == accuracy(run, found.dataset, "test", slice(5, 12))
    with pytest.raises(UserError, match=r"No image is left to score.*--keep-leaked"):
        aoc_app.evaluate(run, saved(tmp_path / "copies.npz", test=copies))
    (run.folder / "seen.npz").unlink()  # as an earlier version stored it
    mixed = shutil.copy(mixed, tmp_path / "again.npz")
    with pytest.raises(UserError, match=r"no telling.*--keep-leaked"):
        aoc_app.evaluate(run, mixed)
    assert aoc_app.evaluate(run, mixed, keep_leaked=True)["images"] == 12


@pytest.mark.slow
def test_what_a_deleted_ancestor_saw_neither_selects_nor_scores(tmp_path):
    seen = np.concatenate([pictures(2, 8)[:3], pictures(3, 12)[:4], pictures(5, 9)])
    other = saved(tmp_path / "other.npz", train=seen, val=pictures(6, 4), test=pictures(7, 4))
    first, own = aoc_app.train(other, "small-cnn", **QUICK), saved(tmp_path / "own.npz")
    other.unlink()
    second = aoc_app.train(own, "small-cnn", start_from=first, **QUICK)
    shutil.rmtree(first.folder)
    third = aoc_app.train(own, "small-cnn", start_from=second, **QUICK)
    shutil.rmtree(second.folder)
    assert [third.metrics()[split]["left_out"] for split in ("val", "test")] == [3, 4]
    assert aoc_app.evaluate(third).images.rows.tolist() == list(range(4, 12))
    logits, labels = split_logits(third, third.dataset(), "val")[3:], np.arange(3, 8) % 2
    losses = np.log(np.exp(logits).sum(1)) - logits[np.arange(5), labels]
    loss = np.mean([losses[labels == c].mean() for c in (0, 1)])
    assert third.history()["val_loss"][0] == pytest.approx(loss, abs=1e-3)
    spoilt = saved(tmp_path / "spoilt.npz", train=pictures(8, 8), test=seen[7:])
    with pytest.raises(UserError, match="No test image would be left"):
        Request(str(spoilt), "small-cnn", start_from=third.name).record()


def test_training_refuses_to_pass_over_a_whole_class(tmp_path):
    data = saved(tmp_path / "own.npz", test=pictures(1, 24)[1::2])
    with pytest.raises(UserError, match=r"No training image of 'class 1' is left.*--keep-leaked"):
        Request(str(data)).record()
    assert Request(str(data), keep_leaked=True).record().train_counts == (12, 12)


def test_imported_predictions_have_seen_their_training_split(clinic):
    right = np.eye(2)[clinic.labels["test"]]
    probabilities = np.concatenate([right[:6], right[6:9], 1 - right[9:]])
    run = aoc_app.import_predictions({"test_probabilities": probabilities}, clinic)
    for scores in (run.metrics()["test"], aoc_app.evaluate(run)):
        assert (scores["accuracy"], scores["left_out"]) == (0.5, 6)
    assert aoc_app.evaluate(run, keep_leaked=True)["accuracy"] == 0.75


@pytest.mark.slow
def test_a_published_set_keeps_its_split_with_the_unleaked_figure_beside_it(real_data):
    data = aoc_app.load_dataset("dermamnist")
    assert Request("dermamnist").record().train_counts == tuple(data.counts("train"))
    run, labels = aoc_app.load_run("dermamnist/aoc-caps-tuned"), data.labels["val"]
    leaked = np.isin(np.arange(1003), scored_images(run, data, "val").leaked)
    assert leaked[dermamnist_facts()["val"]].all() and leaked.mean() < 0.5
    wrong_where_leaked = np.eye(7)[(labels + leaked) % 7]
    found = score_split(run, data, "val", wrong_where_leaked)
    assert (found["images"], found["left_out"], found["leaked"]) == (1003, 0, leaked.sum())
    assert (found["accuracy"], found["without_leaked"]["accuracy"]) == ((~leaked).mean(), 1)


@pytest.mark.slow
def test_the_app_scores_unseen_images_unless_it_is_switched(clinic, tmp_path):
    def images(app):
        return app.table[1].value["Images"].astype(int).sum()

    run = aoc_app.train(clinic, "small-cnn", keep_leaked=True, **QUICK)
    app = opened("metrics", run=run.name, tab="By class")
    assert "Left out: 6 of 12" in text_of(app) and images(app) == 6
    next(one for one in app.toggle if "leaked" in one.label).set_value(True).run()
    assert "Without leaked images" in app.table[0].value.index and images(app) == 12
    splits, again = ["train"] * 4 + ["val"] * 2 + ["test"] * 4, clinic["train"].images[:10, ..., 0]
    outside = photographed(tmp_path / "again", [*zip(splits, range(10), again, strict=True)])
    split = add_outside(run.record.data, outside)
    assert "No image is left" in text_of(opened("metrics", run=run.name, split=split))
    assert not opened("overview", run=run.name, split=split, outcome="wrong").error
