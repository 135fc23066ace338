"""Diarization error rate, as NIST defines it.

The tests hold it to pyannote.metrics, which would bring pandas and scikit-learn along.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from asdcli.core import spans
from asdcli.core.spans import Span


class Errors(NamedTuple):
    """Seconds, counted once for each speaker, so that they add up over videos."""

    missed: float
    false_alarm: float
    confusion: float
    total: float  # labelled speech

    @property
    def rate(self) -> float:
        return (self.missed + self.false_alarm + self.confusion) / self.total


def diarization_errors(
    truth: Sequence[spans.Spans], found: Sequence[spans.Spans], span: Span, collar: float
) -> Errors:
    """Each side gives one set of spans for each speaker. Overlaps count.

    Only `span` is scored, less `collar` seconds on each side of every labelled boundary.
    """
    boundaries = np.concatenate([spans.as_array(turns) for turns in (*truth, [])]).reshape(-1, 1)
    scored = spans.subtract([span], boundaries + np.array([-collar, collar]))
    labelled = [spans.intersect(turns, scored) for turns in truth]
    predicted = [spans.intersect(turns, scored) for turns in found]
    edges = np.unique(np.concatenate([scored, *labelled, *predicted]))
    seconds = np.diff(edges)

    def speaking(speakers: list[np.ndarray]) -> np.ndarray:
        """1 or 0 for each speaker, between each edge and the next."""
        rows = [spans.depth(turns, edges[:-1]) for turns in speakers]
        return np.reshape(rows, (len(speakers), len(seconds)))

    true, said = speaking(labelled), speaking(predicted)
    shared = (true * seconds) @ said.T
    correct = shared[linear_sum_assignment(shared, maximize=True)].sum()
    due, given = true.sum(0), said.sum(0)
    return Errors(
        missed=float((due - given).clip(0) @ seconds),
        false_alarm=float((given - due).clip(0) @ seconds),
        confusion=max(float(np.minimum(due, given) @ seconds - correct), 0.0),
        total=float(due @ seconds),
    )
