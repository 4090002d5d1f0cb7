"""A region run's outlines on some images of each class, for print."""

import numpy as np
from matplotlib.patches import Circle, PathPatch
from matplotlib.path import Path

from aoc_app.core.arrays import Pixels, PixelStack
from aoc_app.figures.palette import INK, region_colour
from aoc_app.figures.printing.page import LINE, MARGIN, WIDTH, Page, wrapped
from aoc_app.figures.regions.marks import Assignment, innermost, leads, outline
from aoc_app.inference.regions import Regions
from aoc_app.runs.region_names import RegionNames

_ACROSS, _SIDE, _GAP, _MOST_CLASSES, _RADIUS = 3, 52, 2, 8, 4.2
_FINE = 10  # outlines are traced this many times as large, since they come rounded


def _badge(page: Page, x: float, y: float, region: int) -> None:
    look = {"facecolor": region_colour(region), "edgecolor": INK, "linewidth": 0.4}
    page.canvas.add_patch(Circle((x, y), _RADIUS, zorder=2, **look))
    page.text(x, y, str(region), "center", size=6.5, bold=True)


def _outlined(page: Page, x: float, y: float, image: Pixels, assignment: Assignment) -> None:
    """As the app draws them: each outline lies inside its own region."""
    canvas, box = page.canvas, (x, x + _SIDE, y + _SIDE, y)
    pixels = np.broadcast_to(image, (*image.shape[:2], 3))
    canvas.imshow(pixels, extent=box, aspect="auto", interpolation="none")
    badges: list[np.ndarray] = []
    for region, lead in enumerate(leads(assignment)):
        rings = [ring[1:].split() for ring in outline(lead, _FINE * _SIDE).split("Z")[:-1]]
        if not rings:
            continue
        corners = [np.array(ring + ring[:2], float).reshape(-1, 2) / _FINE for ring in rings]
        path = Path.make_compound_path(
            *(Path(ring + np.array([x, y]), closed=True) for ring in corners)
        )
        for colour, width in ((region_colour(region), 1.8), (INK, 0.3)):
            edge = canvas.add_patch(PathPatch(path, fill=False, color=colour, linewidth=width))
            edge.set_clip_path(path, canvas.transData)
        place = np.clip(np.array(innermost(lead)) * _SIDE, _RADIUS, _SIDE - _RADIUS)
        # Where a number would hide another, its colour must do.
        if all(np.hypot(*(place - other)) >= 2 * _RADIUS for other in badges):
            badges.append(place)
            _badge(page, x + place[0], y + place[1], region)


def regions_page(
    found: Regions,
    images: PixelStack,
    examples: dict[str, np.ndarray],
    names: RegionNames,
    about: str,
) -> Page:
    """`examples` has each class's rows in `images` and `found`, and only those count."""
    page, left = Page(), WIDTH - MARGIN - _ACROSS * (_SIDE + _GAP) + _GAP
    present = [name for name, rows in examples.items() if len(rows)]
    largest = sorted(present, key=lambda name: -len(examples[name]))[:_MOST_CLASSES]
    for name in (name for name in present if name in largest):
        lines = wrapped(name, left - MARGIN - 4)
        page.text(left - 4, y := page.row(max(_SIDE, LINE * len(lines)) + _GAP), lines, "right")
        for i, row in enumerate(examples[name][:_ACROSS]):
            x = left + i * (_SIDE + _GAP)
            _outlined(page, x, y - _SIDE / 2, images[row], found.assignment[row])
    page.text(WIDTH - MARGIN, page.row(LINE + 4), "Mean area", "right", bold=True)
    for region, area in enumerate(found.of(np.concatenate(list(examples.values()))).area.mean(0)):
        y = page.paragraph(names[region], MARGIN + 2 * _RADIUS + 4, WIDTH - 32)
        _badge(page, MARGIN + _RADIUS, y, region)
        page.text(WIDTH - MARGIN, y, f"{area:.1%}", "right")
        page.y += 1
    which = "each class" if len(largest) == len(present) else f"the {len(largest)} largest classes"
    labelled = "The regions' names are model-labelled." if names.model_labelled else ""
    page.caption(about, f"The first images of {which} are shown.", labelled)
    page.canvas.set_xlim(0, WIDTH)
    return page.finish()
