"""Works out each image's class, split, groups, metadata and masks, from tables or from folders."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from aoc_app.core.errors import UserError
from aoc_app.core.settings.data import MOST_CLASSES
from aoc_app.data.formats import tables
from aoc_app.data.formats.tables import NoHeadings, class_key, heading_key
from aoc_app.data.own.files import File, SourceFiles, embedded_in
from aoc_app.data.own.manifest import columns, unread_labels
from aoc_app.data.own.manifest.columns import NO_GROUPS, FileIndex, Sheet
from aoc_app.data.own.manifest.folders import (
    Folders,
    could_be_classes,
    from_folders,
    is_name_part,
    is_path_column,
    level_of,
    without_copies,
)
from aoc_app.data.own.manifest.groups import assign_groups
from aoc_app.data.own.manifest.items import Item, Manifest, UnclearColumn, split_in, words_of
from aoc_app.data.own.manifest.label_tables import from_tables, join_metadata, listed
from aoc_app.data.own.manifest.labels import check_class_names, finding_of, settle_findings
from aoc_app.data.own.manifest.masks import pair_masks, separate_masks

_MAYBE_TABLES = (".txt", ".json")


@dataclass(frozen=True)
class Answers:
    """What the user, or the run that is to be scored, has settled."""

    named: Mapping[str, str] = field(default_factory=dict)  # the user's headings, by role
    finding: str | None = None
    run_classes: Sequence[str] = ()  # of a run that is to be scored on the images
    run_groups: Sequence[str] = ()  # the headings under which its data names patients


def _given_sheet(path: Path, finder: FileIndex, heading: str | None) -> Sheet:
    content = tables.read_file(path)
    try:
        sheet = columns.find_sheet(content, path, finder, heading)
    except tables.NotRecords as error:
        raise UserError(f"{error} {unread_labels.EXPORT}") from None
    if sheet and (heading or not unread_labels.is_nested(sheet.table)):
        if not sheet.table.rows:
            raise UserError(f"{path} has headings, but no rows under them.")
        return sheet
    unread_labels.refuse_nested(content, path, finder)
    lines = [cells for lines in tables.readings(content, path) for _, cells in lines[:5]]
    headings = list(filter(None, max(lines, key=lambda row: sum(map(bool, row)), default=[])))
    if heading and headings:
        raise UnclearColumn(f"{path} has no column '{heading}'.", "file", headings)
    raise UserError(
        f"{path} has no column that names any of the {len(finder.files):,} images that were found. "
        "If they lie elsewhere, give their folder with --images."
    )


def _sheets_among(files: Sequence[File], finder: FileIndex, heading: str | None) -> list[Sheet]:
    kinds, sheets = Counter(file.path.suffix.lower() for file in files), []
    for file in sorted(files, key=lambda file: file.path):
        prose = (kind := file.path.suffix.lower()) in _MAYBE_TABLES
        notes = prose and kinds[kind] > unread_labels.MOST_OF_A_KIND
        # A competition's sample answer has a made-up label for each test image.
        if notes or "submission" in words_of(file.path.stem):
            continue
        with suppress(UserError if prose else NoHeadings):
            sheet = columns.find_sheet(file.read(), file.path, finder, heading)
            if sheet and (heading or not unread_labels.is_nested(sheet.table)):
                sheets.append(sheet)
    return sheets


def _label_sheets(
    sheets: list[Sheet], given: bool, answers: Answers, finder: FileIndex, class_folders: set[str]
) -> list[Sheet]:
    """The tables that hold the labels. With none, the folders do."""
    heading = answers.named.get("label")
    for sheet in sheets:
        columns.assign_label(sheet, heading, answers.finding or finding_of(answers.run_classes))
    # A table of class folders' names describes the classes, and labels nothing.
    sheets = [s for s in sheets if s.labels or s.possible_labels or given]
    if not heading and not any(sheet.labels for sheet in sheets):
        for sheet in sheets:
            columns.guess_label(sheet, class_folders)
    found = [sheet for sheet in sheets if sheet.labels]
    if found or (heading and is_path_column(heading)):
        return [sheet for sheet in found if sheet.matches(finder)] or found
    if sheets := [sheet for sheet in sheets if sheet.matches(finder) or given]:
        sheet = max(sheets, key=lambda sheet: len(sheet.table.rows))
        name, choices = sheet.table.name, [sheet.table.headings[i] for i in sheet.others]
        cause = f"{name} names the images, but it is unclear which column is the label."
        if heading:
            cause = f"{name} has no column '{heading}'."
        if sheet.headless:
            cause += f" It has no headings, and begins: {', '.join(sheet.table.rows[0][:8])}."
        if class_folders:
            cause += f" To take folders such as '{min(class_folders)}' as classes, choose folder1."
            choices.append("folder1")
        if not choices:
            raise UserError(f"{name} names the images, but has no column of labels.")
        raise UnclearColumn(cause, "label", choices)
    if heading:
        raise UserError(f"No table among the files names images and has the column '{heading}'.")
    return []


def _splits_from_paths(items: Sequence[Item], given: bool) -> None:
    """A table's paths may run into `train/` and `test/`."""
    if given:
        return
    for item in items:
        folders = [f for f in item.file.path.parts[:-1] if class_key(f) != class_key(item.label)]
        item.split = item.split or next(filter(None, map(split_in, reversed(folders))), None)
    if len({item.split for item in items}) == 1:
        for item in items:
            item.split = None


