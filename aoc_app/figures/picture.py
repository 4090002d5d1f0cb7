"""An SVG picture of images, maps and labels. It takes its text colour from the page.

Attributes that the app's viewer understands:
    data-pick    what a click on the element reports
    data-link    elements that share it light up together under the pointer
    data-styles  the element's style at each of the picture's steps
    data-texts   its text at each step
    data-stops   where the slider within it lies at each step, or null; the steps are then dragged
    data-selection  marks what is selected in the app, and is left out of a saved picture
    data-panel   the box of a group that may move to another row on a narrow page
"""

import base64
import io
import json
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
import pandas as pd
from PIL import Image

from aoc_app.core.arrays import Map, Pixels, Range
from aoc_app.data.dataset import thumbnails
from aoc_app.figures.palette import ACCENT, SCALES

WIDE = 940  # the page's width on a 1280-pixel projector, so that text is drawn at its real size


def _png(pixels: Pixels) -> str:
    buffer = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels).save(
        buffer, "PNG", compress_level=1
    )
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()


def wrap(text: str, width: float, size: float = 14) -> list[str]:
    """Lines that fit `width` pixels in a sans-serif face."""
    return textwrap.wrap(text, max(int(width / (0.5 * size)), 4)) or [""]


class Picture:
    def __init__(self, width: float, height: float, label: str) -> None:
        self.width, self.height, self.label = width, height, label
        self.steps: list[str] = []  # a caption for each step of an animation
        self.numbers: dict[str, Any] = {}  # the arrays that were drawn
        self.table: pd.DataFrame | None = None  # all that it stands for, where that is a table
        self._open = [Element("svg", xmlns="http://www.w3.org/2000/svg", fill="currentColor")]

    def add(
        self,
        tag: str,
        *,
        tip: str | None = None,
        styles: Sequence[str] = (),
        **attributes: Any,
    ) -> Element:
        """An underscore in an attribute's name stands for a hyphen."""
        if styles:
            attributes |= {"style": styles[0], "data_styles": json.dumps(list(styles))}
        written = {
            name.replace("_", "-"): f"{v:.5g}" if isinstance(v, float | np.floating) else str(v)
            for name, v in attributes.items()
            if v is not None
        }
        element = SubElement(self._open[-1], tag, written)
        if tip:
            SubElement(element, "title").text = tip
        return element

    @contextmanager
    def group(
        self, x: float = 0, y: float = 0, tag: str = "g", **attributes: Any
    ) -> Iterator[None]:
        shift = f"translate({x:.1f} {y:.1f})" if x or y else None
        attributes.setdefault("transform", shift)
        self._open.append(self.add(tag, **attributes))
        yield
        self._open.pop()

    @contextmanager
    def panel(self, x: float, y: float, w: float, h: float) -> Iterator[None]:
        """Marks what is drawn within as one panel, and shifts nothing. Panels are not nested.

        A narrow page wraps the panels in the order drawn, and hides what is in none of them.
        One as wide as the picture, such as a heading, gets a row to itself."""
        with self.group(data_panel=json.dumps([float(v) for v in (x, y, w, h)])):
            yield

    @contextmanager
    def button(
        self, pick: object, tip: str, x: float, y: float, w: float, h: float
    ) -> Iterator[None]:
        """A group that can be clicked anywhere in its box, or reached by keyboard."""
        marks: dict[str, Any] = {
            "data_pick": json.dumps(pick),
            "role": "button",
            "tabindex": 0,
            "aria_label": tip,
        }
        with self.group(x, y, tip=tip, **marks):
            yield
            self.rect(0, 0, w, h, "transparent", rx=3, data_ring="")

    def rect(self, x: float, y: float, w: float, h: float, fill: str = "none", **more: Any) -> None:
        self.add("rect", x=x, y=y, width=max(w, 0), height=max(h, 0), fill=fill, **more)

    def frame(
        self, x: float, y: float, w: float, h: float, colour: str = ACCENT, **more: Any
    ) -> None:
        more.setdefault("stroke_width", 2.5)
        self.rect(x, y, w, h, stroke=colour, pointer_events="none", **more)

    def selection(
        self, x: float, y: float, w: float, h: float, colour: str = ACCENT, **more: Any
    ) -> None:
        self.frame(x, y, w, h, colour, data_selection="", **more)

    def line(self, x1: float, y1: float, x2: float, y2: float, **more: Any) -> None:
        plain: dict[str, Any] = {"stroke": "currentColor", "opacity": 0.4}
        self.add("line", x1=x1, y1=y1, x2=x2, y2=y2, **plain | more)

    def arrow(self, x1: float, y1: float, x2: float, y2: float) -> None:
        back = complex(x1 - x2, y1 - y2)
        a, b = (complex(x2, y2) + back / abs(back) * complex(7, side) for side in (4, -4))
        path = f"M{x1} {y1}L{x2} {y2}M{a.real:.1f} {a.imag:.1f}L{x2} {y2}L{b.real:.1f} {b.imag:.1f}"
        self.add("path", d=path, fill="none", stroke="currentColor", stroke_width=1.5, opacity=0.5)

    def text(
        self,
        x: float,
        y: float,
        content: str | Sequence[str],
        anchor: str = "start",
        *,
        size: float = 14,
        bold: bool = False,
        faint: bool = False,
        **more: Any,
    ) -> None:
        """`y` is the middle of the line. Several texts are one for each step."""
        texts = [content] if isinstance(content, str) else list(content)
        look: dict[str, Any] = {
            "font_weight": 600 if bold else None,
            "opacity": 0.7 if faint else None,
        }
        look |= {"data_texts": json.dumps(texts) if len(texts) > 1 else None} | more
        element = self.add(
            "text", x=x, y=y + 0.35 * size, font_size=size, text_anchor=anchor, **look
        )
        element.text = texts[0]

    def paragraph(
        self, x: float, y: float, text: str, width: float, anchor: str = "start", **more: Any
    ) -> None:
        """Wrapped, and centred on `y`, so that a long class name is never cut off."""
        size = more.get("size", 14)
        lines = wrap(text, width, size)
        for i, line in enumerate(lines):
            self.text(x, y + (i - (len(lines) - 1) / 2) * (size + 1), line, anchor, **more)

    def image(
        self, x: float, y: float, side: float, pixels: Pixels, h: float = 0, **more: Any
    ) -> None:
        if len(pixels) > max(64, 1.5 * (h or side)) and pixels.shape[-1] != 4:
            # A thumbnail of a large image need not carry all its pixels.
            pixels = thumbnails(pixels[None], int(side))[0].round().astype(np.uint8)
        sharp: dict[str, Any] = {
            "preserveAspectRatio": "none",
            "style": "image-rendering:pixelated",
        }
        self.add("image", x=x, y=y, width=side, height=h or side, href=_png(pixels), **sharp | more)

    def heat(
        self,
        x: float,
        y: float,
        side: float,
        values: Map,
        span: Range,
        scale: str = "strength",
        h: float = 0,
    ) -> None:
        """NaN is left clear."""
        level = (np.nan_to_num(values) - span[0]) / (span[1] - span[0] or 1)
        colours = SCALES[scale][(level.clip(0, 1) * 255).round().astype(int)]
        colours[np.isnan(values)] = 0
        self.image(x, y, side, colours, h)

    def legend(
        self, x: float, y: float, w: float, span: Range, label: str, scale: str = "strength"
    ) -> None:
        if "glow" in scale:
            self.rect(x, y, w, 9, "#333")
        self.heat(x, y, w, np.linspace(*span, 64)[None], span, scale, h=9)
        self.text(x - 6, y + 4, f"{span[0]:.2g}", "end", size=12, faint=True)
        self.text(x + w + 6, y + 4, f"{span[1]:.2g}", size=12, faint=True)
        self.text(x + w / 2, y + 20, label, "middle", size=12, faint=True)

    def svg(self) -> str:
        root = self._open[0]
        root.attrib |= {"viewBox": f"0 0 {self.width:g} {self.height:g}", "aria-label": self.label}
        root.attrib |= {"role": "group", "font-family": "Source Sans, sans-serif"}
        return tostring(root, encoding="unicode")

    _repr_svg_ = svg  # notebooks draw it too
