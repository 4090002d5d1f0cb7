"""`predict` on folders and zips, and the images that it calls unfamiliar."""

import csv
import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.special import softmax

import aoc_app
from aoc_app import UserError
from aoc_app.data.dataset import Dataset
from aoc_app.inference.familiar import familiar_in, familiar_to
from aoc_app.inference.splits import split_logits
from aoc_app.rules import ScreeningRule, SetRule
from aoc_app.runs.collection.sharing import export_run, import_run
from aoc_app.runs.run import FAMILIAR, Run
from aoc_app.runs.saved_rules import save_rule
from tests.support import dicom, encoded, write_files, zip_of

RANDOM = np.random.default_rng(0)
BEIGE = np.full((28, 28, 3), (232, 208, 188), np.uint8)
MADE_UP = np.stack(
    [
        BEIGE,
        np.zeros_like(BEIGE),
        (BEIGE + RANDOM.normal(0, 3, BEIGE.shape)).astype(np.uint8),
        BEIGE - 3 * np.arange(28, dtype=np.uint8)[:, None],
        RANDOM.integers(0, 256, BEIGE.shape, np.uint8),
    ]
)


def png(pixels):
    return encoded(Image.fromarray(pixels.squeeze()), "PNG")


@pytest.fixture(scope="module")
def messy(phantoms):
    images = phantoms["test"].images
    files = {f"day 1/{i:02}.png": png(images[i]) for i in range(39)}
    return files | {
        "day 2/deep/IM0001": dicom(images[39, ..., 0]),
        "day 2/=blank.PNG": png(BEIGE),
        "day 2/cut.png": files["day 1/00.png"][:60],
        "__MACOSX/day 1/._00.png": b"a resource fork",
        ".DS_Store": b"\0",
        "README": b"Slides of March",
        "labels.csv": b"file,label\n",
    }


@pytest.mark.slow
def test_a_folder_and_its_zip_get_the_models_answers(shipped, phantoms, messy, tmp_path, command):
    write_files(tmp_path / "slides", messy)
    (tmp_path / "slides.zip").write_bytes(zip_of(messy))
    done = command("predict", shipped.name, tmp_path / "slides", "--json")
    answers, zipped = done.json(), aoc_app.predict(shipped, tmp_path / "slides.zip")
    assert [one["file"] for one in answers[38:]] == [
        str(tmp_path / "slides" / name)
        for name in ("day 1/38.png", "day 2/=blank.PNG", "day 2/deep/IM0001")
    ]
    assert [one | {"file": ""} for one in answers] == [one | {"file": ""} for one in zipped]
    logits = split_logits(shipped, phantoms, "test")[:40]
    found = np.array([one["probabilities"] for one in answers[:39]])
    assert found == pytest.approx(softmax(logits[:39], 1), abs=1e-4)
    assert answers[40]["predicted"] == logits[39].argmax()
    assert answers[39]["unfamiliar"] is True and len(zipped.familiar) >= 38
    assert "cut.png cannot be read" in done.err and len(zipped.unread) == 1
    assert "README" in done.err and "labels.csv" in done.err and "MACOSX" not in done.err
    kept = np.array([not one["unfamiliar"] for one in answers[:39] + answers[40:]])
    assert list(zipped.counts().values()) == np.bincount(logits.argmax(1)[kept], None, 6).tolist()


