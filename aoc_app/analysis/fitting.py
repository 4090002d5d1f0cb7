"""Fits rules for a class, on the validation split alone, and scores them."""

import math
from dataclasses import dataclass
from numbers import Real

import numpy as np
import pandas as pd
from scipy import optimize, special

from aoc_app.analysis.scores.calibration import reliability
from aoc_app.analysis.scores.confusion import weakest_classes
from aoc_app.analysis.scores.cross_fitting import cross_fitted
from aoc_app.analysis.scores.intervals import Predictions, scored_predictions
from aoc_app.analysis.scores.summary import scores_table
from aoc_app.core.arrays import Labels, Logits
from aoc_app.core.checks import whole_number
from aoc_app.core.errors import UserError
from aoc_app.core.progress import ProgressCallback
from aoc_app.data.dataset import Dataset
from aoc_app.inference.splits import check_classes, split_logits
from aoc_app.metrics import Scores
from aoc_app.rules import Rule
from aoc_app.runs.run import Run
from aoc_app.runs.scored import ScoredImages, SplitScores, score_images, scored_images

# The temperature lies between this and its inverse. With no mistakes, the best one would be 0.
_TEMPERATURE_LIMIT = 20


def held_out(run: Run, dataset: Dataset, report: ProgressCallback | None = None) -> Predictions:
    """What every kind of rule is fitted to: the validation images that count in a score."""
    check_classes(run, dataset)
    if "val" not in run.splits:
        raise UserError(
            f"{run.name} has no predictions for the val split, and rules are fitted there. "
            "Import its predictions again with those of the validation images."
        )
    images = scored_images(run, dataset, "val")
    if not images.count:
        raise UserError("The validation split is empty, so no rule can be fitted.")
    held = scored_predictions(images, dataset, split_logits(run, dataset, "val", report=report))
    if np.isnan(held.logits).any():
        raise UserError(f"{run.name} gives logits that are not numbers, so no rule can be fitted.")
    return held


def fit_temperature(logits: Logits, labels: Labels) -> float:
    def loss(log_temperature: float) -> float:
        scaled = special.log_softmax(logits.astype(float) / math.exp(log_temperature), axis=1)
        return -scaled[np.arange(len(labels)), labels].mean()

    limit = math.log(_TEMPERATURE_LIMIT)
    return math.exp(optimize.minimize_scalar(loss, bounds=(-limit, limit)).x)


def bonus_for_recall(logits: Logits, labels: Labels, target: int, recall: float) -> float:
    """The least that must be added to a class's logit for it to reach this recall."""
    if not isinstance(recall, Real) or not 0 <= recall <= 1:
        raise UserError(f"The recall must be from 0 to 1, not {recall!r}.")
    of_class = logits[labels == target]
    if not len(of_class):
        raise UserError(
            "The validation split has no image of that class, so no rule can be fitted."
        )
    behind = np.sort(np.delete(of_class, target, 1).max(1) - of_class[:, target])
    needed = math.ceil(round(recall * len(of_class), 9))
    return max(float(behind[needed - 1]) + 1e-4, 0) if needed else 0.0


@dataclass(frozen=True)
class Steps:
    """Those of a rule for a class. A `prior_correction` of 1 divides the training frequencies out.
    `target` is a class and the recall that it must reach."""

    calibrate: bool = False
    prior_correction: float = 0.0
    target: tuple[int, float] | None = None

    def __post_init__(self) -> None:
        correction, target = self.prior_correction, self.target
        if not isinstance(correction, Real) or not math.isfinite(correction):
            raise UserError(f"The prior correction must be a number, not {correction!r}.")
        if target is not None and np.shape(target) != (2,):
            raise UserError(f"The target must be a class's number and a recall, not {target!r}.")

    def fit(self, run: Run, held: Predictions) -> Rule:
        logits, labels, _ = held
        temperature, bias, steps = 1.0, np.zeros(len(run.class_names)), []
        if self.calibrate:
            temperature = fit_temperature(logits, labels)
            steps.append(f"temperature {temperature:.2f}")
        if self.prior_correction:
            if not any(run.record.train_counts):
                raise UserError(
                    f"{run.name} has no training images, whose classes could be balanced."
                )
            counts = np.maximum(run.record.train_counts, 1)
            bias -= self.prior_correction * np.log(counts / counts.max())
            steps.append(f"prior correction {self.prior_correction:g}")
        if self.target is not None:
            c, recall = whole_number("The class", self.target[0], 0, len(bias) - 1), self.target[1]
            bias[c] += bonus_for_recall(logits / temperature + bias, labels, c, recall)
            steps.append(f"recall {recall:g} for {run.class_names[c]}")
        description = ", ".join(steps) or "no change"
        return Rule(temperature=temperature, bias=tuple(bias.tolist()), description=description)

    def cross_fitted(self, run: Run, held: Predictions) -> Logits:
        """The logits under the rule. A step that the other images cannot fit is left out."""

        def decide(others: Predictions, logits: Logits) -> Logits:
            target = self.target if self.target and self.target[0] in others.labels else None
            steps = Steps(self.calibrate and len(others.labels) > 0, self.prior_correction, target)
            return steps.fit(run, others).apply(logits)

        return cross_fitted(held, decide)


