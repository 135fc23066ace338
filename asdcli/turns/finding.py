"""One person's turns, from their probabilities and the user's corrections."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from asdcli.core import spans
from asdcli.turns.options import TURNS, TurnOptions

if TYPE_CHECKING:
    from asdcli.people import Person


class Turn(NamedTuple):
    """Seconds on the video's clock."""

    start: float
    end: float


def find_turns(person: "Person", options: TurnOptions = TURNS) -> list[Turn]:
    """In order and apart. Smoothing never undoes a label that the user corrected."""
    on = options.threshold or person.threshold
    off = max(on - options.hysteresis, on / 2)  # a low threshold must still let turns end
    heard, confirmed, denied = [], [], []
    for track in person.tracks:
        rows, corrected = spans.row_spans(track.times), person.corrected(track)
        heard.append(rows[spans.hysteresis(person.confidence(track), on, off)])
        confirmed.append(rows[corrected & track.speaking])
        denied.append(rows[corrected & ~track.speaking])
    turns = spans.bridge(spans.union(*heard), options.min_pause, unless=spans.union(*denied))
    kept = turns[spans.touch(turns, np.concatenate(confirmed))]
    turns = spans.union(spans.at_least(turns, options.min_turn), kept)
    return [Turn(*turn) for turn in turns.tolist()]


def find_visible(person: "Person") -> np.ndarray:
    """(N, 2) spans during which the person is in view."""
    return spans.union(*(spans.row_spans(track.times) for track in person.tracks))
