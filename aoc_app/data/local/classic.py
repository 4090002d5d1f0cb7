"""MNIST, Fashion-MNIST, SVHN and CIFAR, read by torchvision from their publishers' files."""

import hashlib
import shutil
import tempfile
from pathlib import Path

import numpy as np

from aoc_app.core.arrays import Labels, PixelStack
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import DataInfo
from aoc_app.data.catalogue import Entry
from aoc_app.data.dataset import Dataset
from aoc_app.data.formats.npz import file_md5


def _read(entry: Entry, root: Path) -> list[tuple[PixelStack, Labels]]:
    """The published training and test sets. They are unpacked in `root`, since the data folder
    may be read-only."""
    from torchvision import datasets

    loader = getattr(datasets, str(entry.loader))
    if loader is datasets.SVHN:
        for path in entry.downloads:
            shutil.copy(path, root)
        parts = [loader(root, split) for split in ("train", "test")]
        return [(part.data.transpose(0, 2, 3, 1), part.labels) for part in parts]
    into = root / loader.__name__ / "raw" if issubclass(loader, datasets.MNIST) else root
    into.mkdir(parents=True, exist_ok=True)
    for path in entry.downloads:
        datasets.utils.extract_archive(path, into)
    parts = [loader(root, train) for train in (True, False)]
    shape = -1, entry.size, entry.size, entry.channels
    return [(np.asarray(part.data).reshape(shape), np.asarray(part.targets)) for part in parts]


def load_classic(entry: Entry) -> Dataset:
    """A seeded tenth of the training images becomes the validation split."""
    for path, (_, md5) in entry.downloads.items():
        # CIFAR's files are pickles, so only the very files that were published are opened.
        if file_md5(path) != md5:
            raise UserError(
                f"{path} is not the published file: its checksum differs. "
                f"Move it away, and download {entry.title} again."
            )
    with tempfile.TemporaryDirectory() as root:
        (images, labels), test = _read(entry, Path(root))
    order = np.random.RandomState(0).permutation(len(labels))
    val, train = map(np.sort, np.split(order, [len(labels) // 10]))
    parts = {"train": (images[train], labels[train]), "val": (images[val], labels[val])}
    parts["test"] = np.ascontiguousarray(test[0]), test[1]
    checksums = "".join(entry.files.values()).encode()
    info = DataInfo(
        name=entry.name,
        source=entry.name,
        class_names=entry.class_names,
        channels=entry.channels,
        size=entry.size,
        checksum=hashlib.md5(checksums, usedforsecurity=False).hexdigest(),
        official=True,
        mirror=entry.mirror,
    )
    by_split = {split: part[1].astype(np.int64) for split, part in parts.items()}
    return Dataset(info, by_split, lambda split: parts[split][0])
