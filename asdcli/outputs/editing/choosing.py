"""Which stretches of a run make single-speaker clips."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from asdcli.core import spans
from asdcli.core.errors import InputError
from asdcli.core.geometry import sizes
from asdcli.core.records import ScoredTrack
from asdcli.core.spans import Span
from asdcli.formats.series import read_series
from asdcli.outputs.editing.options import MIN_SYNC, ClipOptions
from asdcli.people import Person
from asdcli.runs.run import SYNC
from asdcli.turns.timeline import Timeline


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


def choose_takes(timeline: Timeline, options: ClipOptions) -> tuple[list[Take], Counter[str]]:
    """The takes in order, and how many each option turned away."""
    run = timeline.run
    measured = (run.folder / SYNC).exists()
    if options.min_sync and not measured:
        raise InputError(
            f"{run.folder} has no {SYNC}: {run.manifest.model} did not measure synchrony. "
            "Leave out --min-sync, or detect with the default model and with sound."
        )
    if options.min_sync is None and measured:
        options = replace(options, min_sync=MIN_SYNC)
    sync = read_series(run.folder / SYNC, "sync") if measured else {}
    takes, refused = [], Counter[str]()
    for person, track, (start, end) in _stretches(timeline, options.max_length):
        synchrony = None
        if track.id in sync:
            chances = np.interp(run.manifest.clock.to_labels(track.times), *sync[track.id])
            # A user who marks a row as speaking has said whose voice it is.
            synchrony = float(np.where(person.corrected(track), 1, chances).mean())
        face = float(np.median(sizes(track.faces)[:, 0]))
        confidence = float(person.confidence(track).mean())
        take = Take(person, track, start, end, face, confidence, synchrony)
        if flag := _refusal(take, options):
            refused[flag] += 1
        else:
            takes.append(take)
    return sorted(takes, key=lambda take: take.start), refused


def _refusal(take: Take, options: ClipOptions) -> str | None:
    """The first flag that the take falls short of."""
    short = {
        "--min-length": round(take.end - take.start, 6) < options.min_length,
        "--min-face": take.face < options.min_face,
        "--min-confidence": take.confidence < options.min_confidence,
        "--min-sync": (take.sync or 0) < (options.min_sync or 0),
    }
    return next((flag for flag in short if short[flag]), None)


def _stretches(timeline: Timeline, longest: float) -> Iterator[tuple[Person, ScoredTrack, Span]]:
    """Where one person speaks alone, parted at cuts and at gaps in their track."""
    manifest = timeline.run.manifest
    cuts = np.array([-np.inf, *manifest.shots, np.inf])
    unusable = spans.union(timeline.overlaps, manifest.missing)
    for tier in timeline.people:
        assert tier.person
        alone = spans.subtract(tier.turns, unusable)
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
