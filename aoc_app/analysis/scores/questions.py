"""The scores that a user's `Questions` add: of a positive group, of grades, of a rule's sets, and
by patient or lesion. The command, Python, the pages and the report all get them here."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from aoc_app.analysis.scores.estimates import Measured
from aoc_app.analysis.scores.grades import GRADES, grade_measures, grade_scores
from aoc_app.analysis.scores.intervals import Predictions, flattened, scored_predictions
from aoc_app.analysis.scores.pooling import pooled, pooling_counts, pooling_note
from aoc_app.analysis.scores.screening import (
    SCREENING,
    Answers,
    screening_measures,
    screening_scores,
)
from aoc_app.analysis.scores.sets import ASSUMPTION, set_scores
from aoc_app.core.arrays import ClassNames, Logits
from aoc_app.core.errors import UserError
from aoc_app.core.files import as_builtins
from aoc_app.data.dataset import Dataset
from aoc_app.metrics import SplitScores, score
from aoc_app.rules import AnyRule, ScreeningRule, SetRule

if TYPE_CHECKING:
    from aoc_app.runs.collection.questions import Questions
    from aoc_app.runs.scored import ScoredImages

AS_IT_IS, POOLED = "Largest logit", "by patient or lesion"
WITHOUT_A_RULE = (
    "Without a screening rule, the answer is positive where the predicted class is in the group."
)
# Of `question_measures`. A class has an AUC too, so the group's has a longer key.
TITLES = {
    "screening_auc" if key == "auc" else key: title for key, title in SCREENING.items()
} | GRADES


def headings(prevalence: float | None) -> dict[str, str]:
    """`TITLES`, by the headings of `readable`. Predictive values name their `prevalence`."""
    titles = {key.replace("_", " "): title for key, title in TITLES.items()}
    if prevalence is not None:
        titles |= {k: f"{titles[k]} at {100 * prevalence:g}%" for k in ("ppv", "npv")}
    return titles


def cases_of(predictions: Predictions, questions: Questions) -> Predictions:
    """What is scored: the images, or their patients or lesions."""
    return pooled(predictions) if questions.per_group else predictions


def _said(cases: Predictions, rule: AnyRule | None) -> Answers | None:
    return rule.decide(cases.logits) if isinstance(rule, ScreeningRule) else None


def question_measures(
    cases: Predictions, questions: Questions, rule: AnyRule | None = None
) -> dict[str, Measured]:
    """Of the group and of the grades, where they are asked."""
    found: dict[str, Measured] = {}
    if questions.positive:
        of_group = screening_measures(
            cases, questions.positive, _said(cases, rule), questions.prevalence
        )
        found |= {"screening_auc": of_group.pop("auc"), **of_group}
    return found | (grade_measures(cases, questions.grades) if questions.grades else {})


def question_notes(
    cases: Predictions,
    questions: Questions,
    names: ClassNames,
    rules: Sequence[AnyRule | None] = (),
) -> list[str]:
    """What a reader of their scores must know. Raises a UserError where the user has named a group
    that cannot be scored on these images."""
    notes = [pooling_note(cases)] if questions.per_group else []
    if any(isinstance(rule, SetRule) for rule in rules):
        notes.append(ASSUMPTION)
    if questions.per_group and any(isinstance(rule, ScreeningRule | SetRule) for rule in rules):
        notes.append("A rule is fitted on single images, so its promise is not for pooled ones.")
    if questions.positive:
        group, own = (
            (names[c] for c in questions.positive),
            np.isin(cases.labels, questions.positive),
        )
        notes.append(f"Positive: {'; '.join(group)}.")
        if not (rules and all(isinstance(rule, ScreeningRule) for rule in rules)):
            notes.append(WITHOUT_A_RULE)
        if own.all() or not own.any():
            lack = f"{'All' if own.any() else 'None'} of the scored images are positive, so"
            if questions.named:
                raise UserError(f"{lack} the group cannot be screened for. Try another --split.")
            notes.append(f"{lack} some of the group's scores are undefined.")
        if questions.prevalence is not None:
            notes.append(
                f"Predictive values are for a prevalence of {100 * questions.prevalence:g}%, not "
                f"the {own.mean():.1%} here, if sensitivity and specificity stay as they are."
            )
    if questions.grades:
        notes.append(f"Grades, from the lowest: {'; '.join(names[c] for c in questions.grades)}.")
    return notes


def with_answers(
    scores: SplitScores,
    images: ScoredImages,
    dataset: Dataset,
    logits: Logits,
    questions: Questions,
    rule: AnyRule | None = None,
) -> tuple[Any, list[str]]:
    """All that `evaluate --json` prints, and notes on it. `scores` are those of `images`, and
    `logits` of the whole split, with the rule applied."""
    names, found = dataset.info.class_names, dict[str, Any](scores)
    cases = scored_predictions(images, dataset, logits)
    if questions.per_group:
        unleaked = cases.of_rows(np.flatnonzero(~np.isin(images.rows, images.leaked)))
        cases = pooled(cases)
        found |= score(cases.logits, cases.labels, names, official=images.official)
        found |= pooling_counts(cases)
        if found["without_leaked"]:
            found["without_leaked"] = score(*pooled(unleaked)[:2], names, official=images.official)
    notes, added = question_notes(cases, questions, names, [rule]), {}
    if positive := questions.positive:
        added["screening"] = {
            "positive": [names[c] for c in positive],
            "threshold": rule.probability if isinstance(rule, ScreeningRule) else None,
            **screening_scores(cases, positive, _said(cases, rule), questions.prevalence),
        }
    if isinstance(rule, SetRule):
        added["sets"] = set_scores(rule, cases)
    if grades := questions.grades:
        added["ordinal"] = {"grades": [names[c] for c in grades], **grade_scores(cases, grades)}
    return found | as_builtins(added), notes


def answers_table(scores: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each score of the `screening` and the `ordinal` that `with_answers` gave."""
    rows = [
        (title, *(scores[part][key + end] for end in ("", "_low", "_high")))
        for part, titles in (("screening", SCREENING), ("ordinal", GRADES))
        if part in scores
        for key, title in titles.items()
    ]
    table = pd.DataFrame(rows, columns=["score", "value", "low", "high"])
    return table.astype(dict.fromkeys(["value", "low", "high"], float))


def question_table(
    predictions: Predictions, questions: Questions, rules: Mapping[str, AnyRule]
) -> pd.DataFrame:
    """`question_measures`, with a row for the largest logit and one for each of these rules that
    screens for the group. With `per_group`, each has a second row."""
    ways: dict[str, AnyRule | None] = {AS_IT_IS: None}
    for name, rule in rules.items():
        if isinstance(rule, ScreeningRule) and set(rule.positive) == set(questions.positive):
            ways[f"Rule {name}"] = rule
    units = {"": predictions} | (
        {f", {POOLED}": pooled(predictions)} if questions.per_group else {}
    )
    return pd.DataFrame(
        {"decided_by": way + unit, **flattened(question_measures(cases, questions, rule))}
        for way, rule in ways.items()
        for unit, cases in units.items()
    )
