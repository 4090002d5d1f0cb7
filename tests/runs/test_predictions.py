"""An outside model's predictions become a run, however they were saved."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from aoc_app import UserError, import_predictions, load_dataset, load_run
from aoc_app.analysis.embedding import split_embedding
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.local.revisions import revise
from aoc_app.inference.splits import split_logits
from aoc_app.metrics import softmax
from aoc_app.runs.listing import list_runs
from tests.app.test_pages import opened, text_of, tour
from tests.support import photographs, write_files

NAMES = ["left", "middle", "naïve"]


@pytest.fixture
def data(tmp_path):
    return load_dataset(write_files(tmp_path / "photos", photographs()))


def table_of(data, splits=SPLITS):
    """Shuffled. Right about two times in three."""
    random, parts = np.random.default_rng(0), []
    for split in splits:
        labels = data.labels[split]
        values = softmax(random.normal(size=(len(labels), 3)) + np.eye(3)[labels])
        own = {"split": split, "index": range(len(labels)), "file": data.files(split)}
        parts.append(pd.DataFrame(own | dict(zip(NAMES, values.T, strict=True))))
    return pd.concat(parts).sample(frac=1, random_state=0).reset_index(drop=True)


def of_split(table, split):
    return table[table["split"] == split].sort_values("index")[NAMES].to_numpy()


def numbered(table):
    return table.rename(columns={name: f"p{c}" for c, name in enumerate(NAMES)})


def changed(table, change):
    return table.assign(**{name: change(table[name]) for name in NAMES})


def by_name_only(table):
    names = table["file"].str.extract(r"(\d+)")[0]
    return table[NAMES[::-1]].rename(columns=str.upper).assign(**{"Image ID": names})


def under_a_title(table, path):
    text = table.to_csv(index=False, sep=";", decimal=",")
    path.write_text(f"My model;;\n\n{text}\n;;\n", encoding="cp1252")


def as_matrix(table, path):
    shuffled = {"classes": NAMES[::-1], "probabilities": table[NAMES[::-1]]}
    np.savez(path, files=table["file"].to_numpy(str), **shuffled)


SAVED = {
    "plain.csv": lambda t, path: t.to_csv(path, index=False),
    "numbered.tsv": lambda t, path: numbered(t).drop(columns="file").to_csv(path, sep="\t"),
    "names.csv": lambda t, path: by_name_only(t).to_csv(path, index=False),
    "european.csv": under_a_title,
    "logits.csv": lambda t, path: under_a_title(
        changed(t, lambda p: (np.log(p) + 3).round(3)), path
    ),
    "percent.csv": lambda t, path: changed(t, lambda p: p.map("{:.2%}".format)).to_csv(path),
    "sheet.xlsx": lambda t, path: t.to_excel(path, index=False, startrow=2),
    "rows.npz": as_matrix,
    "splits.npz": lambda t, path: np.savez(
        path, **{f"{s}_logits": np.log(of_split(t, s)) for s in SPLITS}
    ),
}


@pytest.mark.slow
def test_every_way_of_saving_them_gives_the_same_run(data, tmp_path):
    table = table_of(data)
    sources = [table, numbered(table).set_index("file")]
    for name, save in SAVED.items():
        save(table, tmp_path / name)
        sources.append(tmp_path / name)
    for source in sources:
        run = load_run(import_predictions(source, data).name)
        for split in SPLITS:
            found = softmax(split_logits(run, data, split))
            np.testing.assert_allclose(found, of_split(table, split), atol=1e-3, err_msg=run.name)


@pytest.mark.slow
def test_the_commands_score_report_and_move_it(data, command, tmp_path):
    (table := table_of(data, ["val", "test"])).to_csv(file := tmp_path / "forest.csv")
    made = command("import-predictions", file, "--dataset", tmp_path / "photos", "--note", "Trees.")
    name = made.out.split()[-1]
    assert name == "photos/forest"
    scored, labels = command("evaluate", name, "--json"), data.labels["test"]
    expected = metrics.roc_auc_score(labels, of_split(table, "test"), multi_class="ovr")
    assert scored.json()["auc"] == pytest.approx(expected) and "Trees." in scored.err
    assert "for val and test only" in command("evaluate", name, "--split", "train").err
    image = next((tmp_path / "photos").rglob("*.png"))
    assert "needs the model itself" in command("predict", name, image).err
    assert not command("report", name, "--out", report := tmp_path / "r.html").status
    assert "Trees." in report.read_text("utf-8") and "epoch" not in report.read_text("utf-8")
    command("export", name, "--out", tmp_path / "run.zip")
    command("delete", name, "--yes")
    assert not list((tmp_path / "runs").glob("photos/*"))
    command("import-run", tmp_path / "run.zip")
    assert command("evaluate", name, "--json").json() == scored.json()


@pytest.mark.slow
def test_the_predictions_that_evaluate_writes_come_back(tiny, tiny_run, command, tmp_path):
    file = tmp_path / "own.csv"
    scores = command("evaluate", tiny_run.folder, "--json", "--predictions", file).json()
    assert "--split" in command("import-predictions", file, "--dataset", tiny).err
    made = command("import-predictions", file, "--dataset", tiny, "--split", "test", "--json")
    assert made.json()["scores"]["test"]["confusion"] == scores["confusion"]


def with_cell(table, column, value):
    table = table.astype(object)
    table.loc[4, column] = value
    return table


FAULTS = {
    r"missing 1 of the 9 test images: \w+/\d+.png": lambda t: t.drop(
        t.query("split == 'test'").index[0]
    ),
    "line 62 repeats line 2": lambda t: pd.concat([t, t[:1]]),
    "line 6: 'left' is 'inf', which is not a finite": lambda t: with_cell(t, "left", np.inf),
    "line 6: 'middle' is empty": lambda t: with_cell(t, "middle", np.nan),
    "line 6: photos has no image 'x.png'": lambda t: with_cell(t, "file", "x.png"),
    "line 6: the index is '-1'": lambda t: with_cell(t, "index", -1).drop(columns="file"),
    "line 6: the split is 'later'": lambda t: with_cell(t, "split", "later"),
    "line 6: the classes' values add up to": lambda t: with_cell(t, "left", 1),
    "the model's own splits": lambda t: t.assign(split="test"),
    "no column for the class 'left'.*lefty": lambda t: t.rename(columns={"left": "lefty"}),
    "'right' is not a class": lambda t: changed(t, lambda p: p * 0.7).assign(right=0.3),
    "'p3' is not a class": lambda t: numbered(t).assign(p3=0.0),
    "both 'left' and 'p_left'": lambda t: t.assign(p_left=0.0),
    "numbered in another order": lambda t: t.assign(label="left"),
    "no line of headings": lambda t: t[NAMES],
    "no rows": lambda t: t[:0],
}


@pytest.mark.slow
def test_what_is_wrong_is_named_and_no_run_is_left(data):
    for message, spoil in FAULTS.items():
        file = io.BytesIO(spoil(table_of(data)).to_csv(index=False).encode())
        with pytest.raises(UserError, match=message):
            import_predictions(file, data)
    good = np.ones((9, 3))
    for message, arrays in {
        r"val_logits\[0, 0\] is nan": {"val_logits": good * np.nan},
        "missing 1 of the 9 val": {"val_logits": good[1:]},
        "val_embeddings has 8 rows": {"val_logits": good, "val_embeddings": good[1:]},
        "cannot be negative": {"val_probabilities": -good},
        "It has: scores": {"scores": good},
        r"astype\(str\)": {"logits": good, "files": np.array(data.files("val"), object)},
    }.items():
        np.savez(file := io.BytesIO(), **arrays)
        file.name = "a.npz"
        file.seek(0)
        with pytest.raises(UserError, match=message):
            import_predictions(file, data)
    assert all(run.shipped for run in list_runs().runs)


@pytest.mark.slow
def test_zero_probabilities_stay_finite_and_last(data):
    values = np.tile([[0, 1e-30, 1], [0.5, 0.5, 0], [1, 0, 0]], (3, 1))
    logits = split_logits(import_predictions({"val_probabilities": values}, data), data, "val")
    assert np.isfinite(logits).all() and logits[0, 0] < logits[0, 1] < logits[0, 2]


@pytest.mark.slow
def test_they_follow_their_images_into_a_revision(data):
    table = table_of(data).assign(e0=lambda t: t["index"], e1=0.5)
    run, revised = import_predictions(table, data), revise(data, {("test", 0): "exclude"})
    assert np.array_equal(split_logits(run, revised, "test"), split_logits(run, data, "test")[1:])
    assert split_embedding(run, revised, "test")[:, 0].tolist() == list(range(1, 9))
    with pytest.raises(UserError, match="has none for 1 of the 9 test images"):
        split_logits(import_predictions(table_of(revised), revised), data, "test")


@pytest.mark.slow
def test_every_page_works_or_says_what_it_would_need(data):
    rich = import_predictions(table_of(data).assign(e0=range(60), e1=1.5), data)
    bare, said = import_predictions(table_of(data, ["test"]), data), {}
    tour(bare.name, visit=lambda app, page, tab: said.update({(page, tab): text_of(app)}))
    assert "needs the model itself" in said["overview", None] + said["attention", None]
    assert "a model with capsules" in said["routing", None]
    assert "needs embeddings" in said["failures", "Map"]
    assert "predictions for the val split" in said["failures", "Mend"]
    explained = text_of(opened("failures", run=rich.name, tab="Explain"))
    assert "Nearest training images" in explained
    assert opened("failures", run=rich.name, tab="Map").get("plotly_chart")
    moved = opened("metrics", run=bare.name, split="train")
    assert "no predictions for the train split" in text_of(moved)
