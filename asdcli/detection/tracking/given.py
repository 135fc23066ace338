"""Scenes from tracks that are already known, such as a label file's."""

from collections import defaultdict
from collections.abc import Generator, Iterable
from dataclasses import fields, replace
from itertools import pairwise

import numpy as np

from asdcli.core.records import ScoredTrack, Track
from asdcli.core.spans import Span
from asdcli.detection.tracking.blocks import Block, Scene

_CONTEXT = 0.5  # seconds beyond a block that crop rules may look at
_EDGE = 0.05  # a track's first and last model frames may lie this far outside it
_PART = "\0"  # between an entity's id and the number of its appearance; no id holds one
_GAP = 1.0  # seconds without a row that end a track, unless its rows are always that sparse


def unbroken(tracks: Iterable[Track]) -> list[Track]:
    """The entities' separate appearances, each with an id of its own."""
    return [part for track in tracks for part in _appearances(track)]


def _appearances(track: Track) -> list[Track]:
    steps = np.diff(track.times)
    longest = max(_GAP, 3 * float(np.median(steps))) if len(steps) > 2 else _GAP
    edges = [0, *(np.flatnonzero(steps > longest) + 1), len(track.times)]
    return [
        replace(track.select(slice(first, stop)), id=f"{track.id}{_PART}{number}")
        for number, (first, stop) in enumerate(pairwise(edges))
    ]


def entity_of(part_id: str) -> str:
    return part_id.partition(_PART)[0]


def rejoined(parts: list[ScoredTrack]) -> list[ScoredTrack]:
    """One track per entity again, from parts in time order."""
    groups: dict[str, list[ScoredTrack]] = defaultdict(list)
    for part in parts:
        groups[entity_of(part.id)].append(part)
    columns = [column.name for column in fields(ScoredTrack)][1:]
    return [
        ScoredTrack(entity, *(np.concatenate([getattr(p, name) for p in own]) for name in columns))
        for entity, own in groups.items()
    ]


def span_of(tracks: list[Track]) -> Span:
    """The part of the video that must be read for these tracks."""
    first, last = min(t.times[0] for t in tracks), max(t.times[-1] for t in tracks)
    return max(float(first) - _CONTEXT, 0.0), float(last) + _CONTEXT


def replay(blocks: Iterable[Block], tracks: list[Track]) -> Generator[Scene]:
    starts, ends = (np.array([track.times[n] for track in tracks]) for n in (0, -1))
    for block in blocks:
        present = []
        for index in np.flatnonzero((starts - _EDGE < block.end) & (ends + _EDGE >= block.start)):
            track = tracks[index]
            first, stop = np.searchsorted(
                track.times, [block.start - _CONTEXT, block.end + _CONTEXT]
            )
            present.append(track.select(slice(max(first - 1, 0), stop + 1)))
        yield Scene(block, present)
