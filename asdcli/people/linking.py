"""Grouping one video's tracks into people."""

from collections.abc import Mapping, Sequence

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import UsageError
from asdcli.core.records import Track

SAME = 0.77  # the mean similarity from which two groups are one person


def link(
    appearances: Mapping[str, np.ndarray], tracks: Sequence[Track], count: int | None = None
) -> list[list[str]]:
    """Groups of track ids, by first appearance.

    With `count`, merging goes on until that many remain, or until all that remain have been seen
    together, in which case there are more.
    """
    if count is not None and count < 1:
        raise UsageError("--people must be at least 1.")
    tracks = sorted(tracks, key=lambda track: track.times[0])
    unknown = np.zeros_like(next(iter(appearances.values()), np.zeros(1)))
    vectors = np.array([appearances.get(track.id, unknown) for track in tracks], np.float32)
    groups = cluster(vectors, together(tracks), count) if tracks else []
    return [[tracks[index].id for index in group] for group in groups]


def together(tracks: Sequence[Track]) -> np.ndarray:
    """(N, N) bool: which tracks are ever in view at once. Each is so with itself."""
    first, last = np.array([track.times[[0, -1]] for track in tracks]).reshape(-1, 2).T
    shared = (first[:, None] <= last) & (first <= last[:, None])
    seen = [spans.union(spans.row_spans(track.times)) for track in tracks]
    for index, own in enumerate(seen):
        if len(own) > 1:  # it has gaps, in which the others may lie
            for other in np.flatnonzero(shared[index]):
                shared[index, other] = shared[other, index] = spans.touch(own, seen[other]).any()
    return shared


def cluster(
    vectors: np.ndarray, apart: np.ndarray, count: int | None = None, same: float = SAME
) -> list[list[int]]:
    """Average linkage, never joining two rows that are `apart`.

    SciPy's has no such constraint, and importing it would slow every detection's start.
    """
    similar = np.where(apart, -np.inf, vectors @ vectors.T)
    groups = {index: [index] for index in range(len(vectors))}
    best = similar.max(1)
    while len(groups) > (count or 1) and best.max() > (-np.inf if count else same):
        row = int(best.argmax())
        kept, gone = sorted((row, int(similar[row].argmax())))
        stale = np.isfinite(best) & (similar[[kept, gone]] == best).any(0)
        weights = [len(groups[kept]), len(groups[gone])]
        similar[kept] = similar[:, kept] = np.average(similar[[kept, gone]], 0, weights)
        similar[gone] = similar[:, gone] = -np.inf
        stale[[kept, gone]] = True
        best[stale] = similar[stale].max(1)
        groups[kept] += groups.pop(gone)
    return [sorted(group) for group in groups.values()]
