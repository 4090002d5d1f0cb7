"""The training config, from which the command's flags, Python's keywords and the form follow."""

import shlex
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

from aoc_app.core.checks import require
from aoc_app.core.devices import ALL_GPUS
from aoc_app.core.settings.data import parse_window
from aoc_app.core.settings.recipes import REMEDIES

T = TypeVar("T")
MOST_SEEDS, MOST_FOLDS = 100, 20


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
        require(1 <= self.seeds <= MOST_SEEDS, "--seeds", self.seeds, f"from 1 to {MOST_SEEDS}")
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
