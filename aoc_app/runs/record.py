"""run.json: everything needed to rebuild a run's model and to repeat its training."""

from dataclasses import dataclass, field
from pathlib import Path

from aoc_app.core.errors import UserError
from aoc_app.core.files import read_versioned, write_json
from aoc_app.core.settings.data import SPLITS, DataInfo
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.settings.recipes import Recipe
from aoc_app.runs.budget import too_few_steps
from aoc_app.runs.migration import NEWEST_FORMAT, extends_format_2, migrated

RECORD = "run.json"
# The fields of a record that training fills in.
OUTCOME: tuple[str, ...] = ("device", "kernel", "precision", "cuda_graph", "world_size", "versions")
OUTCOME += ("selected_epoch", "finished")


@dataclass(frozen=True)
class Ancestry:
    """What is kept of the runs that a run continues, since they may be deleted."""

    steps: int
    notes: tuple[str, ...] = ()  # on the data that they were trained on
    # How many val and test images of this run they were trained on. None where it is not known.
    trained_on: dict[str, int] | None = field(default_factory=dict)
    digest: str = ""  # of the run that it starts from, which is found by it


@dataclass(frozen=True)
class Teacher:
    name: str
    digest: str
    note: str = ""  # what it saw that its student does not


@dataclass(frozen=True)
class Pretraining:
    """Of a timm model."""

    input_size: int  # the side that images are resized to
    weights: str | None = None  # the name of the file that they came from, if not from the hub
    digest: str = ""  # of that file
    blocks: tuple[int, ...] = ()  # of a transformer, whose tokens are read in place of the last


@dataclass(frozen=True)
class Fold:
    number: int  # from 1
    count: int
    held_out: str  # rows of the training split, packed


@dataclass(frozen=True)
class PassedOver:
    """Training images that share a copy or a patient with validation or test images."""

    count: int
    rows: str  # packed


@dataclass(frozen=True)
class Imported:
    """Of a run that holds an outside model's predictions."""

    splits: tuple[str, ...]
    embedded: tuple[str, ...]  # the splits that have embeddings too
    values: str  # "probabilities" or "logits", as they came
    note: str = ""  # what the model was, in the words of whoever imported it
    columns: tuple[str, ...] = ()  # the heading that each class had in the file
    extra_inputs: tuple[str, ...] = ()  # what the model saw beside the dataset's images
    metadata: tuple[str, ...] = ()  # the dataset's columns among those

    def __post_init__(self) -> None:
        if not self.splits or not set(self.embedded) <= set(self.splits) <= set(SPLITS):
            raise UserError("its predictions are not of train, val or test")


@dataclass(frozen=True)
class Member:
    """A run that another is made from, which holds a copy of its weights."""

    name: str
    notes: tuple[str, ...]  # its history
    record: "Record"


@dataclass(frozen=True)
class Combination:
    members: tuple[Member, ...]
    views: bool = False
    without_regions: tuple[int, ...] = ()
    lender: Member | None = None  # whose regions they are


@dataclass(frozen=True)
class Ensemble:
    """A combination that is no single network. It adds metadata, or its members are predictions,
    or they read images in different ways."""

    members: tuple[Member, ...]
    columns: tuple[str, ...] = ()
    cross_fitted: tuple[str, ...] = ()  # the columns that were fitted on the validation images

    def __post_init__(self) -> None:
        if not self.members:
            raise UserError("it combines no runs")


@dataclass(frozen=True)
class WithoutRegions:
    """Another run's regions, which are painted over in training."""

    regions: tuple[int, ...]
    name: str
    digest: str


@dataclass(frozen=True, kw_only=True)
class Record:
    format_version: int = 1  # follows from the rest
    variant: str
    plugin: str | None = None  # for a message only: nothing is ever imported by this name
    recipe: str
    seed: int
    model: ModelSettings
    training: Recipe
    data: DataInfo
    train_counts: tuple[int, ...]  # after any thinning, and without a fold's held-out images
    fold: Fold | None = None
    passed_over: PassedOver | None = None
    keep_leaked: bool = False  # it was trained, selected and scored on the splits as given
    thinned: dict[str, float] = field(default_factory=dict)  # the share kept, by class name
    started_from: str | None = None
    ancestry: Ancestry | None = None
    teachers: tuple[Teacher, ...] = ()
    pretrained: Pretraining | None = None
    imported: Imported | None = None
    combined: Combination | None = None
    ensemble: Ensemble | None = None
    without_regions: WithoutRegions | None = None
    skip_test: bool = False
    requested_device: str = "auto"
    created: str
    # The rest is the `OUTCOME`.
    device: str | None = None
    kernel: str | None = None
    precision: str | None = None
    cuda_graph: bool = False
    world_size: int = 1
    versions: dict[str, str] = field(default_factory=dict)
    selected_epoch: int | None = None
    finished: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "format_version", self.oldest_format)

    @property
    def oldest_format(self) -> int:
        """That holds it, so that only a version which would misread it asks for an upgrade."""
        if self.passed_over or self.combined or self.ensemble or self.without_regions:
            return 3
        if self.pretrained and self.pretrained.blocks:
            return 3
        if extends_format_2(self.training) or (self.data.reader > 1 and not self.imported):
            return 3
        return 2 if self.fold or self.imported else 1

    @property
    def steps_per_epoch(self) -> int:
        if self.imported or self.combined or self.ensemble:
            return 0
        return self.training.steps_per_epoch(sum(self.train_counts))

    @property
    def budget_warning(self) -> str | None:
        """Only a run from random weights can have too few steps."""
        if self.started_from or self.pretrained:
            return None
        return too_few_steps(self.training, sum(self.train_counts))


def holds_run(folder: Path) -> bool:
    """An empty record, which a full disk may have left, is no run."""
    return (folder / RECORD).is_file() and (folder / RECORD).stat().st_size > 0


def read_record(folder: Path) -> Record:
    return migrated(folder, lambda at: read_versioned(at / RECORD, Record, NEWEST_FORMAT))


def write_record(folder: Path, record: Record) -> None:
    write_json(folder / RECORD, record)
