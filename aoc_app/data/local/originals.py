"""An image at full size, read again from where it was imported."""

from pathlib import Path, PurePosixPath

from PIL import Image

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.dataset import Dataset, content_hash
from aoc_app.data.formats.images import decode_original
from aoc_app.data.local.revisions import base_of
from aoc_app.data.own.files import read_member
from aoc_app.data.stored import store


def original(dataset: Dataset, split: str, index: int) -> Image.Image:
    """Raises a UserError that says why, where it cannot be had."""
    dataset[split].image(index)
    if dataset.outside and split not in SPLITS:
        dataset, split = dataset.outside, "test"
    files, folder = dataset.files(split), store.folder_of(base_of(dataset).info)
    if files is None or folder is None:
        raise UserError(f"No original files are known for {dataset.info.name}.")
    found, path = store.describe(folder), PurePosixPath(files[index])
    if not found.location:
        raise UserError(
            "An upload of DICOM files is not kept, since they hold patients' details. "
            "Import them by their path to see the originals."
        )
    root: Path = folder / found.location  # absolute, unless it is an upload that was kept
    content = read_member(root, path) if root.exists() else None
    if content is None or content_hash(content) != dataset.table(split)["file_hash"].iloc[index]:
        cause = "is no longer in" if content is None else "has changed since it was read from"
        raise UserError(f"{path} {cause} {root}. If the source has moved, import it again.")
    scaling = dataset.info.scaling
    return decode_original(content, path, scaling.reader).scaled(scaling).convert("RGB")
