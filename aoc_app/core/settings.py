"""The training config: what can be chosen about data, a model and its training, and the recipes.

The command's flags, Python's keywords, the Train form and the record follow from `TrainConfig`."""

import math
import shlex
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self, TypeVar

from aoc_app.core.devices import ALL_GPUS
from aoc_app.core.errors import UserError

T = TypeVar("T")
SPLITS = ("train", "val", "test")
SIZES = range(14, 513)  # below 14 pixels, conv2 has no whole window
MOST_CLASSES, MOST_SEEDS, MOST_FOLDS = 1000, 100, 20
# The way in which image files are read. Reader 1 windows each CT slice by itself, takes a range
# from its extremes, puts black behind transparency, and misreads some 16-bit TIFFs. It is kept for
# the runs that were trained on what it read.
READER = 2
REMEDIES = {
    "none": "Predictions follow the classes' frequencies.",
    "logit-adjustment": "The log of each class's frequency is added to its logit in training.",
    "class-weights": "Each image's loss is divided by the frequency of its class.",
    "balanced-sampling": "Batches draw every class equally often.",
    "focal-loss": "Images that are already right count for less (gamma = 2).",
    "class-layer": "Only the class layer of a finished run is retrained, on balanced batches.",
}


def _require(holds: bool, name: str, value: object, rule: str) -> None:
    if not holds:
        raise UserError(f"{name} must be {rule}, not {value}.")


def check_size(size: int) -> None:
    _require(size in SIZES, "The images' side", size, f"{SIZES[0]} to {SIZES[-1]} pixels")


def class_number(text: str, names: tuple[str, ...]) -> int:
    """A class by its name, in any letter case, or else by its number."""
    for keys in ([name.casefold() for name in names], [str(c) for c in range(len(names))]):
        if text.strip().casefold() in keys:
            return keys.index(text.strip().casefold())
    raise UserError(f"There is no class '{text}'. Choose from: {', '.join(names)}.")


def check_window(window: tuple[float, float]) -> None:
    centre, width = window
    usable = math.isfinite(centre) and 1 < width < math.inf
    _require(usable, "--window", f"{centre:g},{width:g}", "a centre and a width above 1")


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
        _require(self.channels in (1, 3), "Channels", self.channels, "1 or 3")
        classes = len(self.class_names)
        _require(0 < classes <= MOST_CLASSES, "Classes", classes, f"at most {MOST_CLASSES}")
        _require(0 < self.reader <= READER, "The image reader", self.reader, f"1 to {READER}")
        _require(
            self.background in (None, *range(256)), "The background", self.background, "a grey"
        )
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


@dataclass(frozen=True)
class ModelSettings:
    iterations: int = 2
    alpha: float = 0.5  # the high branch's share of the channels
    cbam_kernel: int = 3

    def __post_init__(self) -> None:
        in_range = isinstance(self.iterations, Integral) and self.iterations in range(1, 21)
        _require(in_range, "Routing iterations", self.iterations, "a whole number from 1 to 20")
        share = isinstance(self.alpha, Real) and 0 < float(self.alpha) < 1
        _require(share, "Alpha", self.alpha, "between 0 and 1")
        odd = isinstance(self.cbam_kernel, Integral) and self.cbam_kernel in range(1, 32, 2)
        _require(odd, "CBAM's kernel", self.cbam_kernel, "an odd number from 1 to 31")


