"""What the command `figure` does: a paper's figures, from a script."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from aoc_app.analysis.scores.intervals import scored_predictions
from aoc_app.analysis.scores.questions import cases_of
from aoc_app.api import Evaluation, RunLike, evaluate
from aoc_app.core.checks import check_name
from aoc_app.core.files import check_suffix
from aoc_app.figures.printing.page import FORMATS, Page, print_style
from aoc_app.figures.printing.regions import regions_page
from aoc_app.figures.printing.scores import Scored, calibration_page, confusion_page, curves_page
from aoc_app.inference.regions import split_regions
from aoc_app.runs.region_names import region_names
from aoc_app.runs.run import Run, load_run

FIGURES = {
    "confusion": "The confusion matrix",
    "curves": "The ROC and precision-recall curves, side by side",
    "roc": "The ROC curves alone",
    "precision-recall": "The precision-recall curves alone",
    "calibration": "The reliability diagram",
    "regions": "A region run's outlines on some images of each class",
}
_OF_SCORES: dict[str, Callable[[Scored], Page]] = {
    "confusion": confusion_page,
    "curves": curves_page,
    "roc": partial(curves_page, precision=False),
    "precision-recall": partial(curves_page, roc=False),
    "calibration": calibration_page,
}


def figures_of(run: Run) -> list[dict[str, str]]:
    names = [name for name in FIGURES if name in _OF_SCORES or run.offers("regions")]
    return [{"name": name, "shows": FIGURES[name]} for name in names]


def _about(found: Evaluation, pooled: int = 0, ruled: bool = True) -> str:
    """Which run and images it is of. A path on this machine stays out of a paper."""
    images, run = found.images, found.run
    name = run.folder.name if Path(run.name).is_absolute() else run.name
    cases = f"{pooled:,} patients or lesions, from " if pooled else ""
    copy = "a reconstruction of " if images.reconstruction else ""
    rule = f", under the rule {images.rule}" if images.rule and ruled else ""
    said = [
        f"{name} on {cases}{images.count:,} {images.split} images of {copy}{images.dataset}{rule}."
    ]
    if left_out := len(images.left_out):
        said.append(f"{left_out:,} more were seen in training, and are left out.")
    if leaked := found["leaked"]:
        said.append(f"Training saw {leaked:,} of the images, a copy or their patient.")
    return " ".join([*said, *images.doubts])


def _regions(found: Evaluation) -> Page:
    run, dataset, rows = found.run, found.dataset, found.images.rows
    labels = dataset.labels[found.split][rows]
    examples = {name: rows[labels == c] for c, name in enumerate(run.class_names)}
    regions, images = split_regions(run, dataset, found.split), dataset[found.split].images
    with print_style():
        about = _about(found, ruled=False)
        return regions_page(regions, images, examples, region_names(run), about)


def page_of(found: Evaluation, name: str, by_class: bool = False) -> Page:
    if name not in _OF_SCORES:
        return _regions(found)
    asked = found.questions
    cases = cases_of(scored_predictions(found.images, found.dataset, found.logits), asked)
    about = _about(found, len(cases.labels) if asked.per_group else 0)
    positive = () if by_class else asked.positive
    scored = Scored(cases, found.run.class_names, about, positive, found.rule, asked.prevalence)
    with print_style():
        return _OF_SCORES[name](scored)


def figure(
    run: RunLike,
    name: str | None = None,
    *,
    out: str | Path | None = None,
    by_class: bool = False,
    **options: Any,
) -> Page | list[dict[str, str]]:
    """A figure that is 85 mm wide, which is saved if `out` names an .svg or a .pdf file.
    With no name, it lists the run's figures.

    The options are those of `evaluate`, such as `split`, `rule` and `positive`. With a positive
    group the curves and the calibration are the group's, unless `by_class`."""
    run = run if isinstance(run, Run) else load_run(run)
    if name is None:
        return figures_of(run)
    check_name("figure", name := name.strip().lower(), FIGURES)
    if name not in _OF_SCORES and not run.offers("regions"):
        raise run.lacks("regions")
    if out:
        check_suffix(Path(out), *FORMATS)
    options.setdefault("progress", False)
    found = evaluate(run, **options)
    page = page_of(found, name, by_class)
    page.notes = found.notes
    if out:
        page.save(out)
    return page
