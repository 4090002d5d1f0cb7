"""The table of trials: what each gained, a way to keep it, and the slow ones' jobs."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import streamlit as st

from aoc_app.analysis.combining import combine
from aoc_app.analysis.failures.trials.base import Change, Trial
from aoc_app.analysis.failures.trials.bench import Bench
from aoc_app.analysis.failures.trials.results import (
    NO_TRIAL,
    PAGE_WAITS,
    Result,
    Tried,
    Untried,
    results_table,
    try_all,
)
from aoc_app.core.access import read_only
from aoc_app.core.errors import UserError
from aoc_app.jobs import queue
from aoc_app.jobs import trials as jobs
from aoc_app.runs.run import load_run
from aoc_app.runs.status import read_progress
from aoc_app.ui import controls, downloads
from aoc_app.ui.selection import OpenRun, Selection
from aoc_app.ui.state import Field
from aoc_app.ui.views.failures.next_steps import offer_folds
from aoc_app.ui.views.failures.trade import added_mistakes
from aoc_app.ui.views.scores.combining import combine_and_compare
from aoc_app.ui.widgets import complain, escape_markdown, progress, redact_paths

_SHOWN = 3
_MEASURE = (
    "The change in the class's average precision on held-out images, never on the test split. It "
    "judges the ranking, which no threshold changes. The intervals allow for patients and lesions, "
    "and for the number of trials."
)


class _State:
    every = Field(bool, False, key="all_trials")


def run_trials(selection: Selection, view: OpenRun) -> tuple[Tried, object]:
    """With a key that changes when a run or a job has ended."""
    runs = [(run.name, run.record.created, run.record.finished) for run in selection.runs]
    known = view.run.name, *runs, *view.dataset.metadata("val")

    def tried(key: object) -> Tried:
        return view.cached_with_progress(
            ("trials", key),
            "Trying remedies",
            lambda report: try_all(
                Bench(view.run, view.dataset, selection.runs), PAGE_WAITS, report
            ),
        )

    ended = tuple(one.trial.words for one in tried((known, ())).untried if one.trial.file.exists())
    return tried((known, ended)), (known, ended)


@st.dialog("Keep a trial", width="medium")
def _keep(bench: Bench, clicked: Result, results: list[Result]) -> None:
    st.markdown(f"**{escape_markdown(clicked.outcome.words)}**")
    rest = {
        f"{one.outcome.words} ({one.gain.value:+z.2f})": one
        for one in results
        if one.outcome.change and one is not clicked
    }
    added = st.multiselect("Keep these with it, in one new run", list(rest)) if rest else []
    changes = [one.outcome.change for one in (clicked, *(rest[words] for words in added))]
    change = sum(filter(None, changes), Change())
    if change.columns:
        st.warning(
            "A column that was recorded after the diagnosis, such as whether a biopsy was taken, "
            "gives the answer away. New images will not have it."
        )
    known = [
        st.checkbox(f"“{escape_markdown(column)}” was known before the diagnosis")
        for column in change.columns
    ]
    members = [load_run(name) for name in change.members]
    # `--views` turns every member's images, which is too slow for a probe.
    in_turn = change.views and any(member.offers("pretraining") for member in members)
    if in_turn:
        st.caption("The mean over views is made first, as a run of its own, to spare the probe.")
    else:
        st.code(change.command(bench), language="bash", wrap_lines=True)
    if st.button("Make the run", type="primary", disabled=not all(known)):
        try:
            run = bench.run
            if in_turn:
                with progress("Averaging over views") as report:
                    run = combine(run, views=True, keep_leaked=run.keep_leaked, report=report)
                change = replace(change, views=False)
            combine_and_compare([run, *members], **change.options)
        except UserError as error:  # a dialog reruns without the shell, which would catch it
            complain(error)


def _two_lines(first: str, second: str) -> str:
    return f"{first}  \n:gray[{second}]"


def _cells(one: Result) -> list[str]:
    reading = escape_markdown(one.verdict)
    reading = f":green[:material/check: {reading}]" if one.helps else f":gray[{reading}]"
    cells = [f"{escape_markdown(one.outcome.words)}  \n{reading}", "–", "–"]
    if one.images and one.others:
        value, low, high = one.gain
        cells[1] = _two_lines(f"**{value:+z.2f}**", f"{low:+z.2f} to {high:+z.2f}")
        cells[2] = _two_lines(
            f"{one.others_mean:+z.2f} on average", f"{one.others_worst:+z.2f} at worst"
        )
    if added := one.crossings:
        cells.append(_two_lines(*added_mistakes(added)))
    return [*cells, one.outcome.cost]


def _table(view: OpenRun, results: list[Result], shown: list[Result]) -> None:
    title, now = "**What would help**", results[0].trial.bench.precision(results[0].c)
    if not math.isnan(now):
        title += f" its average precision (AP) of {now:.2f}"
    headings = {title: None, "**Gain in AP**": _MEASURE}
    headings["**Other classes**"] = "The change in their average precision."
    if view.positive:
        headings["**Positive group**"] = "The change in the mistakes across its line."
    headings["**Cost to use**"] = None
    look: dict[str, Any] = {"gap": "xsmall", "vertical_alignment": "center"}
    widths = [6 if view.positive else 8.4, 1.8, 2, *[2.4] * (len(headings) - 3), 1.1]
    for column, (title, hint) in zip(st.columns(widths, **look), headings.items(), strict=False):
        column.markdown(title, help=hint)
    for one in shown:
        *columns, last = st.columns(widths, **look)
        for column, text in zip(columns, _cells(one), strict=True):
            column.markdown(text)
        if one.outcome.change and not read_only():
            kind: Any = "primary" if one.helps else "secondary"
            if last.button("Keep", f"keep {one.outcome.words}", type=kind):
                _keep(one.trial.bench, one, results)


@st.fragment(run_every=2)
def _wait_for(trials: list[Trial]) -> None:
    if any(jobs.state_of(trial) not in queue.ACTIVE for trial in trials):
        st.rerun()
    running = next((trial for trial in trials if jobs.state_of(trial) != "queued"), None)
    done = read_progress(jobs.folder_of(running)).fraction if running else 0
    st.caption(f":material/hourglass_top: {f'Trying: {done:.0%}' if running else 'In the queue'}")


def _untried(one: Untried) -> None:
    trial, state = one.trial, jobs.state_of(one.trial)
    said = one.obstacle or f"It takes {trial.time}."
    if state == "failed":
        said = read_progress(jobs.folder_of(trial)).error or "Its process ended before it did."
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(_two_lines(escape_markdown(trial.words), redact_paths(said)), width="stretch")
        if one.obstacle or read_only():
            return
        if state in queue.ACTIVE:
            stop = partial(queue.stop_folder, jobs.folder_of(trial))
            st.button("Stop", f"stop {trial.words}", on_click=stop)
        else:
            st.button("Try", f"try {trial.words}", on_click=partial(jobs.submit, trial))


def _slow_trials(untried: list[Untried]) -> None:
    with st.popover(f"{len(untried)} not yet tried", type="tertiary"), st.container(width=520):
        for one in untried:
            _untried(one)
    if active := [one.trial for one in untried if jobs.state_of(one.trial) in queue.ACTIVE]:
        queue.revive()
        with st.container(width="content"):
            _wait_for(active)


def trials(
    selection: Selection, view: OpenRun, c: int, wants_folds: bool, on_warning: Callable[[], None]
) -> bool:
    """`wants_folds` offers them whatever the trials show. Says whether a trial has a warning."""
    tried, key = run_trials(selection, view)
    results = view.cached_with_progress(
        ("results of trials", key, c, view.positive),
        "Measuring the gains",
        lambda _: tried.results(c, view.positive),
    )
    shown = sorted(results, key=lambda one: not one.helps)  # a sure gain before a larger, rough one
    shown = shown if _State.every.value else shown[:_SHOWN]
    if results:
        with st.container(key="trials", gap=None):
            _table(view, results, shown)
        downloads.table("trials", results_table(results).assign(**{"class": view.names[c]}))
    else:
        st.markdown(f"**What would help.** {NO_TRIAL}")
    with st.container(
        key="below-trials", horizontal=True, vertical_alignment="center", gap="medium"
    ):
        if len(results) > _SHOWN:
            controls.toggle(f"All {len(results)} trials", _State.every)
        if tried.untried:
            _slow_trials(tried.untried)
        if not tried.bench.folds and (wants_folds or any(one.unsure for one in shown)):
            offer_folds(selection, view)
        if warnings := [one.outcome.warning for one in results if one.outcome.warning]:
            more = f" (and {len(warnings) - 1} more)" * (len(warnings) > 1)
            label = f":orange[:material/warning:] {escape_markdown(warnings[0])}{more}"
            st.button(label, on_click=on_warning, type="tertiary")
    return bool(warnings)
