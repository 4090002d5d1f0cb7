"""Drawing figures, and other small things that every page does."""

import json
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from aoc_app.analysis.scores.confusion import MOST_SHOWN
from aoc_app.analysis.tables import readable
from aoc_app.core.access import read_only
from aoc_app.core.errors import Lacking
from aoc_app.figures.picture import Picture
from aoc_app.ui import captions, downloads
from aoc_app.ui.state import Field, Page

_CANCELLED = "cancelled work"


@cache
def static(name: str) -> str:
    return (Path(__file__).parent / "static" / name).read_text(encoding="utf-8")


def component(name: str, *files: str) -> Callable[..., Any]:
    """A custom component made of files in `static/`. Those of one kind are joined."""
    parts: dict[str, Any] = {}
    for file in files:
        kind = Path(file).suffix[1:]
        parts[kind] = parts.get(kind, "") + static(file)
    return st.components.v2.component(name, **parts)


def escape_markdown(text: object) -> str:
    """Markdown that shows exactly this text. Names come from users' files."""
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", str(text))


def redact_paths(message: object) -> str:
    """A message as Markdown. Visitors to a read-only app see files' names but not their paths."""
    folders = r"(?<![\w/])(?:[A-Za-z]:)?(?:[/\\][^/\\:]+)+[/\\]"
    return escape_markdown(re.sub(folders, "", str(message)) if read_only() else message)


def complain(error: object) -> None:
    (st.info if isinstance(error, Lacking) else st.error)(redact_paths(error))


def _viewer(key: str, data: dict[str, Any], **callbacks: Callable[[], None]) -> None:
    scripts = "../../figures/save.js", "handle.js", "viewer.js"
    viewer = component("viewer", "viewer.html", "viewer.css", *scripts)
    viewer(key=key, data=data, **callbacks)


def _saved_as(key: str, reading: str | None, of_image: bool = True) -> dict[str, Any]:
    """A saved figure's file name, its caption without Markdown's marks, and what it is of."""
    caption = re.sub(r"\\(.)|[*`]", lambda found: found[1] or "", reading or "")
    subject, words = captions.subject_of_figure(of_image)
    return {"name": downloads.file_stem(key, subject), "captions": [caption, words]}


def show(
    picture: Picture,
    key: str,
    reading: str | None = None,
    on_pick: Callable[[Any], object] | None = None,
    *,
    frame: Field[Any] | None = None,
    opens_at: int = 0,
    savable: bool = True,
    captioned: bool = True,
) -> None:
    """`reading` says how to read the picture. `on_pick` runs before the page does.

    `frame` holds an animation's step in the address, which is at first `opens_at`. The picture's
    table and numbers join the page's downloads. Unless `captioned`, the page prints `reading`."""

    def picked() -> None:
        if on_pick and (value := st.session_state[key].get("pick")) is not None:
            pick, step = json.loads(value)
            if frame:
                frame.set(step)
            on_pick(pick)

    def stepped() -> None:
        if frame and (step := st.session_state[key].get("frame")) is not None:
            frame.set(step)

    data = {
        "svg": picture.svg(),
        "width": float(picture.width),
        "height": float(picture.height),
        "steps": picture.steps,
        "start": frame.among(range(len(picture.steps)), opens_at) if frame else opens_at,
        "held": bool(frame),
        "clickable": bool(on_pick),
    }
    if savable:
        data |= _saved_as(key, reading)
    _viewer(key, data, on_pick_change=picked, on_frame_change=stepped)
    downloads.arrays(key, picture.numbers)
    if picture.table is not None:
        downloads.table(key, picture.table)
    if reading and captioned:
        st.caption(reading)


def plot(
    figure: go.Figure,
    key: str,
    reading: str | None = None,
    *,
    table: downloads.Table | None = None,
    name: str | None = None,
    of_image: bool = True,
    **options: Any,
) -> Any:
    """The download is `table`, or else the points that are drawn. It is called `name`, or `key`.

    On a page about one image, `of_image=False` marks a chart that is of the whole split."""
    config = {"displaylogo": False, "modeBarButtonsToRemove": ["toImage"]}
    event = st.plotly_chart(figure, key=key, config=config, alt=reading, **options)
    _viewer(f"save {key}", _saved_as(name or key, reading, of_image))
    downloads.table(name or key, partial(downloads.chart_table, figure) if table is None else table)
    if reading:
        st.caption(reading)
    return event


def class_table(rows: Any) -> None:
    """A row a class. A long one scrolls, so that what follows it stays in reach."""
    height: Any = 400 if len(rows) > MOST_SHOWN else "content"
    st.table(rows, border="horizontal", hide_index=True, height=height)


def show_table(
    table: pd.DataFrame,
    name: str,
    digits: int = 3,
    whole: pd.DataFrame | None = None,
    cells: Callable[[pd.DataFrame], pd.DataFrame] = lambda text: text,
) -> None:
    """With each interval beside its estimate. `whole` is the download, if this is a part of it,
    and `cells` may rearrange the Markdown."""
    text = cells(readable(table, digits).map(escape_markdown))
    st.table(
        text.rename(columns=lambda k: k[:1].upper() + k[1:]), border="horizontal", hide_index=True
    )
    downloads.table(name, table if whole is None else whole, latex=True)


def open_tab(name: str) -> None:
    """From a callback."""
    Page.tab.set(name)


def tabs(views: Mapping[str, Callable[[], object] | None]) -> None:
    """Only the open tab is computed, and one whose view is None is left out."""
    shown = {name: view for name, view in views.items() if view}
    asked = Page.tab.value or ""
    opened = asked if asked in shown else next(iter(shown))
    with st.container():
        if asked in views and asked not in shown:
            st.caption(f":material/info: “{asked}” does not apply to this run.")
    # The key changes with the tabs, since Streamlit follows the open one by its position.
    key = f"tabs {' '.join(shown)}"
    st.session_state[key] = opened
    drawn = st.tabs(list(shown), key=key, on_change=lambda: open_tab(st.session_state[key]))
    with drawn[list(shown).index(opened)]:
        shown[opened]()


def fill_window() -> None:
    """Hides the sidebar and nearly all padding, for this run of the page."""
    st.html(f"<style>{static('bare.css')}</style>")


@contextmanager
def progress(text: str) -> Iterator[Callable[[float], None]]:
    """A spinner, which gains a bar once the work has taken long enough to need one, and then a
    button to cancel it. A click reruns the page, which ends the work at its next report."""
    if st.session_state.get(_CANCELLED) == text:
        del st.session_state[_CANCELLED]
        st.info(f"{escape_markdown(text)}: cancelled.")
        st.button("Start again")
        st.stop()
    slot, start = st.empty(), time.monotonic()
    due, offered = start + 0.3, False

    def report(share: float) -> None:
        nonlocal due, offered
        if (now := time.monotonic()) > due:
            due = now + 0.2
            bar.progress(min(share, 1.0))
            if not offered and now > start + 1.5:
                offered, cancel = True, partial(st.session_state.update, {_CANCELLED: text})
                below.button("Cancel", f"cancel {start}", on_click=cancel, type="tertiary")

    with slot.container(), st.spinner(escape_markdown(text)):
        bar, below = st.empty(), st.empty()
        yield report
    slot.empty()
