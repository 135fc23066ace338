"""One run as the review page sees and changes it."""

import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import AsdError, UsageError
from asdcli.outputs.overlay.palette import GREY, hex_colour, person_colour
from asdcli.people.person import Found
from asdcli.people.roster import DAMAGE, UNKNOWN, Entry, Roster, unused_ids
from asdcli.runs.run import CORRECTIONS, HEARD, PEOPLE, PREDICTIONS, Run, lock
from asdcli.turns import changing
from asdcli.turns.doubts import find_doubts
from asdcli.turns.timeline import Tier, completed, make_tier, nobody
from asdcli.turns.words import find_cues

_BOX_STEP = 0.08  # seconds between the boxes that are sent

Json = dict[str, Any]


class Outdated(AsdError):
    """The run has changed since the page last saw it."""


class Session:
    """Only the people who change are worked out again, so that an edit is quick in a long run."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self._stamp, self._found = self._detected(), Found.read(run)
        self._tiers: dict[str, tuple[Tier, Json] | None] = {}  # by the person's stored entry

    def state(self) -> Json:
        with lock(self.run.folder.resolve().parent):
            version, roster = self._refresh(), self._found.roster()
        stored = roster.stored()
        keys = map(json.dumps, stored["people"])
        self._tiers = known = {
            key: self._tiers[key] if key in self._tiers else self._describe(entry)
            for key, entry in zip(keys, roster.entries, strict=True)
        }
        # In the order of `load_people`, so that everyone has their colour in the overlay.
        people = sorted(filter(None, known.values()), key=lambda p: (*p[0].visible.flat, np.inf)[0])
        timeline = completed(self.run, [tier for tier, _ in people], roster)
        lanes = [
            lane | {"colour": hex_colour(person_colour(n))} for n, (_, lane) in enumerate(people)
        ]
        left = timeline.tiers[-1].turns if len(timeline.tiers) > len(people) else spans.union()
        lanes.append(_lane(Tier(UNKNOWN, nobody(self.run), left, spans.union(), None)))
        cues = [[cue.start, cue.end, cue.name, cue.text] for cue in find_cues(timeline, False)]
        return {"version": version, "roster": stored, "lanes": lanes, "cues": cues}

    def change(self, request: Json) -> Json:
        with changing.correcting(self._found) as roster:
            if request.get("version") != self._refresh():
                raise Outdated("This run was changed in another tab or by a command.")
            try:
                self._apply(roster, request)
            except DAMAGE as error:
                raise UsageError(f"That change cannot be made ({error}).") from error
        return self.state()

    def boxes(self, start: float, end: float) -> Json:
        """Rows of a time, a face box in fractions of the frame, and a score, by track."""
        size, found = [self.run.manifest.width, self.run.manifest.height] * 2, {}
        for track in self._found.tracks.values():
            first, stop = track.times.searchsorted((start, end))
            if first < stop:
                own = track.select(slice(first, stop))
                kept = np.unique(own.times // _BOX_STEP, return_index=True)[1]
                table = np.column_stack([own.times, own.faces / size, own.scores])
                found[track.id] = table[kept].round(4).tolist()
        return found

    def _apply(self, roster: Roster, request: Json) -> None:
        entries = roster.entries
        match request["action"]:
            case "mark":
                for mark in request["marks"]:
                    who, whole = mark["person"], [self.run.manifest.span]
                    entry = roster.unknown if who == UNKNOWN else changing.find_entry(entries, who)
                    own = (mark.get(key, ()) for key in ("speaking", "silent"))
                    entry.mark(*(spans.intersect(marked, whole) for marked in own))
            case "add":
                id = next(unused_ids(entries))
                entries.append(Entry(id, request["name"].strip() or id, []))
            case "name":
                changing.name_people(entries, {request["person"]: request["name"]})
            case "merge":
                changing.merge_people(entries, request["people"], self._found)
            case "split":
                changing.split_off(entries, request["tracks"], self._found)
            case "restore":
                earlier = Roster.parse(request["roster"])
                roster.entries, roster.unknown = earlier.entries, earlier.unknown
            case other:
                raise ValueError(f"there is no action {other!r}")

    def _describe(self, entry: Entry) -> tuple[Tier, Json] | None:
        if not (person := self._found.person(entry)):
            return None
        tier, doubts = make_tier(person, self.run), find_doubts([person])
        return tier, _lane(tier) | {
            "tracks": [[t.id, float(t.times[0]), float(t.times[-1])] for t in person.tracks],
            "doubts": [[doubt.start, doubt.end] for doubt in doubts],
        }

    def _detected(self) -> list:
        paths = (self.run.folder / name for name in (PREDICTIONS, HEARD))
        return [(path.stat().st_mtime_ns, path.stat().st_size) for path in paths if path.exists()]

    def _refresh(self) -> str:
        """Read the run again if it was edited or detected again, and return its version."""
        if (stamp := self._detected()) != self._stamp:
            self.run = Run.open(self.run.folder)
            self._found, self._stamp, self._tiers = Found.read(self.run), stamp, {}
        contents = [_bytes(self.run.folder / name) for name in (CORRECTIONS, PEOPLE)]
        return hashlib.sha256(repr((stamp, contents)).encode()).hexdigest()


def _lane(tier: Tier) -> Json:
    pairs = zip(tier.turns.tolist(), tier.evidence(), strict=True)
    return {
        "id": tier.id,
        "name": tier.name,
        "colour": hex_colour(GREY),
        "turns": [[*turn, *evidence] for turn, evidence in pairs],
        "visible": tier.visible.tolist(),
        "tracks": [],
        "doubts": [],
    }


def _bytes(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