def fit_rule(
    run: Run,
    dataset: Dataset,
    *,
    calibrate: bool = False,
    prior_correction: float = 0.0,
    target: tuple[int, float] | None = None,
) -> Rule:
    """The keywords are the `Steps`."""
    return Steps(calibrate, prior_correction, target).fit(run, held_out(run, dataset))


def suggested_target(scores: Scores) -> tuple[int, float] | None:
    """The weakest class, and a recall about 0.2 above its own. None where there is no mistake."""
    if not (weakest := weakest_classes(np.array(scores["confusion"]))):
        return None
    recall = scores["per_class"][weakest[0]]["recall"] or 0.0
    return weakest[0], min(round(recall + 0.2, 1), 1.0)


@dataclass(frozen=True)
class RuleEffect:
    """One split without and with a rule."""

    before: SplitScores
    after: SplitScores
    calibration_error: tuple[float, float]
    changed: int  # how many predictions differ
    predictions: tuple[Predictions, Predictions]

    @property
    def by_class(self) -> pd.DataFrame:
        """Recall and precision, `_before` and `_after`, of each class that the split holds."""
        before, after = (pd.DataFrame(scores["per_class"]) for scores in (self.before, self.after))
        table = pd.DataFrame({"class": before["name"], "images": before["support"]})
        for name in ("recall", "precision"):
            table[f"{name}_before"] = before[name].astype(float)
            table[f"{name}_after"] = after[name].astype(float)
        return table[table["images"] > 0]

    @property
    def cost(self) -> str:
        """What the class whose recall gains most pays for it. Empty where none gains."""
        table = self.by_class
        gains = table["recall_after"] - table["recall_before"]
        if not gains.max() > 0:
            return ""
        row = table.loc[gains.idxmax()]
        precision = f"from {row['precision_before']:.2f} to"
        if math.isnan(row["precision_before"]):  # it was never predicted
            precision = "is"
        return (
            f"The recall of “{row['class']}” goes from {row['recall_before']:.2f} to "
            f"{row['recall_after']:.2f}, and its precision {precision} "
            f"{row['precision_after']:.2f}."
        )

    def table(self) -> pd.DataFrame:
        """Every score, first without the rule and then with it."""
        plain, ruled = self.predictions
        parts = [
            scores_table(self.before, plain).assign(rule_applied=False),
            scores_table(self.after, ruled).assign(rule_applied=True),
        ]
        return pd.concat(parts, ignore_index=True)


def rule_effect(
    after_rule: Logits, images: ScoredImages, dataset: Dataset, logits: Logits
) -> RuleEffect:
    """`after_rule` are of the scored `images`, and `logits` of the whole split."""
    both, labels = (logits, logits.astype(float)), dataset.labels[images.split]
    both[1][images.rows] = after_rule
    before, after = (score_images(images, one, labels, dataset.info.class_names) for one in both)
    plain, ruled = (scored_predictions(images, dataset, one) for one in both)
    errors = [reliability(one.logits, one.labels).error for one in (plain, ruled)]
    changed = int(np.count_nonzero(plain.logits.argmax(1) != ruled.logits.argmax(1)))
    return RuleEffect(before, after, (errors[0], errors[1]), changed, (plain, ruled))
