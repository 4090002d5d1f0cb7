"""A run's named decision rules, one JSON file each."""

from pathlib import Path

from aoc_app.core.access import require_writable
from aoc_app.core.errors import UserError
from aoc_app.core.files import check_name, read_versioned, write_json
from aoc_app.core.paths import runs_dir
from aoc_app.rules import FORMAT, Rule
from aoc_app.runs.run import Run


def _folder(run: Run) -> Path:
    return runs_dir() / ".rules" / run.name if run.shipped else run.folder / "rules"


def rule_files(run: Run) -> list[Path]:
    return sorted(_folder(run).glob("*.json"))


def rule_names(run: Run) -> list[str]:
    return [path.stem for path in rule_files(run)]


def save_rule(run: Run, name: str, rule: Rule) -> None:
    require_writable("Saving a rule")
    check_name(name, "rule")
    # Without regard to case, as on Windows and macOS.
    if name.casefold() in map(str.casefold, rule_names(run)):
        raise UserError(f"{run.name} already has a rule named '{name}'. Choose another name.")
    write_json(_folder(run) / f"{name}.json", rule)


def load_rule(run: Run, name: str) -> Rule:
    names = {known.casefold(): known for known in rule_names(run)}
    if name.casefold() not in names:
        known = (
            f"It has: {', '.join(names.values())}." if names else "The Failures page saves them."
        )
        raise UserError(f"{run.name} has no rule named '{name}'. {known}")
    path = _folder(run) / f"{names[name.casefold()]}.json"
    rule = read_versioned(path, Rule, FORMAT)
    if len(rule.bias) != len(run.class_names) or rule.temperature <= 0:
        raise UserError(f"{path} is damaged: it needs a bias a class, and a temperature above 0.")
    return rule
