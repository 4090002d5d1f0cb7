"""When a page lacks a run, data or a part of the model, it says so and offers a way on."""

from collections.abc import Callable

import streamlit as st

from aoc_app.core.access import read_only
from aoc_app.core.devices import pick_device
from aoc_app.core.errors import UserError
from aoc_app.data.catalogue import Entry, entry_of, find_entry, labels_parts, partial_file
from aoc_app.data.loading import load_dataset
from aoc_app.data.local.by_name import MissingDataset
from aoc_app.figures.marks import verdict
from aoc_app.jobs.downloads import Download, download_of, start_download
from aoc_app.jobs.estimate import estimate
from aoc_app.lesson.steps import read_words
from aoc_app.metrics import softmax
from aoc_app.models.registry import VARIANTS, find_variant
from aoc_app.runs.creating.request import Request
from aoc_app.runs.kind import PARTS
from aoc_app.runs.run import Run
from aoc_app.ui import navigation, variants
from aoc_app.ui.selection import OpenRun, Selection, select, source_title
from aoc_app.ui.widgets import complain, escape_markdown


def training_time(
    source: str, variant: str, epochs: int | None = None, device: str = "auto"
) -> str:
    """Without `epochs`, for the default budget."""
    entry = entry_of(source)
    count = entry.counts["train"] if entry else len(load_dataset(source).labels["train"])
    size = entry.size if entry else load_dataset(source).info.size
    epochs = epochs or Request(source, variant).training(count, size).epochs
    kind = "cuda" if device.startswith(("cuda", "all")) else pick_device(device).type
    return f"It takes {estimate(variant, count * epochs, size, kind)}."


@st.fragment(run_every=1)
def _watch(job: Download) -> None:
    if not job.active:
        st.rerun()
    with st.container(horizontal=True, vertical_alignment="center"):
        doing = "Stopping" if job.stopping else job.progress.doing
        st.progress(min(job.progress.fraction, 1.0), f"Downloading {job.entry.title}: {doing}")
        st.button("Stop", "stop the download", on_click=job.stop, disabled=job.stopping)
    st.caption("It goes on if you leave this page.")


def offer_download(entry: Entry) -> None:
    if read_only():  # visitors see no path
        st.info(f"{entry.title} is not on this machine. Its licence is {entry.licence}.")
        return
    st.info(f"{escape_markdown(entry.absence)} Its licence is {entry.licence}.")
    if (job := download_of(entry)) and job.active:
        _watch(job)
        return
    if job and job.progress.error:
        complain(UserError(job.progress.error))
    begun = any(partial_file(file).exists() for file in entry.downloads)
    st.button(
        f"{'Go on downloading' if begun else 'Download'} {entry.title}",
        type="primary",
        icon=":material/download:",
        on_click=start_download,
        args=[entry],
    )
    if not (job and job.progress.error):
        st.caption(f"Offline? {escape_markdown(entry.by_hand)}")


def _lacks_part_labels(selection: Selection) -> bool:
    if not selection.offers("model") or not find_variant(selection.variant).needs_part_labels:
        return False
    if (entry := entry_of(selection.source)) and not entry.present:
        return True
    return not labels_parts(load_dataset(selection.source).info)


def _offer_runs(selection: Selection, runs: list[Run]) -> None:
    with st.container(horizontal=True):
        for run in runs:
            source, what = selection.source_of(run), "run" if run.offers("model") else "predictions"
            change: dict[str, object] = {"run": run.name, "dataset": None, "variant": None}
            st.button(
                f"Open its {what} on {escape_markdown(source_title(source))}",
                key=f"open {run.name}",
                on_click=select,
                kwargs=change if source == selection.source else change | {"index": None},
            )


def explain_absence(selection: Selection) -> None:
    title = escape_markdown(source_title(selection.source))
    if selection.run is None and _lacks_part_labels(selection):
        st.info(f"{selection.variant} learns its parts from labels, which {title} does not have.")
        pair = "shapes", selection.variant
        st.button("Switch to Shapes", on_click=selection.select_pair, args=pair)
    elif selection.run is None:
        others = variants.runs_elsewhere(selection, selection.variant)
        if others and selection.source_of(others[0]) == selection.source:
            st.info(f"{selection.variant} has only predictions on {title}, and no weights.")
        else:
            st.info(f"There is no run of {selection.variant} on {title} yet.")
        _offer_runs(selection, others[:3])
        if not read_only():
            st.button("Train this", type="primary", on_click=navigation.go, args=["train"])
            if not selection.offers("pretraining"):  # its time depends on choices in the form
                st.caption(training_time(selection.source, selection.variant))
    elif isinstance(selection.absence, MissingDataset):
        offer_download(find_entry(selection.source))
    else:
        complain(selection.absence)


def own_data_is_gone(selection: Selection) -> bool:
    """If the open run's is, says how to bring it back."""
    if selection.run and selection.absence and not entry_of(selection.source):
        try:
            selection.run.dataset()
        except UserError as error:
            complain(error)
            return True
    return False


def explain_lack(selection: Selection, part: str) -> None:
    """Says that the run lacks the part, and offers a variant that has it."""
    able = [name for name, variant in VARIANTS.items() if variant.has(part)]
    other = next((name for name in able if selection.runs_of(selection.source, name)), able[0])
    run = selection.run
    st.info(
        escape_markdown(run.lacks(part) if run else f"{selection.variant} has no {PARTS[part]}.")
    )
    with st.container(horizontal=True, vertical_alignment="center"):
        pair = selection.source, other
        st.button(f"Switch to {other}", on_click=selection.select_pair, args=pair)
        if run and not run.offers("model") and part != "features":
            st.caption("This run works on:", width="content")
            for page in ("metrics", "failures", "compare"):
                navigation.link(page, page.title())


def _is_known_to_lack(selection: Selection, part: str) -> bool:
    """Of a run whose plug-in is absent nothing is known, and its absence is what to say."""
    return not selection.offers(part) and (not selection.run or selection.run.offers("predictions"))


def need_open_run(selection: Selection, part: str | None = None) -> OpenRun:
    """Stops the page without a run. A missing `part` is named first, since training cannot help."""
    if part and _is_known_to_lack(selection, part):
        explain_lack(selection, part)
        st.stop()
    if selection.view is None:
        explain_absence(selection)
        st.stop()
    return selection.view


def needing(part: str, selection: Selection, draw: Callable[[], object]) -> Callable[[], object]:
    """`draw`, or where the run lacks the part, `explain_lack`."""
    return (lambda: explain_lack(selection, part)) if _is_known_to_lack(selection, part) else draw


def say_prediction(view: OpenRun) -> None:
    predicted, probabilities = view.subject.predicted, softmax(view.image_logits)
    name = escape_markdown(view.names[predicted])
    text = f"The model says **{name}** ({probabilities[predicted]:.0%})."
    if view.label is not None:
        right = view.label == predicted
        truth = (
            "That is right." if right else f"It is **{escape_markdown(view.names[view.label])}**."
        )
        text += f" :{'green' if right else 'red'}[**{verdict(right)[0]}**] {truth}"
    st.markdown(text)


def chapter_link(chapter: str) -> None:
    """To the lesson's chapter that explains this page."""
    label = f"Lesson: {read_words(chapter).title}"
    navigation.link("lab", label, {"chapter": chapter}, icon=":material/school:")


def heading(title: str, view: OpenRun, chapter: str | None = None) -> None:
    """The title, with the selected image's prediction beside it."""
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        st.title(title, width="content", anchor=False)
        say_prediction(view)
        if chapter:
            chapter_link(chapter)
