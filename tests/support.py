"""Small data with a planted answer, and waiting."""

import time

import numpy as np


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
