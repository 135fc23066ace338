"""The spans that are worth a person's attention."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from asdcli.core import spans
from asdcli.people.person import Person

DOUBT = 0.2  # a probability this close to the threshold is uncertain
_SHORTEST_DOUBT = 0.4  # seconds; every turn passes the threshold briefly as it starts and ends


class Doubt(NamedTuple):
    person: Person
    track: str
    start: float
    end: float
    score: float  # the mean


def find_doubts(people: Sequence[Person]) -> list[Doubt]:
    """Stretches that the model left near its threshold and the user has not reviewed, in order."""
    doubts = []
    for person in people:
        for track in person.tracks:
            rows, reviewed = spans.row_spans(track.times), person.reviewed(track)
            near = (np.abs(track.scores - person.threshold) <= DOUBT) & ~reviewed
            joined = spans.bridge(spans.union(rows[near]), _SHORTEST_DOUBT / 2, rows[reviewed])
            # Whoever relabels the wrong rows of a span has looked at all of it.
            joined = joined[~spans.touch(joined + np.array([-0.01, 0.01]), rows[reviewed])]
            for start, end in spans.at_least(joined, _SHORTEST_DOUBT).tolist():
                first, stop = rows[:, 0].searchsorted((start, end))
                mean = float(track.scores[first:stop].mean())
                doubts.append(Doubt(person, track.id, start, end, mean))
    return sorted(doubts, key=lambda doubt: doubt.start)
