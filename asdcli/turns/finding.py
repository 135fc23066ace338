"""One person's turns, from their probabilities and the user's corrections."""

from typing import NamedTuple

import numpy as np

from asdcli.core import spans
from asdcli.people.person import Person
from asdcli.turns.options import TURNS, TurnOptions


class Turn(NamedTuple):
    """Seconds on the video's clock."""

    start: float
    end: float


def find_turns(person: Person, options: TurnOptions = TURNS) -> list[Turn]:
    """In order and apart, whether seen or only heard. Smoothing never undoes a correction."""
    on = options.threshold or person.threshold
    off = max(on - options.hysteresis, on / 2)  # a low threshold must still let turns end
    found, confirmed, denied = [person.heard[:, :2]], [spans.union()], [spans.union()]
    for track in person.unmarked or person.tracks:
        rows, corrected = spans.row_spans(track.times), person.corrected(track)
        scores = np.where(corrected, track.speaking, track.scores)
        found.append(rows[spans.hysteresis(scores, on, off)])
        confirmed.append(rows[corrected & track.speaking])
        denied.append(rows[corrected & ~track.speaking])
    silent = spans.union(*denied)
    turns = spans.bridge(spans.subtract(spans.union(*found), silent), options.min_pause, silent)
    turns = spans.subtract(turns, person.silent)
    kept = turns[spans.touch(turns, np.concatenate(confirmed))]
    turns = spans.union(spans.at_least(turns, options.min_turn), kept, person.speaking)
    return [Turn(*turn) for turn in turns.tolist()]


def find_evidence(person: Person, turns: np.ndarray) -> list[tuple[str, float]]:
    """For each turn: whether it was "reviewed", "seen" or only "heard", and how sure it is."""
    seen, sums = np.zeros(len(turns)), np.zeros(len(turns))

    def add(parts: np.ndarray, confidence: np.ndarray) -> np.ndarray:
        places = np.searchsorted(turns.ravel(), parts.mean(1))
        seconds = spans.lengths(parts) * (places % 2)
        sums[:] += np.bincount(places // 2, seconds * confidence, len(turns) + 1)[:-1]
        return np.bincount(places // 2, seconds, len(turns) + 1)[:-1]

    for track in person.tracks:
        speaking = track.speaking
        seen += add(spans.row_spans(track.times)[speaking], person.confidence(track)[speaking])
    heard = add(person.heard[:, :2], person.heard[:, 2])
    reviewed = spans.covered(turns, person.speaking) > spans.lengths(turns) - 1e-3
    kinds = np.where(reviewed, "reviewed", np.where((seen > 0) | (heard == 0), "seen", "heard"))
    means = np.where(reviewed, 1, sums / (seen + heard).clip(1e-9))
    return list(zip(kinds.tolist(), means.round(3).tolist(), strict=True))


def find_visible(person: Person) -> np.ndarray:
    """(N, 2) spans during which the person is in view."""
    return spans.union(*(spans.row_spans(track.times) for track in person.tracks))
