"""Roughly how long a run takes to judge an image, on one core. Nothing is loaded to say so."""

from aoc_app.runs.collection.results import training_cost
from aoc_app.runs.kind import kind_of
from aoc_app.runs.record import Record
from aoc_app.runs.run import Run

_OF_TRAINING = 0.3  # a forward pass, as a share of a training step
# DINOv2-small takes 56 ms at 112 pixels. Other backbones are judged by the size of their weights.
_BACKBONE_A_PIXEL, _BACKBONE_BYTES = 0.056 / 112**2, 86e6


def views_of(record: Record) -> int:
    return (2 if record.data.mirror else 1) * (4 if record.data.turn else 1)


def backbone_seconds(side: int) -> float:
    return _BACKBONE_A_PIXEL * side**2


def _seconds(record: Record) -> float:
    if how := record.combined:
        members = sum(_seconds(member.record) for member in how.members)
        return members * (views_of(record) if how.views else 1)
    if record.ensemble:
        return sum(_seconds(member.record) for member in record.ensemble.members)
    if (kind := kind_of(record)).offers("pretraining"):
        return backbone_seconds(kind.input_size)
    if not kind.offers("model"):
        return 0.0
    return training_cost(record.variant, record.data.size) * _OF_TRAINING


def seconds_an_image(run: Run) -> float:
    if run.offers("pretraining") and run.weights_file.exists():
        return _seconds(run.record) * run.weights_file.stat().st_size / _BACKBONE_BYTES
    return _seconds(run.record)


def cost_beside(run: Run, other: Run) -> str:
    """Of using both, in a few words."""
    own, added = seconds_an_image(run), seconds_an_image(other)
    if not other.offers("new images"):
        return "it cannot predict new images"
    if not own:
        return "a second model"
    times = 1 + added / own
    return f"{times:.{0 if times >= 10 else 1}f}× the time"
