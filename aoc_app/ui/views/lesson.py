"""The lesson and its playground. They run in the browser, from the code of the offline file."""

import streamlit as st

from aoc_app.lesson.bundle import static
from aoc_app.lesson.chapters import CHAPTERS
from aoc_app.lesson.page import course, lesson_file, script
from aoc_app.ui.widgets import fill_window

# Streamlit calls this again on every rerun, which must not disturb a drag or an animation.
_MOUNT = """
export default function ({ data, parentElement }) {
  const root = parentElement.querySelector(".lesson");
  root.unmount ??= mountCourse(root, data.course, { inApp: true, playground: data.playground });
  return () => {
    root.unmount?.();
    root.unmount = null;
  };
}
"""
_ABOVE = ".lesson { --above: 108px; margin-bottom: 0.6em; }"  # the menu and the tabs


def _mount(*, playground: bool) -> None:
    fill_window()
    component = st.components.v2.component(
        "lesson",
        html=static("lesson.html"),
        css=static("lesson.css") + _ABOVE,
        js=script() + _MOUNT,
    )
    data = {"course": course(CHAPTERS[:1]) if playground else course(), "playground": playground}
    component(key="playground" if playground else "lesson", data=data)


def lesson() -> None:
    _mount(playground=False)
    with st.container(horizontal=True, horizontal_alignment="right"):
        st.download_button(
            "Download the lesson as one file that works offline",
            lesson_file,
            "lesson.html",
            "text/html",
            type="tertiary",
            icon=":material/download:",
            on_click="ignore",
        )


def playground() -> None:
    _mount(playground=True)
