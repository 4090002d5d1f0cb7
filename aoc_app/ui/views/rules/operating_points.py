"""Screen for these: a point on the positive group's curve."""

from contextlib import suppress

import pandas as pd
import streamlit as st

from aoc_app.analysis.rules.operating_points import Aim, Curve, Goal, Patients
from aoc_app.analysis.scores.cross_fitting import CROSS_FITTED
from aoc_app.analysis.scores.screening import SCREENING, Answers, screening_scores
from aoc_app.core.errors import UserError
from aoc_app.figures.rules.operating_points import operating_point
from aoc_app.rules import ScreeningRule
from aoc_app.ui import controls
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.rules.saving import note_images, offer_saving, predictions, say_crossings
from aoc_app.ui.views.scores.questions import mark_group, prevalence_input, titled
from aoc_app.ui.widgets import escape_markdown, show, show_table

_STEPS = range(1, 101)  # a share in percent, or a cost in false alarms
_CONFIDENCES = (0.0, 0.8, 0.9, 0.95, 0.99)


class _State:
    aim = Field(str, lasts="always")
    sensitivity = Field(int, 90)
    specificity = Field(int, 90)
    miss_cost = Field(int, 10)
    confidence = Field(float, 0.0, key="holds")  # the working set has the key `confidence`


_AIMS: dict[Aim, tuple[str, Field[int]]] = {
    "sensitivity": ("Find, in %", _State.sensitivity),
    "specificity": ("Clear, in %", _State.specificity),
    "miss cost": ("False alarms a miss", _State.miss_cost),
}


def _goal(aim: Aim, step: int, confidence: float) -> Goal:
    if aim == "miss cost":
        return Goal(aim, step)
    return Goal(aim, step / 100, confidence or None)


def _stops(curve: Curve, aim: Aim, confidence: float) -> list[tuple[Goal, float] | None]:
    stops: list[tuple[Goal, float] | None] = [None] * _STEPS.stop
    for step in _STEPS:
        with suppress(UserError):  # too few images to promise it
            goal = _goal(aim, step, confidence)
            stops[step] = goal, curve.threshold(goal)
    return stops


def _scores(
    view: OpenRun, split: str, rule: ScreeningRule, title: str, said: Answers
) -> Patients | None:
    """Draws those of these answers beside those of the largest logit."""
    cases, prevalence = predictions(view, split), view.questions.prevalence
    answers = {"Largest logit": None, title: said}
    rows = [
        {"decided_by": way, **screening_scores(cases, rule.positive, answer, prevalence)}
        for way, answer in answers.items()
    ]
    whole = pd.DataFrame(rows).assign(split=split, rule=[None, rule.description])
    shown = whole[["decided_by", *(key for key in whole if key.partition("_")[0] in SCREENING)]]
    shown = shown.rename(columns=lambda key: key.replace("auc", "screening_auc"))
    show_table(shown, f"{split} scores under the rule", whole=whole, cells=titled)
    if prevalence:
        st.caption(f"The predictive values are for a prevalence of {100 * prevalence:g}%.")
    return Patients.of(rows[1]) if rows[1]["positives"] and rows[1]["negatives"] else None


def on_test(view: OpenRun, name: str, rule: ScreeningRule) -> None:
    st.caption(
        f"This rule ({escape_markdown(rule.description)}) says yes where the group's probability "
        f"is {rule.probability:.3g} or more. `evaluate` and `predict` apply it with `--rule`."
    )
    said = rule.decide(predictions(view, "test").logits)
    if patients := _scores(view, "test", rule, f"With “{name}”", said):
        st.caption(str(patients))


def ask(view: OpenRun) -> None:
    mark_group(view)
    if not view.positive:
        st.caption("Choose the classes that count as positive, such as the malignant ones.")
        return
    with st.container(horizontal=True, vertical_alignment="bottom"):
        aim = controls.choose("Goal", list(_AIMS), _State.aim, format_func=str.capitalize)
        label, field = _AIMS[aim]
        step = field.among(_STEPS, field.default)
        limits = {"min_value": _STEPS[0], "max_value": _STEPS[-1], "width": 150}
        controls.bound(st.number_input, f"control {field.key}", step, field.set, label, **limits)
        confidence = controls.select(
            "Confidence",
            _CONFIDENCES,
            _State.confidence,
            format_func=lambda chance: f"{chance:.0%}" if chance else "Just reach it",
            help="The chance that the goal also holds on new images.",
            disabled=aim == "miss cost",
            width=170,
        )
        with st.container(width=210):
            prevalence_input(view)
    curve = Curve.of(view.dataset, predictions(view, "val"), view.positive)
    goal = _goal(aim, step, confidence)
    rule, said = curve.rule(goal, view.names), curve.cross_fitted(goal)
    prevalence = view.questions.prevalence or float(curve.own.mean())
    show(
        operating_point(curve, _stops(curve, aim, confidence), prevalence),
        f"operating point for {aim}",
        "Drag the point along the validation images' curve, or move it with the arrow keys. "
        f"{CROSS_FITTED} {goal.caveat}",
        frame=field,
        opens_at=step,
    )
    offer_saving(view, rule)
    _scores(view, "val", rule, "This point, on validation", said)
    say_crossings(view, "val", rule, said)
    note_images(view, "val")
