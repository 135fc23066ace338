"""people.json: which tracks are one person, and what each person is called."""

import json
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.core.errors import InputError, some
from asdcli.core.files import whole_file
from asdcli.core.records import ScoredTrack
from asdcli.formats.ava import read_rows
from asdcli.runs.run import BODIES, PEOPLE, PREDICTIONS, Run

OFF_SCREEN = "off-screen"  # stands where a name would, for speech with no visible speaker


@dataclass(frozen=True, slots=True, eq=False)
class Person:
    id: str  # P1, P2, ...
    name: str  # the id, until the user gives one
    tracks: list[ScoredTrack]  # by first appearance; never empty
    threshold: float = 0.5  # the score from which the model's label is "speaking"

    def corrected(self, track: ScoredTrack) -> np.ndarray:
        """Rows whose label disagrees with their score, which only the user's edit can cause."""
        scores, threshold = track.scores.astype(np.float32), np.float32(self.threshold)
        return np.where(track.speaking, scores < threshold, scores > threshold)

    def confidence(self, track: ScoredTrack) -> np.ndarray:
        """The probability of speaking, which is 1 or 0 where the user corrected the label."""
        return np.where(self.corrected(track), track.speaking, track.scores)


@dataclass(slots=True)
class Entry:
    """One person in the file."""

    id: str
    name: str | None
    tracks: list[str]


def load_people(run: Run) -> list[Person]:
    """The run's people, by first appearance."""
    by_id = {track.id: track for track in run.tracks()}
    people = []
    for entry in read_entries(run, by_id):
        if own := [by_id[track] for track in entry.tracks if track in by_id]:
            own.sort(key=lambda track: track.times[0])
            people.append(Person(entry.id, entry.name or entry.id, own, run.manifest.threshold))
    return sorted(people, key=lambda person: person.tracks[0].times[0])


def write_people(folder: Path, groups: Iterable[Iterable[str]]) -> None:
    """Write people.json from groups of track ids, numbered in the order given."""
    pairs = zip(unused_ids([]), groups, strict=False)
    write_entries(folder, [Entry(id, None, list(group)) for id, group in pairs])


def read_entries(run: Run, tracks: Collection[str]) -> list[Entry]:
    """The file's people, and one more for each of `tracks` that it does not mention."""
    path, entries = run.folder / PEOPLE, []
    try:
        if path.exists():
            stored = _with_keys(json.loads(path.read_bytes()), "people")["people"]
            stored = [_with_keys(one, "id", "name", "tracks") for one in stored]
            entries = [Entry(one["id"], one.get("name"), one["tracks"]) for one in stored]
        check_entries(entries)
        known = {track for entry in entries for track in entry.tracks}
        if mistyped := _never_tracks(run, known.difference(tracks)):
            raise ValueError(f"the run has no track {some(sorted(map(repr, mistyped)))}")
    except (OSError, ValueError, TypeError, KeyError, AttributeError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} cannot be used: {cause}. Correct it, or delete it to treat each track as one "
            "person."
        ) from error
    alone = (track for track in tracks if track not in known)
    ids = unused_ids(entries)
    return entries + [Entry(next(ids), None, [track]) for track in alone]


def _with_keys(stored: dict[str, Any], *keys: str) -> dict[str, Any]:
    if unknown := stored.keys() - keys:
        raise ValueError(f"the key {min(unknown)!r} is not one of {', '.join(keys)}")
    return stored


def _never_tracks(run: Run, absent: set[str]) -> set[str]:
    """Of ids that have no rows now, those that had none to begin with, as far as can be told."""
    for name in (PREDICTIONS, BODIES) if absent else ():
        if run.wrote(run.folder / name):
            return absent.difference(read_rows(run.folder / name).entity_ids.tolist())
    return set()


def write_entries(folder: Path, entries: list[Entry]) -> None:
    people = [{"id": entry.id, "name": entry.name, "tracks": entry.tracks} for entry in entries]
    text = json.dumps({"people": people}, indent=2, ensure_ascii=False)
    with whole_file(folder / PEOPLE) as scratch:
        scratch.write_text(text + "\n", encoding="utf-8")


def check_entries(entries: list[Entry]) -> None:
    """Raise ValueError unless every name, id and track stands for one person."""
    names, tracks = {OFF_SCREEN}, set()
    for entry in entries:
        for name in dict.fromkeys([entry.id, entry.id if entry.name is None else entry.name]):
            if not isinstance(name, str) or not _is_one_line(name):
                raise ValueError(f"{name!r} is not one line of text without spaces at its ends")
            if name in names:
                raise ValueError(f"the name {name!r} is already taken")
            names.add(name)
        if not isinstance(entry.tracks, list):
            raise ValueError(f"the tracks of {entry.id} are not a list")
        for track in entry.tracks:
            if track in tracks:
                raise ValueError(f"track {track} is listed twice")
            tracks.add(track)


def unused_ids(entries: list[Entry]) -> Iterator[str]:
    taken = {name for entry in entries for name in (entry.id, entry.name)}
    return (f"P{number}" for number in count(1) if f"P{number}" not in taken)


def _is_one_line(name: str) -> bool:
    unprintable = any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name)
    return bool(name) and name == name.strip() and not unprintable
