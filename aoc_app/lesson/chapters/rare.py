"""A rare class: AOC-Caps's melanoma scores on DermaMNIST's validation images."""

from typing import Any

import numpy as np

from aoc_app.lesson.measured import stored

EVEN, SENSITIVE = 0.0, -2.5  # thresholds on the log-odds: 50%, and one that finds 9 in 10


def data() -> dict[str, Any]:
    return {"scores": stored()["rare"]}


def at_threshold(threshold: float) -> dict[str, float]:
    positive, negative = (np.array(stored()["rare"][k]) for k in ("positive", "negative"))
    found, alarms = int((positive >= threshold).sum()), int((negative >= threshold).sum())
    return {
        "alarms": alarms,
        "recall": found / len(positive),
        "alarm_rate": alarms / len(negative),
        "accuracy": (found + len(negative) - alarms) / (len(positive) + len(negative)),
    }


def figures() -> dict[str, Any]:
    positive, negative = (len(stored()["rare"][k]) for k in ("positive", "negative"))
    sensitive = at_threshold(SENSITIVE)
    return {
        "images": positive + negative,
        "melanomas": positive,
        "prevalence": positive / (positive + negative),
        "even": at_threshold(EVEN),
        "never": at_threshold(np.inf),
        "sensitive": sensitive,
        "found": 10 * sensitive["recall"],
        "alarms": 990 * sensitive["alarm_rate"],
    }
