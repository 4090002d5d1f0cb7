"""What a stored dataset's dataset.json holds."""

from dataclasses import dataclass, field
from typing import Literal

from aoc_app.core.settings.data import DataInfo

FORMAT = 3


@dataclass(frozen=True, kw_only=True)
class StoredInfo:
    format_version: int = FORMAT
    info: DataInfo
    origin: str  # the name of what it was read from
    reading: str  # how that was understood
    made_splits: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # a sentence for each file or row
    notices: tuple[str, ...] = ()
    shares: dict[str, float] = field(default_factory=dict)  # of the made splits
    grouped_by: tuple[str, ...] = ()
    metadata: dict[str, Literal["number", "text"]] = field(default_factory=dict)
    masks: int = 0  # images that have one
    crc: dict[str, int] = field(default_factory=dict)  # of each split's pixels, and of the masks
    identity: str = ""  # a hash of the pixels, the table and the masks
    fingerprint: str = ""  # a hash of the source's names and times, to find it again unread
    location: str = ""  # the folder or archive that holds the originals
    base: DataInfo | None = None  # a revision takes its images from this dataset
    stands_for: str = ""  # the checksum of the imported run whose splits it has
    corrected: bool = False  # it took over corrections, so its source gives its latest revision

    @property
    def has_table(self) -> bool:
        """Without one, nothing is known of its images but their labels."""
        return bool(self.identity)
