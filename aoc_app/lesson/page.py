"""The course as a web page. The app mounts these same parts, and `lesson_file` joins them."""

import json
from dataclasses import asdict
from functools import cache
from importlib import import_module
from string import Template
from types import ModuleType
from typing import Any

from aoc_app.lesson.bundle import bundle, static
from aoc_app.lesson.chapters import CHAPTERS
from aoc_app.lesson.steps import Step, read_words


@cache
def script() -> str:
    """It defines `mountCourse(root, course, options)`."""
    entries = {name: f"{name}/chapter.js" for name in CHAPTERS}
    makers = ", ".join(f'{name}: modules["{js}"].createChapter' for name, js in entries.items())
    mount = f'modules["lesson.js"].mountLesson(root, course, {{ {makers} }}, options)'
    joined = bundle(*entries.values(), "lesson.js")
    return f"{joined}const mountCourse = (root, course, options) => {mount};\n"


def _chapter(name: str, source: ModuleType) -> dict[str, Any]:
    words, figures = read_words(name), source.figures()
    prefix = "" if name == CHAPTERS[0] else f"-{name}"

    def filled(step: Step, number: int) -> dict[str, Any]:
        texts = {k: getattr(step, k).format_map(figures) for k in ("text", "question", "answer")}
        show = getattr(source, "shown", dict)(step.show)
        return asdict(step) | texts | {"id": f"{prefix}{number}", "show": show}

    return asdict(words) | {
        "name": name,
        "steps": [filled(step, number) for number, step in enumerate(words.steps, 1)],
        "playground": words.playground and filled(words.playground, 0),
    }


@cache
def course(names: tuple[str, ...] = CHAPTERS) -> dict[str, Any]:
    """These chapters' words, and the data of their scripts."""
    sources = {name: import_module(f"aoc_app.lesson.chapters.{name}") for name in names}
    return {
        "chapters": [_chapter(name, source) for name, source in sources.items()],
        "data": {key: value for each in sources.values() for key, value in each.data().items()},
    }


def lesson_file() -> str:
    """One HTML file that needs no server and no network."""
    data = json.dumps(course(), separators=(",", ":")).replace("</", "<\\/")
    parts = {"css": static("lesson.css"), "html": static("lesson.html"), "js": script()}
    return Template(static("page.html")).substitute(parts, data=data)
