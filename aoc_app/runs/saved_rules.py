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


def rule_file(run: Run, name: str) -> Path | None:
    """Without regard to case, as on Windows and macOS."""
    return next((p for p in rule_files(run) if p.stem.casefold() == name.casefold()), None)


def save_rule(run: Run, name: str, rule: AnyRule, *, replace: bool = False) -> None:
    require_writable("Saving a rule")
    check_name(name, "rule")
    if (taken := rule_file(run, name)) and not replace:
        raise UserError(f"{run.name} already has a rule named '{name}'. Choose another name.")
    write_json(taken or _folder(run) / f"{name}.json", rule)


def _find(run: Run, name: str) -> Path:
    if path := rule_file(run, name):
        return path
    names = rule_names(run)
    known = f"It has: {', '.join(names)}." if names else "`aoc-caps rule` saves one."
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
