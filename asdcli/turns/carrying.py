"""Bringing the user's work over from an earlier run of the same video."""

import logging
import shutil
from collections import Counter

import numpy as np

from asdcli.core import geometry, spans
from asdcli.core.errors import AsdError
from asdcli.core.records import ScoredTrack
from asdcli.people.person import Found
from asdcli.people.roster import Entry, Roster, unused_ids
from asdcli.runs.outputs import is_edited
from asdcli.runs.run import CORRECTIONS, PEOPLE, WORDS, Run
from asdcli.turns.changing import correcting
from asdcli.turns.finding import find_turns

_log = logging.getLogger(__name__)


def carry_over(earlier: Run, run: Run) -> None:
    """People keep their ids, names and corrected turns, though their tracks may be new."""
    if (earlier.folder / WORDS).is_file():
        shutil.copy(earlier.folder / WORDS, run.folder)
        if not is_edited(earlier, earlier.folder / WORDS):
            run.record(run.folder / WORDS)
    if not ((earlier.folder / CORRECTIONS).exists() or is_edited(earlier, earlier.folder / PEOPLE)):
        return
    try:
        old = Found.read(earlier)
        with correcting(new := Found.read(run)) as roster:
            _carry(old, old.roster(), new, roster)
    except AsdError as error:
        _log.warning("Your corrections are kept only in %s. %s", earlier.folder, error)


def _carry(old: Found, theirs: Roster, new: Found, ours: Roster) -> None:
    kept = [Entry(e.id, e.name, [], [], e.picture, e.speaking, e.silent) for e in theirs.entries]
    before = [
        (entry, old.tracks[id])
        for entry, own in zip(kept, theirs.entries, strict=True)
        for id in own.tracks
        if id in old.tracks
    ]
    ends = np.array([track.times[[0, -1]] for _, track in before]).reshape(-1, 2)
    people = [old.person(entry) for entry in theirs.entries]
    turns = [spans.as_array(find_turns(person) if person else ()) for person in people]
    voices = [
        spans.union(*(old.heard[v][:, :2] for v in e.voices if v in old.heard))
        for e in theirs.entries
    ]

    def successor(track: ScoredTrack) -> Entry | None:
        near = np.flatnonzero((ends[:, 0] <= track.times[-1]) & (ends[:, 1] >= track.times[0]))
        shared = [(_shared_rows(before[n][1], track), before[n][0]) for n in near]
        rows, entry = max(shared, key=lambda pair: pair[0], default=(0, None))
        return entry if rows else None

    def speaker(heard: np.ndarray) -> Entry | None:
        spoken = (spans.union(*pair) for pair in zip(turns, voices, strict=True))
        shares = [spans.covered(heard, own).sum() / spans.total(heard) for own in spoken]
        return kept[int(np.argmax(shares))] if max(shares, default=0) > 0.5 else None

    for entry in ours.entries:
        owners = {id: successor(new.tracks[id]) for id in entry.tracks}
        votes = Counter(filter(None, owners.values())).most_common(1)
        owners |= {id: speaker(new.heard[id][:, :2]) for id in entry.voices}
        # What is new stays with those whom detection has grouped it with.
        home = votes[0][0] if votes else None
        for id, owner in owners.items():
            if not (owner or home):
                kept.append(home := Entry(next(unused_ids(kept)), None, [], [], entry.picture))
            if chosen := owner or home:
                (chosen.voices if id in new.heard else chosen.tracks).append(id)
    ours.entries = [
        e for e in kept if e.tracks or e.voices or e.name or len(e.speaking) + len(e.silent)
    ]
    ours.unknown = theirs.unknown


def _shared_rows(old: ScoredTrack, new: ScoredTrack) -> int:
    rows = (new.times >= old.times[0]) & (new.times <= old.times[-1])
    return int((geometry.iou(old.at(new.times[rows]).faces, new.faces[rows]) > 0.4).sum())
