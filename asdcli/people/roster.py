"""people.json and corrections.json: who is who, and what the user has said about their turns.

A change is saved in corrections.json, and people.json is brought into line. If people.json has been
edited since, it says who is who.
"""

import json
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError, some
from asdcli.core.files import whole_file
from asdcli.formats.ava import read_rows
from asdcli.runs.outputs import is_edited
from asdcli.runs.run import BODIES, CORRECTIONS, PEOPLE, PREDICTIONS, Run

# These stand where a name would, for speech that is nobody's. Runs without voices have the second.
UNKNOWN, OFF_SCREEN = "unknown", "off-screen"

_KEYS = ("id", "name", "tracks", "voices", "picture")
_MARKS = ("speaking", "silent")


@dataclass(slots=True, eq=False)
class Entry:
    """One person in the files."""

    id: str
    name: str | None
    tracks: list[str]
    voices: list[str] = field(default_factory=list)
    picture: bool = False  # a photograph or a poster
    # The (N, 2) spans in which the user says that they speak, and that they do not.
    speaking: np.ndarray = field(default_factory=spans.union)
    silent: np.ndarray = field(default_factory=spans.union)

    def mark(self, speaking: spans.Spans = (), silent: spans.Spans = ()) -> None:
        """These overrule earlier marks. Where they overlap, speaking wins."""
        self.speaking = spans.union(spans.subtract(self.speaking, silent), speaking)
        self.silent = spans.subtract(spans.union(self.silent, silent), self.speaking)

    def stored(self, keys: Sequence[str]) -> dict[str, Any]:
        values = {key: getattr(self, key) for key in keys}
        values = {k: v.tolist() if isinstance(v, np.ndarray) else v for k, v in values.items()}
        return {key: value for key, value in values.items() if value or key in _KEYS[:3]}


@dataclass(slots=True)
class Roster:
    entries: list[Entry]
    unknown: Entry = field(default_factory=lambda: Entry(UNKNOWN, None, []))

    @classmethod
    def parse(cls, stored: dict[str, Any]) -> "Roster":
        """Raises one of `DAMAGE`."""
        people = _with_keys(stored, "people", UNKNOWN)["people"]
        entries = [_entry(one) for one in people]
        check_entries(entries)
        return cls(entries, _entry({"id": UNKNOWN, "tracks": []} | stored.get(UNKNOWN, {})))

    def stored(self) -> dict[str, Any]:
        people = [entry.stored(_KEYS + _MARKS) for entry in self.entries]
        return {"people": people, UNKNOWN: self.unknown.stored(_MARKS)}


DAMAGE = (ValueError, TypeError, KeyError, AttributeError)


def read_roster(run: Run, tracks: Collection[str], voices: Collection[str]) -> Roster:
    """The files' people, and one more for each track or voice that they do not mention."""
    path, people = run.folder / CORRECTIONS, run.folder / PEOPLE
    roster = _read(path)
    if not path.exists() or is_edited(run, people):
        marked, roster.entries = roster.entries, _read(path := people).entries
        by_id = {entry.id: entry for entry in roster.entries}
        for entry in (entry for entry in marked if len(entry.speaking) or len(entry.silent)):
            if entry.id not in by_id:
                raise InputError(
                    f"{people} has no {entry.id}, whose turns are corrected in {CORRECTIONS}. "
                    "Put that person back, and merge people with asd people --merge."
                )
            by_id[entry.id].mark(entry.speaking, entry.silent)
    known = {id for entry in roster.entries for id in (*entry.tracks, *entry.voices)}
    if mistyped := _never_tracks(run, known.difference(tracks, voices)):
        raise _unusable(path, f"the run has no track {some(sorted(map(repr, mistyped)))}")
    ids = unused_ids(roster.entries)
    roster.entries += [Entry(next(ids), None, [id]) for id in tracks if id not in known]
    roster.entries += [Entry(next(ids), None, [], [id]) for id in voices if id not in known]
    return roster


def write_roster(run: Run, roster: Roster) -> None:
    """corrections.json is not recorded in the run, so that nothing takes it for ours to replace."""
    _write(run.folder / CORRECTIONS, roster.stored())
    write_entries(run.folder, roster.entries)
    run.record(run.folder / PEOPLE)


def _read(path: Path) -> Roster:
    try:
        return Roster.parse(json.loads(path.read_bytes())) if path.exists() else Roster([])
    except (OSError, *DAMAGE) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise _unusable(path, cause) from error


def _unusable(path: Path, cause: object) -> InputError:
    result = "treat each track as one person" if path.name == PEOPLE else "undo your corrections"
    return InputError(f"{path} cannot be used: {cause}. Correct it, or delete it to {result}.")


def _entry(stored: dict[str, Any]) -> Entry:
    _with_keys(stored, *_KEYS, *_MARKS)
    voices, picture = stored.get("voices", []), bool(stored.get("picture"))
    entry = Entry(stored["id"], stored.get("name"), stored["tracks"], voices, picture)
    marks = [spans.as_array(stored.get(key, ())) for key in _MARKS]
    if not all(np.isfinite(own).all() and (spans.lengths(own) > 0).all() for own in marks):
        raise ValueError(f"a span of {entry.id} is not a start and a later end")
    entry.mark(*marks)
    return entry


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
    _write(folder / PEOPLE, {"people": [entry.stored(_KEYS) for entry in entries]})


def _write(path: Path, stored: dict[str, Any]) -> None:
    text = json.dumps(stored, indent=2, ensure_ascii=False)
    text = re.sub(r"\[\n +([-\d.e]+),\n +([-\d.e]+)\n +\]", r"[\1, \2]", text)  # a span on a line
    with whole_file(path) as scratch:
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
        if not isinstance(entry.tracks, list) or not isinstance(entry.voices, list):
            raise ValueError(f"the tracks or voices of {entry.id} are not a list")
        for track in entry.tracks + entry.voices:
            if track in tracks:
                raise ValueError(f"track {track} is listed twice")
            tracks.add(track)


def unused_ids(entries: list[Entry]) -> Iterator[str]:
    taken = {name for entry in entries for name in (entry.id, entry.name)}
    return (f"P{number}" for number in count(1) if f"P{number}" not in taken)


def _is_one_line(name: str) -> bool:
    unprintable = any(unicodedata.category(c) in ("Cc", "Cs", "Zl", "Zp") for c in name)
    return bool(name) and name == name.strip() and not unprintable
