"""Small data with a planted answer, and waiting."""

import io
import time
import zipfile

import numpy as np
import pydicom
from PIL import Image


def tiny_arrays(counts=(48, 32, 16), size=16, channels=3):
    """A class is the third of the image that is bright."""
    random, arrays = np.random.default_rng(0), {}
    for split, divisor in [("train", 1), ("val", 3), ("test", 2)]:
        labels = random.permutation(np.repeat(range(len(counts)), np.array(counts) // divisor))
        images = random.integers(0, 90, (len(labels), size, size, channels), np.uint8)
        for image, label in zip(images, labels, strict=True):
            image[:, label * size // 3 : (label + 1) * size // 3] += 120
        arrays[f"{split}_images"] = images if channels == 3 else images[..., 0]
        arrays[f"{split}_labels"] = labels[:, None].astype(np.uint8)
    return arrays


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return result


def encoded(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def photographs():
    """Twenty PNGs of mixed sizes in each of three class folders, some of them grey."""
    arrays, files = tiny_arrays((20, 20, 20), 30), {}
    order = np.argsort(arrays["train_labels"].ravel(), kind="stable")
    for i, pixels in enumerate(arrays["train_images"][order]):
        image = Image.fromarray(pixels).resize((40 + i, 50)).convert("RGB" if i % 4 else "L")
        files[f"{['left', 'middle', 'naïve'][i // 20]}/{i:03}.png"] = encoded(image, "PNG")
    return files


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def zip_of(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def dicom(pixels, kind="MONOCHROME2", **tags):
    file = pydicom.Dataset()
    file.set_pixel_data(pixels, kind, 8 * pixels.itemsize, generate_instance_uid=False)
    file.update(
        {"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, "SOPInstanceUID": "1.2.3"} | tags
    )
    file.save_as(buffer := io.BytesIO(), enforce_file_format=True)
    return buffer.getvalue()
