"""Works out each image's class, split and group, from subfolders or from a table."""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import PurePath, PurePosixPath

from aoc_app.core.errors import UserError
from aoc_app.data import images, tables
from aoc_app.data.own.files import File, clean_path
from aoc_app.data.tables import NoHeadings, class_key, folded, read_table, split_named

HEADINGS = {
    "file": (
        "file",
        "filename",
        "image",
        "image_id",
        "image_name",
        "path",
        "file_path",
        "image_path",
    ),
    "label": ("label", "class", "diagnosis", "dx", "category", "target"),
    "split": ("split", "set", "subset"),
    "group": ("group", "patient", "patient_id", "lesion", "lesion_id"),
}


@dataclass(frozen=True)
class Item:
    file: File
    label: str
    split: str | None = None
    group: str = ""


@dataclass
class Layout:
    reading: str  # how the source was understood
    items: list[Item] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def _is_image(file: File) -> bool:
    """Scanners write DICOM files with no extension, or with a number for one."""
    suffix = file.path.suffix.lower().lstrip(".")
    return suffix in images.SUFFIXES or not suffix or suffix.isdecimal()


def _wrapping(paths: list[PurePosixPath]) -> int:
    """How many folders lie around the class or split folders."""
    depth = 0
    while True:
        deeper = [path for path in paths if len(path.parts) > depth + 1]
        around = {path.parts[depth] for path in deeper}
        if (
            len(around) != 1
            or split_named(around.pop())
            or all(len(p.parts) <= depth + 2 for p in deeper)
        ):
            return depth
        depth += 1


def from_folders(files: list[File]) -> Layout:
    depth = _wrapping(
        [file.path for file in files if _is_image(file) and file.path.suffix]
        or [f.path for f in files]
    )
    tops = {f.path.parts[depth] for f in files if _is_image(f) and len(f.path.parts) > depth + 1}
    splits = {top: split for top in tops if (split := split_named(top))}
    if splits and (others := sorted(tops - splits.keys())):
        raise UserError(
            f"The folder '{others[0]}' lies beside '{min(splits)}', but is not train, val or test. "
            "Move it into one of them, or remove it."
        )
    layout = Layout("a folder a class" + ", within a folder a split" * bool(splits))
    for file in files:
        folders = file.path.parts[depth:-1]
        if not _is_image(file):
            layout.left_out.append(f"{file.path} is not a kind of image that is read.")
        elif len(folders) <= bool(splits):
            layout.left_out.append(f"{file.path} lies in no class's folder.")
        else:
            layout.items.append(Item(file, folders[bool(splits)], splits.get(folders[0])))
    return layout


class _Finder:
    """Finds a file by the end of its path, with or without its extension."""

    def __init__(self, files: list[File]) -> None:
        self.folders = {folded(name) for file in files for name in file.path.parts[:-1]}
        self.endings: dict[str, list[File]] = defaultdict(list)
        for file in filter(_is_image, files):
            for path in {file.path, file.path.with_suffix("")}:
                for start in range(len(path.parts)):
                    self.endings[folded("/".join(path.parts[start:]))].append(file)

    def find(self, cell: str) -> list[File]:
        parts = clean_path(cell).parts
        for start in range(len(parts)):
            ending = folded("/".join(parts[start:]))
            if found := self.endings.get(ending):
                # A folder that is here rules out a file of the same name in another.
                if start and folded(parts[start - 1]) in self.folders:
                    return []
                return [file for file in found if folded(str(file.path)) == ending] or found
        return []


def from_table(content: bytes, name: PurePath, files: list[File], named: dict[str, str]) -> Layout:
    """`named` gives the headings that the user chose, by role."""
    columns = HEADINGS | {role: (heading,) for role, heading in named.items()}
    rows = read_table(
        content, name, columns, [role for role in ("split", "group") if role not in named]
    )
    finder, layout = _Finder(files), Layout(f"the table {name.name}")
    items: dict[PurePosixPath, tuple[int, Item]] = {}
    has_splits = any(row.cells["split"] for row in rows)
    for line, cells in rows:
        where, found = f"{name.name}, line {line}", finder.find(cells["file"])
        if len(found) > 1:
            raise UserError(
                f"{where}: '{cells['file']}' could be {found[0].path} or {found[1].path}."
            )
        if not found or not cells["label"]:
            cause = (
                f"'{cells['file']}' has no label"
                if found
                else f"there is no image '{cells['file']}'"
            )
            layout.left_out.append(f"{where}: {cause}.")
            continue
        if (split := split_named(cells["split"])) is None and has_splits:
            raise UserError(f"{where}: the split is '{cells['split']}', not train, val or test.")
        label = re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", cells["label"])  # a spreadsheet's 1.0 is 1
        item = Item(found[0], label, split, folded(cells["group"]))
        first_line, first = items.setdefault(found[0].path, (line, item))
        if len({(class_key(one.label), one.split, one.group) for one in (first, item)}) > 1:
            raise UserError(f"{where}: line {first_line} says something else of {found[0].path}.")
    layout.items = [items[file.path][1] for file in files if file.path in items]
    unnamed = [
        file.path
        for file in files
        if file.path.suffix and _is_image(file) and file.path not in items
    ]
    layout.left_out += [f"{path} has no labelled row in {name.name}." for path in unnamed]
    return layout


def understand(files: list[File], named: dict[str, str]) -> Layout:
    """By the table among the files that names images and labels, or else by the subfolders."""
    candidates = [file for file in files if file.path.suffix.lower() in tables.SUFFIXES]
    layouts, refusal = {}, None
    for file in candidates:
        if file.path.suffix.lower() != ".txt" or named:
            try:
                layouts[file.path] = from_table(file.read(), file.path, files, named)
            except NoHeadings as error:
                refusal = error
    if len(layouts) > 1:
        first, second, *_ = layouts
        raise UserError(f"Both {first} and {second} label images. Give the one that is meant.")
    if named and not layouts:
        raise refusal or UserError("Columns were named, but there is no table among the files.")
    return next(iter(layouts.values())) if layouts else from_folders(files)
