"""A chapter's words, as its TOML file in `chapters/` holds them."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

FOLDER = Path(__file__).with_name("chapters")


@dataclass(frozen=True)
class Step:
    """Braces in the text, the question and the answer take the chapter's `figures()`."""

    title: str
    text: str
    task: str
    answer: str
    caption: str = ""  # what the figure shows; it is saved with the figure
    frames: list[str] = field(default_factory=list)  # with a player, a caption for each frame
    hint: str = ""  # how to work the figure
    credit: str = ""  # one short line, on the screen and in a saved figure
    question: str = ""  # to predict before the task; a chapter's last step has one
    choices: list[str] = field(default_factory=list)
    right: int = 0  # an index into `choices`
    show: dict[str, Any] = field(default_factory=dict)  # for the chapter's own script


@dataclass(frozen=True)
class Page:
    """The app's page that a chapter explains: "Open {name} {purpose}"."""

    name: str
    address: str
    purpose: str


@dataclass(frozen=True)
class Words:
    title: str
    page: Page
    steps: list[Step]
    credits: list[str] = field(default_factory=list)
    playground: Step | None = None


def read_words(chapter: str) -> Words:
    return msgspec.toml.decode((FOLDER / f"{chapter}.toml").read_bytes(), type=Words)
