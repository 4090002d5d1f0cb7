"""A training config is checked against its data and its model, and becomes a record."""

from dataclasses import asdict, fields, replace
from datetime import UTC, datetime
from pathlib import Path

from aoc_app.core.devices import ALL_GPUS, check_all_gpus
from aoc_app.core.errors import Lacking, UserError
from aoc_app.core.settings.data import DataInfo
from aoc_app.core.settings.flags import TrainConfig, option
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.settings.recipes import Recipe
from aoc_app.data.catalogue import labels_parts
from aoc_app.data.dataset import Dataset
from aoc_app.data.loading import load
from aoc_app.data.own.importing import Options
from aoc_app.data.properties import oversampled
from aoc_app.models.registry import NEEDS, find_trainable, find_variant
from aoc_app.runs import budget
from aoc_app.runs.anonymous import short_name
from aoc_app.runs.creating.inheritance import ancestry_from, require_unseen
from aoc_app.runs.creating.lenders import regions_to_paint
from aoc_app.runs.creating.subset import training_subset
from aoc_app.runs.creating.teachers import as_teacher
from aoc_app.runs.creating.weight_files import file_digest, find_file
from aoc_app.runs.lineage import lender_behind, parent_of, teachers_of
from aoc_app.runs.record import Pretraining, Record
from aoc_app.runs.run import Run, load_run


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


class Request(TrainConfig):
    """A config with the methods that need data, models or runs. `--help` does without them."""

    def load(self) -> Dataset:
        return load(self.dataset, Options(**self.reading_options()))

    def training(self, images: int, image_size: int) -> Recipe:
        """The recipe for so many training images. What the request spells out is never changed."""
        usual = find_variant(self.variant).recipe(self.recipe, self.optimizer)
        usual = budget.fit_to_memory(usual, image_size)
        if self.recipe == "paper":  # its budget is the paper's, on any data
            return self.override(usual)
        recipe = self.override(budget.with_smaller_batches(usual, images))
        return recipe if self.epochs or self.steps else budget.with_more_epochs(recipe, images)

    def _pretraining(self, start: Run | None) -> Pretraining | None:
        if not find_variant(self.variant).has("pretraining"):
            if self.input_size is not None or self.weights:
                raise UserError("--input-size and --weights are for a timm:NAME variant.")
            return None
        if start and (earlier := start.kind.pretraining):
            if self.weights or self.input_size not in (None, earlier.input_size):
                raise UserError(f"A run that starts from {start.name} has its size and weights.")
            return earlier
        from aoc_app.models.pretrained import blocks_to_read, checked_size

        variant = find_variant(self.variant)
        size = checked_size(name := variant.options["name"], self.input_size)
        reads_more = variant.recipe(self.recipe).frozen and not self.last_block
        found = Pretraining(size, blocks=blocks_to_read(name) if reads_more else ())
        if self.weights and not Path(self.weights).expanduser().is_file():
            raise UserError(f"There is no file {self.weights}.")
        if not self.weights:
            return found
        file = Path(self.weights).expanduser()
        return replace(found, weights=file.name, digest=file_digest(file))

    def _model(self, start: Run | None, data: DataInfo) -> ModelSettings:
        variant = find_variant(self.variant)
        if not start:
            return self.override(variant.settings)
        earlier = start.record
        if not start.offers("training"):
            raise UserError(f"{start.name} holds no weights to start from, only predictions.")
        if len({(d.class_names, d.channels, d.size) for d in (earlier.data, data)}) > 1:
            raise UserError(f"{start.name} has other classes or images than {self.dataset}.")
        fits = earlier.variant in (self.variant, variant.grows_from)
        if not fits or self.override(earlier.model) != earlier.model:
            raise UserError(
                f"{start.name} is {earlier.variant} with {earlier.model}. "
                "A run that starts from it must be the same."
            )
        return earlier.model

    def _check_flags(self) -> None:
        variant = find_trainable(self.variant)
        for name, part in NEEDS.items():
            if getattr(self, name) is not None and not variant.has(part):
                raise UserError(f"{self.variant} has no {part}, so it takes no {option(name)}.")
        if not 0 <= self.seed < 2**32:
            raise UserError(f"The seed must be from 0 to {2**32 - 1}, not {self.seed}.")
        if self.device == ALL_GPUS:
            check_all_gpus()

    def _checked_recipe(self, dataset: Dataset, images: int, side: int) -> Recipe:
        recipe = self.training(images, side)
        # Augmentation would move the parts off their labels.
        if find_variant(self.variant).has("detector") and labels_parts(dataset.info):
            recipe = replace(recipe, augment=False)
        if recipe.oversample:
            oversampled(dataset, recipe.oversample)
        if recipe.remedy == "class-layer" and not self.start_from:
            raise UserError("The class-layer remedy retrains a run. Name it with --start-from.")
        if self.prior_correction is not None and recipe.remedy != "logit-adjustment":
            raise UserError("--prior-correction is for logit adjustment, as in --recipe balanced.")
        if self.jitter is not None and not recipe.augment:
            raise UserError("--jitter scales the augmentation, and this run has none.")
        return recipe

    def record(self) -> Record:
        """Checks everything that can be checked before training starts."""
        self._check_flags()
        dataset = self.load()
        if find_variant(self.variant).needs_part_labels and not labels_parts(dataset.info):
            raise Lacking(
                f"{self.variant} learns its parts from labels, and {dataset.info.name} has no part "
                "labels. Train it on shapes, or choose another variant."
            )
        start = load_run(self.start_from) if self.start_from else None
        subset, model = training_subset(self, dataset, start), self._model(start, dataset.info)
        counts, pretrained = subset.train_counts, self._pretraining(start)
        side = pretrained.input_size if pretrained else dataset.info.size
        recipe = self._checked_recipe(dataset, sum(counts), side)
        teachers = [
            as_teacher(load_run(n), dataset, counts, self.keep_leaked) for n in self.teacher
        ]
        painted = regions_to_paint(self, dataset.info)
        require_unseen(self, dataset)
        return Record(
            variant=self.variant,
            plugin=find_variant(self.variant).plugin,
            recipe=self.recipe,
            seed=self.seed,
            model=model,
            training=recipe,
            data=self.as_read().override(dataset.info),
            **subset._asdict(),
            keep_leaked=self.keep_leaked,
            started_from=start.name if start else None,
            ancestry=ancestry_from(self, start, dataset) if start else None,
            teachers=tuple(teachers),
            pretrained=pretrained,
            without_regions=painted,
            skip_test=self.skip_test or bool(subset.fold),
            requested_device=self.device,
            created=now(),
        )


