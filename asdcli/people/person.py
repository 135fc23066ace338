"""A run's people, with their tracks, their voices and the user's corrections."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from asdcli.core import spans
from asdcli.core.records import Rows, ScoredTrack
from asdcli.formats.tracks import entity_rows
from asdcli.people.heard import read_heard
from asdcli.people.roster import Entry, Roster, read_roster
from asdcli.runs.run import CORRECTIONS, Run


@dataclass(frozen=True, slots=True, eq=False)
class Person:
    id: str  # P1, P2, ...
    name: str  # the id, until the user gives one
    tracks: list[ScoredTrack]  # corrected, by first appearance; none if they are never seen
    threshold: float = 0.5  # the score from which the model's label is "speaking"
    # (N, 3) start, end and confidence of the speech that is theirs by its voice alone.
    heard: np.ndarray = field(default_factory=lambda: np.empty((0, 3)))
    # Where corrections.json says that they speak and that they do not, and the tracks before that.
    speaking: np.ndarray = field(default_factory=spans.union)
    silent: np.ndarray = field(default_factory=spans.union)
    unmarked: list[ScoredTrack] | None = None

    def corrected(self, track: ScoredTrack) -> np.ndarray:
        """Rows whose label disagrees with their score, which only the user's edit can cause."""
        scores, threshold = track.scores.astype(np.float32), np.float32(self.threshold)
        return np.where(track.speaking, scores < threshold, scores > threshold)

    def reviewed(self, track: ScoredTrack) -> np.ndarray:
        """Rows that the user has corrected or confirmed."""
        return self.corrected(track) | _within(track, spans.union(self.speaking, self.silent))

    def confidence(self, track: ScoredTrack) -> np.ndarray:
        """The probability of speaking, which is 1 or 0 where the user has decided."""
        return np.where(self.reviewed(track), track.speaking, track.scores)


@dataclass(frozen=True, slots=True)
class Found:
    """What detection found in a run. It is slow to read, and corrections do not change it."""

    run: Run
    tracks: Mapping[str, ScoredTrack]
    heard: Mapping[str, np.ndarray]

    @classmethod
    def read(cls, run: Run) -> "Found":
        return cls(run, {track.id: track for track in run.tracks()}, read_heard(run))

    def roster(self) -> Roster:
        return read_roster(self.run, self.tracks, self.heard)

    def people(self, roster: Roster) -> list[Person]:
        """By first appearance, and then those who are never seen."""
        people = [person for entry in roster.entries if (person := self.person(entry))]
        return sorted(people, key=lambda p: p.tracks[0].times[0] if p.tracks else np.inf)

    def person(self, entry: Entry) -> Person | None:
        """None for a picture, and for someone of whom nothing is left."""
        own = [self.tracks[id] for id in entry.tracks if id in self.tracks]
        own.sort(key=lambda track: track.times[0])
        heard = np.concatenate(
            [np.empty((0, 3)), *(self.heard[v] for v in entry.voices if v in self.heard)]
        )
        speaks = len(entry.speaking) or len(spans.subtract(heard[:, :2], entry.silent))
        seen = own and (not entry.picture or any(track.speaking.any() for track in own))
        if not (seen or speaks or (entry.name and (own or not entry.tracks))):
            return None
        tracks = [
            replace(t, speaking=_within(t, entry.speaking) | t.speaking & ~_within(t, entry.silent))
            for t in own
        ]
        name, threshold = entry.name or entry.id, self.run.manifest.threshold
        return Person(entry.id, name, tracks, threshold, heard, entry.speaking, entry.silent, own)


def load_people(run: Run) -> list[Person]:
    """The run's people: by first appearance, and then those who are only heard."""
    found = Found.read(run)
    return found.people(found.roster())


def corrected_rows(run: Run) -> tuple[Rows, np.ndarray]:
    """predictions.csv with every correction, and which of its rows the user has reviewed."""
    rows = run.rows()
    labels, reviewed, numbers = rows.labels.copy(), np.zeros(len(rows), bool), entity_rows(rows)
    for person in load_people(run):
        for track, before in zip(person.tracks, person.unmarked or (), strict=True):
            own, changed = numbers[track.id], track.speaking != before.speaking
            labels[own[changed]], reviewed[own] = track.speaking[changed], person.reviewed(track)
    return replace(rows, labels=labels), reviewed


def labelled_rows(run: Run) -> Rows:
    """The same rows, without reading the people where nothing is corrected."""
    return corrected_rows(run)[0] if (run.folder / CORRECTIONS).exists() else run.rows()


def _within(track: ScoredTrack, marked: np.ndarray) -> np.ndarray:
    """Times are a little inexact, so a row counts from just after its own."""
    return np.searchsorted(marked.ravel(), track.times + 0.002) % 2 > 0
