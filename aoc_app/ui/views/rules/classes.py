"""Find this class: a rule that shifts the logits."""

import numpy as np
import streamlit as st

from aoc_app.analysis.fitting import RuleEffect, Steps, rule_effect, suggested_target
from aoc_app.analysis.scores.confusion import confusion_table
from aoc_app.analysis.scores.cross_fitting import CROSS_FITTED
from aoc_app.core.access import read_only
from aoc_app.core.arrays import Logits
from aoc_app.figures.scores.confusion import confusion
from aoc_app.metrics import Scores
from aoc_app.rules import Rule
from aoc_app.ui import controls, downloads, navigation
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.state import Field
from aoc_app.ui.views.rules.saving import note_images, offer_saving, predictions, say_crossings
from aoc_app.ui.views.scores.summary import score_table
from aoc_app.ui.widgets import class_table, escape_markdown, show


class _State:
    calibrate = Field(bool, False)
    correction = Field(float, 0.0)
    favour = Field(int)
    recall = Field(float, 0.8)


def _effect(view: OpenRun, split: str, rule: Rule, ruled: Logits) -> RuleEffect:
    effect = rule_effect(ruled, view.images_of(split), view.dataset, view.logits(split))
    downloads.table(
        f"{split} scores under the rule",
        lambda: effect.table().assign(split=split, rule=rule.description),
        latex=True,
    )
    return effect


def _change(before: float, after: float) -> str:
    was, now = ("–" if np.isnan(value) else f"{value:.2f}" for value in (before, after))
    if was == now:
        return now
    text = f"{was} → :red[{now} ▼]" if after < before else f"{was} → :green[{now} ▲]"
    return text.replace(" ", "\N{NO-BREAK SPACE}")


def _by_class(effect: RuleEffect) -> None:
    rows = [
        {
            "Class": escape_markdown(row["class"]),
            "Recall": _change(row["recall_before"], row["recall_after"]),
            "Precision": _change(row["precision_before"], row["precision_after"]),
        }
        for row in effect.by_class.to_dict("records")
    ]
    class_table(rows)


def _steps(view: OpenRun) -> Steps:
    """Each step is off until the user asks for it."""
    first, second, third, fourth = st.columns(4, vertical_alignment="bottom")
    with first:
        c = controls.select_class("Favour a class", view.names, _State.favour, placeholder="None")
    with second:
        recall = controls.slider(
            "Reach this recall", 0.0, 1.0, _State.recall, step=0.05, disabled=c is None
        )
    with third:
        correction = controls.slider(
            "Prior correction",
            0.0,
            1.5,
            _State.correction,
            step=0.05,
            help="At 1 the training frequencies are divided out.",
        )
    with fourth:
        calibrate = controls.toggle(
            "Temperature scaling",
            _State.calibrate,
            help="It changes the confidence. On its own it changes no prediction.",
        )
    return Steps(calibrate, correction, None if c is None else (c, recall))


def _suggest(view: OpenRun, effect: RuleEffect) -> None:
    if (target := suggested_target(effect.before)) is None:
        return
    c, recall = target

    def accept() -> None:
        _State.favour.set(c)
        _State.recall.set(recall)

    label = f"Try a recall of {recall:g} for “{escape_markdown(view.names[c])}”"
    st.button(label, on_click=accept, help="No class has a lower recall on validation.")


def _reading(rule: Rule, effect: RuleEffect) -> str:
    if not rule.changes_logits:
        return "The validation split. These settings leave the model's answers as they are."
    gap_before, gap_after = effect.calibration_error
    return (
        f"On validation the rule ({escape_markdown(rule.description)}) "
        f"changes {effect.changed:,} predictions. "
        f"Accuracy goes from {effect.before['accuracy']:.3f} to "
        f"{effect.after['accuracy']:.3f}, and the calibration gap from {gap_before:.3f} to "
        f"{gap_after:.3f}. {escape_markdown(effect.cost)}"
    )


def on_test(view: OpenRun, name: str, rule: Rule) -> None:
    effect = _effect(view, "test", rule, rule.apply(predictions(view, "test").logits))
    st.caption(
        f"This rule ({escape_markdown(rule.description)}) changes {effect.changed:,} test "
        f"predictions. {escape_markdown(effect.cost)} `evaluate` and `predict` apply it with "
        "`--rule`."
    )
    rows: dict[str, Scores] = {}
    for title, scores in [("No rule", effect.before), (f"With “{name}”", effect.after)]:
        rows[escape_markdown(title)] = scores
        if unleaked := scores.get("without_leaked"):
            rows[escape_markdown(f"{title}, without leaked images")] = unleaked
    score_table(rows)
    _by_class(effect)


def ask(view: OpenRun) -> None:
    steps, held = _steps(view), predictions(view, "val")
    rule, ruled = steps.fit(view.run, held), steps.cross_fitted(view.run, held)
    effect = _effect(view, "val", rule, ruled)
    counts = np.array(effect.after["confusion"])
    left, right = st.columns([54, 40])
    with left:
        picture = confusion(counts, view.names, positive=view.positive)
        picture.table = confusion_table(counts, view.names).assign(
            split="val", rule=rule.description
        )
        show(picture, "confusion under the rule", _reading(rule, effect))
    with right:
        _by_class(effect)
        if steps.target or steps.calibrate:
            st.caption(CROSS_FITTED)
        note_images(view, "val")
        if rule.changes_logits:
            say_crossings(view, "val", rule, ruled.argmax(1))
            offer_saving(view, rule)
        else:
            _suggest(view, effect)
    if view.run.offers("model") and not read_only():
        navigation.link(
            "train",
            "Or retrain this run with a remedy",
            {"remedy": "logit-adjustment"},
            icon=":material/fitness_center:",
        )
