"""What surrounds every page: the menu, the sidebar, and messages in place of tracebacks."""

from __future__ import annotations

from typing import TYPE_CHECKING

import streamlit as st

from aoc_app.core.access import guard, read_only
from aoc_app.core.devices import describe, pick_device, share_cores, unused_card
from aoc_app.core.errors import UserError
from aoc_app.ui import downloads, navigation, state
from aoc_app.ui.widgets import complain, component, escape_markdown, redact_paths, static

if TYPE_CHECKING:
    from aoc_app.ui.selection import OpenRun, Selection

_CURRENT, _STARTED = "selection of this run", "has run before"


def _footer() -> None:
    st.caption(f"Device: {describe(pick_device())}")
    if reason := unused_card(cure=False):
        st.warning(f"{escape_markdown(reason)} The Train page says what to do.")
    if (problems := st.session_state["unreadable runs"]) and not read_only():
        with st.expander(f"Runs that cannot be read: {len(problems)}", icon=":material/warning:"):
            st.text("\n\n".join(problems))


def _write_address(first_run: bool) -> None:
    """`history.js` says why the browser completes the first address itself."""
    shown, query = st.query_params.to_dict(), state.query()
    complete = {key: query.get(key) for key in shown | query if query.get(key) != shown.get(key)}
    component("history", "history.js")(key="history", data={"complete": complete})
    if not first_run:
        state.write()


def _news(selection: Selection, page: str) -> None:
    """Stays until the user leaves the run, or the page on which it opened."""
    name, text, first_page = (*st.session_state.pop(state.NEWS, (None, "")), page)[:3]
    if selection.run and (selection.run.name, page) == (name, first_page):
        st.session_state[state.NEWS] = name, text, page
        st.caption(f":material/check: {escape_markdown(text)}")


def _notes(selection: Selection) -> None:
    for note in selection.notes:
        st.caption(f":material/info: {redact_paths(note)}")
    if (view := selection.view) and view.upload is not None and _is_unfamiliar(view):
        st.warning("Your image is far from the training images, so the prediction means little.")


def _is_unfamiliar(view: OpenRun) -> bool:
    from aoc_app.inference.familiar import familiar_to

    familiar = view.cached_with_progress("familiar", "Comparing", lambda _: familiar_to(view.run))
    return bool(familiar.unfamiliar(view.image[None])[0])


def _subject(selection: Selection) -> dict[str, object]:
    """What the page's downloads name. The image counts only if the page has traced it."""
    from aoc_app.ui.selection import UPLOAD

    run, view = selection.run, selection.view
    subject: dict[str, object] = {"run": run.name if run else None, "split": selection.split}
    if view and "trace" in vars(view):
        subject["image"] = view.index
        if view.upload is not None:
            subject |= {"split": None, "image": st.session_state[UPLOAD].name}
    return subject


def _guard() -> None:
    guard(st.get_option("server.address"))
    if read_only():  # a traceback holds the server's paths, so it goes to the log alone
        st.set_option("client.showErrorDetails", "none")


def run_app() -> None:
    st.set_page_config(layout="wide", page_icon="🧩", initial_sidebar_state=270)
    share_cores()
    _guard()
    page = navigation.menu()
    st.set_page_config(page_title=f"{page.title} · AOC-Caps")
    st.html(f"<style>{static('page.css')}</style>")
    with st.sidebar, st.spinner("Loading"):
        # These bring in torch, so the menu is sent first.
        from aoc_app.ui import address, loaders, sidebar, working_set

        state.read(page.title)
        current = st.session_state[_CURRENT] = address.resolve()
        navigation.follow()
    # Always there, so that a note does not shift the page's elements and have them all rebuilt.
    with st.container(gap=None):
        _write_address(first_run=_STARTED not in st.session_state)
        st.session_state[_STARTED] = True
        _news(current, page.title)
        _notes(current)
    with st.sidebar:
        sidebar.draw(current)
        _footer()
    downloads.begin()
    try:
        page.run()
    except UserError as error:
        complain(error)
    view = current.view
    files = view.dataset.files(view.split) if view else None
    downloads.draw(page.title.lower(), _subject(current), files, view.images_of if view else None)
    if view and "trace" in vars(view):
        rows = working_set.WorkingSet.current(view).rows(view)
        loaders.prefetch(view.run, view.part.images[working_set.step(rows, view.index, 1)])


def open_page() -> Selection:
    """Every page starts here."""
    if _CURRENT not in st.session_state:
        # On a freshly started server a deep link runs its page without app.py.
        _guard()
        navigation.menu()
        st.rerun()
    return st.session_state.pop(_CURRENT)
