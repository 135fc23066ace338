"""Metrics on arrays. Each is NaN where it is undefined, as AP is without positives."""

import math
from dataclasses import dataclass

import numpy as np

MISSED = -np.inf
"""The score of a person who was not detected: no threshold retrieves them."""


def ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


@dataclass(frozen=True, slots=True, eq=False)
class Curve:
    """What is retrieved as the threshold falls. Tied rows come in together, in any order."""

    hits: np.ndarray  # true positives at each distinct score, from the highest
    alarms: np.ndarray  # false positives
    positives: float
    negatives: float

    @classmethod
    def of(cls, truth: np.ndarray, scores: np.ndarray) -> "Curve":
        truth, scores = np.asarray(truth, bool), np.asarray(scores)
        if truth.shape != scores.shape or np.isnan(scores).any():
            raise ValueError("every label needs one score")
        order = np.argsort(scores)[::-1]
        return cls.ranked(truth[order], thresholds(scores[order]))

    @classmethod
    def ranked(
        cls, truth: np.ndarray, ends: np.ndarray, weights: np.ndarray | None = None
    ) -> "Curve":
        """From rows already in falling order of score, and their `thresholds`."""
        found = np.cumsum(truth if weights is None else truth * weights)
        seen = np.arange(1, len(truth) + 1) if weights is None else np.cumsum(weights)
        positives, total = (found[-1], seen[-1]) if len(truth) else (0, 0)
        hits = found[ends]
        return cls(hits, seen[ends] - hits, positives, float(total - positives))

    def precisions(self) -> np.ndarray:
        """Made non-increasing from the right, as the official AP has it."""
        precisions = self.hits / np.maximum(self.hits + self.alarms, 1)
        return np.maximum.accumulate(precisions[::-1])[::-1]

    def roc(self) -> tuple[np.ndarray, np.ndarray]:
        """False and true positives, from none to all. Missed people tie for last."""
        return np.r_[0, self.alarms, self.negatives], np.r_[0, self.hits, self.positives]

    def average_precision(self) -> float:
        return ratio((np.diff(self.hits, prepend=0) * self.precisions()).sum(), self.positives)

    def auc(self) -> float:
        alarms, hits = self.roc()
        return ratio(float(np.trapezoid(hits, alarms)), self.positives * self.negatives)


def thresholds(falling_scores: np.ndarray) -> np.ndarray:
    """The last row of each run of equal scores."""
    return np.flatnonzero(falling_scores != np.r_[falling_scores[1:], MISSED])


@dataclass(frozen=True, slots=True)
class Confusion:
    """Decisions counted against the truth."""

    rejections: float
    alarms: float
    misses: float
    hits: float

    @classmethod
    def of(
        cls, truth: np.ndarray, decided: np.ndarray, weights: np.ndarray | None = None
    ) -> "Confusion":
        cells = 2 * np.asarray(truth, bool).view(np.int8) + np.asarray(decided, bool)
        return cls(*np.bincount(cells, weights, minlength=4))

    def precision(self) -> float:
        return ratio(self.hits, self.hits + self.alarms)

    def recall(self) -> float:
        return ratio(self.hits, self.hits + self.misses)

    def f1(self) -> float:
        return ratio(2 * self.hits, 2 * self.hits + self.alarms + self.misses)

    def balanced_accuracy(self) -> float:
        return (self.recall() + ratio(self.rejections, self.rejections + self.alarms)) / 2


def average_precision(truth: np.ndarray, scores: np.ndarray) -> float:
    """AVA's official AP. scikit-learn's does not interpolate, and is a different number."""
    return Curve.of(truth, scores).average_precision()


def auc(truth: np.ndarray, scores: np.ndarray) -> float:
    return Curve.of(truth, scores).auc()


def f1(truth: np.ndarray, decided: np.ndarray) -> float:
    return Confusion.of(truth, decided).f1()


def balanced_accuracy(truth: np.ndarray, decided: np.ndarray) -> float:
    return Confusion.of(truth, decided).balanced_accuracy()
