"""Users' own data, as they really save it."""

import io
import re
import shutil
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from aoc_app import UserError, build_model, load_dataset, load_run
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.formats import npz
from aoc_app.data.groups import shared_groups
from aoc_app.data.stored import store
from aoc_app.layers.parts import MOST_OF_A_PART, PARTS
from aoc_app.models.registry import VARIANTS
from tests.support import photographs, tiny_arrays, write_files, zip_of

PHOTOS = photographs()
ROWS = [(Path(name).name, name.split("/")[0]) for name in PHOTOS]


def content(dataset):
    return dataset.info.checksum, [name.casefold() for name in dataset.info.class_names]


def left_out(dataset):
    return "\n".join(store.describe(Path(dataset.info.source)).left_out)


@pytest.fixture
def clean(tmp_path):
    return load_dataset(write_files(tmp_path / "clean", PHOTOS))


def test_a_folder_of_classes(clean):
    assert clean.info.class_names == ("left", "middle", "naïve")
    assert [clean.counts(split).tolist() for split in SPLITS] == [[14] * 3, [3] * 3, [3] * 3]
    for split in SPLITS:
        brightest = np.add.reduceat(clean[split].images.mean((1, 3)), [0, 9, 19], 1).argmax(1)
        assert brightest.tolist() == clean[split].labels.tolist()
    assert isinstance(clean["train"].images, np.memmap)
    assert load_dataset(Path(clean.info.source).name).info == clean.info


@pytest.mark.slow
def test_a_messy_zip_equals_the_clean_folder_and_lists_what_it_left_out(clean, tmp_path):
    files = {
        f"My photos/{unicodedata.normalize('NFD', name)}": data for name, data in PHOTOS.items()
    }
    files = {
        re.sub(r"left(/\d+1)", r"Left \1", name).replace("3.png", "3.PNG"): d
        for name, d in files.items()
    }
    files = {name.replace("/", "\\") if "middle" in name else name: d for name, d in files.items()}
    files |= {
        "__MACOSX/My photos/._left": b"x",
        "My photos/left/Thumbs.db": b"x",
        ".DS_Store": b"x",
    }
    files |= {"My photos/left/cut.png": PHOTOS["left/000.png"][:200], "My photos/notes.docx": b"x"}
    (path := tmp_path / "messy.zip").write_bytes(zip_of(files))
    found = load_dataset(path)
    assert content(found) == content(clean)
    assert re.findall(r"[\w.]+\.(?:png|docx|db)", left_out(found)) == ["notes.docx", "cut.png"]


@pytest.mark.parametrize(
    "names", [("Training", "VALID", "test_set"), ("train", "train", "Testing")]
)
def test_given_splits_are_kept_and_missing_ones_made(tmp_path, names):
    files = {f"data/{names[int(name[-5]) % 3]}/{name}": data for name, data in PHOTOS.items()}
    found = load_dataset(write_files(tmp_path / "split", files))
    assert len(found["test"]) == 18
    assert len(found["val"]) == (18 if names[1] == "VALID" else 6)


