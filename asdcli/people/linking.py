"""Grouping one video's tracks into people, by their looks, their faces and their voices."""

from collections.abc import Mapping, Sequence

import numpy as np

from asdcli.core import spans
from asdcli.core.records import Track
from asdcli.people.grouping import Doubts, group

Vectors = Mapping[str, np.ndarray]
"""By track id. A track may have none."""

# The mean similarity from which two groups are one person, for each kind of evidence.
# They are set on the corpus.
SAME_LOOK, SAME_FACE, SAME_SPEAKER = 0.65, 0.945, 0.42
_LOOK_BONUS = 0.06  # of the looks' similarity, which is added to the faces' and settles near cases
_LOOK_SHARE = 0.4  # of the similarity between two speakers; the rest is their voices'


def link(
    tracks: Sequence[Track],
    looks: Vectors,
    faces: Vectors | None = None,
    voices: Vectors | None = None,
    count: int | None = None,
) -> list[list[str]]:
    """Groups of track ids, by first appearance.

    With `count`, merging goes on until that many remain, or until all that remain have been seen
    together, in which case there are more.
    """
    tracks = sorted(tracks, key=lambda track: track.times[0])
    ids, pairs = [track.id for track in tracks], together(tracks)
    groups = [[n] for n in range(len(ids))]

    def means(vectors: Vectors) -> np.ndarray:
        table = np.zeros((len(groups), len(next(iter(vectors.values()), "."))), np.float32)
        for row, own in zip(table, groups, strict=True):
            if known := [vectors[ids[n]] for n in own if ids[n] in vectors]:
                row[:] = np.mean(known, 0)
        return table

    def joined(
        vectors: np.ndarray, same: float, count: int | None = None, sure: bool = False
    ) -> list[list[int]]:
        """Unless the evidence is `sure`, it does not join two faces that were told apart."""
        places = np.empty(len(ids), int)
        for place, own in enumerate(groups):
            places[own] = place
        known = np.array([any(ids[n] in (faces or {}) for n in own) for own in groups], bool)
        sizes = np.array([len(own) for own in groups], float)
        found = group(vectors, same, Doubts.apart(places[pairs]), sizes, known & (not sure), count)
        return [sorted(n for place in own for n in groups[place]) for own in found]

    if faces:
        both = np.hstack([means(faces), _LOOK_BONUS**0.5 * means(looks)])
        groups = joined(both, SAME_FACE, sure=True)
    groups = joined(means(looks), SAME_LOOK)
    if voices:
        heard = means(voices)
        both = np.hstack([_LOOK_SHARE**0.5 * means(looks), (1 - _LOOK_SHARE) ** 0.5 * heard])
        groups = joined(both, SAME_SPEAKER)
    if count:
        groups = joined(means(looks), np.inf, count, sure=True)
    return [[ids[n] for n in own] for own in groups]


def together(tracks: Sequence[Track]) -> np.ndarray:
    """(N, 2) numbers of the tracks that are ever in view at once."""
    seen = [spans.union(spans.row_spans(track.times)) for track in tracks]
    owners = np.repeat(np.arange(len(tracks)), [len(own) for own in seen])
    parts = np.concatenate([*seen, np.empty((0, 2))])
    # A span reaches on to its next row, which rounding may put just after another's first.
    pairs = owners[spans.overlapping(parts - [0, 0.002])]
    return np.unique(np.sort(pairs), axis=0)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(1e-9)