@dataclass(frozen=True)
class Recipe:
    """How to train. A run stores every field, so a later change here does not alter it."""

    epochs: int
    learning_rate: float
    batch_size: int = 96
    # "capsule" is the spread loss under EM routing, and the margin loss under dynamic routing.
    loss: Literal["capsule", "cross-entropy"] = "cross-entropy"
    weight_decay: float = 0.0
    one_cycle: bool = False
    augment: bool = False
    remedy: str = "none"
    # The kept weights are a moving average over this share of the run. 0 keeps them as they are.
    averaging: float = 0.0
    # SGD has a momentum of 0.9. Muon takes the hidden layers' matrices, and AdamW the rest.
    optimizer: Literal["adamw", "adam", "sgd", "muon"] = "adamw"
    halving: int | None = None  # the rate is halved after every so many epochs
    steps: int | None = None  # cuts each epoch short, for a model too slow for whole ones
    legible: bool = False  # adds the terms of `training.legible` to the loss
    prior_correction: float = 1.0  # how much of the log prior `logit-adjustment` adds
    jitter: float = 1.0  # how far augmentation zooms, shifts and recolours, against the usual
    oversample: tuple[str, ...] = ()  # conditions on images that are drawn more often
    frozen: bool = False  # only the class layer learns, on features that are computed once
    linear_decay: bool = False  # the cycle falls along a line, and not a cosine
    rare_draws: float = 0.0  # see `class_draws`
    prior_free_validation: bool = False  # see `Objective.validation`
    # A new field goes here, last, with the default that runs without it were trained with.

    def __post_init__(self) -> None:
        _require(self.epochs >= 1, "Epochs", self.epochs, "1 or more")
        _require(self.steps is None or self.steps >= 1, "Steps", self.steps, "1 or more")
        _require(self.batch_size >= 2, "The batch size", self.batch_size, "2 or more")
        usable = 0 < self.learning_rate < math.inf
        _require(usable, "The learning rate", self.learning_rate, "above 0")
        correction = self.prior_correction
        _require(0 <= correction <= 2, "The prior correction", correction, "from 0 to 2")
        _require(0 <= self.jitter <= 2, "The jitter", self.jitter, "from 0 to 2")
        _require(
            self.remedy in REMEDIES, "The remedy", self.remedy, f"one of {', '.join(REMEDIES)}"
        )

    def class_draws(self, counts: tuple[int, ...]) -> list[float]:
        """How often an image of each class is drawn, against one of the largest class."""
        # The other remedies, and `legible`'s presence loss, weigh the classes in their own ways.
        applies = self.remedy in ("none", "logit-adjustment") and not self.legible
        power = self.rare_draws if applies else 0.0
        return [(max(counts) / count) ** power if count else 1.0 for count in counts]

    def steps_per_epoch(self, images: int) -> int:
        whole = max(images // self.batch_size, 1)
        return min(whole, self.steps or whole)


OVERSAMPLING = 4  # times as often as another image
_TUNED = Recipe(30, 4e-3, weight_decay=0.05, one_cycle=True, augment=True, averaging=0.04)
RECIPES = {
    "tuned": _TUNED,
    "balanced": replace(_TUNED, remedy="logit-adjustment"),
    "legible": replace(_TUNED, legible=True),
    "paper": Recipe(120, 3e-3, loss="capsule"),
    "linear": Recipe(40, 3e-3, weight_decay=0.5, one_cycle=True, frozen=True),
}
# What each optimiser changes in `tuned` and the recipes built on it.
OPTIMIZERS: dict[str, dict[str, Any]] = {
    "muon": {
        "optimizer": "muon",
        "epochs": 25,
        "batch_size": 48,
        "jitter": 0.8,
        "weight_decay": 0.2,
        "linear_decay": True,
        "rare_draws": 0.5,
        "prior_free_validation": True,
    },
    "adamw": {},
}
RECIPE_SUMMARIES = {
    "tuned": "Cross-entropy, a one-cycle schedule and augmentation.",
    "balanced": "As tuned, with logits adjusted by class frequency to help rare classes.",
    "legible": "As tuned, and absent classes and flat regions are trained to be inactive.",
    "paper": "The paper's settings for this model, with no augmentation.",
    "linear": "The backbone is frozen, and a linear head learns from features computed once.",
}


class Flag(NamedTuple):
    help: str
    label: str = ""  # gives it a field in the Train form
    limits: tuple[float, ...] = ()  # a number's lowest, highest and step in that field
    metavar: str | None = None


def flag(help: str, label: str = "", *limits: float, default: Any = None, **more: Any) -> Any:
    return field(default=default, metadata={"flag": Flag(help, label, limits, **more)})


def option(name: str) -> str:
    """A flag's name on the command line."""
    return f"--{name.replace('_', '-')}"


_COLUMN = "This column's heading in a table."
_SHARE = "This split's share, if it is made here. Default: 0.15."


@dataclass(frozen=True, kw_only=True)
class DataFlags:
    """How users' own data is read."""

    size: int | None = flag("The images' side in pixels. Default: 28, or an .npz file's.")
    images: Path | None = flag("The images' folder, if it is not beside the table.")
    file_column: str | None = flag(_COLUMN)
    label_column: str | None = flag(_COLUMN)
    split_column: str | None = flag(_COLUMN)
    group_column: str | None = flag(_COLUMN)
    metadata: Path | None = flag("A table of further facts about each file.")
    masks: Path | None = flag("A folder or archive of the images' masks.")
    val_share: float | None = flag(_SHARE)
    test_share: float | None = flag(_SHARE)
    finding: str | None = flag(
        "Where a label lists several findings: this one against the rest.", metavar="NAME"
    )
    window: str | None = flag(
        "One window for all CT or 16-bit images, such as 40,400.", metavar="CENTRE,WIDTH"
    )

    def reading_options(self) -> dict[str, Any]:
        """The keywords of the importer's `Options`."""
        given = {
            f.name: v for f in fields(DataFlags) if (v := vars(self)[f.name]) not in (None, "")
        }
        options: dict[str, Any] = {"columns": {}, "shares": {}}
        for name, value in given.items():
            role, _, kind = name.partition("_")
            if f"{kind}s" in options:
                options[f"{kind}s"][role] = value
            elif name in ("images", "metadata", "masks"):
                options[name] = Path(value).expanduser()
            else:
                options[name] = parse_window(value) if name == "window" else value
        return options


# A run that is scored brings its own size and window, and nothing is split for it.
SCORING_FLAGS = ("images", *(f"{role}_column" for role in ("file", "label", "split", "group")))
SCORING_FLAGS += ("metadata", "finding")


@dataclass(frozen=True)
class TrainConfig(DataFlags):
    """A flag that is set overrides the field of its name in `Recipe`, `ModelSettings` or
    `DataInfo`, which a run records."""

    dataset: str = flag("A name from `datasets`, or a path.", default="")
    variant: str = flag("From `variants`, or timm:NAME. Default: aoc-caps.", default="aoc-caps")
    recipe: str = flag("tuned (default), balanced, legible, linear or paper.", default="tuned")
    device: str = flag("auto (the default), cpu, cuda, cuda:N or mps.", default="auto")
    seed: int = flag("Default: 0.", "Seed", 0, 2**32 - 1, 1, default=0)
    epochs: int | None = flag(
        "Default: the recipe's, or more for few images.", "Epochs", 1, 10**6, 1
    )
    steps: int | None = flag("Cut each epoch short at this many steps.")
    optimizer: str | None = flag("muon or adamw, each with its settings. Default: the variant's.")
    learning_rate: float | None = flag("Default: the recipe's.", "Learning rate", 1e-9, 10.0, 1e-3)
    batch_size: int | None = flag(
        "Over all processes. Default: automatic.", "Batch size", 2, 10**5, 1
    )
    iterations: int | None = flag(
        "Of routing. Default: the variant's.", "Routing iterations", 1, 20, 1
    )
    alpha: float | None = flag(
        "The high branch's share. Default: 0.5.", "α, the high share", 0.01, 0.99, 0.125
    )
    cbam_kernel: int | None = flag(
        "The spatial gate's width. Default: 3.", "CBAM's kernel", 1, 31, 2
    )
    mirror: bool | None = flag(
        "Whether mirror images keep the label.", "A mirror image keeps its label"
    )
    turn: bool | None = flag(
        "Whether any rotation keeps the label.", "Any rotation keeps the label"
    )
    remedy: str | None = flag(f"For rare classes: {', '.join(REMEDIES)}.")
    prior_correction: float | None = flag(
        "Of logit adjustment. Default: 1.", "Prior correction", 0.0, 2.0, 0.25
    )
    jitter: float | None = flag(
        "Scales zoom, shift and colour. Default: the recipe's.",
        "Zoom, shift and colour jitter",
        0.0,
        2.0,
        0.25,
    )
    start_from: str | None = flag("Begin with this run's weights.")
    teacher: tuple[str, ...] = flag("Distil this run. Repeat to average.", default=())
    input_size: int | None = flag("For a timm model. Default: its own.")
    last_block: bool = flag(
        "Give a `linear` head only a transformer's last patch tokens.", default=False
    )
    weights: str | None = flag("A timm model's file. Default: the hub's.")
    thin: tuple[str, ...] = flag("CLASS=SHARE: train on part of a class.", default=())
    oversample: tuple[str, ...] = flag(
        "COLUMN=VALUE or COLUMN=LOW..HIGH: draw these more often.", default=()
    )
    without_region: tuple[int, ...] = flag(
        "Learn with this region painted over.", default=(), metavar="N"
    )
    regions_from: str | None = flag("The region run whose regions those are.", metavar="RUN")
    skip_test: bool = flag("Leave the test split alone.", default=False)
    keep_leaked: bool = flag(
        "Train and score on the splits as given, with the copies and patients that they share.",
        "Keep leaked images",
        default=False,
    )
    seeds: int = flag(
        "Train so many runs, from --seed upward.",
        "Seeds, a run for each",
        1,
        MOST_SEEDS,
        1,
        default=1,
    )
    folds: int | None = flag(
        "Cross-validate within the training split.", "Folds (1 is none)", 1, MOST_FOLDS, 1
    )
    fold: int | None = flag("Train only this one of the folds, from 1.")

    def override(self, defaults: T) -> T:
        """A recipe or other settings, with the flags that are set in place of their fields."""
        given = {name: v for name in vars(defaults) if (v := vars(self).get(name)) is not None}
        return replace(defaults, **given)  # type: ignore[type-var]

    def as_read(self) -> Self:
        """Without the data flags, for data that has been read by them."""
        return replace(self, **vars(DataFlags()))

    def series(self) -> list[Self]:
        """One for each seed and fold. Each makes one run."""
        _require(1 <= self.seeds <= MOST_SEEDS, "--seeds", self.seeds, f"from 1 to {MOST_SEEDS}")
        all_folds = self.folds and self.fold is None
        numbers = range(1, (self.folds or 0) + 1) if all_folds else [self.fold]
        seeds = range(self.seed, self.seed + self.seeds)
        return [replace(self, seed=s, seeds=1, fold=k) for s in seeds for k in numbers]

    def folder_in(self, out: Path | None, series: list[Self]) -> Path | None:
        """The runs of a series get a folder each within `out`."""
        if out is None or len(series) == 1:
            return out
        return out / "-".join([f"seed-{self.seed}", *([f"fold-{self.fold}"] if self.fold else [])])

    def command(self) -> str:
        """The command line that asks for the same."""
        words = ["aoc-caps", "train"]
        if self.device == ALL_GPUS:
            words = ["torchrun", "--standalone", "--nproc-per-node=gpu", "-m", "aoc_app", "train"]
        for one in fields(self):
            if (value := vars(self)[one.name]) in (one.default, ALL_GPUS):
                continue
            if isinstance(value, bool):
                words.append(option(one.name if value else f"no-{one.name}"))
            else:
                for part in value if isinstance(value, tuple) else [value]:
                    words += [option(one.name), str(part)]
        return shlex.join(words)