@given(
    st.sampled_from([",", ";", "\t"]),
    st.sampled_from(["\n", "\r\n", "\r\n\r\n"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from([("file", "label"), (" File Name", "CLASS "), ("image_id", "dx")]),
    st.sampled_from(
        ["{file}", "{stem}", "C:\\Users\\me\\photos\\{label}\\{file}", "./{label}/{file}"]
    ),
    st.sampled_from(["", "Study 4\n\n"]),
    st.randoms(),
)
@pytest.mark.slow
def test_a_table_reads_the_same_however_it_was_saved(
    tmp_path_factory, separator, end, encoding, header, form, title, random
):
    folder = tmp_path_factory.getbasetemp() / "table"
    write_files(folder, dict(list(PHOTOS.items())[::5]) if not folder.exists() else {})
    (folder / "labels.csv").unlink(missing_ok=True)
    expected = content(load_dataset(folder))
    rows = [
        (
            form.format(file=file, stem=file[:-4], label=label),
            random.choice([label, f" {label.upper()}", f"{label}\xad"]),
        )
        for file, label in random.sample(ROWS[::5], 12)
    ]
    text = title + end.join(separator.join(row) for row in [header, *rows])
    (folder / "labels.csv").write_bytes(text.encode(encoding))
    assert content(load_dataset(folder / "labels.csv")) == expected


def test_a_stray_full_stop_makes_no_new_class_but_a_sign_does(tmp_path):
    labels = ["A+", "A-", "mel", "mel", "Mel.", "mel ;"]
    lines = [f"{file}\t{labels[i % 6]}" for i, (file, _) in enumerate(ROWS)]
    table = write_files(tmp_path / "photos", PHOTOS) / "labels.tsv"
    table.write_text("\n".join(["file\tlabel", *lines]), encoding="utf-8")
    assert load_dataset(table).info.class_names == ("A+", "A-", "mel")


@pytest.mark.slow
def test_an_excel_table_within_a_zip(clean, tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("Labels")
    for row in [["Study 4"], [], ["Label", "Image"], *([label, file] for file, label in ROWS)]:
        sheet.append(row)
    book.save(table := io.BytesIO())
    files = {f"images/{Path(name).name}": data for name, data in PHOTOS.items()}
    (path := tmp_path / "all.zip").write_bytes(zip_of(files | {"labels.xlsx": table.getvalue()}))
    assert content(load_dataset(path)) == content(clean)


@pytest.mark.slow
def test_ham10000s_table_keeps_each_lesion_together(command, tmp_path):
    files = {
        f"part_{i % 2}/{Path(name).name}": data for i, (name, data) in enumerate(PHOTOS.items())
    }
    lines = [f"HAM_{i // 2},{file[:-4]},{label},histo" for i, (file, label) in enumerate(ROWS)]
    table = "\n".join(["lesion_id,image_id,dx,dx_type", *lines[:-1], "HAM_99,gone,left,histo"])
    folder = write_files(tmp_path / "ham", files | {"metadata.csv": table.encode()})
    columns = ["--file-column", "image_id", "--label-column", "dx", "--group-column", "lesion_id"]
    result = command("import-data", folder / "metadata.csv", *columns)
    assert (
        "line 61: there is no image 'gone'" in result.err
        and "059.png has no labelled row" in result.err
    )
    found = load_dataset(result.out.split()[-1])
    assert [len(shared_groups(found, split)[0]) for split in ("val", "test")] == [0, 0]
    assert "HAM" not in (Path(found.info.source) / "table.csv").read_text(encoding="utf-8")
    assert content(load_dataset(folder)) == content(found)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"t.csv": b"file,label\n000.png,a\n000,b"}, "t.csv, line 3: line 2 says something else"),
        ({"t.csv": b"file,label,split\n000.png,a,train\n001.png,b,"}, "line 3: the split is ''"),
        (
            {"t.csv": b"file,label,class\n000.png,a,b"},
            "both 'label' and 'class' could be the label",
        ),
        ({"t.csv": b"file,label\n000.png,a", "x/000.png": b""}, "line 2: '000.png' could be"),
        ({"t.csv": b"file,label\n000.png,a\n001.png,A"}, "only one class"),
        ({"t.csv": b"file,label\n000.png,a\n001.png,b"}, "too few images"),
        ({"t.csv": b"file,label\nx,a"}, "no labelled image.*no image 'x'"),
        ({"train/a/0.png": b""}, "'left' lies beside 'train'"),
        ({"../outside.png": b""}, "path outside itself"),
        ({"C:\\outside.png": b""}, "path outside itself"),
    ],
)
def test_what_is_ambiguous_or_unsafe_is_refused_and_nothing_is_stored(files, cause, tmp_path):
    (path := tmp_path / "mine.zip").write_bytes(zip_of(PHOTOS | files))
    with pytest.raises(UserError, match=f"(?s)mine.zip.*{cause}"):
        load_dataset(path)
    assert [p for p in tmp_path.rglob("*") if p.is_file()] == [path]


def test_an_archive_that_swells_is_refused_unread(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "bomb.zip", "w") as archive:
        archive.writestr("a/0.png", b"0")
        archive.getinfo("a/0.png").file_size = 1 << 31
    with pytest.raises(UserError, match=r"bomb\.zip.*past the limit"):
        load_dataset(path)


CONVERSIONS = {
    "flat labels": ("labels", np.ravel),
    "one-hot labels": ("labels", lambda labels: np.eye(3)[labels.ravel()]),
    "floats to 1": ("images", lambda images: images / 255),
    "floats to 255": ("images", lambda images: images.astype(np.float32)),
    "16 bits": ("images", lambda images: images.astype(np.uint16) * 257),
    "channels first": ("images", lambda images: np.moveaxis(images, 3, 1).copy()),
    "column order": ("images", lambda images: np.asfortranarray(images / 255)),
}


@pytest.mark.parametrize("way", CONVERSIONS)
def test_an_npz_reads_the_same_however_it_was_saved(tiny, tmp_path, way):
    kind, convert = CONVERSIONS[way]
    arrays = {key: convert(v) if key.endswith(kind) else v for key, v in tiny_arrays().items()}
    np.savez(path := tmp_path / "mine.npz", **arrays)
    found, expected = load_dataset(path), load_dataset(tiny)
    for split in SPLITS:
        assert np.array_equal(found[split].images, expected[split].images)
        assert np.array_equal(found[split].labels, expected[split].labels)


