"""A gallery of any length, one page at a time."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from aoc_app.figures.gallery import Rows, gallery
from aoc_app.figures.picture import WIDE
from aoc_app.ui.selection import View, select
from aoc_app.ui.widgets import show


def paged_gallery(
    view: View,
    rows: Rows,
    key: str,
    *,
    lines: int = 2,
    across: int = 12,
    note: Callable[[int], str] | None = None,
    on_pick: Callable[[Any], object] = lambda row: select(index=row),
) -> None:
    """`rows` are of the selected split. A click selects the image."""
    if not len(rows):
        st.info("No images match.")
        return
    each = lines * across
    pages, state = -(-len(rows) // each), f"{key} page"
    # Other rows start again from their first page.
    listed, page = st.session_state.get(state, (None, 0))
    page = min(page, pages - 1) if listed == (now := hash(rows.tobytes())) else 0
    shown = rows[page * each : (page + 1) * each]
    picture = gallery(
        view.part,
        shown,
        view.names,
        view.logits().argmax(1),
        notes=[note(row) for row in shown] if note else None,
        selected=view.index,
        width=WIDE * across / 12,
        across=across,
    )
    show(picture, key, on_pick=on_pick)
    with st.container(horizontal=True, vertical_alignment="center"):
        for label, to in (("Back", page - 1), ("More", page + 1)) if pages > 1 else ():
            turn: dict[str, Any] = {
                "on_click": st.session_state.update,
                "args": [{state: (now, to)}],
            }
            st.button(label, key=f"{key} {label}", disabled=not 0 <= to < pages, **turn)
        st.caption(
            f"{page * each + 1} to {page * each + len(shown)} of {len(rows):,}. "
            "Stripe: true class. Dot: wrong prediction. Click an image to select it."
        )
