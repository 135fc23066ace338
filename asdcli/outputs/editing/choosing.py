"""Which stretches of a run make single-speaker clips."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from asdcli.core import spans
from asdcli.core.clock import IN_STEP, Offsets
from asdcli.core.errors import InputError
from asdcli.core.geometry import sizes
from asdcli.core.records import ScoredTrack
from asdcli.core.spans import Span
from asdcli.formats.series import Series, read_series
from asdcli.models.catalog import MODELS
from asdcli.outputs.editing.options import MIN_SYNC, ClipOptions
from asdcli.people import Person
from asdcli.runs.run import POSES, SYNC
from asdcli.turns.timeline import Tier, Timeline
from asdcli.turns.words import find_cues, text_of

_MAYBE, _MARGIN = 0.25, 0.2  # a probability; seconds


@dataclass(frozen=True, slots=True, eq=False)
class Take:
    """One person speaking alone, in view throughout, within one shot."""

    person: Person
    track: ScoredTrack  # only this stretch of it
    start: float
    end: float
    face: float  # median width in pixels
    confidence: float
    sync: float | None
    yaw: float | None  # median degrees from facing the camera
    offsets: Offsets  # of this face's sound
    words: str


def choose_takes(timeline: Timeline, options: ClipOptions) -> tuple[list[Take], Counter[str]]:
    """The takes in order, and how many each option turned away."""
    run, stretches = timeline.run, list(_stretches(timeline, options.max_length))
    sync, offsets = _synchrony(timeline, options) if stretches else (None, IN_STEP)
    if options.min_sync is None and sync is not None:
        options = replace(options, min_sync=MIN_SYNC)
    poses = read_series(run.folder / POSES, "yaw") if (run.folder / POSES).exists() else {}
    said = defaultdict[str, list](list)
    for cue in find_cues(timeline, on_sound_clock=False):
        said[cue.id] += cue.words
    takes, refused = [], Counter[str]()
    for person, track, (start, end) in stretches:
        times = run.manifest.clock.to_labels(track.times)
        yaw = float(np.median(np.interp(times, *poses[track.id]))) if track.id in poses else None
        words = text_of([w for w in said[person.id] if start <= (w.start + w.end) / 2 < end])
        synchrony = None
        if sync and track.id in sync:
            chances = np.interp(times, *sync[track.id])
            # A user who marks a row as speaking has said whose voice it is.
            synchrony = float(np.where(person.reviewed(track), 1, chances).mean())
        face = float(np.median(sizes(track.faces)[:, 0]))
        confidence = float(person.confidence(track).mean())
        take = Take(
            person, track, start, end, face, confidence, synchrony, yaw, offsets.of(track.id), words
        )
        if flag := _refusal(take, options):
            refused[flag] += 1
        else:
            takes.append(take)
    return sorted(takes, key=lambda take: take.start), refused


def _synchrony(timeline: Timeline, options: ClipOptions) -> tuple[Series | None, Offsets]:
    """Published models take any voice for that of moving lips, so their runs are checked here."""
    run = timeline.run
    if (run.folder / SYNC).exists():
        return read_series(run.folder / SYNC, "sync"), run.offsets()
    if options.min_sync != 0 and run.manifest.model in MODELS and (sound := run.sound()):
        from asdcli.outputs.editing.synchrony import measure_synchrony

        people = (tier.person for tier in timeline.people if tier.person)
        tracks = [track for person in people for track in person.tracks if track.speaking.any()]
        if tracks:
            return measure_synchrony(run, sound, [*tracks])
    if options.min_sync:
        raise InputError(
            f"{run.folder} has no {SYNC}, and no sound by which to measure synchrony. "
            "Leave out --min-sync, or detect with sound."
        )
    return None, run.offsets()


def _refusal(take: Take, options: ClipOptions) -> str | None:
    """The first flag that the take falls short of."""
    short = {
        "--min-length": round(take.end - take.start, 6) < options.min_length,
        "--min-face": take.face < options.min_face,
        "--min-confidence": take.confidence < options.min_confidence,
        "--min-sync": (take.sync or 0) < (options.min_sync or 0),
        "--max-yaw": (180 if take.yaw is None else take.yaw) > (options.max_yaw or 180),
    }
    return next((flag for flag in short if short[flag]), None)


def _stretches(timeline: Timeline, longest: float) -> Iterator[tuple[Person, ScoredTrack, Span]]:
    """Where one person speaks alone, parted at cuts and at gaps in their track."""
    manifest = timeline.run.manifest
    cuts = np.array([-np.inf, *manifest.shots, np.inf])
    # Someone may be speaking where their score is doubtful, and just before and after their turn.
    claims = [_maybe_speaking(tier) for tier in timeline.tiers]
    disputed = spans.union(*claims, times=2)
    for tier in timeline.people:
        assert tier.person
        alone = spans.subtract(tier.turns, spans.union(disputed, manifest.missing))
        for track in tier.person.tracks:
            rows = spans.row_spans(track.times)
            usable = spans.depth(alone, rows.mean(1)) > 0
            # A row can outlast its shot, where times are rounded or the frame rate varies.
            shot = np.searchsorted(cuts, rows.mean(1), "right")
            rows = rows.clip(cuts[shot - 1, None], cuts[shot, None]).round(6)
            breaks = (rows[1:, 0] > rows[:-1, 1]) | (np.diff(shot) > 0) | np.diff(usable)
            for whole in np.split(np.arange(len(rows)), np.flatnonzero(breaks) + 1):
                if usable[whole[0]]:
                    for part, span in _divided(whole, rows, track.scores, longest):
                        yield tier.person, track.select(part), span


def _maybe_speaking(tier: Tier) -> np.ndarray:
    if not (person := tier.person):
        return tier.turns
    doubts = [spans.row_spans(t.times)[person.confidence(t) > _MAYBE] for t in person.tracks]
    return spans.union(spans.union(tier.turns, *doubts) + np.array([-_MARGIN, _MARGIN]))


def _divided(
    part: np.ndarray, rows: np.ndarray, scores: np.ndarray, longest: float
) -> Iterator[tuple[np.ndarray, Span]]:
    """Row numbers, cut where speech is least likely in their middle third until short enough."""
    start, end = float(rows[part[0], 0]), float(rows[part[-1], 1])
    if round(end - start, 6) <= longest or len(part) == 1:
        yield part, (start, end)
        return
    margin = max(len(part) // 3, 1)
    quietest = margin + int(scores[part[margin : len(part) - margin + 1]].argmin())
    for half in np.split(part, [quietest]):
        yield from _divided(half, rows, scores, longest)
