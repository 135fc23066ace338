"""Average-linkage clustering with constraints, in bounded memory and linear time.

SciPy's has no constraints, needs every pair at once, and would slow every detection's start.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

_NEW, _OPEN = 400, 800  # rows taken in at once, and earlier groups that they may still join


class Doubts(NamedTuple):
    """Pairs of rows, and how much to take from their similarity: infinity keeps them apart."""

    pairs: np.ndarray  # (N, 2)
    amounts: np.ndarray  # (N,)

    @classmethod
    def apart(cls, pairs: Iterable[tuple[int, int]] | np.ndarray = ()) -> "Doubts":
        rows = np.array(pairs if isinstance(pairs, np.ndarray) else list(pairs), int).reshape(-1, 2)
        return cls(rows, np.full(len(rows), np.inf))


def group(
    vectors: np.ndarray,
    same: float,
    doubts: Doubts,
    weights: np.ndarray | None = None,
    distinct: np.ndarray | None = None,
    count: int | None = None,
) -> list[list[int]]:
    """Groups of rows whose mean dot product is at least `same`. Give the rows in time order.

    No two `distinct` rows are joined. With `count`, joining goes on until that many remain, or
    until all that remain must stay apart. Beyond `_OPEN` groups, the lightest are closed.
    """
    weights = np.ones(len(vectors)) if weights is None else weights
    distinct = np.zeros(len(vectors), bool) if distinct is None else distinct
    groups: list[list[int]] = []
    closed: list[list[int]] = []
    means = np.empty((0, vectors.shape[-1]), np.float32)
    for first in range(0, len(vectors), _NEW):
        stop = min(first + _NEW, len(vectors))
        groups += [[row] for row in range(first, stop)]
        means = np.concatenate([means, vectors[first:stop]], dtype=np.float32)
        totals = np.array([weights[rows].sum() for rows in groups])
        similar = means @ means.T - _lowering(groups, totals, weights, doubts)
        marked = np.array([distinct[rows].any() for rows in groups])
        similar[np.ix_(marked, marked)] = -np.inf
        most = count and (count if stop == len(vectors) else max(count, _OPEN))
        joined = _joined(similar, totals, same, count or 1, most)
        means = np.array([np.average(means[own], 0, totals[own]) for own in joined])
        groups = [[row for n in own for row in groups[n]] for own in joined]
        # Of equally heavy groups, the latest stay open.
        order = np.argsort([totals[own].sum() for own in joined], kind="stable")
        closed += [groups[n] for n in order[:-_OPEN]]
        groups, means = [groups[n] for n in np.sort(order[-_OPEN:])], means[np.sort(order[-_OPEN:])]
    return sorted(sorted(rows) for rows in closed + groups)


def _lowering(
    groups: list[list[int]], totals: np.ndarray, weights: np.ndarray, doubts: Doubts
) -> np.ndarray:
    """The mean doubt between each two groups."""
    places = np.full(len(weights), -1)
    places[np.concatenate(groups)] = np.repeat(np.arange(len(groups)), list(map(len, groups)))
    among = (places[doubts.pairs] >= 0).all(1)
    pairs, sums = doubts.pairs[among], np.zeros((len(groups), len(groups)))
    np.add.at(sums, tuple(places[pairs].T), doubts.amounts[among] * weights[pairs].prod(1))
    return (sums + sums.T) / np.outer(totals, totals)


def _joined(
    similar: np.ndarray, weights: np.ndarray, same: float, least: int, most: int | None
) -> list[list[int]]:
    """Join the two likest while they are alike enough, or while more than `most` remain."""
    np.fill_diagonal(similar, -np.inf)
    groups, weights = {n: [n] for n in range(len(similar))}, weights.copy()
    best = similar.max(1)
    while len(groups) > least and best.max() > (-np.inf if most and len(groups) > most else same):
        row = int(best.argmax())
        pair = kept, gone = sorted((row, int(similar[row].argmax())))
        stale = np.isfinite(best) & (similar[pair] == best).any(0)
        shares = weights[pair, None] / weights[pair].sum()
        similar[kept] = similar[:, kept] = (similar[pair] * shares).sum(0)
        similar[gone] = similar[:, gone] = -np.inf
        stale[pair] = True
        best[stale] = similar[stale].max(1)
        weights[kept] += weights[gone]
        groups[kept] += groups.pop(gone)
    return list(groups.values())
