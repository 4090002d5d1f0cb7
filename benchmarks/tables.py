"""Adds results to checkpoints/measured.csv, and rewrites the docs' scores and list of commands.

    python benchmarks/tables.py [RESULTS.csv ...]

The files are those that `aoc-caps reproduce` writes. The shipped runs are always added.
"""

import re
import sys
from collections import Counter
from itertools import groupby

import pandas as pd
from driver import ROOT
from typer.core import TyperCommand, TyperOption
from typer.main import get_group

from aoc_app.analysis.audit import REFERENCE, audit
from aoc_app.cli import app
from aoc_app.core.paths import shipped_dir
from aoc_app.lesson.measured import stored
from aoc_app.models.variant import PREDICTIONS
from aoc_app.reproduce.paper import CLAIMS, TABLES, Table, reported
from aoc_app.reproduce.summary import budget, differences, distinct, markdown, table_rows
from aoc_app.runs.collection.results import MEASURED, SCORES, SETTINGS, measured, results_of
from aoc_app.runs.listing import list_runs
from aoc_app.runs.run import Run, load_run

_MARKED = re.compile(r"(<!-- (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)
_MAIN = ("aoc-caps", "aoc-caps-large", "region-caps", PREDICTIONS)
_SHIPPED = {"accuracy": "Accuracy", "recall": "Macro recall", "f1": "Macro F1", "auc": "AUC"}
_PARSING = {
    "upright": "Accuracy, upright",
    "turned": "Accuracy, turned past 45°",
    "true_activation": "True class, median activation",
    "absent_activation": "Absent classes, median activation",
    "own_parts": "An object's parts, assigned to it",
    "scrambled_rejected": "Scrambled parts: no class over 0.5",
    "both_found": "Two objects: both found",
    "own_parts_of_two": "Two objects: each part assigned to its own",
    "angle_error": "Median error of the angle, in degrees",
}
_AUDITED = {
    "true_activation": "True class",
    "absent_activation": "Absent classes",
    "assignment_change": "Assignment change",
    "tree_share": "Tree's share",
    "tree_leaves": "Leaves on parts",
    "support_auc": "Support AUC",
}


_SEES_MORE = ", with photographs and metadata"


def _shipped() -> list[Run]:
    return [run for run in list_runs().runs if run.shipped]


def _shipped_table(runs: list[Run]) -> pd.DataFrame:
    return pd.DataFrame(
        {"Run": f"`{run.name}`{_SEES_MORE * bool(run.kind.extra_inputs)}"}
        | {"Epochs": str(len(run.history()) or "")}
        | {title: f"{run.metrics()['test'][name]:.3f}" for name, title in _SHIPPED.items()}
        for run in runs
    )


def _claims(results: pd.DataFrame, dataset: str) -> pd.DataFrame:
    rows = []
    for claim, rival in CLAIMS.items():
        rows.append(row := {"Claim": claim})
        for score in ("accuracy", "auc"):
            quoted = reported("aoc-caps", dataset)[score] - reported(rival, dataset)[score]
            found = differences(results, dataset, rival, score)
            row[f"{SCORES[score]}, quoted"] = f"*{quoted:+.3f}*"
            cells = [f"{d.mean:+.3f} ({d.low:+.3f} to {d.high:+.3f})" for d in found]
            row[f"{SCORES[score]}, measured"] = "; ".join(cells) or "not run"
    return pd.DataFrame(rows)


def _short_runs(results: pd.DataFrame, dataset: str) -> pd.DataFrame:
    runs = results[(results.dataset == dataset) & (results.recipe == "tuned")]
    return pd.DataFrame(
        {"Model": variant, "Budget": budget(run)}
        | {"Loss, first and last epoch": f"{run.first_loss:.3f}, {run.last_loss:.3f}"}
        | {SCORES[name]: f"{getattr(run, name):.3f}" for name in ("accuracy", "recall", "auc")}
        for variant in TABLES["variants"].variants
        for run in runs[runs.variant == variant].itertuples()
    )


def _parsing() -> pd.DataFrame:
    roles = {"capsules": "`parts-caps`", "control": "No routing", "cnn": "`small-cnn`"}
    scores = pd.DataFrame({title: stored()[role] for role, title in roles.items()})
    cells = scores.loc[list(_PARSING)].map(lambda value: "" if pd.isna(value) else f"{value:.3f}")
    return cells.rename(_PARSING).reset_index(names="On test")


def _audits() -> pd.DataFrame:
    def cell(name: str, measure: str) -> str:
        if not (found := audit(load_run(name)).measures.get(measure)):
            return ""
        needs_chance = measure in ("tree_leaves", "support_auc")
        return f"{found.value:.2f}" + (f" ({found.chance:.2f})" if needs_chance else "")

    data = ("phantoms", "pneumoniamnist", "dermamnist")
    names = [f"{name}/aoc-caps-{recipe}" for name in data for recipe in ("tuned", "legible")]
    return pd.DataFrame(
        {"Run": f"`{name}`"} | {title: cell(name, measure) for measure, title in _AUDITED.items()}
        for name in [REFERENCE, *names]
    )


def _region_controls() -> pd.DataFrame:
    seeds = pd.read_csv(shipped_dir() / "region_controls.csv", encoding="utf-8")
    titles = {"accuracy": "Accuracy", "auc": "AUC", "dice": "Dice"}
    return pd.DataFrame(
        {"Validation": name}
        | {t: f"{runs[s].mean():.3f} ± {runs[s].std():.3f}" for s, t in titles.items()}
        for name, runs in seeds.groupby("control", sort=False)
    )


def _routing_control() -> pd.DataFrame:
    seeds = pd.read_csv(shipped_dir() / "routing_control.csv", encoding="utf-8")
    return pd.DataFrame(
        {"Iterations": str(count), "Seeds": str(len(runs))}
        | {t: f"{runs[s].mean():.3f} ± {runs[s].std():.3f}" for s, t in _SHIPPED.items()}
        for count, runs in seeds.groupby("iterations")
    )


def _flags(command: TyperCommand) -> list[TyperOption]:
    return [flag for flag in command.params if isinstance(flag, TyperOption) and not flag.hidden]


def _spelled(flag: TyperOption, default: bool = True) -> str:
    words = "/".join([*flag.opts, *flag.secondary_opts])
    value = flag.default if default and not flag.is_flag else None
    return f"`{words}={value}`" if value else f"`{words} {flag.metavar or ''}".strip() + "`"


def _described(flags: list[TyperOption], indent: str, defaults: bool = True) -> list[str]:
    return [
        f"{indent}- {', '.join(_spelled(flag, defaults) for flag in alike)}: {text}"
        for text, alike in groupby(flags, lambda flag: flag.help)
    ]


def command_reference() -> str:
    """A flag that means the same to several commands is described once, at the end."""
    commands = get_group(app).commands
    every = [flag for command in commands.values() for flag in _flags(command)]
    uses = Counter((flag.opts[0], flag.help) for flag in every)
    shared: dict[str, str] = {}
    for (name, text), count in uses.most_common():
        if count > 1:
            shared.setdefault(name, text)

    def is_shared(flag: TyperOption) -> bool:
        return shared.get(flag.opts[0]) == flag.help

    lines = []
    for name, command in commands.items():
        needed = [
            f"{need.opts[0]} …" if need in every else need.metavar or need.name.upper()
            for need in command.params
            if need.required
        ]
        summary = " ".join(command.help.split())
        takes = ", ".join(map(_spelled, filter(is_shared, _flags(command))))
        lines.append(f"- **`{' '.join([name, *needed])}`**: {summary} {takes}".strip())
        lines += _described([flag for flag in _flags(command) if not is_shared(flag)], "  ")
    once = {flag.opts[0]: flag for flag in every if is_shared(flag)}
    return "\n".join(
        [*lines, "", "## Shared flags", "", *_described([*once.values()], "", False), ""]
    )


def tables() -> dict[str, pd.DataFrame]:
    """By the name of the comment that stands before each in the docs."""
    # The other shipped runs are among the short ones.
    main = [r for r in _shipped() if r.record.data.name == "phantoms" or r.record.variant in _MAIN]
    results = measured()[~measured().created.isin([run.record.created for run in main])]
    sources = {"measured": results}
    return {
        "shipped": _shipped_table(main),
        "derma": table_rows(Table("", ("aoc-caps", *CLAIMS.values())), "dermamnist", sources),
        "pneumonia": table_rows(Table("", ("aoc-caps",)), "pneumoniamnist", sources),
        "claims": _claims(results, "dermamnist"),
        "variants": _short_runs(results, "pneumoniamnist"),
        "breast": _short_runs(results, "breastmnist"),
        "parsing": _parsing(),
        "audits": _audits(),
        "control": _routing_control(),
        "regions": _region_controls(),
    }


def rewritten() -> dict[str, str]:
    """The pages as they should be."""
    blocks = {name: markdown(table) for name, table in tables().items()}
    blocks["commands"] = command_reference()
    return {
        page.name: _MARKED.sub(
            lambda match: f"{match[1]}\n{blocks[match[2]]}\n{match[3]}",
            page.read_text(encoding="utf-8"),
        )
        for page in (ROOT / "docs").glob("*.md")
    }


def main() -> None:
    parts = [measured(), results_of(_shipped()), *map(pd.read_csv, sys.argv[1:])]
    results = distinct(pd.concat(part for part in parts if len(part)).fillna({"changes": ""}))
    # A run's own time depends on what else the machine did. benchmarks/variants.py times them all.
    timed = results.variant.map(measured().groupby("variant").ms_per_image.median())
    results = results.assign(ms_per_image=timed.fillna(results.ms_per_image)).round(6)
    results.sort_values([*SETTINGS, "seed"]).to_csv(shipped_dir() / MEASURED, index=False)
    measured.cache_clear()
    for page, text in rewritten().items():
        (ROOT / "docs" / page).write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
