"""The user's changes to who is who."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import permutations

from asdcli.core import spans
from asdcli.core.errors import UsageError
from asdcli.core.records import Track
from asdcli.people.linking import together
from asdcli.people.person import Found
from asdcli.people.roster import Entry, Roster, check_entries, unused_ids, write_roster
from asdcli.runs.run import Run, lock
from asdcli.turns.finding import find_turns


@contextmanager
def correcting(found: Found) -> Iterator[Roster]:
    """The roster as it stands, which is saved if the block changes it and succeeds."""
    run = found.run
    with lock(run.folder.resolve().parent):
        roster = found.roster()
        before = roster.stored()
        yield roster
        try:
            check_entries(roster.entries)
        except ValueError as error:
            raise UsageError(
                f"Cannot change the people of {run.folder}: {error}. "
                "Choose another name, or merge the two if they are one person."
            ) from error
        if roster.stored() != before:
            write_roster(run, roster)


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
    with correcting(found := Found.read(run)) as roster:
        for parts in split:
            split_off(roster.entries, parts, found)
        for group in merge:
            merge_people(roster.entries, group, found)
        name_people(roster.entries, names or {})


def merge_people(entries: list[Entry], group: Sequence[str], found: Found) -> None:
    chosen = {entry.id: entry for entry in (find_entry(entries, name) for name in group)}
    if len(chosen) < 2:
        raise UsageError("--merge needs two or more people, as in --merge P1,P3.")
    kept, *others = chosen.values()
    for other in others:
        # That one of them was silent says nothing about the time when the other spoke.
        silent = (
            spans.subtract(a.silent, _turns(b, found)) for a, b in permutations((kept, other))
        )
        kept.silent, kept.speaking = (
            spans.union(*silent),
            spans.union(kept.speaking, other.speaking),
        )
        kept.name, kept.picture = kept.name or other.name, False
        kept.tracks, kept.voices = kept.tracks + other.tracks, kept.voices + other.voices
        entries.remove(other)
    _check_apart(kept, found.tracks)


def name_people(entries: list[Entry], names: Mapping[str, str]) -> None:
    # Everyone is found before anyone is renamed, so that two names can be swapped.
    for entry, name in [(find_entry(entries, who), name) for who, name in names.items()]:
        entry.name = name.strip() or None


def _turns(entry: Entry, found: Found) -> spans.Spans:
    person = found.person(entry)
    return spans.as_array(find_turns(person) if person else ())


def short_id(track_id: str, run: Run) -> str:
    """A track's id without the video's."""
    return track_id.removeprefix(f"{run.manifest.video_id}:")


def split_off(entries: list[Entry], parts: Sequence[str], found: Found) -> None:
    """A track takes with it the corrections from the time when it is in view."""
    if len(parts) == 1 and any(parts[0] in (entry.id, entry.name) for entry in entries):
        groups = [[id] for id in find_entry(entries, parts[0]).tracks[1:]]
    else:
        groups = [list(dict.fromkeys(_track([*found.tracks, *found.heard], p) for p in parts))]
    for group in groups:
        if whole := [entry for entry in entries if {*entry.tracks, *entry.voices} == set(group)]:
            whole[0].picture = False  # a person already, who keeps their name
            continue
        voices = [id for id in group if id in found.heard]
        new = Entry(next(unused_ids(entries)), None, [i for i in group if i not in voices], voices)
        _check_apart(new, found.tracks)
        for entry in [entry for entry in entries if {*entry.tracks, *entry.voices} & set(group)]:
            moved = (found.tracks[id] for id in entry.tracks if id in group and id in found.tracks)
            seen = spans.union(*(spans.row_spans(track.times) for track in moved))
            new.mark(spans.intersect(entry.speaking, seen), spans.intersect(entry.silent, seen))
            entry.speaking = spans.subtract(entry.speaking, seen)
            entry.tracks = [id for id in entry.tracks if id not in group]
            entry.voices = [id for id in entry.voices if id not in group]
            if not (entry.tracks or entry.voices or len(entry.speaking)):
                entries.remove(entry)
        entries.append(new)


def find_entry(entries: list[Entry], who: str) -> Entry:
    for entry in entries:
        if who in (entry.id, entry.name):
            return entry
    raise UsageError(f"There is no person '{who}'. Run asd people to see their ids and names.")


def _track(tracks: Sequence[str], name: str) -> str:
    found = [name] if name in tracks else [id for id in tracks if id.endswith(f":{name}")]
    found = [id for id in found if not id.endswith(f":voice:{name}")]
    if len(found) != 1:
        raise UsageError(
            f"'{name}' is not one track. Give --split track numbers from the sheet that asd people "
            "draws, or one person."
        )
    return found[0]


def _check_apart(entry: Entry, tracks: Mapping[str, Track]) -> None:
    own = [tracks[id] for id in entry.tracks if id in tracks]
    if len(clashes := together(own)):
        a, b = clashes[0]
        raise UsageError(
            f"Tracks {own[a].id} and {own[b].id} are on screen together, so they are two people. "
            "If one is with the wrong person, --split it off first."
        )
