"""Routing as an animation. Every frame is read from the trace."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from aoc_app.analysis.routing import active_children
from aoc_app.analysis.votes import Plane, project
from aoc_app.core.trace import Routing
from aoc_app.figures.palette import GREY
from aoc_app.figures.picture import Picture


@dataclass(frozen=True)
class RoutingStep:
    """Which iteration's assignments, fit and activations are in view. None is not yet."""

    caption: str
    assignment: int | None
    fit: int | None
    activation: int | None
    readout: bool = False  # the bars then show the classes' probabilities


_WIDTH = 720
MOST_DOTS = 600  # in a panel


def bar_name(routing: Routing) -> str:
    return "activation" if routing.has_activations else "share"


def _bar_label(routing: Routing, step: RoutingStep) -> str:
    """During an iteration, the bar is still the one that the iteration before left."""
    if step.readout:
        return "probability, read from its pose"
    if step.activation is None and routing.prior_activation is not None:
        return f"{bar_name(routing)}: its prior's"
    if step.activation is None:
        return f"{bar_name(routing)}: not yet found"
    return f"{bar_name(routing)} after iteration {step.activation + 1}"


def steps_of(routing: Routing, *, of_classes: bool = False) -> list[RoutingStep]:
    about, count = routing.description, len(routing.assignment)
    start = "Start: every child votes once for each parent"
    if about.starts_uniform:
        steps = [RoutingStep(f"{start}, and is shared equally.", 0, None, None)]
    elif routing.prior_mean is not None:
        steps = [RoutingStep(f"{start}. Each parent is at its prior.", None, None, None)]
    else:
        steps = [RoutingStep(f"{start}.", None, None, None)]
    for t in range(count):
        before, prefix = t - 1 if t else None, f"Iteration {t + 1}. " if count > 1 else ""
        if t or not about.starts_uniform:
            steps.append(RoutingStep(prefix + about.assign, t, before, before))
        steps.append(RoutingStep(prefix + about.combine, t, t, before))
        steps.append(RoutingStep(prefix + about.activate, t, t, t))
    if of_classes and about.readout:
        steps.append(replace(steps[-1], caption=about.readout, readout=True))
    return steps


def placed(x: float, y: float, turn: float = 0, wide: float = 1, tall: float = 1) -> str:
    """A style that moves a unit shape. Browsers glide from one to the next."""
    shift = f"translate({x:.1f}px,{y:.1f}px)"
    return f"transform:{shift} rotate({turn:.0f}deg) scale({wide:.2f},{tall:.2f})"


def fitted(
    picture: Picture, steps: list[RoutingStep], styles: list[str], tag: str, **look: Any
) -> None:
    """A shape with a style for each iteration, hidden until the first fit. One more style, at the
    end, is a prior's, which is shown until then."""
    frames = [styles[s.fit or 0] + (";opacity:0" if s.fit is None else ";opacity:1") for s in steps]
    if len(styles) > (steps[-1].fit or 0) + 1:
        frames = [styles[-1 if s.fit is None else s.fit] for s in steps]
    picture.add(
        tag, styles=frames, vector_effect="non-scaling-stroke", pointer_events="none", **look
    )


def _bar_values(
    routing: Routing, window: int, parent: int, steps: list[RoutingStep], probability: float | None
) -> list[float | None]:
    def value(step: RoutingStep) -> float | None:
        if step.readout:
            return probability
        if step.activation is not None:
            return float(routing.activation[step.activation, window, parent])
        priors = routing.prior_activation
        return None if priors is None else float(priors[window, parent])

    return [value(step) for step in steps]


def _bar(
    picture: Picture, x: float, y: float, width: float, shown: list[float | None], colour: str
) -> None:
    picture.rect(x, y - 6, width - 36, 12, "currentColor", opacity=0.1)
    styles = [placed(x, y - 6, 0, (width - 36) * (v or 0), 12) for v in shown]
    edge = {"stroke": GREY, "vector_effect": "non-scaling-stroke"}
    picture.add("rect", tip=None, width=1, height=1, fill=colour, styles=styles, **edge)
    picture.text(x + width, y, ["?" if v is None else f"{v:.2f}" for v in shown], "end", size=13)


