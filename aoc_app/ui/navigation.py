"""The pages, grouped by purpose, and links between them that carry the selection."""

from typing import Any

import streamlit as st
from streamlit.navigation.page import StreamlitPage

from aoc_app.core.paths import app_dir

# No icons: Streamlit would fetch each from the web, to use as the tab's own.
_GROUPS = {
    "": ["overview"],
    "Prepare": ["data", "train"],
    "Judge": ["metrics", "failures", "compare"],
    "Look inside": ["frequencies", "attention", "routing"],
    "Learn": ["lab"],
}
_JUMP = "page to open"


def _script(name: str) -> str:
    return str(app_dir() / "pages" / f"{name}.py")


def menu() -> StreamlitPage:
    pages = {
        group: [st.Page(_script(name), title=name.title(), default=not group) for name in members]
        for group, members in _GROUPS.items()
    }
    return st.navigation(pages, position="top")


def link(name: str, label: str, query: dict[str, str], **more: Any) -> None:
    st.page_link(_script(name), label=label, query_params=query, **more)


def go(name: str, **query: str) -> None:
    """Opens a page on the next run. Callbacks may call this, though they cannot switch pages."""
    st.session_state[_JUMP] = name, query


def follow(selection_query: dict[str, str]) -> None:
    if jump := st.session_state.pop(_JUMP, None):
        st.switch_page(_script(jump[0]), query_params=selection_query | jump[1])
