"""Makes a run from others, and trains no network."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from aoc_app.analysis.regions.lending import lender_of
from aoc_app.core.access import require_writable
from aoc_app.core.checks import whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.files import json_text, write_bytes
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import DataInfo
from aoc_app.core.settings.model import ModelSettings
from aoc_app.core.settings.recipes import Recipe
from aoc_app.data.dataset import Dataset
from aoc_app.inference.columns import FittedColumns, fit_columns
from aoc_app.inference.familiar import familiar_files
from aoc_app.inference.kinds.ensemble import Contents, HeldRun
from aoc_app.inference.members import check_member, member_logits
from aoc_app.inference.regions import region_model
from aoc_app.inference.splits import score_split, split_logits
from aoc_app.runs.anonymous import short_name, without_conditions, without_paths
from aoc_app.runs.creating.drafts import store_finished
from aoc_app.runs.creating.folders import folder_name
from aoc_app.runs.creating.request import now
from aoc_app.runs.creating.teachers import taught_images
from aoc_app.runs.kind import kind_of
from aoc_app.runs.provenance import provenance
from aoc_app.runs.record import Combination, Ensemble, Record
from aoc_app.runs.run import METRICS, Run, load_run
from aoc_app.runs.seen import (
    Fingerprints,
    UnknownTraining,
    inherited_fingerprints,
    joined,
    published_family,
    seen_files,
)
from aoc_app.runs.trained_on import held_out_rows

RunLike = Run | str | Path
_NOWHERE = Path(os.devnull)


def _check_members(runs: Sequence[Run], dataset: Dataset) -> None:
    for place, run in enumerate(runs):
        check_member(run, dataset)
        run.check()
        if run.folder in [earlier.folder for earlier in runs[:place]]:
            raise UserError(f"{run.name} is named twice.")


def _lender(runs: Sequence[Run], dataset: Dataset, named: RunLike | None) -> Run:
    own = next((run for run in runs if run.offers("regions")), runs[0])
    if not (lender := lender_of(own, dataset, named)):
        raise UserError(
            f"{own.name} has no regions, and no region run is known on its images. Train the "
            "variant region-caps on them, or name a run with --regions-from."
        )
    if not lender.record.finished:
        raise UserError(f"{lender.name} has not finished, so it cannot lend its regions.")
    return lender


def _seen_by(run: Run, dataset: Dataset, keep_leaked: bool) -> Fingerprints:
    try:
        return taught_images(run, dataset)
    except UnknownTraining:
        if keep_leaked or published_family(run.record.data):
            return inherited_fingerprints(run)
        raise


def _held(run: Run) -> HeldRun:
    """Without paths and conditions on metadata, which an export must not hold."""
    told = without_conditions(run.record)
    notes = provenance(replace(run, record=told)).notes
    return HeldRun(_NOWHERE, without_paths(told), False, short_name(run.name), run.weights, notes)


def _record(runs: Sequence[Run], dataset: Dataset, keep_leaked: bool) -> Record:
    """Of the new run, but for how it is made."""
    first, data = runs[0].record, runs[0].record.data
    counts, passed_over = dataset.counts("train"), None
    if data.checksum == dataset.info.checksum:
        # The others may have seen more, which it inherits. A fold counts as its whole set.
        counts, passed_over = np.array(first.train_counts), first.passed_over
        if first.fold:
            labels = dataset.labels["train"]
            counts += np.bincount(labels[held_out_rows(first, labels)], minlength=len(counts))
    else:
        data = replace(dataset.info, mirror=data.mirror, turn=data.turn)
    return Record(
        variant=first.variant,
        plugin=next((run.record.plugin for run in runs if run.record.plugin), None),
        recipe="combined",
        seed=0,
        model=ModelSettings(),
        training=Recipe(1, 1.0),  # the format asks for one; nothing reads it
        data=data,
        train_counts=tuple(counts.tolist()),
        passed_over=passed_over,
        keep_leaked=keep_leaked,
        skip_test=any(run.record.skip_test for run in runs),
        created=now(),
        finished=True,
    )


def _reading(data: DataInfo) -> object:
    return data.class_names, data.channels, data.size, data.scaling


def _has_network(run: Run) -> bool:
    return run.offers("model") or bool(
        run.record.ensemble and any(map(_has_network, run.loaded.members))
    )


@dataclass(frozen=True)
class _Maker:
    """Builds the new run in memory."""

    record: Record
    dataset: Dataset
    views: bool
    regions: tuple[int, ...]
    lender: HeldRun | None
    report: ProgressCallback | None

    def record_on(self, data: DataInfo) -> Record:
        """For a part that reads other data. The first run says which views keep the label."""
        first = self.record.data
        return replace(self.record, data=replace(data, mirror=first.mirror, turn=first.turn))

    def network(self, members: Sequence[HeldRun], data: DataInfo) -> HeldRun:
        """One model, of members that all read images as a run on `data` does."""
        import safetensors.torch

        from aoc_app.models.combined import Combined

        lender = self.lender
        if lender and lender.record.data.channels != data.channels:
            raise UserError(f"{lender.name} and {members[0].name} differ in their channels.")
        parts = tuple(member.member for member in members)
        how = Combination(parts, self.views, self.regions, lender.member if lender else None)
        model = Combined([m.model for m in members], outliner=lender.model if lender else None)
        weights = {name: tensor.clone().contiguous() for name, tensor in model.state_dict().items()}
        record = replace(self.record_on(data), combined=how)
        return HeldRun(_NOWHERE, record, content=safetensors.torch.save(weights))

    def varied(self, member: HeldRun) -> HeldRun:
        """With each network in it averaged over views, and with the regions painted over."""
        viewed = member.record.combined and member.record.combined.views
        if not ((self.views and not viewed) or self.regions) or not _has_network(member):
            return member
        if member.offers("model"):
            made = self.network([member], member.record.data)
        else:
            inner = replace(self, record=self.record_on(member.record.data))
            inner = replace(inner, dataset=member.dataset())
            made = inner.ensemble(member.loaded.members, member.loaded.columns)
        record = without_paths(made.record)
        return replace(made, record=record, title=member.name, notes=tuple(made.kind.notes))

    def with_logits(self, member: HeldRun) -> HeldRun:
        """One of another size keeps its held-out logits, since its own data may be discarded."""
        known: dict[str, np.ndarray] = {}
        if member.record.data.size != self.dataset.info.size:
            for split in _scored_splits(member, self.record.skip_test):
                logits = member_logits(member, self.dataset, split, report=self.report)
                known |= zip(self.dataset.hashes(split), logits, strict=True)
        return replace(member, known=known)

    def ensemble(self, members: Sequence[HeldRun], columns: FittedColumns | None) -> HeldRun:
        held = [self.with_logits(self.varied(member)) for member in members]
        names = (columns.names, columns.cross_fitted) if columns else ()
        how = Ensemble(tuple(member.member for member in held), *names)
        record = replace(self.record, ensemble=how)
        return HeldRun(_NOWHERE, record, content=Contents(held, columns).as_file())

    def made(self, members: Sequence[HeldRun], columns: FittedColumns | None) -> HeldRun:
        alike = len({_reading(member.record.data) for member in members}) == 1
        if alike and not columns and all(member.offers("model") for member in members):
            return self.network(members, self.record.data)
        return self.ensemble(members, columns)


def _scored_splits(run: Run, skip_test: bool) -> list[str]:
    return [split for split in (["val"] if skip_test else ["val", "test"]) if split in run.splits]


def _scores(
    record: Record, files: dict[str, bytes], dataset: Dataset, report: ProgressCallback | None
) -> bytes:
    """Of the run as it will be stored."""
    with tempfile.TemporaryDirectory() as folder:
        for name, content in files.items():
            write_bytes(Path(folder, name), content)
        run, scores = Run(Path(folder), record, record.keep_leaked), {}
        if not (splits := _scored_splits(run, record.skip_test)):
            raise UserError("These runs have no held-out split for which all have predictions.")
        for split in splits:
            logits = split_logits(run, dataset, split, report=report)
            scores[split] = score_split(run, dataset, split, logits)
    return json_text(scores).encode()


def _check_steps(members: Sequence[Run], views: bool, paints: bool, columns: Sequence[str]) -> None:
    first, data = members[0], members[0].record.data
    # A shortcut would stay in any member that cannot be given the painted images.
    unpainted = [run for run in members if not run.offers("new images")]
    if (paints and unpainted) or (views and not any(map(_has_network, members))):
        raise unpainted[0].lacks("model")
    if views and not (data.mirror or data.turn):
        raise UserError(
            f"{first.name} was trained with neither --mirror nor --turn, so a turned or "
            "mirrored image may have another label, and there are no views to average."
        )
    for name in columns:
        if all(name in run.kind.counted_metadata for run in members):
            raise UserError(f"{first.name} uses {name} already, so it would count twice.")


def combine(
    *runs: RunLike | Sequence[RunLike],
    views: bool = False,
    column: str | Sequence[str] = (),
    without_region: int | Sequence[int] = (),
    regions_from: RunLike | None = None,
    out: str | Path | None = None,
    keep_leaked: bool = False,
    report: ProgressCallback | None = None,
) -> Run:
    """A run that gives the mean log-probabilities of `runs`, on the first one's dataset.

    `views` also averages each network over the quarter turns and mirror images that the dataset
    allows. `column` adds what that metadata says, which must have been known before the diagnosis.
    `without_region` is painted over first: a region of `regions_from`, or else of one of the runs,
    or of a region run on the same images. The new run has seen whatever any of them has."""
    require_writable("Combining")
    given = [one for some in runs for one in ([some] if isinstance(some, RunLike) else some)]
    members = [run if isinstance(run, Run) else load_run(run) for run in given]
    regions, names = np.ravel(without_region).tolist(), np.ravel(column).astype(str).tolist()
    if regions_from and not regions:
        raise UserError("--regions-from needs --without-region, the region to paint over.")
    if not members or (len(members) == 1 and not (views or regions or names)):
        raise UserError("Name two or more runs, or one with --views, --column or --without-region.")
    _check_members(members, dataset := members[0].dataset())
    columns = fit_columns(members[0], dataset, names) if names else None
    _check_steps(members, views, bool(regions), columns.names if columns else ())
    lender = _lender(members, dataset, regions_from) if regions else None
    if lender:
        last = region_model(lender).regions - 1
        regions = sorted({whole_number("A region", region, 0, last) for region in regions})
    behind = [*members, *filter(None, [lender])]
    seen = joined(_seen_by(run, dataset, keep_leaked) for run in behind)
    record, lent = _record(members, dataset, keep_leaked), _held(lender) if lender else None
    maker = _Maker(record, dataset, views, tuple(regions), lent, report)
    made = maker.made([_held(run) for run in members], columns)
    files = seen_files(made.record, dataset, seen) | {kind_of(made.record).file: made.content}
    files[METRICS] = _scores(made.record, files, dataset, report)
    files |= familiar_files(dataset)
    name = folder_name(f"{record.variant}-combined")
    run = store_finished(made.record, files, Path(out) if out else None, name)
    return run.keeping_leaked(keep_leaked)
