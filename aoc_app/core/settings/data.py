"""What a run remembers of its dataset, and how its files became pixels."""

import math
from dataclasses import dataclass

from aoc_app.core.checks import require
from aoc_app.core.errors import UserError

SPLITS = ("train", "val", "test")
SIZES = range(14, 513)  # below 14 pixels, conv2 has no whole window
MOST_CLASSES = 1000
# The way in which image files are read. Reader 1 windows each CT slice by itself, takes a range
# from its extremes, puts black behind transparency, and misreads some 16-bit TIFFs. It is kept for
# the runs that were trained on what it read.
READER = 2


def check_size(size: int) -> None:
    require(size in SIZES, "The images' side", size, f"{SIZES[0]} to {SIZES[-1]} pixels")


def class_number(text: str, names: tuple[str, ...]) -> int:
    """A class by its name, in any letter case, or else by its number."""
    for keys in ([name.casefold() for name in names], [str(c) for c in range(len(names))]):
        if text.strip().casefold() in keys:
            return keys.index(text.strip().casefold())
    raise UserError(f"There is no class '{text}'. Choose from: {', '.join(names)}.")


def check_window(window: tuple[float, float]) -> None:
    centre, width = window
    usable = math.isfinite(centre) and 1 < width < math.inf
    require(usable, "--window", f"{centre:g},{width:g}", "a centre and a width above 1")


def parse_window(text: str | None) -> tuple[float, float] | None:
    """From CENTRE,WIDTH. None where the text is empty."""
    if not text or not text.strip():
        return None
    try:
        centre, width = map(float, text.replace("\N{MINUS SIGN}", "-").split(","))
    except ValueError:
        raise UserError(
            f"--window must be CENTRE,WIDTH, such as 40,400 or -600,1500, not {text}."
        ) from None
    check_window((centre, width))
    return centre, width


@dataclass(frozen=True)
class Scaling:
    """How a set's files become 8 bits. What is None, each image settles for itself."""

    pixel_range: tuple[float, float] | None = None  # black and white, for 16 bits and floats
    window: tuple[float, float] | None = None  # centre and width in Hounsfield units, for CT
    background: int | None = None  # the grey behind what is transparent
    reader: int = READER


@dataclass(frozen=True)
class DataInfo:
    """What a run remembers of its dataset."""

    name: str
    source: str  # a name in the catalogue, or an absolute path
    class_names: tuple[str, ...]
    channels: int
    size: int
    checksum: str
    official: bool  # built in, or a file with its publisher's checksum
    # Whether a mirror image, and a turn by any angle, keep the label.
    mirror: bool = False
    turn: bool = False
    pixel_range: tuple[float, float] | None = None  # see `Scaling`
    changed_test_labels: int = 0  # test images that revisions have relabelled or excluded
    # The rest of `Scaling`. A record that names no reader was made by the first.
    window: tuple[float, float] | None = None
    background: int | None = None
    reader: int = 1
    excluded_test_images: int | None = None  # of the changed; earlier versions did not count them

    def __post_init__(self) -> None:
        check_size(self.size)
        require(self.channels in (1, 3), "Channels", self.channels, "1 or 3")
        classes = len(self.class_names)
        require(0 < classes <= MOST_CLASSES, "Classes", classes, f"at most {MOST_CLASSES}")
        require(0 < self.reader <= READER, "The image reader", self.reader, f"1 to {READER}")
        require(self.background in (None, *range(256)), "The background", self.background, "a grey")
        if self.window:
            check_window(self.window)

    @property
    def scaling(self) -> Scaling:
        """How a run on this data reads a file. Data that came as arrays met no reader."""
        arrays = self.source == self.name or self.source.lower().endswith(".npz")
        reader = READER if arrays else self.reader
        return Scaling(self.pixel_range, self.window, self.background, reader)

    @property
    def test_changes(self) -> list[str]:
        """What revisions did to the test split, as sentences."""
        changed, excluded = self.changed_test_labels, self.excluded_test_images
        counts = {"Test images relabelled or excluded": changed}
        if excluded is not None:
            counts = {"Test labels changed": changed - excluded, "Test images excluded": excluded}
        return [f"{words}: {count:,}." for words, count in counts.items() if count]