def _reads_last_block(run: Run) -> bool:
    """Whether it is a linear head that a new run would give more."""
    pretraining = run.kind.pretraining
    if not pretraining or pretraining.blocks or not run.record.training.frozen:
        return False
    from aoc_app.models.pretrained import blocks_to_read

    return bool(blocks_to_read(find_variant(run.record.variant).options["name"]))


def request_like(run: Run, dataset: str) -> Request:
    """The request that repeats a run, on its dataset as this machine names it."""
    if not run.offers("training"):
        raise run.lacks("model")
    record, variant = run.record, find_variant(run.record.variant)
    usual = asdict(variant.settings) | asdict(
        variant.recipe(record.recipe, record.training.optimizer)
    )
    usual["optimizer"] = variant.recipe(record.recipe).optimizer
    used = asdict(record.model) | asdict(record.training)
    flags = {field.name for field in fields(Request)}
    changed = {name: v for name, v in used.items() if name in flags and v != usual[name]}
    changed |= {"epochs": record.training.epochs, "batch_size": record.training.batch_size}
    parent, teachers = parent_of(run), teachers_of(record)
    gone = [record.started_from] if record.started_from and not parent else []
    gone += [its.name for its, found in zip(record.teachers, teachers, strict=True) if not found]
    painted, lender = record.without_regions, lender_behind(record)
    gone += [painted.name] if painted and not lender else []
    if gone:
        raise Lacking(
            f"{run.name} learned from the run that was named {short_name(gone[0])}, which is no "
            "longer here, so it cannot be repeated."
        )
    pretraining = run.kind.pretraining
    return Request(
        dataset,
        record.variant,
        record.recipe,
        seed=record.seed,
        mirror=record.data.mirror,
        turn=record.data.turn,
        start_from=parent.name if parent else None,
        teacher=tuple(teacher.name for teacher in teachers if teacher),
        input_size=pretraining.input_size if pretraining else None,
        last_block=not parent and _reads_last_block(run),
        weights=find_file(pretraining) if pretraining and not parent else None,
        thin=tuple(f"{name}={share:g}" for name, share in record.thinned.items()),
        without_region=painted.regions if painted else (),
        regions_from=lender.name if lender else None,
        skip_test=record.skip_test,
        keep_leaked=record.keep_leaked,
        folds=record.fold.count if record.fold else None,
        fold=record.fold.number if record.fold else None,
        **changed,
    )