def _check_named(sheets: Sequence[Sheet], named: Mapping[str, str], paths: Sequence[str]) -> None:
    headings = list(dict.fromkeys(h for sheet in sheets for h in sheet.table.headings if h))
    group = heading_key(named.get("group", NO_GROUPS))
    missing = {
        "file": not sheets,
        "split": all(sheet.split is None for sheet in sheets),
        "group": group not in (NO_GROUPS, *paths) and not any(sheet.groups for sheet in sheets),
    }
    for role in (role for role in named if missing.get(role)):
        cause = f"No table that names the images has the column '{named[role]}'."
        if choices := headings + list(paths if role == "group" else ()):
            raise UnclearColumn(cause, role, choices)
        raise UserError(cause)


def _from_folders(
    sources: SourceFiles,
    answers: Answers,
    finder: FileIndex,
    used: set[PurePath],
    manifest: Manifest,
) -> None:
    """Unless a file beside them may hold the labels, in a form that is not read."""
    folders, level = Folders(finder.files), answers.named.get("label")
    others = [file for file in sources.files if not file.is_image and file.path not in used]
    paths = folders.columns(finder.files)
    if not level and not level_of(answers.run_classes, paths):
        levels = [name for name in paths if not is_name_part(name)]
        levels = [name for name in levels if could_be_classes(set(paths[name]) - {""})]
        classes = {cell for name in levels for cell in paths[name]}
        beside = dict.fromkeys([*others, *(t for t in sources.tables if t.path not in used)])
        if cause := unread_labels.possible_labels(list(beside), finder, classes):
            if not levels:
                raise UserError(cause)
            cause += f" To take folders such as '{max(paths[levels[0]])}' as classes instead, "
            raise UnclearColumn(f"{cause}choose {levels[0]}.", "label", levels)
    manifest.left_out += unread_labels.passed_over(others)
    from_folders(finder.files, folders, manifest, level, answers.run_classes)


def _pictures(sources: SourceFiles, manifest: Manifest) -> list[File]:
    tables, given = sources.tables, sources.labels
    if given:
        tables = [file for file in tables if file.root / file.path == given]
    pictures = without_copies([file for file in sources.files if file.is_image], manifest)
    embedded = embedded_in(sorted(tables, key=lambda file: file.path))
    return embedded if given and embedded else [*embedded, *pictures]


def infer_manifest(sources: SourceFiles, answers: Answers) -> Manifest:
    """A table that names the images gives their labels. Without one, the folders do."""
    manifest, named = Manifest(), answers.named
    finding = answers.finding or finding_of(answers.run_classes)
    pictures, masks = separate_masks(_pictures(sources, manifest))
    masks += [file for file in sources.masks if file.is_image]
    finder, folders = FileIndex(pictures), Folders(pictures)
    mask_finder = FileIndex([*pictures, *masks]) if masks else finder
    if sources.labels:
        sheets = [_given_sheet(sources.labels, finder, named.get("file"))]
    else:
        sheets = _sheets_among(sources.tables, finder, named.get("file"))
    extra = [_given_sheet(sources.metadata, finder, None)] if sources.metadata else []
    for sheet in sheets + extra:
        columns.assign_roles(sheet, named, mask_finder, answers.run_groups)
    tops = {levels[0] for file in pictures if (levels := folders.levels(file))}
    classes = tops if could_be_classes(tops) else set()
    if labelling := _label_sheets(sheets, bool(sources.labels), answers, finder, classes):
        from_tables(labelling, finder, mask_finder, manifest, bool(finding))
        if not manifest.items and not any(sheet.matches(finder) for sheet in labelling):
            manifest.notices.append("If the images lie elsewhere, or in an archive, give --images.")
    else:
        _from_folders(sources, answers, finder, {sheet.table.name for sheet in sheets}, manifest)
    joined = []
    for sheet in [sheet for sheet in sheets if not sheet.labels] + extra:
        if count := join_metadata(sheet, finder, mask_finder, manifest):
            joined.append(f"{sheet.table.name.name} for {count:,} images")
        elif sheet in extra:
            raise UserError(f"{sheet.table.name} names none of the labelled images.")
    if joined:
        manifest.reading += f", with {listed(joined)}"
    if labelling:
        _splits_from_paths(manifest.items, any(sheet.split is not None for sheet in labelling))
    rest = {item.label for item in manifest.items} <= set(answers.run_classes)
    settle_findings(manifest.items, answers.finding if rest else finding)
    if answers.finding:
        manifest.reading += f", for {answers.finding} against the rest"
    if not answers.run_classes:
        check_class_names(manifest.items)
    paths = folders.columns([item.file for item in manifest.items])
    _check_named(sheets + extra, named, list(paths))
    assign_groups(manifest.items, paths, named.get("group"), may_ask=not answers.run_classes)
    pair_masks(manifest, masks)
    if manifest.items and sources.masks_folder and not any(item.masks for item in manifest.items):
        raise UserError(f"No file in {sources.masks_folder} has the name of one of the images.")
    if (count := len({class_key(item.label) for item in manifest.items})) > MOST_CLASSES:
        raise UserError(f"{sources.name} has {count:,} classes, and the limit is {MOST_CLASSES:,}.")
    return manifest
