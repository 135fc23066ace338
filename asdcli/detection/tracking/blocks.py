"""Cutting the stream of frames into blocks: about a second each, never across a cut."""

import math
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from asdcli.core.records import Track
from asdcli.detection.events import Event
from asdcli.detection.pace import WHOLE, Pace
from asdcli.detection.tracking.shots import mark_cuts
from asdcli.media.frame import Frame

OVERHANG = 0.25  # seconds for which the last frame stays up, since labels often run a little over


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    """The time from `start` to `end`. Blocks meet halfway between two frames."""

    start: float
    end: float
    times: np.ndarray  # of every source frame
    frames: list[Frame]  # the first, the last, and those that the model's rate needs
    opens_shot: bool
    closes_shot: bool
    closes_video: bool = False

    def ticks(self, rate: int) -> range:
        """The numbers k whose time k / rate falls in this block."""
        return range(_tick(self.start, rate), _tick(self.end, rate))

    def nearest(self, times: np.ndarray) -> list[Frame]:
        held = np.array([frame.time for frame in self.frames])
        return [self.frames[i] for i in np.searchsorted((held[:-1] + held[1:]) / 2, times)]

    def holds(self, times: np.ndarray) -> np.ndarray:
        return (times >= self.start) & (times < self.end)


class Scene(NamedTuple):
    """A block and who is in it. Tracks reach a little beyond the block where they go on."""

    block: Block
    tracks: list[Track]
    events: Sequence[Event] = ()  # what the stages so far have to report


def blocks(
    frames: Iterable[Frame], rate: int, start: float = 0.0, pace: Pace = WHOLE
) -> Generator[Block]:
    times: list[float] = []
    kept: list[Frame] = []
    previous, opens = None, True
    start = shown_from = start - 1 / rate
    for frame, cut in mark_cuts(frames):
        if previous:
            boundary = (previous.time + frame.time) / 2
            cut = cut or frame.time - previous.time > pace.gap
            full = cut or frame.time - times[0] >= pace.block - 1e-3
            if full or not kept or _tick(shown_from, rate) < _tick(boundary, rate):
                kept.append(previous)
            if full:
                yield Block(start, boundary, np.array(times), kept, opens, cut)
                start, times, kept, opens = boundary, [], [], cut
            shown_from = boundary
        times.append(frame.time)
        previous = frame
    if previous:
        end = previous.time + max(OVERHANG, previous.time - shown_from)
        yield Block(start, end, np.array(times), [*kept, previous], opens, True, True)


def _tick(time: float, rate: int) -> int:
    return math.ceil(time * rate - 1e-6)
