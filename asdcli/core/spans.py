"""Arithmetic on sets of time spans, held as (N, 2) arrays of starts and ends.

pyannote.core does this too, but importing it would take much of an export's time.
"""

from collections.abc import Sequence

import numpy as np

Span = tuple[float, float]
"""Start and end, in seconds on the source clock."""

Spans = np.ndarray | Sequence[Span]

_DECIMALS = 6  # spans that meet to the microsecond leave no sliver between them


def as_array(spans: Spans) -> np.ndarray:
    return np.asarray(spans, float).reshape(-1, 2).round(_DECIMALS)


def lengths(spans: np.ndarray) -> np.ndarray:
    return spans[:, 1] - spans[:, 0]


def total(spans: np.ndarray) -> float:
    return float(lengths(spans).sum())


def at_least(spans: np.ndarray, seconds: float) -> np.ndarray:
    return spans[lengths(spans).round(_DECIMALS) >= seconds]


def runs_of(mask: np.ndarray) -> np.ndarray:
    """(N, 2) index ranges over which `mask` is true."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)


def depth(spans: np.ndarray, times: np.ndarray) -> np.ndarray:
    """How many spans hold each time. A span holds its start but not its end."""
    starts, ends = np.sort(spans, axis=0).T
    return np.searchsorted(starts, times, "right") - np.searchsorted(ends, times, "right")


def union(*sets: Spans, times: int = 1) -> np.ndarray:
    """Where at least `times` of all the spans lie: sorted, and apart from each other."""
    spans = np.concatenate([as_array(s) for s in (*sets, [])])
    edges = np.unique(spans)
    return edges[runs_of(depth(spans, edges[:-1]) >= times)]


def intersect(a: Spans, b: Spans) -> np.ndarray:
    return union(union(a), union(b), times=2)


def subtract(a: Spans, b: Spans) -> np.ndarray:
    return intersect(a, np.concatenate([[-np.inf], union(b).ravel(), [np.inf]]))


def gaps(spans: np.ndarray) -> np.ndarray:
    """What lies between spans that are sorted and apart."""
    return spans.ravel()[1:-1].reshape(-1, 2)


def touch(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Which spans share time with any of `others`."""
    starts, ends = np.sort(others, axis=0).T
    return np.searchsorted(starts, spans[:, 1]) > np.searchsorted(ends, spans[:, 0], "right")


def overlapping(spans: np.ndarray) -> np.ndarray:
    """(N, 2) numbers of each two spans that share time."""
    order = np.argsort(spans[:, 0], kind="stable")
    later = np.searchsorted(spans[order, 0], spans[order, 1]) - np.arange(1, len(spans) + 1)
    first = np.repeat(np.arange(len(spans)), later := later.clip(0))
    steps = np.arange(len(first)) - np.repeat(np.cumsum(later) - later, later)
    return order[np.column_stack([first, first + 1 + steps])]


def covered(spans: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The seconds of each span that `others`, which are sorted and apart, take up."""
    if not len(others):
        return np.zeros(len(spans))
    so_far = np.concatenate([[0], np.cumsum(lengths(others)).repeat(2)[:-1]])
    return lengths(np.interp(spans, others.ravel(), so_far))


def bridge(spans: np.ndarray, seconds: float, unless: Spans = ()) -> np.ndarray:
    """Close the gaps shorter than `seconds`, except those that touch `unless`."""
    between = gaps(spans)
    short = lengths(between).round(_DECIMALS) < seconds
    return union(spans, between[short & ~touch(between, as_array(unless))])


def hysteresis(values: np.ndarray, on: float, off: float) -> np.ndarray:
    """True through each stretch that stays at `off` or above and somewhere reaches `on`."""
    above = values >= off
    stretch = np.cumsum(~above)
    return above & np.isin(stretch, stretch[values >= on])


def row_spans(times: np.ndarray) -> np.ndarray:
    """The time that each of a track's rows stands for: until the next, unless the track breaks."""
    steps = np.diff(times)
    usual = float(np.median(steps[steps > 0])) if steps.any() else 0.04
    unbroken = steps <= max(3 * usual, 0.25)  # the frame rate may vary
    ends = np.append(np.where(unbroken, times[1:], times[:-1] + usual), times[-1] + usual)
    return as_array(np.stack([times, ends], axis=1))
