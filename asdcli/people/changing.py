"""The user's changes to who is who."""

from collections.abc import Mapping, Sequence

import numpy as np

from asdcli.core.errors import UsageError
from asdcli.core.records import Track
from asdcli.people.linking import together
from asdcli.people.roster import Entry, check_entries, read_entries, unused_ids, write_entries
from asdcli.runs.run import Run


def change_people(
    run: Run,
    *,
    split: Sequence[Sequence[str]] = (),
    merge: Sequence[Sequence[str]] = (),
    names: Mapping[str, str] | None = None,
) -> None:
    """Split, then merge, then name: all of it or none. People go by id or name.

    Each of `split` is tracks that become one new person, or a person whose tracks all part.
    An empty name takes a name away.
    """
    tracks = {track.id: track for track in run.tracks()}
    entries = read_entries(run, tracks)
    for parts in split:
        _split(entries, parts, tracks)
    for group in merge:
        found = {entry.id: entry for entry in (_person(entries, name) for name in group)}
        if len(found) < 2:
            raise UsageError("--merge needs two or more people, as in --merge P1,P3.")
        kept, *others = found.values()
        for other in others:
            kept.name, kept.tracks = kept.name or other.name, kept.tracks + other.tracks
            entries.remove(other)
        _check_apart(kept, tracks)
    # Everyone is found before anyone is renamed, so that two names can be swapped.
    for entry, name in [(_person(entries, who), name) for who, name in (names or {}).items()]:
        entry.name = name.strip() or None
    try:
        check_entries(entries)
    except ValueError as error:
        raise UsageError(
            f"Cannot change the people of {run.folder}: {error}. "
            "Choose another name, or use --merge for one person."
        ) from error
    # Not recorded in the run, so that detecting again sees the user's work and keeps it.
    write_entries(run.folder, entries)


def short_id(track_id: str, run: Run) -> str:
    """A track's id without the video's."""
    return track_id.removeprefix(f"{run.manifest.video_id}:")


def _split(entries: list[Entry], parts: Sequence[str], tracks: Mapping[str, Track]) -> None:
    if len(parts) == 1 and any(parts[0] in (entry.id, entry.name) for entry in entries):
        groups = [[id] for id in _person(entries, parts[0]).tracks[1:]]
    else:
        groups = [list(dict.fromkeys(_track(tracks, part) for part in parts))]
    for group in groups:
        if any(set(entry.tracks) == set(group) for entry in entries):
            continue  # a person already, who keeps their name
        new = Entry(next(unused_ids(entries)), None, group)
        _check_apart(new, tracks)
        for entry in entries:
            entry.tracks = [id for id in entry.tracks if id not in group]
        entries[:] = [entry for entry in (*entries, new) if entry.tracks]


def _person(entries: list[Entry], who: str) -> Entry:
    for entry in entries:
        if who in (entry.id, entry.name):
            return entry
    raise UsageError(f"There is no person '{who}'. Run asd people to see their ids and names.")


def _track(tracks: Mapping[str, Track], name: str) -> str:
    found = [name] if name in tracks else [id for id in tracks if id.endswith(f":{name}")]
    if len(found) != 1:
        raise UsageError(
            f"'{name}' is not one track. Give --split track numbers from the sheet that asd people "
            "draws, or one person."
        )
    return found[0]


def _check_apart(entry: Entry, tracks: Mapping[str, Track]) -> None:
    own = [tracks[id] for id in entry.tracks if id in tracks]
    if len(clashes := np.argwhere(np.triu(together(own), 1))):
        a, b = clashes[0]
        raise UsageError(
            f"Tracks {own[a].id} and {own[b].id} are on screen together, so they are two people. "
            "If one is with the wrong person, --split it off first."
        )