def test_an_npz_without_validation_gives_up_some_training(tmp_path):
    np.savez(
        path := tmp_path / "mine.npz", **{k: v for k, v in tiny_arrays().items() if "val" not in k}
    )
    found = load_dataset(path)
    assert [found.counts(split).tolist() for split in SPLITS] == [
        [41, 27, 14],
        [7, 5, 2],
        [24, 16, 8],
    ]


@pytest.mark.slow
def test_a_large_medmnist_file_is_mapped_from_disk(tmp_path, monkeypatch, command):
    monkeypatch.setattr(npz, "IN_MEMORY", 1000)
    (tmp_path / "data").mkdir()
    np.savez_compressed(
        tmp_path / "data" / "dermamnist_64.npz", **(arrays := tiny_arrays((9, 6, 3), 64))
    )
    found = load_dataset("dermamnist", 64)
    assert isinstance(found["val"].images, np.memmap) and np.array_equal(
        found["val"].images, arrays["val_images"]
    )
    assert found.info.checksum == npz.file_md5(tmp_path / "data" / "dermamnist_64.npz")
    flags = "--dataset", "dermamnist", "--size", 64, "--variant", "small-cnn", "--epochs", 1
    assert command("train", *flags).status == 0
    assert load_run("dermamnist_64/small-cnn-tuned-1").record.data.source == "dermamnist_64"


AOC_FAMILY = [name for name, v in VARIANTS.items() if v.architecture.startswith("aoc_caps")]


@pytest.mark.parametrize("variant", AOC_FAMILY)
@pytest.mark.parametrize("size", [33, 64, 224])
def test_larger_images_come_down_to_a_small_grid_that_spans_them(variant, size):
    trace = build_model(variant, 1, 3, image_size=size).trace(torch.rand(2, 1, size, size))
    grid = next(iter(trace.wiring.values())).below
    assert grid.side <= 16 and size - grid.step <= grid.centres[-1] < size
    assert trace.logits.shape == (2, 3)


@pytest.mark.slow
@pytest.mark.parametrize("variant", [name for name in VARIANTS if name not in AOC_FAMILY])
def test_the_other_models_take_a_large_image_and_centre_their_grid_on_it(variant):
    with torch.no_grad():
        trace = build_model(variant, 1, 3, image_size=224).eval().trace(torch.rand(1, 1, 224, 224))
    assert trace.logits.shape == (1, 3)
    if VARIANTS[variant].has("routing"):
        grid = next(iter(trace.wiring.values())).below
        assert abs(np.mean(grid.centres) - 111.5) < grid.step / 2
        if VARIANTS[variant].has("detector"):  # it keeps every cell, and routes only the peaks
            assert (trace.routing["class"].child_activation > 0).sum() <= len(
                PARTS
            ) * MOST_OF_A_PART
        else:
            assert grid.side <= 20


@pytest.mark.slow
def test_outside_data_is_scored_by_class_name(command, tmp_path):
    folder = write_files(tmp_path / "mine", PHOTOS)
    command(
        "train",
        "--dataset",
        folder,
        "--size",
        16,
        "--epochs",
        15,
        "--batch-size",
        8,
        "--out",
        tmp_path / "run",
    )
    shutil.rmtree(folder)
    assert command("evaluate", tmp_path / "run", "--json").json()["accuracy"] == 1
    outside = {
        name.replace("naïve", "NAÏVE"): d for name, d in PHOTOS.items() if "left" not in name
    }
    flags = "--json", "--keep-leaked", "--dataset", write_files(tmp_path / "out", outside)
    scores = command("evaluate", tmp_path / "run", *flags).json()
    assert scores["confusion"] == [[0, 0, 0], [0, 20, 0], [0, 0, 20]]
    write_files(tmp_path / "out", {"cat/0.png": PHOTOS["left/000.png"]})
    assert (
        "class 'cat', which the run does not know"
        in command("evaluate", tmp_path / "run", "--dataset", tmp_path / "out").err
    )


@pytest.mark.parametrize(
    ("file", "spoil", "cause"),
    [
        ("images.npy", lambda b: b[:300], "damaged"),
        ("dataset.json", lambda b: b'{"format_version": 9}', "Upgrade"),
    ],
)
def test_a_damaged_stored_dataset_is_named_and_the_others_are_listed(
    clean, command, file, spoil, cause
):
    path = shutil.copytree(clean.info.source, store.store_dir() / "copy") / file
    path.write_bytes(spoil(path.read_bytes()))
    result = command("datasets")
    assert file in result.err and cause in result.err
    assert Path(clean.info.source).name in result.out