def _ellipse(covariance: np.ndarray) -> tuple[float, float, float]:
    """The turn and radii at two sigmas, turned as little as possible so that it does not spin."""
    (a, b), (_, c) = covariance
    turn = 0.5 * np.arctan(2 * b / (a - c or 1e-12))
    along = a * np.cos(turn) ** 2 + 2 * b * np.sin(turn) * np.cos(turn) + c * np.sin(turn) ** 2
    return np.degrees(turn), 2 * np.sqrt(along), 2 * np.sqrt(max(a + c - along, 0))


def drawn_children(routing: Routing, window: int) -> Int[np.ndarray, " child"]:
    """The active children. Of too many, the most active, or an even spread if none is more so."""
    active = active_children(routing, window)
    if len(active) <= MOST_DOTS:
        return active
    if not routing.has_activations:
        return active[np.linspace(0, len(active) - 1, MOST_DOTS).round().astype(int)]
    return np.sort(np.argsort(-routing.child_activation[window].numpy())[:MOST_DOTS])


def _extent(routing: Routing, window: int, plane: Plane) -> Float[np.ndarray, "2 2"]:
    """The corners of what a panel must hold: the votes drawn, and the origin of an arrow."""
    points = plane.votes[drawn_children(routing, window)]
    if plane.covariance is None:
        points = np.vstack([points, [0, 0]])
    else:  # the tightest ellipse too, or one lone vote would fill the panel
        reach = 2 * np.sqrt(plane.covariance.diagonal(0, 1, 2).min(0))
        reach = np.minimum(reach, max(np.ptp(points, axis=0).max(), 1))
        middle = points.mean(0)
        points = np.vstack([points, middle - reach, middle + reach])
    return np.stack([points.min(0), points.max(0)])


def _panel(
    picture: Picture,
    routing: Routing,
    window: int,
    parent: int,
    plane: Plane,
    side: float,
    zoom: float,
    steps: list[RoutingStep],
) -> None:
    presence = routing.child_activation[window].numpy()
    assignment = routing.assignment[:, window, :, parent].numpy()
    centre, drawn = _extent(routing, window, plane).mean(0), drawn_children(routing, window)
    radii = (1 + 4.5 * np.sqrt(presence / presence.max())) * min(1.3, (100 / len(drawn)) ** 0.25)
    places, equal = (plane.votes - centre) * zoom + side / 2, 1 / routing.assignment.shape[-1]
    # What is drawn last lies on top and takes the click: strong votes, and of equals the smaller.
    order = np.lexsort((-radii[drawn], assignment[-1, drawn].round(2)))
    for child in drawn[order].tolist():
        (x, y), shares = places[child], assignment[:, child]
        shown = [equal if s.assignment is None else shares[s.assignment] for s in steps]
        picture.add(
            "circle",
            cx=round(x, 1),
            cy=round(y, 1),
            r=round(float(radii[child]), 1),
            data_link=child,
            data_pick=f"[{child},{parent}]",
            styles=[f"fill-opacity:{0.04 + 0.96 * share:.2f}" for share in shown],
            tip=f"Child {child}: " + " → ".join(f"{share:.2f}" for share in shares),
        )
    look: dict[str, Any] = {
        "fill": "none",
        "stroke": "currentColor",
        "stroke_width": 2,
        "stroke_opacity": 1,
    }
    if plane.covariance is None:
        # The output is short, so its direction is drawn at the votes' own scale.
        lengths = routing.mean[:, window, parent].norm(dim=-1).clamp(max=1)
        reach = 0.45 * side * lengths.numpy()
        turns = np.degrees(np.unwrap(np.arctan2(plane.mean[:, 1], plane.mean[:, 0])))
        x, y = side / 2 - centre * zoom
        arrows = [placed(x, y, turn, r, r) for turn, r in zip(turns, reach, strict=True)]
        fitted(picture, steps, arrows, "path", d="M0 0H1M.88 -.07L1 0L.88 .07", **look)
        return
    means, covariances = list(plane.mean), list(plane.covariance)
    if plane.prior_mean is not None and plane.prior_covariance is not None:
        means.append(plane.prior_mean)
        covariances.append(plane.prior_covariance)
    means = [(mean - centre) * zoom + side / 2 for mean in means]
    shapes = [_ellipse(covariance * zoom**2) for covariance in covariances]
    ellipses = [placed(x, y, *shape) for (x, y), shape in zip(means, shapes, strict=True)]
    fitted(picture, steps, ellipses, "circle", r=1, **look)
    fitted(picture, steps, [placed(*mean) for mean in means], "path", d="M-6 0H6M0 -6V6", **look)


