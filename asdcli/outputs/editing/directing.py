"""Whom to show when, within one shot."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from asdcli.core import spans
from asdcli.core.spans import Span
from asdcli.turns.timeline import Tier

_STEP = 0.1  # seconds between the moments at which a cut may fall
_LEAD = 0.1  # seconds by which a cut comes before the speech
FLICKER = 0.5  # seconds for which a face or an overlap may lapse without ending
_SUSTAINED = 1.5  # seconds of overlap that may split the screen

# What one step of a view is worth; the whole frame is worth 0 unless the speaker is unseen.
# At these values, an interjection repays its two cuts after about a second.
_SPEAKER, _LISTENER, _ABSENT = 10, 1, -5
_PAIR = np.array([0, 6, 20], np.int8)  # by how many of the two speak
_CUT = 55


def direct(
    people: Sequence[Tier], shot: Span, min_hold: float, unseen: spans.Spans = ()
) -> list[tuple[float, list[Tier]]]:
    """When each view starts, and whom it shows: one, two or nobody. Ties go to earlier `people`."""
    start, end = shot
    count = max(int((end - start) / _STEP + 1e-6), 1)
    times = start + (np.arange(count) + 0.5) * min(_STEP, end - start)
    near = np.array([[start - _SUSTAINED, end + _SUSTAINED]])
    turns = [tier.turns[spans.touch(tier.turns, near)] for tier in people]
    in_view = (tier.visible[spans.touch(tier.visible, near)] for tier in people)
    seen = [spans.depth(spans.bridge(own, FLICKER), times) > 0 for own in in_view]
    speaks = [
        visible & (spans.depth(own - [_LEAD, 0], times) > 0)
        for own, visible in zip(turns, seen, strict=True)
    ]
    options: dict[tuple[int, ...], np.ndarray] = {}
    for one in range(len(people)):
        worth = np.where(speaks[one], _SPEAKER, np.where(seen[one], _LISTENER, _ABSENT))
        options[one,] = worth.astype(np.int8)
    talkers = [one for one in range(len(people)) if speaks[one].any()]
    for a, b in combinations(talkers, 2):
        if not (speaks[a] & speaks[b]).any():
            continue
        overlaps = spans.bridge(spans.intersect(turns[a], turns[b]), FLICKER)
        both = spans.depth(spans.at_least(overlaps, _SUSTAINED) - [_LEAD, 0], times) > 0
        if both.any():
            worth = _PAIR[np.where(both, 2, speaks[a] | speaks[b])]
            options[a, b] = np.where(seen[a] & seen[b], worth, _ABSENT)
    elsewhere = spans.depth(spans.as_array(unseen) - [_LEAD, 0], times) > 0
    options[()] = np.where(elsewhere, _SPEAKER - 1, 0).astype(np.int8)
    choices, hold = list(options), max(int(np.ceil(min_hold / _STEP - 1e-6)), 1)
    path = _best_path(np.stack(list(options.values()), axis=1), min(hold, count))
    return [(start + step * _STEP, [people[one] for one in choices[view]]) for step, view in path]


def _best_path(worth: np.ndarray, hold: int) -> list[tuple[int, int]]:
    """The first step and column of each view: the most worth, with none shorter than `hold`."""
    window = worth[:hold].sum(0)
    value, since = window.copy(), np.zeros(worth.shape[1], int)  # of the best path into each view
    best: dict[int, tuple[int, int, int]] = {}  # by steps taken: value, last view, its start
    for steps in range(hold, len(worth) + 1):
        if steps > hold:
            value += worth[steps - 1]
            window += worth[steps - 1] - worth[steps - 1 - hold]
        if steps >= 2 * hold:
            fresh = best[steps - hold][0] - _CUT + window
            since[fresh >= value] = steps - hold  # on a tie, cut as late as possible
            value = np.maximum(value, fresh)
        view = int(value.argmax())
        best[steps] = int(value[view]), view, int(since[view])
    path, steps = [], len(worth)
    while steps:
        _, view, steps = best[steps]
        path.append((steps, view))
    return path[::-1]