@pytest.mark.slow
def test_the_csv_and_the_counts(shipped, messy, tmp_path, command, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_files(tmp_path, {"=a.png": messy["day 1/00.png"], "b.png": png(BEIGE)})
    done = command("predict", shipped.name, ".", "--out", "answers.csv")
    with open("answers.csv", encoding="utf-8") as file:
        real, blank = csv.DictReader(file)
    assert (real["file"], real["unfamiliar"], blank["unfamiliar"]) == ("'=a.png", "False", "True")
    assert float(real[f"p_{real['class']}"]) == float(real["probability"])
    counts = {
        line.rsplit(None, 2)[0].strip(): line.split()[-2] for line in done.out.splitlines()[3:9]
    }
    assert counts == {name: str(int(name == real["class"])) for name in shipped.class_names}
    assert "unfamiliar: 1 of 2" in done.out
    assert command("predict", shipped.name, "b.png").out.split()[-3:] == [
        "b.png",
        "unfamiliar",
        "-",
    ]


@pytest.mark.slow
def test_rules_add_their_answers(shipped, messy, tmp_path, command):
    (file := tmp_path / "a.png").write_bytes(messy["day 1/00.png"])
    (plain,) = aoc_app.predict(shipped, file)
    save_rule(
        shipped, "yes", ScreeningRule(classes=6, positive=(plain["predicted"],), threshold=-9)
    )
    save_rule(shipped, "all", SetRule(coverage=0.9, thresholds=(None,) * 6))
    assert aoc_app.predict(shipped, [file], rule="yes") == [plain | {"positive": True}]
    sets = aoc_app.predict(shipped, file, rule="all")
    assert sets[0]["set"][0] == plain["class"] and len(sets[0]["set"]) == 6
    assert sets.table()["set"][0] in command("predict", shipped.name, file, "--rule", "all").out


def test_what_cannot_be_answered_is_refused(shipped, tmp_path):
    write_files(tmp_path, {"only/notes.txt": b"x", "bad.png": b"x", "bad.zip": b"x"})
    for given, options, cause in [
        (tmp_path / "only", {}, r"no image .*notes\.txt"),
        (tmp_path / "bad.png", {}, r"bad\.png is not a"),
        (tmp_path / "bad.zip", {}, "not a readable zip"),
        (tmp_path / "gone", {}, "gone"),
        (BEIGE, {}, "Give the paths"),
        (tmp_path / "only", {"out": "a.xlsx"}, r"a\.csv"),
    ]:
        with pytest.raises(UserError, match=cause):
            aoc_app.predict(shipped, given, **options)


@pytest.mark.slow
@pytest.mark.parametrize("images", [60, None])
def test_made_up_pictures_are_unfamiliar_and_held_out_ones_seldom(phantoms, images):
    few = Dataset(
        replace(phantoms.info, checksum=f"the first {images}"),
        {split: labels[:images] for split, labels in phantoms.labels.items()},
        lambda split: phantoms[split].images[:images],
    )
    familiar, test = familiar_in(few), phantoms["test"].images
    assert familiar.unfamiliar(MADE_UP[..., :1]).all() and familiar.unfamiliar(255 - test).all()
    assert familiar.unfamiliar(test).mean() < 0.03


@pytest.mark.slow
def test_a_run_knows_its_images_without_its_data(tiny_run, tmp_path):
    (tmp_path / "run.zip").write_bytes(export_run(tiny_run))
    folder = import_run(tmp_path / "run.zip").folder
    gone = replace(tiny_run.record.data, source=str(tmp_path / "gone"), name="gone")
    run = Run(folder, replace(tiny_run.record, data=gone))
    images = np.concatenate([MADE_UP[:, :16, :16], tiny_run.dataset()["test"].images[:3]])
    assert familiar_to(run).unfamiliar(images).tolist() == [True] * 5 + [False] * 3
    # As an earlier release stored it.
    shutil.copy(folder / "history.csv", folder / FAMILIAR)
    run = Run(folder, replace(run.record, data=replace(gone, checksum="other")))
    write_files(tmp_path / "new", {"a.png": png(BEIGE), "b.png": png(images[-1])})
    answers = aoc_app.predict(run, tmp_path / "new")
    assert [one["unfamiliar"] for one in answers] == [True, False]
    assert "Only a blank picture" in answers.notes[0]


@pytest.mark.slow
def test_the_shipped_runs_know_their_images_without_a_download(real_data, tmp_path, monkeypatch):
    skin, chest = (aoc_app.load_dataset(n)["test"].images for n in ("dermamnist", "pneumoniamnist"))
    monkeypatch.setenv("AOC_DATA_DIR", str(tmp_path))
    for name, own, strange in [
        ("dermamnist", skin, np.concatenate([MADE_UP, chest.repeat(3, -1)])),
        ("pneumoniamnist", chest, np.concatenate([MADE_UP, skin])[..., 1:2]),
    ]:
        familiar = familiar_to(aoc_app.load_run(f"{name}/region-caps-tuned"))
        found = familiar.unfamiliar(strange)
        assert found[:5].all() and found.mean() > 0.98 and familiar.unfamiliar(own).mean() < 0.02


@pytest.mark.slow
def test_a_run_with_columns_takes_them_from_a_table_or_a_flag(real_data, tmp_path, command):
    run = aoc_app.combine("dermamnist/aoc-caps-tuned", column=["age", "sex"])
    data, folder = run.dataset(), tmp_path / "new"
    write_files(folder, {f"day 1/{i}.png": png(data["test"].images[i]) for i in range(4)})
    facts = data.metadata("test")[["age", "sex"]][:4].rename(columns=str.upper)
    facts.assign(Image=[f"{i}.PNG" for i in range(4)])[::-1].to_csv(
        table := tmp_path / "facts.csv", sep=";", decimal=",", index=False
    )
    answers = command("predict", run.name, folder, "--metadata", table, "--json").json()
    expected = softmax(split_logits(run, data, "test")[:4], 1)
    assert np.array([one["probabilities"] for one in answers]) == pytest.approx(expected, abs=1e-3)
    first, value = folder / "day 1" / "0.png", facts.iloc[0].to_dict()
    (alone,) = aoc_app.predict(run, first, value=value)
    assert alone["probabilities"] == pytest.approx(expected[0], abs=1e-3)
    done = command("predict", run.name, first, "--value", "age=61")
    assert done.status == 2 and "sex" in done.err and "--metadata" in done.err
    with pytest.raises(UserError, match="names none of these"):
        aoc_app.predict(run, shutil.copy(first, tmp_path / "other.png"), metadata=table)


@pytest.mark.slow
def test_an_image_that_was_enlarged_and_saved_as_jpeg_stays_familiar(shipped, phantoms, tmp_path):
    images = phantoms["train"].images
    for i, image in enumerate([images[phantoms["train"].labels == 0][0], *images[:39]]):
        Image.fromarray(image[..., 0]).resize((112, 112)).save(tmp_path / f"{i:02}.jpg")
    found = [one["unfamiliar"] for one in aoc_app.predict(shipped, list(tmp_path.glob("*.jpg")))]
    assert sum(found) <= 1