def _table(routing: Routing, window: int, parent: int, plane: Plane, name: str) -> pd.DataFrame:
    """A row for each child at each iteration."""
    assignment = routing.assignment[:, window, :, parent].numpy()
    iteration, child = np.indices(assignment.shape).reshape(2, -1)
    return pd.DataFrame(
        {"window": window, "parent": name, "iteration": iteration + 1, "child": child}
        | {"x": plane.votes[child, 0], "y": plane.votes[child, 1]}
        | {"child_activation": routing.child_activation[window].numpy()[child]}
        | {"assignment": assignment.ravel()}
    )


def step_through(
    routing: Routing,
    window: int,
    parents: dict[int, tuple[str, str]],
    probabilities: Float[np.ndarray, " class"] | None = None,
) -> Picture:
    """A panel for each of `parents`, given with a name and a colour. A click on a vote reports
    [child, parent]. Give the class layer its `probabilities`, on which a readout ends."""
    side = min((_WIDTH + 12) / len(parents) - 12, 270)
    picture = Picture(_WIDTH, side + 98, "Routing, step by step")
    steps = steps_of(routing, of_classes=probabilities is not None)
    planes = {parent: project(routing, window, parent) for parent in parents}
    # One scale for all panels, so that a tight cluster looks tight.
    extents = [np.ptp(_extent(routing, window, plane), axis=0).max() for plane in planes.values()]
    zoom = 0.9 * side / max(1e-6, *extents)
    for i, (parent, (name, colour)) in enumerate(parents.items()):
        x = i * (side + 12)
        with picture.panel(x, 0, side, picture.height), picture.group(x, 0):
            picture.paragraph(
                side / 2, 16, f"Votes for {name}", side, "middle", size=13.5, bold=True
            )
            picture.rect(0, 34, side, side, "currentColor", opacity=0.05, rx=4)
            marks: dict[str, Any] = {
                "fill": colour,
                "stroke": "currentColor",  # a pale colour alone would not show on a light page
                "stroke_opacity": 0.25,
                "stroke_width": 0.6,
            }
            with picture.group(0, 34, clip_path=f"path('M0 0H{side}V{side}H0Z') view-box", **marks):
                _panel(picture, routing, window, parent, planes[parent], side, zoom, steps)
            picture.text(0, side + 48, [_bar_label(routing, step) for step in steps], size=13)
            probability = None if probabilities is None else float(probabilities[parent])
            values = _bar_values(routing, window, parent, steps, probability)
            _bar(picture, 0, side + 66, side, values, colour)
            kept = f"this view keeps {planes[parent].kept:.0%} of the variance"
            picture.text(0, side + 86, kept, size=12, faint=True)
        picture.numbers |= {
            f"{name}/{k}": v for k, v in vars(planes[parent]).items() if v is not None
        }
    picture.numbers["assignment"] = routing.assignment[:, window].numpy()
    picture.table = pd.concat(
        _table(routing, window, j, planes[j], name) for j, (name, _) in parents.items()
    )
    picture.steps = [step.caption for step in steps]
    return picture
