"""What `aoc-caps rule` does: fits a rule of any kind to a run's validation images, and saves it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from aoc_app.analysis.fitting import Steps, held_out, rule_effect
from aoc_app.analysis.rules.crossings import added_crossings
from aoc_app.analysis.rules.operating_points import Aim, Curve, Goal, Patients
from aoc_app.analysis.rules.sets import cross_fitted_sets, fit_sets, luck_note, too_few_notes
from aoc_app.analysis.rules.thresholds import checked_share
from aoc_app.analysis.scores.cross_fitting import CROSS_FITTED
from aoc_app.analysis.scores.screening import screening_scores
from aoc_app.analysis.scores.sets import ASSUMPTION, set_scores
from aoc_app.core.access import require_writable
from aoc_app.core.arrays import ClassNames
from aoc_app.core.errors import UserError
from aoc_app.core.files import as_builtins, check_name
from aoc_app.core.progress import ProgressCallback
from aoc_app.inference.splits import split_logits
from aoc_app.rules import AnyRule
from aoc_app.runs.collection.questions import (
    Classes,
    class_numbers,
    marked_positive,
    positive_group,
)
from aoc_app.runs.run import Run, load_run
from aoc_app.runs.saved_rules import load_rule, rule_file, save_rule
from aoc_app.runs.scored import scored_images

Recall = str | Sequence[str] | Mapping[Any, float]
_KINDS = {
    "a class": ("calibrate", "balance", "recall"),
    "a yes or no": ("positive", "sensitivity", "specificity", "miss_cost", "confidence"),
    "a set of classes": ("coverage",),
}


def _check_one_kind(**options: object) -> None:
    asked = {
        kind: f"--{given[0].replace('_', '-')}"
        for kind, names in _KINDS.items()
        if (given := [n for n in names if options[n] is not None and options[n] is not False])
    }
    if len(asked) > 1:
        clash = ", and ".join(f"{flag} asks for {kind}" for kind, flag in asked.items())
        raise UserError(f"A rule gives one kind of answer, but {clash}. Save a rule for each.")
    if not asked:
        raise UserError(
            "Say what the rule is for: --calibrate, --balance or --recall for a class; "
            "--positive with --sensitivity, --specificity or --miss-cost for a yes or no; or "
            "--coverage for sets of classes."
        )


def _goal(values: dict[Aim, float | None], confidence: float | None) -> Goal:
    given = [(aim, value) for aim, value in values.items() if value is not None]
    if len(given) > 1:
        flags = " and ".join(f"--{aim.replace(' ', '-')}" for aim, _ in given)
        raise UserError(f"One threshold can meet one goal, so choose between {flags}.")
    if not given:
        raise UserError("A yes or no needs a goal: --sensitivity, --specificity or --miss-cost.")
    return Goal(*given[0], confidence)


def _target(recall: Recall, names: ClassNames) -> tuple[int, float]:
    asked: list[Any] = [recall] if isinstance(recall, str) else list(recall)
    if len(asked) != 1:
        raise UserError(
            f"--recall takes one class, not {len(asked)}: a bonus for one lowers the others' "
            "recall. --balance favours every rare class."
        )
    if isinstance(recall, Mapping):
        name, value = asked[0], recall[asked[0]]
    else:
        name, _, text = str(asked[0]).rpartition("=")
        try:
            value = float(text if name else "")
        except ValueError:
            raise UserError(
                f"--recall is CLASS=R, such as {names[-1]}=0.8, not '{asked[0]}'."
            ) from None
    return class_numbers(name, names)[0], value


def _save(run: Run, name: str, fitted: AnyRule, replace: bool) -> list[str]:
    """A script may be run twice, so the same rule under the same name is no fault."""
    if not rule_file(run, name):
        save_rule(run, name, fitted)
        return []
    with suppress(UserError):  # a damaged one is another rule
        if load_rule(run, name) == fitted:
            return [f"{run.name} already has this rule under this name, so nothing was changed."]
    if not replace:
        raise UserError(
            f"{run.name} already has another rule named '{name}'. Choose another name, or "
            "overwrite it with --replace."
        )
    save_rule(run, name, fitted, replace=True)
    return [f"It replaces the earlier rule named '{name}'."]


def rule(
    run: Run | str | Path,
    name: str,
    *,
    calibrate: bool = False,
    balance: bool = False,
    recall: Recall | None = None,
    positive: Classes | None = None,
    sensitivity: float | None = None,
    specificity: float | None = None,
    miss_cost: float | None = None,
    confidence: float | None = None,
    coverage: float | None = None,
    replace: bool = False,
    report: ProgressCallback | None = None,
) -> dict[str, Any]:
    """Fits a rule, saves it under `name`, and returns what `aoc-caps rule --json` prints.

    The keywords are the command's flags, and `recall` may be `{class: recall}`. The scores are
    cross-fitted on the validation images. `evaluate(run, rule=name)` gives those on test."""
    require_writable("Saving a rule")
    check_name(name, "rule")
    _check_one_kind(
        calibrate=bool(calibrate),
        balance=bool(balance),
        recall=recall,
        positive=positive,
        sensitivity=sensitivity,
        specificity=specificity,
        miss_cost=miss_cost,
        confidence=confidence,
        coverage=coverage,
    )
    run = run if isinstance(run, Run) else load_run(run)
    names, group, goal, target = run.class_names, marked_positive(run.record.data), None, None
    if coverage is not None:
        checked_share("coverage", coverage)
    elif calibrate or balance or recall is not None:
        target = None if recall is None else _target(recall, names)
    else:
        aims: dict[Aim, float | None] = {"sensitivity": sensitivity, "specificity": specificity}
        goal = _goal(aims | {"miss cost": miss_cost}, confidence)
        if positive is None and not group:
            raise UserError(f"Name the classes to screen for with --positive: {', '.join(names)}.")
        group = group if positive is None else positive_group(positive, names)

    dataset = run.dataset()
    held, images = held_out(run, dataset, report), scored_images(run, dataset, "val")
    fitted: AnyRule
    found: dict[str, Any]
    if coverage is not None:
        fitted = fit_sets(held, coverage)
        said = cross_fitted_sets(fitted, held)
        found = {"kind": fitted.kind, "sets": set_scores(fitted, held, said)}
        notes = [*too_few_notes(fitted, held, names), ASSUMPTION, luck_note(fitted, held, names)]
    elif goal:
        curve = Curve.of(dataset, held, group)
        fitted, said = curve.rule(goal, names), curve.cross_fitted(goal)
        scores = {"positive": [names[c] for c in group], "threshold": fitted.probability}
        scores |= screening_scores(held, group, said)
        found = {"kind": fitted.kind, "screening": scores}
        notes = [str(Patients.of(scores)), goal.caveat]
    else:
        steps = Steps(calibrate, float(balance), target)
        fitted, ruled = steps.fit(run, held), steps.cross_fitted(run, held)
        effect = rule_effect(ruled, images, dataset, split_logits(run, dataset, "val"))
        said = ruled.argmax(1)
        found = {"kind": "class", "temperature": fitted.temperature, "bias": fitted.bias}
        found["by_class"], notes = effect.by_class.to_dict("records"), [effect.cost]
        if balance and (remedy := run.record.training.remedy) != "none":
            notes.append(f"The run was trained with {remedy}, so --balance may correct twice.")
    added = added_crossings(fitted, held, group, said)
    found["crossings"] = added and added.keys
    notes = [images.text, CROSS_FITTED, *notes, str(added or "")]
    notes += _save(run, name, fitted, replace)
    about = {"run": run.name, "name": name, "description": fitted.description, "classes": names}
    counts = images.counts | {"rule": name}
    return as_builtins(about | found | counts | {"notes": [n for n in notes if n]})
