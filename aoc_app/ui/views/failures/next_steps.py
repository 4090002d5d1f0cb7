"""The button that starts a cause's next step, and later says whether it helped."""

from collections.abc import Sequence
from dataclasses import replace

import streamlit as st

from aoc_app.analysis.failures import next_steps
from aoc_app.analysis.failures.causes.base import Cause
from aoc_app.analysis.failures.trials.bench import can_fold
from aoc_app.analysis.scores.compare import ComparedRun
from aoc_app.core.access import read_only
from aoc_app.core.devices import device_type
from aoc_app.core.errors import UserError
from aoc_app.jobs import queue
from aoc_app.jobs.estimate import estimate_run
from aoc_app.runs.collection.related import repeats
from aoc_app.runs.creating.request import Request, request_like
from aoc_app.runs.run import Run, load_run
from aoc_app.ui import loaders, navigation
from aoc_app.ui.selection import OpenRun, Selection
from aoc_app.ui.widgets import open_tab, redact_paths
from aoc_app.ui.working_set import WorkingSet

_FOLDS = 5


def measured_outcome(view: OpenRun, c: int, after: ComparedRun) -> next_steps.Outcome:
    return view.cached_with_progress(
        ("outcome", c, loaders.shared(after.run).digest),
        "Measuring the change",
        lambda _: next_steps.outcome(view.run, view.dataset, c, after),
    )


def _say_outcome(view: OpenRun, c: int, after: ComparedRun) -> None:
    found = measured_outcome(view, c, after)
    (st.success if found.change.low > 0 else st.info)(str(found))
    query = {"against": after.name, "split": "val", "index": None}
    navigation.link("compare", "Compare the two", query, icon=":material/compare_arrows:")


def open_rows(rows: Sequence[int], split: str, title: str, order: str) -> None:
    WorkingSet.of_rows(list(rows), title, order).open_in(split)
    open_tab("Gallery")


def open_images(cause: Cause, split: str, title: str, order: str) -> None:
    open_rows(cause.images["index"][cause.images["split"] == split].tolist(), split, title, order)


def _review(selection: Selection, view: OpenRun, c: int, cause: Cause) -> None:
    if later := next_steps.retrained_on_revision(view.run, view.dataset, selection.runs):
        _say_outcome(view, c, ComparedRun(loaders.shared(later)))
    suspects = cause, cause.images["split"].mode()[0], "with a suspected label", "margin"
    st.button(cause.button, on_click=open_images, args=suspects)


@st.fragment(run_every=3)
def _wait_for(runs: list[Run]) -> None:
    jobs = [queue.job_of(load_run(run.folder)) for run in runs]
    if not any(job.active for job in jobs):
        st.rerun()
    done = sum(1 if job.state == "finished" else job.progress.fraction for job in jobs)
    st.progress(min(done / len(jobs), 1.0), "Training. The result will show here.")


def alike(selection: Selection, view: OpenRun) -> list[Run]:
    """The runs of the same variant on the same training images."""
    own = view.run.record
    return [
        run
        for run in selection.runs
        if run.offers("training")
        and (run.record.variant, run.record.thinned) == (own.variant, own.thinned)
        and run.record.data.checksum == own.data.checksum
    ]


def offer_training(
    label: str, view: OpenRun, request: Request, begun: list[Run], why: str = ""
) -> None:
    """A button that queues it, or else how the runs that it has `begun` are getting on."""
    if any(queue.job_of(run).active for run in begun):
        with st.container(width=260):
            _wait_for(begun)
    elif not read_only():
        each = f"Each of {request.folds} runs" if request.folds else "It"
        time = estimate_run(view.run.record, device_type("auto"))
        if st.button(label, help=f"{why} {each} takes {time}."):
            queue.submit(request)
            st.rerun()


def offer_folds(selection: Selection, view: OpenRun) -> None:
    if not can_fold(view.run):
        st.caption("To tell, it takes more validation images.", width="content")
    else:
        begun = [run for run in alike(selection, view) if run.record.fold]
        why = "With folds, the training images count as held out too."
        try:
            same = request_like(view.run, selection.source)
            request = replace(same, folds=same.folds or _FOLDS, fold=None, skip_test=True)
            offer_training(f"Train {request.folds} folds, to tell", view, request, begun, why)
        except UserError as error:
            st.caption(redact_paths(error))


def _retrain(selection: Selection, view: OpenRun, c: int, cause: Cause) -> None:
    request = next_steps.trainings(view.run, selection.source, c, cause)[0]
    record = view.cached_with_progress(("record", request), "Planning", lambda _: request.record())
    same = [run for run in selection.runs if repeats(run.record, record)]
    if done := [run for run in same if run.record.finished]:
        _say_outcome(view, c, ComparedRun(done[0]))
    elif same and not any(queue.job_of(run).active for run in same):
        navigation.link("train", "Its training did not finish. Resume it on Train")
    else:
        offer_training(cause.button, view, request, same)


def next_step(selection: Selection, view: OpenRun, c: int, cause: Cause) -> None:
    """The other steps are among the trials."""
    try:
        if cause.step == "review":
            _review(selection, view, c, cause)
        elif cause.step == "retrain":
            _retrain(selection, view, c, cause)
    except UserError as error:  # the step cannot be taken from here, and the advice still stands
        st.caption(redact_paths(error))
