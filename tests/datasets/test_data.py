import io
import re
import zipfile
from dataclasses import replace

import numpy as np
import pytest
import torch

from aoc_app import UserError, load_dataset
from aoc_app.core.files import npz_bytes
from aoc_app.data.augment import NOISE_PER_IMAGE, augment
from aoc_app.data.catalogue import catalogue
from aoc_app.data.phantoms import render, scenes
from tests.support import tiny_arrays


def test_the_catalogue_has_every_single_label_2d_dataset():
    stems = "path derma oct pneumonia organa organc organs retina breast blood tissue"
    others = {"phantoms", "shapes", "mnist", "fashion-mnist", "svhn", "cifar10", "cifar100"}
    assert set(catalogue()) == others | {f"{stem}mnist" for stem in stems.split()}


def test_phantoms_repeat_and_are_imbalanced(phantoms):
    assert np.array_equal(render("val", 28), phantoms["val"].images)
    assert phantoms.counts("train").tolist() == [1800, 960, 480, 240, 120, 60]


def test_a_phantoms_parts_lie_where_its_truth_says(phantoms):
    truth, images = scenes("val"), phantoms["val"].images[..., 0]
    y, x = ((truth.parts[:, 2, :2].T + 1) * 14).astype(int).clip(0, 27)
    at_the_disc = images[np.arange(len(images)), y, x] / 255
    assert np.corrcoef(at_the_disc, truth.brightness[:, 2])[0, 1] > 0.7


def test_real_files_are_known_by_their_checksums(real_data, tmp_path):
    assert load_dataset("PneumoniaMNIST").info.official
    assert load_dataset("dermamnist")["test"].images.shape == (2005, 28, 28, 3)
    (copy := tmp_path / "renamed.npz").write_bytes((real_data / "breastmnist.npz").read_bytes())
    assert load_dataset(copy).info.class_names == catalogue()["breastmnist"].class_names


def spoiled(**changes):
    arrays = tiny_arrays() | changes
    return npz_bytes({key: value for key, value in arrays.items() if value is not None})


def enormous():
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "|u1", "fortran_order": False, "shape": (10**12, 16, 16)}
    )
    with zipfile.ZipFile(buffer := io.BytesIO(spoiled(train_images=None)), "a") as archive:
        archive.writestr("train_images.npy", header.getvalue())
    return buffer.getvalue()


BAD_FILES = {
    "not a readable .npz": spoiled()[:5000],
    "lacks test_labels": spoiled(test_labels=None),
    "pickled": spoiled(train_labels=np.array([{}] * 96)),
    "96 images but 5 labels": spoiled(train_labels=np.arange(5)),
    "only one class": spoiled(train_labels=np.zeros(96)),
    "whole numbers": spoiled(train_labels=np.arange(96) - 1),
    "(count, height, width)": spoiled(train_images=np.zeros((96, 16, 20, 7), np.uint8)),
    "not finite": spoiled(train_images=np.full((96, 16, 16, 3), np.nan)),
    "not one-hot": spoiled(train_labels=np.ones((96, 3))),
    "differ in image size": spoiled(train_images=np.zeros((96, 20, 20, 3), np.uint8)),
    "holds less data": enormous(),
}


@pytest.mark.parametrize("cause", BAD_FILES)
def test_a_bad_file_is_refused_by_name(cause, tmp_path):
    (path := tmp_path / "mine.npz").write_bytes(BAD_FILES[cause])
    with pytest.raises(UserError, match=rf"mine\.npz.*{re.escape(cause)}"):
        load_dataset(path)


@pytest.mark.parametrize("mirror", [False, True])
def test_left_stays_left_unless_mirroring_is_allowed(phantoms, mirror):
    images = torch.zeros(200, 1, 28, 28)
    images[..., 10:18, 2:8] = 1
    noise = 2 * torch.rand(200, NOISE_PER_IMAGE, generator=torch.Generator().manual_seed(0)) - 1
    changed = augment(images, noise, replace(phantoms.info, mirror=mirror))
    on_the_left = changed[..., :14].sum((1, 2, 3)) > changed[..., 14:].sum((1, 2, 3))
    assert on_the_left.float().mean() == (pytest.approx(0.5, abs=0.1) if mirror else 1)
    torch.testing.assert_close(augment(images, 0 * noise, phantoms.info), images, atol=1e-4, rtol=0)
