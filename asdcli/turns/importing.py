"""Taking corrected turns back from another tool. The file replaces all of the run's turns."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from asdcli.core import spans
from asdcli.core.clock import IN_STEP
from asdcli.core.errors import InputError, some
from asdcli.core.files import AnyPath
from asdcli.formats.annotations import Annotation, read_eaf, read_textgrid, read_turns_table
from asdcli.formats.rttm import read_rttm, token
from asdcli.people.person import Found
from asdcli.people.roster import OFF_SCREEN, UNKNOWN, Entry, Roster, check_entries, unused_ids
from asdcli.runs.run import Run, find_run
from asdcli.turns.changing import correcting
from asdcli.turns.timeline import Tier, make_timeline

_ROUNDING = 0.0011  # seconds; the files hold milliseconds
_OVERHANG = 1.0  # seconds by which a turn may run past the video's end


@dataclass(frozen=True, slots=True)
class Change:
    """What an import did to one speaker."""

    id: str
    name: str
    new: bool
    renamed: bool
    added: float  # seconds
    removed: float


def import_turns(file: AnyPath, run: Run | AnyPath | None = None) -> list[Change]:
    """Take a run's turns from an EAF, TextGrid, RTTM or turns.csv, as `asd import` does."""
    path, found = Path(file), Found.read(find_run(run))
    annotations, on_sound_clock = _read(path, found.run)
    offsets = found.run.offsets() if on_sound_clock else IN_STEP
    changes = []
    with correcting(found) as roster:
        names = {entry.id: entry.name for entry in (*roster.entries, roster.unknown)}
        wanted = _match(path, annotations, roster)
        # Nobody's speech is what the people leave over, so it is compared after them.
        for entries in (roster.entries, [roster.unknown]):
            timeline = make_timeline(found, roster)
            shown = timeline.as_heard() if on_sound_clock else timeline
            tiers = {tier.id if tier.person else UNKNOWN: tier for tier in shown.tiers}
            for entry in entries:
                tier = tiers.get(entry.id) or Tier("", "", spans.union(), spans.union(), None)
                turns = spans.intersect(wanted[entry.id], [found.run.manifest.span])
                added, gone = _unmatched(turns, tier.turns), _unmatched(tier.turns, turns)
                own = offsets.of(*entry.tracks)
                entry.mark(own.seen(added), own.seen(gone))
                new, renamed = entry.id not in names, entry.name != names.get(entry.id, entry.name)
                if len(added) or len(gone) or new or renamed:
                    seconds = (
                        spans.total(spans.subtract(*p)) for p in ((added, gone), (gone, added))
                    )
                    changes.append(Change(entry.id, entry.name or entry.id, new, renamed, *seconds))
    return changes


def _read(path: Path, run: Run) -> tuple[list[Annotation], bool]:
    """The turns, and whether their times are those of the sound, as our exports have them."""
    match path.suffix.lower():
        case ".eaf":
            found = read_eaf(path)
        case ".textgrid":
            found = read_textgrid(path)
        case ".rttm":
            found = _read_rttm(path, run)
        case ".csv" | ".tsv" | ".txt":
            found = read_turns_table(path)
        case _:
            raise InputError(f"{path} cannot be imported. Give an .eaf, .TextGrid, .rttm or .csv.")
    if not found:
        raise InputError(f"{path} has no turns, and would erase all of the run's. Check the file.")
    end = np.inf if run.manifest.options.get("end") else run.manifest.span[1]
    for turn in found:
        if not (0 <= turn.start <= turn.end <= end + _OVERHANG):
            raise InputError(
                f"{path}: {turn.speaker} has a turn from {turn.start:g} to {turn.end:g} s, but "
                f"{run.folder} ends at {run.manifest.span[1]:g} s. Give each turn a start and a "
                "later end, in seconds, and check that the file belongs to this video."
            )
    return found, path.suffix.lower() in (".eaf", ".textgrid", ".rttm")


def _read_rttm(path: Path, run: Run) -> list[Annotation]:
    videos, own = read_rttm(path), token(run.manifest.video_id)
    if own not in videos:
        raise InputError(
            f"{path} has turns of {some(videos)}, but this run's video is {own}. "
            "Give that video's run, or change the id in the file."
        )
    return [Annotation(who, *turn) for who, turns in videos[own].items() for turn in turns]


def _match(path: Path, annotations: list[Annotation], roster: Roster) -> dict[str, list]:
    """The turns by person id. New speakers and new names enter the roster."""
    wanted = defaultdict[str, list](list)
    names = defaultdict[Entry, set[str]](set)
    owners: dict[str, Entry] = {}
    for turn in annotations:
        if turn.speaker not in owners:
            entry = _known(path, turn.speaker, roster)
            if entry is None:
                name = turn.speaker.strip()
                taken = [Entry(other.speaker, None, []) for other in annotations]
                fresh = next(unused_ids(roster.entries + taken))
                is_id = name[:1] == "P" and name[1:].isdecimal()
                entry = Entry(name, None, []) if is_id else Entry(fresh, name, [])
                roster.entries.append(entry)
            owners[turn.speaker] = entry
        wanted[owners[turn.speaker].id].append((turn.start, turn.end))
        names[owners[turn.speaker]] |= {turn.name} - {""}
    for entry, given in names.items():
        others = {name for name in given if _known(path, name, roster) is not entry}
        if others and (given != others or len(others) > 1 or _known(path, min(others), roster)):
            raise InputError(
                f"{path} has rows of {entry.id} with the name {min(others)!r}, so it is unclear "
                "whose they are. Make the person and name columns agree, or empty one of them."
            )
        entry.name = min(others, default=entry.name)
    try:
        check_entries(roster.entries)
    except ValueError as error:
        raise InputError(f"{path} cannot be imported: {error}. Rename that speaker.") from error
    return wanted


def _known(path: Path, speaker: str, roster: Roster) -> Entry | None:
    """By id or name: exactly, or else as RTTM and careless typing change them."""
    if speaker.lower() in (UNKNOWN, OFF_SCREEN):
        return roster.unknown
    for spelling in (str, token, lambda text: token(text.strip()).casefold()):
        found = [
            entry
            for entry in roster.entries
            if spelling(speaker) in (spelling(entry.id), spelling(entry.name or entry.id))
        ]
        if len(found) > 1:
            raise InputError(
                f"{path}: the speaker {speaker!r} could be {found[0].id} or {found[1].id}. "
                "Use the person's id in the file."
            )
        if found:
            return found[0]
    return None


def _unmatched(turns: np.ndarray, others: np.ndarray) -> np.ndarray:
    nearest = np.searchsorted(others[:, 0], turns[:, 0] - _ROUNDING)
    padded = np.concatenate([others, [[np.inf, np.inf]]])
    return turns[(np.abs(padded[nearest] - turns) > _ROUNDING).any(1)]
