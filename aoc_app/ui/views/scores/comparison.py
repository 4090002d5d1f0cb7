"""The tables of Compare: any number of runs, overall and by class."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeVar

import pandas as pd
import streamlit as st

from aoc_app.analysis.failures.trials.gain import average_precision, gain_of
from aoc_app.analysis.scores.compare import (
    ComparedRun,
    Families,
    compared_sets,
    comparison,
    overlap,
    saved_notes,
    table_rows,
)
from aoc_app.analysis.scores.comparison import BY_CLASS, MACRO, class_comparison, recall_changes
from aoc_app.analysis.scores.intervals import OVERALL, Predictions
from aoc_app.analysis.scores.questions import TITLES, cases_of, headings, question_notes
from aoc_app.analysis.scores.sets import ASSUMPTION, coverage_table, deferral_text
from aoc_app.analysis.scores.summary import CLASS_SCORES
from aoc_app.core.errors import UserError
from aoc_app.figures.scores.compare import paired_changes
from aoc_app.figures.scores.confusion import confusion_change
from aoc_app.metrics import confusion_matrix, log_odds
from aoc_app.runs.collection.questions import Questions, rules_group
from aoc_app.ui import controls
from aoc_app.ui.selection import Pinned
from aoc_app.ui.views.scores.compare import Comparison, Pair
from aoc_app.ui.widgets import escape_markdown, plot, show, show_table

T = TypeVar("T")


@dataclass(frozen=True)
class _Rows:
    """The chosen runs, with the baseline first."""

    pair: Pair
    families: Families
    entries: list[ComparedRun]
    found: dict[str, Predictions]  # by the entries' names
    questions: Questions

    def cached(self, what: str, compute: Callable[[], T]) -> T:
        images, first = self.pair.shared.images, self.pair.first
        subject = images.split, images.rows.tobytes(), first.part.labels[images.rows].tobytes()
        runs = [(entry.name, entry.run.digest, entry.saved_rule) for entry in self.entries]
        key = what, self.questions, *subject, *self.families, *runs
        return first.cached_with_progress(key, "Scoring", lambda _: compute())

    def cases(self, family: str) -> list[Predictions]:
        return [cases_of(self.found[entry.name], self.questions) for entry in self.families[family]]

    @property
    def notes(self) -> list[str]:
        cases, rules = self.cases(next(iter(self.families))), [e.saved_rule for e in self.entries]
        return question_notes(cases[0], self.questions, self.pair.first.names, rules)


def _rows(pair: Pair) -> _Rows:
    """Draws the choice of a baseline."""
    names = list(pair.families)
    with st.container(horizontal=True, vertical_alignment="center"):
        look = {"label_visibility": "collapsed", "format_func": "Baseline: {}".format}
        baseline = controls.select("Baseline", names, Comparison.baseline, None, width=300, **look)
        if Comparison.unleaked.value or len(pair.shared.images.leaked):
            controls.toggle("Leave out leaked images", Comparison.unleaked)
        st.caption(
            "In brackets, 95% intervals.",
            help="Below the first row, the paired change from it. Seeds and folds share a row, "
            "with their mean ± standard deviation.",
            width="content",
        )
    families = {name: pair.families[name] for name in dict.fromkeys([baseline, *names])}
    entries = list({entry.name: entry for family in families.values() for entry in family}.values())
    questions = pair.first.questions
    try:
        group = rules_group([entry.saved_rule for entry in entries], pair.first.names)
        questions = replace(questions, positive=group or questions.positive)
    except UserError as error:
        st.info(escape_markdown(error))
        questions = replace(questions, positive=(), prevalence=None)
    return _Rows(pair, families, entries, {e.name: pair.predictions(e) for e in entries}, questions)


def _cells(titles: Mapping[str, str], lead: list[str], text: pd.DataFrame) -> pd.DataFrame:
    """Each change goes under its score, as does the score without leaked images."""
    shown = text[lead].copy()
    for heading, title in titles.items():
        if heading not in text:
            continue
        shown[title] = text[heading]
        if (change := text.get(f"{heading} change")) is not None:
            shown[title] += ("  \n:gray[Δ " + change + "]").where(change != "–", "")
        if (unleaked := f"{heading} without leaked") in text:
            shown[title] += "  \n:gray[" + text[unleaked] + " without leaked]"
    return shown


def _score_tables(rows: _Rows) -> None:
    compute = partial(
        comparison, rows.families, rows.found, rows.pair.shared.images, rows.questions
    )
    table, notes = rows.cached("comparison", compute), rows.notes
    saved = table.assign(notes=saved_notes([*rows.pair.notes, *notes]))
    titles = {f"macro {key}" if key in MACRO else key: title for key, title in OVERALL.items()}
    show_table(table, "comparison", 3, saved, partial(_cells, titles, ["run"]))
    if any(key in table for key in TITLES):
        show_table(
            table,
            "comparison",
            3,
            saved,
            partial(_cells, headings(rows.questions.prevalence), ["run"]),
        )
    if notes:
        st.caption(escape_markdown(" ".join(notes)))


def _pinned_class(rows: _Rows) -> None:
    """In the measure of the trials, one of which may have made B."""
    names = rows.pair.first.names
    c = Pinned.pin.among(range(len(names)), None)
    a, b = (cases_of(rows.found[entry.name], rows.questions) for entry in rows.pair.entries)
    if c is None or not 0 < (own := a.labels == c).sum() < len(own):
        return
    before, after = (log_odds(each.logits)[:, c] for each in (a, b))
    value, low, high = gain_of(before, after, own, a.groups).estimate()
    st.markdown(
        f"**{escape_markdown(names[c])}:** its average precision goes from "
        f"{average_precision(before, own):.2f} in A to {average_precision(after, own):.2f} in B, "
        f"a change of {value:+z.2f} :gray[({low:+z.2f} to {high:+z.2f})]."
    )


def scores(pair: Pair) -> None:
    table_slot, names = st.container(), pair.first.names
    rows = _rows(pair)
    with table_slot:
        _pinned_class(rows)
        _score_tables(rows)
    baseline, (a, b) = next(iter(rows.families)), list(pair.families)[:2]
    # A row of pooled seeds holds both A and B, and no change from it is measured.
    if overlap(pair.families[baseline], pair.families[a]) and baseline != a:
        baseline = a
    other = a if baseline == b else b
    before, after = rows.cases(baseline), rows.cases(other)
    changes = recall_changes(before, after, names)
    left, right = st.columns(2)
    with left:
        plot(
            paired_changes(changes.to_numpy(), names),
            "recall change",
            f"The recall of {escape_markdown(other)} minus that of {escape_markdown(baseline)}, "
            "with a paired 95% interval. One that crosses zero may be chance, and another seed "
            "would move both runs too.",
            table=changes.assign(of=other, baseline=baseline),
        )
    with right:
        counts = (confusion_matrix(each[0].logits, each[0].labels) for each in (before, after))
        first, second = (pair.families[name][0].name for name in (baseline, other))
        picture = confusion_change(next(counts), next(counts), names)
        if picture.table is not None:
            picture.table = picture.table.assign(of=second, baseline=first)
        reading = (
            f"The counts of {escape_markdown(second)} minus those of {escape_markdown(first)}. "
            "Plus is better on the diagonal, and worse off it."
        )
        show(picture, "confusion change", reading)


def by_class(pair: Pair) -> None:
    rows, names = _rows(pair), pair.first.names
    lines = table_rows(rows.families, rows.found)
    table = rows.cached("by class", partial(class_comparison, lines, rows.questions, names))
    key = controls.choose(
        "Score",
        BY_CLASS,
        Comparison.score,
        format_func=CLASS_SCORES.get,
        label_visibility="collapsed",
        size="small",
    )

    def side_by_side(text: pd.DataFrame) -> pd.DataFrame:
        cells = _cells({key: key}, [], text)[key].to_numpy().reshape(len(names), len(lines))
        runs = pd.DataFrame(cells, columns=[f" {escape_markdown(line.name)}" for line in lines])
        unit = "cases" if rows.questions.per_group else "images"
        lead = text[["class", "support"]][:: len(lines)].set_axis(["class", unit], axis=1)
        return lead.reset_index(drop=True).join(runs)

    saved = table.assign(notes=" ".join([*pair.notes, *rows.notes]))
    show_table(table.round(3), "comparison by class", 3, saved, side_by_side)
    st.caption("A gain in a mean over classes can hide one class's fall.")
    for name, sets in compared_sets(rows.entries, rows.found, rows.questions).items():
        st.markdown(f"**The sets of {escape_markdown(name)}**")
        show_table(coverage_table(sets, names), f"coverage of {name}", 2)
        st.caption(escape_markdown(f"{deferral_text(sets)} {ASSUMPTION}"))
