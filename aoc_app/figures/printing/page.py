"""A figure that is a column wide, and as tall as what is put on it. Lengths are in points."""

import io
import threading
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import matplotlib.style
import plotly.graph_objects as go
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D

from aoc_app.core.errors import UserError
from aoc_app.core.files import check_suffix, write_bytes
from aoc_app.data.formats.tables import tidy

WIDTH, MARGIN = 85 / 25.4 * 72, 2
SIZE, LINE, FAINT = 7.0, 9.0, "#4d4d4d"
FORMATS = ".svg", ".pdf"
# It comes with Matplotlib. It is wider than the faces that a viewer may put in its place.
_FACE = "DejaVu Sans"
_SLACK = 1.03  # viewers differ in kerning and hinting
_STYLE = {
    "svg.fonttype": "none",  # text stays text
    "svg.hashsalt": "aoc-caps",  # a script gives the same file each time
    "pdf.fonttype": 42,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "font.size": SIZE,
    "font.sans-serif": [_FACE, "Arial", "Helvetica"],
    "axes.linewidth": 0.5,
    "axes.labelpad": 2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    **{f"{axis}tick.major.{k}": v for axis in "xy" for k, v in (("size", 2), ("pad", 1.5))},
}
_settings = threading.RLock()  # Matplotlib's are global, and the app has many threads
# A viewer finds its own face for such text, and a PDF is refused.
warnings.filterwarnings("ignore", r"Glyph \d+ .* missing from font")


@contextmanager
def print_style() -> Iterator[None]:
    with _settings, matplotlib.style.context(["default", _STYLE]):
        yield


@cache
def _face_with(character: str) -> str | None:
    """The name of an installed face that has it."""
    faces = font_manager.fontManager.ttflist
    for face in sorted(faces, key=lambda face: (face.name != _FACE, face.name)):
        if not face.name.startswith("Last Resort"):  # it has a box for every character
            with suppress(OSError, RuntimeError):
                if font_manager.get_font(face.fname).get_char_index(ord(character)):
                    return face.name
    return None


def _font(text: str, size: float, bold: bool) -> FontProperties:
    others = sorted(set(filter(None, map(_face_with, text))) - {_FACE})
    family = [_FACE, *others, "sans-serif"]
    return FontProperties(family=family, weight="bold" if bold else "normal", size=size)


def width_of(text: str, size: float = SIZE, bold: bool = False) -> float:
    known = "".join(filter(_face_with, text))
    drawn = text_to_path.get_text_width_height_descent(known, _font(known, size, bold), False)[0]
    return _SLACK * drawn + size * (len(text) - len(known))


def wrapped(text: str, width: float, bold: bool = False) -> list[str]:
    """Lines that fit. A word that is wider than a line is broken."""
    lines = [""]
    for word in tidy(unicodedata.normalize("NFC", text)).split():
        if width_of(longer := f"{lines[-1]} {word}".strip(), bold=bold) <= width:
            lines[-1] = longer
            continue
        while width_of(word, bold=bold) > width and len(word) > 1:
            end = next(n for n in count(1) if width_of(word[: n + 1], bold=bold) > width)
            end = max(word.rfind(mark, 1, end) for mark in "_-/") + 1 or end
            lines, word = [*lines, word[:end]], word[end:]
        lines.append(word)
    return list(filter(None, lines)) or [""]


class Page:
    """Draw on it within `print_style`. `y` is where the free space begins, from the top.

    `figure` is Matplotlib's, and a notebook shows the page."""

    def __init__(self) -> None:
        self.figure, self.y = Figure(), float(MARGIN)
        self.canvas = self.figure.add_axes((0, 0, 1, 1), xlim=(0, WIDTH))
        self.canvas.set_axis_off()
        self.notes: list[str] = []  # what its caption in a paper may need to say

    def text(
        self,
        x: float,
        y: float,
        lines: str | Sequence[str],
        align: str = "left",
        *,
        size: float = SIZE,
        bold: bool = False,
        colour: str = "black",
    ) -> None:
        """`y` is the middle of the lines."""
        lines = [lines] if isinstance(lines, str) else lines
        for i, line in enumerate(lines):
            baseline = y + (i - (len(lines) - 1) / 2) * LINE + 0.36 * size
            font = _font(line, size, bold)
            self.canvas.text(x, baseline, line, ha=align, color=colour, fontproperties=font)

    def row(self, height: float) -> float:
        """Takes this much of the free space, and gives its middle."""
        self.y += height
        return self.y - height / 2

    def paragraph(
        self, text: str, x: float = MARGIN, right: float = WIDTH - MARGIN, **look: Any
    ) -> float:
        """Gives the middle of its first line."""
        first, lines = self.y + LINE / 2, wrapped(text, right - x, look.get("bold", False))
        self.text(x, self.row(LINE * len(lines)), lines, **look)
        return first

    def caption(self, *sentences: str) -> None:
        self.y += 4
        self.paragraph(" ".join(filter(None, sentences)), colour=FAINT)

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        upward = Affine2D().scale(1, -1) + self.canvas.transData
        return self.canvas.inset_axes((x, -y - height, width, height), transform=upward)

    def chart(self, chart: go.Figure, x: float, width: float, height: float) -> Axes:
        """The app's chart of lines over shares, with its labels within `x` and `width`."""
        axes, drawn = self.axes(x + 27, self.y + 3, width - 34, height), chart.to_dict()
        for series in drawn["data"]:
            line, points = series["line"], (series["x"], series["y"])
            steps = "steps-pre" if line.get("shape") == "vh" else "default"
            dash = ":" if line["dash"] == "dot" else "-"
            axes.plot(*points, dash, color=line["color"], linewidth=1, drawstyle=steps)
            if sizes := series.get("marker", {}).get("size"):
                areas = [(size / 2) ** 2 for size in sizes]
                axes.scatter(*points, areas, color=line["color"], linewidths=0, clip_on=False)
        ticks = [0, 0.5, 1] if width < WIDTH / 2 + 1 else [0, 0.2, 0.4, 0.6, 0.8, 1]
        for name, axis in (("xaxis", axes.xaxis), ("yaxis", axes.yaxis)):
            axis.set_ticks(ticks, [f"{tick:g}" for tick in ticks])
            axis.set_label_text(drawn["layout"][name]["title"]["text"])
        axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
        return axes

    def finish(self) -> "Page":
        self.canvas.set_ylim(height := self.y + MARGIN, 0)
        self.figure.set_size_inches(WIDTH / 72, height / 72)
        return self

    def content(self, suffix: str) -> bytes:
        is_pdf = suffix.lower() == ".pdf"
        with print_style():
            texts = "".join(text.get_text() for text in self.canvas.texts) if is_pdf else ""
            if lacking := [character for character in texts if not _face_with(character)]:
                raise UserError(
                    f"No font on this machine has '{lacking[0]}', so a PDF would not show it. "
                    "Save the figure as .svg, or install a font that has it."
                )
            kind, undated = ("pdf", "CreationDate") if is_pdf else ("svg", "Date")
            self.figure.savefig(file := io.BytesIO(), format=kind, metadata={undated: None})
        return file.getvalue()

    def save(self, path: str | Path) -> None:
        check_suffix(path := Path(path).expanduser(), *FORMATS)
        write_bytes(path, self.content(path.suffix))

    def svg(self) -> str:
        return self.content(".svg").decode()

    _repr_svg_ = svg
