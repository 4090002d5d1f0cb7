"""Numbers the classes and groups, makes the missing splits, and notes what the user should know."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Float

from aoc_app.core.arrays import ClassNames, Groups, Labels
from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import SPLITS
from aoc_app.data.formats.tables import commonest_spellings, folded
from aoc_app.data.own.manifest.columns import NO_GROUPS
from aoc_app.data.own.storing.pixels import ImageRow
from aoc_app.data.own.storing.splitter import HELD_OUT, SplitNames, linked, make_splits
from aoc_app.data.stored.earlier import EarlierImport, EarlierSplits

IN_DICOM = "DICOM's PatientID"
NO_GROUPS_NOTICE = (
    "No groups were known, so one patient's images may lie in several splits. "
    "If they can, name the patients with --group-column."
)
_NOBODY = re.compile(
    r"(patient)?(anon(ym[a-z]*)?|deid(ent[a-z]*)?|unknown|none|null|na|removed|redacted|no|x*)"
    r"(patient)?(id)?"
)


def class_names(labels: Sequence[str]) -> ClassNames:
    """Each class under its commonest spelling, with numbers in numerical order."""
    spellings = commonest_spellings(labels)
    order = sorted(spellings, key=lambda key: re.sub(r"\d+", lambda n: n[0].zfill(12), key))
    return tuple(spellings[key] for key in order)


def group_by_patient_id(rows: Sequence[ImageRow], group_column: str) -> None:
    """What an anonymiser puts in place of every ID is no patient."""
    if folded(group_column) == NO_GROUPS:
        return
    alone = len({row.patient for row in rows}) == 1
    for row in rows:
        letters = re.sub(r"[\W_]", "", row.patient.lower())
        if not _NOBODY.fullmatch(letters) and not (alone and set(letters) == {"0"}):
            row.groups = row.groups | {IN_DICOM: row.patient}


def grouped_by(rows: Sequence[ImageRow]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for row in rows for name in row.groups))


def group_numbers(rows: Sequence[ImageRow]) -> Float[np.ndarray, " image"]:
    """NaN for an image with no group. Groups are numbered, since they may be patients' names."""
    numbers = linked(row.groups.items() for row in rows)
    return np.where([bool(row.groups) for row in rows], numbers, np.nan)


def copies_notices(copies: Groups, splits: SplitNames) -> list[str]:
    spans = pd.Series(splits).groupby(copies).agg(["size", "nunique"])
    if crossing := (spans["nunique"] > 1).sum():
        return [f"Pictures that lie in more than one of the given splits: {crossing:,}."]
    count = (spans["size"] > 1).sum()
    return [f"Pictures with copies, which share their split: {count:,}."] if count else []


@dataclass
class Splitting:
    splits: SplitNames
    shares: dict[str, float] = field(default_factory=dict)  # of those that were made
    notices: list[str] = field(default_factory=list)


def _moves_notice(earlier: Sequence[str | None], splits: SplitNames, source: EarlierImport) -> str:
    known = [(was, now) for was, now in zip(earlier, splits, strict=True) if was]
    moved = [(was, now) for was, now in known if was != now]
    text = f"{len(known) - len(moved):,} images keep the split that they had in {source.name}."
    if moved:
        text += (
            f" {len(moved):,} had to move, to keep groups and copies together or to fill a split. "
            f"{moved.count(('train', 'test')):,} of them went from train to test."
        )
    return text


def _make_missing(
    rows: Sequence[ImageRow],
    labels: Labels,
    groups: Groups,
    missing: Sequence[str],
    asked: Mapping[str, float],
    imports: EarlierSplits,
) -> Splitting:
    hashes = [row.hashes for row in rows]
    earlier, source = imports.look_up(hashes, asked, grouped_by(rows))
    before = source.shares if source and earlier.count(None) < len(earlier) / 2 else {}
    shares = {split: asked.get(split, before.get(split, HELD_OUT)) for split in missing}
    if sum(shares.values()) >= 1:
        raise UserError("--val-share and --test-share must leave some images to train on.")
    resize = any(before.get(split) != share for split, share in asked.items())
    # As few images move as can, where the earlier splits leave one empty.
    for known, resizing in ((earlier, resize), (earlier, True), (None, False)):
        splits = make_splits(labels, groups, shares, known, resizing)
        if set(missing) <= set(splits) and len(set(labels[splits == "train"])) > 1:
            break
    return Splitting(splits, shares, [_moves_notice(earlier, splits, source)] if source else [])


def split_rows(
    name: object,
    rows: Sequence[ImageRow],
    labels: Labels,
    copies: Groups,
    asked: Mapping[str, float],
    imports: EarlierSplits,
) -> Splitting:
    """The splits that the source lacks are made from its training images. Each patient's
    images stay together, and so do those with one number in `copies`."""
    splits = np.array([row.split or "train" for row in rows], "U5")
    train = splits == "train"
    if len(np.unique(labels[train])) < 2:
        count = "only one class" if train.any() else "no images"
        raise UserError(f"{name} has {count} to train on, and a classifier needs two classes.")
    missing = [split for split in SPLITS if split not in splits]
    unused = [
        f"The source has a {s} split, so --{s}-share is not used." for s in asked if s in splits
    ]
    if not missing:
        return Splitting(splits, notices=unused)
    asked = {split: share for split, share in asked.items() if split in missing}
    groups = linked([copy, *one.groups.items()] for copy, one in zip(copies, rows, strict=True))
    # A patient in a given held-out split is kept out of the one that is made, if any others remain.
    for free in (train & ~np.isin(groups, groups[~train]), train):
        if len(set(labels[free])) > 1:
            pool = [row for row, wanted in zip(rows, free, strict=True) if wanted]
            made = _make_missing(pool, labels[free], groups[free], missing, asked, imports)
            if set(missing) <= set(made.splits):
                break
    if empty := [split for split in missing if split not in made.splits]:
        text = f"{name} has too few images or groups in each class to make a {empty[0]} split."
        if kinds := grouped_by(rows):
            text += (
                f" Groups by {' and '.join(kinds)}: {len(set(groups[train])):,}. If they are not "
                "patients or copies, split without them: give --group-column none."
            )
        raise UserError(text)
    splits[free] = made.splits
    return Splitting(splits, made.shares, unused + made.notices)
