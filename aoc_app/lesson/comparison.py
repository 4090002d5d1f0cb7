"""Dynamic routing on the votes of `parts-caps`, whose own routing is EM."""

from torch import Tensor

from aoc_app.core.trace import Routing
from aoc_app.data.shapes.rendering import render
from aoc_app.data.shapes.splits import probe_scenes
from aoc_app.inference.logits import collect
from aoc_app.layers.routing.dynamic import route_by_agreement
from aoc_app.lesson.networks import RUNS
from aoc_app.models.base import Images
from aoc_app.runs.run import load_run


def dynamic_routing(em: Routing) -> Routing:
    """Of a batch, in as many rounds. With no activations, a part's presence scales its votes."""
    votes = em.votes * em.child_activation[..., None, None]
    return route_by_agreement(votes, em.child_activation, em.assignment.shape[1])[1]


def false_objects(most: int | None = None) -> dict[str, float]:
    """The share of test scenes with scrambled parts in which some object passes 0.5."""
    model = load_run(RUNS["capsules"]).model

    def presences(images: Images) -> dict[str, Tensor]:
        em = model.trace(images).routing["class"]
        both = {"em": em, "dynamic": dynamic_routing(em)}
        return {name: routing.activation[:, -1, 0] for name, routing in both.items()}

    found = collect(model, render(probe_scenes("test")["scrambled"][:most]), presences)
    return {name: float((values > 0.5).any(1).mean()) for name, values in found.items()}
