"""A split's scores, overall and by class. Stored scores are enough: these need no data."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import streamlit as st

from aoc_app.analysis.scores.confusion import weakest_classes
from aoc_app.analysis.scores.estimates import Estimate
from aoc_app.analysis.scores.intervals import Predictions, class_intervals
from aoc_app.analysis.scores.pooling import pooled, pooling_note
from aoc_app.analysis.scores.summary import (
    CLASS_SCORES,
    leak_effect,
    overall_scores,
    recall_history,
    scores_table,
    titled_intervals,
)
from aoc_app.figures.scores.summary import recall_by_count, recall_by_epoch
from aoc_app.metrics import Scores, majority_baseline, score
from aoc_app.runs.provenance import RECONSTRUCTION
from aoc_app.runs.run import Run
from aoc_app.runs.scored import ScoredImages, SplitScores
from aoc_app.ui import downloads, loaders
from aoc_app.ui.selection import OpenRun
from aoc_app.ui.views.scores.questions import open_predictions
from aoc_app.ui.widgets import class_table, escape_markdown, plot


def score_table(rows: dict[str, Scores], intervals: Sequence[dict[str, Estimate]] = ()) -> None:
    """`rows` are named in Markdown. `intervals` are the first ones', by the columns' titles."""
    table = pd.DataFrame([overall_scores(scores) for scores in rows.values()], list(rows))
    text = table.map(lambda value: "–" if pd.isna(value) else f"{value:.3f}")
    for row, estimates in zip(rows, intervals, strict=False):
        for title, (_, low, high) in estimates.items():
            if not np.isnan(low):
                text.loc[row, title] += f" :gray[({low:.2f}–{high:.2f})]"
    st.table(text, border="horizontal")


def images_note(images: ScoredImages, notes: Sequence[str], warning: str = "") -> None:
    """One line on the images that count. The `notes`, in Markdown, are behind a button."""
    line = f"On {images.count:,} {images.split} images"
    line += " of reconstructed data" if images.reconstruction else ""
    if leaked := len(images.leaked):
        line += f"; {leaked:,} are leaked"
    if left_out := len(images.left_out):
        line += f"; {left_out:,} more are left out"
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(" ".join([f"{line}.", *images.doubts, warning]), width="content")
        if notes:
            st.popover("Notes", type="tertiary", icon=":material/info:").caption("\n\n".join(notes))


def _by_patient(view: OpenRun | None) -> tuple[Scores, Predictions] | None:
    """Where the user has asked for that."""
    if not (view and view.questions.per_group):
        return None
    cases = pooled(open_predictions(view))
    return score(cases.logits, cases.labels, view.names, official=view.images.official), cases


def against_baseline(run: Run, scores: SplitScores, view: OpenRun | None) -> None:
    names, support = run.class_names, [entry["support"] for entry in scores["per_class"]]
    majority = int(np.argmax(run.record.train_counts))
    baseline = loaders.cached_with_progress(
        ("baseline", names, *support, majority),
        "Scoring",
        lambda _: majority_baseline(support, majority, names),
    )
    predictions, by_patient = open_predictions(view) if view else None, _by_patient(view)
    rows: dict[str, Scores] = {"This run": scores}
    intervals, scored = [], [predictions] if predictions else []
    if by_patient:
        rows["By patient or lesion"] = by_patient[0]
        scored.append(by_patient[1])
    if view:
        intervals = view.cached_with_progress(
            ("intervals", view.split, view.images.rows.tobytes(), len(scored)),
            "Scoring",
            lambda _: [titled_intervals(one) for one in scored],
        )
    if unleaked := scores.get("without_leaked"):
        rows["Without leaked images"] = unleaked
    score_table(rows | {f"Always “{escape_markdown(names[majority])}”": baseline}, intervals)
    if unleaked:
        st.caption(
            f"{scores['leaked']:,} of the {scores['images']:,} images are leaked. Leaving them out "
            "also changes the mix of cases.",
            help=escape_markdown(leak_effect(scores, unleaked)),
            width="content",
        )
    if by_patient:
        st.caption(
            f"{pooling_note(by_patient[1])} The matrix, slices and calibration count images."
        )
        downloads.table("scores by patient", lambda: scores_table(*by_patient), latex=True)
    if not view:
        downloads.about(**_about_stored(run, scores))
    downloads.table("scores", lambda: scores_table(scores, predictions), latex=True)


def _about_stored(run: Run, scores: Mapping[str, Any]) -> dict[str, object]:
    counts = {key: scores.get(key) for key in ("left_out", "leaked", "passed_over", "rule")}
    return counts | {
        "images": int(np.sum(scores["confusion"])),
        "official_data": scores["official_data"],
        "reconstruction": run.record.data.checksum == RECONSTRUCTION,
    }


def _interval_table(table: pd.DataFrame, stored: bool, unit: str) -> None:
    shown = pd.DataFrame({"Class": table["name"].map(escape_markdown), unit: table["support"]})
    for name, title in CLASS_SCORES.items():
        estimates = table[[name, f"{name}_low", f"{name}_high"]].to_numpy()
        shown[title] = [
            "–" if np.isnan(value) else f"{value:.2f} :gray[({low:.2f}–{high:.2f})]"
            for value, low, high in estimates
        ]
    class_table(shown)
    st.caption(
        "In brackets, the 95% interval. A dash is undefined, as for a class never predicted."
        + (" Without the data, images of one patient count as separate ones." if stored else "")
    )


def by_class(run: Run, scores: Scores, view: OpenRun | None) -> None:
    by_patient, history = _by_patient(view), run.history()
    table = class_intervals(*by_patient or (scores, open_predictions(view) if view else None))
    _interval_table(table, stored=view is None, unit="Cases" if by_patient else "Images")
    left, right = st.columns([2, 3])
    with left:
        plot(
            recall_by_count(table, run.record.train_counts),
            "recall by count",
            "If rarity is the cause, recall rises to the right.",
            table=table.assign(training_images=run.record.train_counts),
        )
    if not history.empty:
        weakest = weakest_classes(np.array(scores["confusion"]))
        with right:
            plot(
                recall_by_epoch(history, run.class_names, weakest),
                "recall by epoch",
                "A line that still rises at the end asks for more epochs.",
                table=lambda: recall_history(history, run.class_names),
            )
