"""Who is on screen at each moment, and what the run's files say about them."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from asdcli.core.records import ScoredTrack
from asdcli.core.spans import row_spans
from asdcli.outputs.overlay.lettering import has_letters
from asdcli.outputs.overlay.palette import Colour, person_colour
from asdcli.people import Person

_ROUNDING = 0.0051  # seconds; AVA's times are rounded to hundredths


@dataclass(frozen=True, slots=True, eq=False)
class Figure:
    """One person in one frame."""

    person: Person
    track: str
    colour: Colour
    face: np.ndarray
    body: np.ndarray
    score: float
    speaking: bool
    corrected: bool


def shown_name(person: Person) -> str:
    """The name, after the id if some of its letters can only be drawn as empty boxes."""
    return person.name if has_letters(person.name) else f"{person.id} {person.name}"


class Figures:
    """Ask for times in order: only the tracks in view are searched."""

    def __init__(self, people: Sequence[Person], fps: float) -> None:
        parts = (_Part(p, t, person_colour(i)) for i, p in enumerate(people) for t in p.tracks)
        self._waiting = deque(sorted(parts, key=lambda part: part.spans[0, 0]))
        self._playing: list[_Part] = []
        self._slack = min(_ROUNDING, 0.5 / fps)

    def at(self, time: float) -> list[Figure]:
        latest = time + self._slack
        while self._waiting and self._waiting[0].spans[0, 0] <= latest:
            self._playing.append(self._waiting.popleft())
        self._playing = [part for part in self._playing if latest < part.spans[-1, 1]]
        return [figure for part in self._playing if (figure := part.at(time, latest))]


class _Part:
    def __init__(self, person: Person, track: ScoredTrack, colour: Colour) -> None:
        self.spans = row_spans(track.times)
        self._person, self._track, self._colour = person, track, colour
        self._corrected = person.corrected(track)

    def at(self, time: float, latest: float) -> Figure | None:
        track = self._track
        row = max(int(track.times.searchsorted(latest, "right")) - 1, 0)
        start, end = self.spans[row]
        if latest >= end:
            return None
        face, body = track.faces[row], track.bodies[row]
        if row + 1 < len(self.spans) and self.spans[row + 1, 0] == end and time > start:
            share = (time - start) / (end - start)  # given boxes may be sparser than frames
            face = face + share * (track.faces[row + 1] - face)
            body = body + share * (track.bodies[row + 1] - body)
        answer = float(track.scores[row]), bool(track.speaking[row]), bool(self._corrected[row])
        return Figure(self._person, track.id, self._colour, face, body, *answer)
