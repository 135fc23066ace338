"""SVG paths, with seconds across and a height of 100, which the page stretches to fit."""

import math

import numpy as np

from asdcli.core import spans
from asdcli.core.spans import Span
from asdcli.people import Person

_POINTS = 6000  # across the whole timeline, however long the video is


def blocks(times: spans.Spans) -> str:
    return "".join(f"M{a:.3f} 0H{b:.3f}V100H{a:.3f}z" for a, b in spans.as_array(times).tolist())


def curve(person: Person, span: Span) -> str:
    """The area under the person's probability, which breaks wherever they are out of view."""
    step, parts = (span[1] - span[0]) / _POINTS, []
    for track in person.tracks:
        rows = spans.row_spans(track.times)
        for start, end in spans.union(rows).tolist():
            first, stop = rows[:, 0].searchsorted((start, end))
            times, scores = track.times[first:stop], track.scores[first:stop].clip(0, 1)
            _, edges, counts = np.unique(times // step, return_index=True, return_counts=True)
            heights = 100 - 100 * np.add.reduceat(scores, edges) / counts
            points = zip(times[edges].tolist(), heights.tolist(), strict=True)
            line = " ".join(f"{time:.2f} {height:.0f}" for time, height in points)
            parts.append(f"M{start:.2f} 100 {line}H{end:.2f}V100z")
    return "".join(parts)


def ticks(span: Span) -> range:
    """Round times that stay apart on a timeline of at least two pixels a second."""
    step = next((step for step in (1, 2, 5, 10, 15, 30) if span[1] - span[0] <= 9 * step), 60)
    return range(math.ceil(span[0] / step) * step, math.ceil(span[1] - step / 2), step)
