"""A run's named decision rules, one JSON file each."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.files import check_name, read_versioned, write_json
from aoc_app.core.paths import runs_dir
from aoc_app.rules import FORMAT, AnyRule, Rule, ScreeningRule, SetRule
from aoc_app.runs.run import Run

_KINDS: dict[str, type[AnyRule]] = {"class": Rule, "screening": ScreeningRule, "sets": SetRule}


@dataclass(frozen=True)
class _Header:
    kind: Literal["class", "screening", "sets"] = "class"


def _folder(run: Run) -> Path:
    return runs_dir() / ".rules" / run.name if run.shipped else run.folder / "rules"


def rule_files(run: Run) -> list[Path]:
    return sorted(_folder(run).glob("*.json"))


def rule_names(run: Run) -> list[str]:
    return [path.stem for path in rule_files(run)]


def save_rule(run: Run, name: str, rule: AnyRule) -> None:
    require_writable("Saving a rule")
    check_name(name, "rule")
    # Without regard to case, as on Windows and macOS.
    if name.casefold() in map(str.casefold, rule_names(run)):
        raise UserError(f"{run.name} already has a rule named '{name}'. Choose another name.")
    write_json(_folder(run) / f"{name}.json", rule)


def _find(run: Run, name: str) -> Path:
    files = rule_files(run)
    for path in files:
        if path.stem.casefold() == name.casefold():
            return path
    known = f"It has: {', '.join(rule_names(run))}." if files else "`aoc-caps rule` saves one."
    raise UserError(f"{run.name} has no rule named '{name}'. {known}")


def load_rule(run: Run, name: str) -> AnyRule:
    path = _find(run, name)
    rule = read_versioned(path, _KINDS[read_versioned(path, _Header, FORMAT).kind], FORMAT)
    if rule.classes != (classes := len(run.class_names)):
        raise UserError(f"{path} is damaged: it is for {rule.classes} classes, not {classes}.")
    return rule


def delete_rule(run: Run, name: str) -> None:
    require_writable("Deleting a rule")
    path = _find(run, name)
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot delete {path}: {error.strerror}.") from error
