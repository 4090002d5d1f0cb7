"""Takes a source through the three steps, unless it is stored already and has not changed."""

import hashlib
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.core.settings.data import DataInfo, check_size, check_window
from aoc_app.data.formats import npz, parquet
from aoc_app.data.own.files import check_source, find_files, is_table, stamps
from aoc_app.data.own.manifest.infer import Answers, infer_manifest
from aoc_app.data.own.storing.pixels import Decoded, Decoder, decode_arrays
from aoc_app.data.own.storing.splits import group_by_patient_id
from aoc_app.data.own.storing.writing import write_dataset
from aoc_app.data.stored import store
from aoc_app.data.stored.earlier import EarlierSplits
from aoc_app.data.stored.opening import is_sound
from aoc_app.data.stored.rows import Draft

# Part of each fingerprint. Raise it when a source is read differently, so that it is read again.
_READING = 3


@dataclass(frozen=True)
class Options:
    size: int | None = None
    images: Path | None = None  # where the images lie, if not beside the table or in the source
    columns: dict[str, str] = field(default_factory=dict)  # headings, by role
    scoring: str | None = None  # to score a run, images with no split all go to this one
    metadata: Path | None = None
    masks: Path | None = None
    shares: dict[str, float] = field(default_factory=dict)  # of the val and test splits
    run: DataInfo | None = None  # the data of a run that is to be scored, whose scale applies
    keep_source: bool = False  # an upload has no other home
    finding: str | None = None  # where an image has several findings, the one to tell from the rest
    window: tuple[float, float] | None = None  # for CT, in Hounsfield units

    def __post_init__(self) -> None:
        if self.size is not None:
            check_size(self.size)
        if self.window:
            check_window(self.window)
        for split, share in self.shares.items():
            if not 0 < share < 1:
                raise UserError(f"--{split}-share must be between 0 and 1, not {share}.")


class ImportResult(NamedTuple):
    folder: Path
    was_read: bool = False  # rather than found by its fingerprint
    is_new: bool = False  # these very images and labels had never been stored


def _groups_of(run: DataInfo | None) -> tuple[str, ...]:
    """The headings that gave its groups, if its data is still stored."""
    found = store.described().get(Path(store.find(run))) if run else None
    return _groups_of(found.base) if found and found.base else found.grouped_by if found else ()


def _decode(
    path: Path, options: Options, draft: Draft, earlier: EarlierSplits, report: ProgressCallback
) -> Decoded:
    run = options.run.scaling if options.run else None
    if npz.is_npz(path):
        if options.images or options.metadata or options.masks:
            raise UserError(f"{path} has no file names, so no table or masks can be joined to it.")
        return decode_arrays(path, draft, options.size, report, run, options.window)
    classes = options.run.class_names if options.run else ()
    with find_files(path, options.images, options.metadata, options.masks) as files:
        answers = Answers(options.columns, options.finding, classes, _groups_of(options.run))
        manifest = infer_manifest(files, answers)
        decoder = Decoder(manifest, draft, options.size or npz.DEFAULT_SIZE, report, run)
        decoded = decoder.decode(options.window, earlier.sizes)
    group_by_patient_id(decoded.rows, options.columns.get("group", ""))
    return decoded


def _keep_upload(path: Path, folder: Path, decoded: Decoded) -> str:
    """DICOM files hold patients' details, which are never stored."""
    inside = parquet.is_parquet(path)  # its images' paths begin with its own name
    dicom = any(item.file.is_dicom for item in decoded.manifest.items)
    private = dicom or any(row.patient for row in decoded.rows)
    if private or decoded.manifest.root != (path.parent if inside else path):
        return ""
    (folder / store.UPLOAD).mkdir(exist_ok=True)
    shutil.copyfile(path, folder / store.UPLOAD / path.name)
    return store.UPLOAD if inside else f"{store.UPLOAD}/{path.name}"


def _read(path: Path, options: Options, fingerprint: str, report: ProgressCallback) -> ImportResult:
    earlier = EarlierSplits([]) if options.scoring else EarlierSplits.on_this_machine()
    with store.drafting() as draft:
        with ExitStack() as open_files:
            decoded = _decode(path, options, Draft(draft, open_files), earlier, report)
            found = write_dataset(path, decoded, draft, options.shares, earlier, options.scoring)
        found = replace(found, fingerprint=fingerprint if decoded.complete else "")
        hidden, twin = bool(options.scoring) or decoded.scaled_for_run, None
        for other, its in store.described(hidden=True).items():
            same = (its.identity, its.info.name) == (found.identity, found.info.name)
            if same and other.name.startswith(".") == hidden:
                if is_sound(other):  # it keeps what its first reading noted of the splits
                    notices = its.notices if its.info == found.info else found.notices
                    twin, found = other, replace(found, notices=notices, corrected=its.corrected)
                else:
                    store.remove(other)
        if options.keep_source:
            found = replace(found, location=_keep_upload(path, twin or draft, decoded))
        if not twin:
            return ImportResult(store.publish(draft, found, hidden), was_read=True, is_new=True)
        if (draft / store.PATIENTS).exists():
            (draft / store.PATIENTS).replace(twin / store.PATIENTS)
        store.redescribe(twin, found)
        return ImportResult(twin, was_read=True)


def _fingerprint(path: Path, options: Options) -> str:
    """Changes whenever anything that is read does."""
    images = options.images if options.images and options.images.exists() else None
    home = path.parent if is_table(path) and not images else path
    places = dict.fromkeys([path, home, images, options.metadata, options.masks])
    marks = [stamps(place) for place in places if place]
    scale = options.run and [options.run.scaling, options.run.class_names, _groups_of(options.run)]
    settings = replace(options, run=None, size=None), options.size or npz.DEFAULT_SIZE, scale
    read = _READING, marks, settings, npz.is_npz(path) and options.size
    return hashlib.sha256(repr(read).encode()).hexdigest()


def import_source(
    path: Path, options: Options, report: ProgressCallback = lambda _: None
) -> ImportResult:
    """The stored folder appears whole, or not at all."""
    check_source(path := path.resolve())
    fingerprint = _fingerprint(path, options)
    known = [f for f, its in store.described(hidden=True).items() if its.fingerprint == fingerprint]
    sound = known and is_sound(known[-1])
    imported = ImportResult(known[-1]) if sound else _read(path, options, fingerprint, report)
    store.choose(imported.folder)
    return imported
