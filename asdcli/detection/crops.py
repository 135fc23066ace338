"""The one seam from video, tracks and a spec to model inputs: for scoring and training alike."""

from collections import deque
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Track, interpolate
from asdcli.detection.events import Event
from asdcli.detection.optical_flow import FLOW_LAG, face_flow
from asdcli.detection.tracking.blocks import Scene
from asdcli.media.frame import Frame
from asdcli.models.speaker.specs import Crop, Spec

_STEADY = np.arange(-6, 7) / 25  # seconds over which a square crop's place is a median


@dataclass(frozen=True, slots=True, eq=False)
class TrackInputs:
    """Consecutive frames of one track. Frame k is at k / spec.rate seconds."""

    track_id: str
    first: int
    arrays: dict[str, np.ndarray]  # "face", "body", "flow", "sound": each (T, ...), T may be 0
    regions: dict[str, np.ndarray] = field(default_factory=dict)  # the (T, 4) boxes of each crop


class Crops(NamedTuple):
    """One scene's inputs, before they have sound."""

    ticks: range  # the scene's model frames
    inputs: list[TrackInputs]  # one for each track
    events: Sequence[Event]  # what earlier stages have to report


def regions(track: Track, times: np.ndarray, spec: Spec) -> dict[str, np.ndarray]:
    """The (T, 4) boxes that are cropped for each visual stream."""
    rules = {"face": (spec.face, track.faces), "body": (spec.body, track.bodies)}
    return {
        name: _region(rule, track.times, boxes, times)
        for name, (rule, boxes) in rules.items()
        if rule
    }


def crop(scenes: Iterable[Scene], spec: Spec) -> Generator[Crops]:
    recent: deque[Frame] = deque(maxlen=FLOW_LAG)
    for block, tracks, events in scenes:
        ticks = block.ticks(spec.rate)
        frames = block.nearest(np.array(ticks) / spec.rate)
        if block.opens_shot:
            recent.clear()
        earlier = []
        for frame in frames if spec.flow else ():
            earlier.append(recent[0] if recent else frame)
            recent.append(frame)

        inputs = []
        for track in tracks:
            first = max(ticks.start, round(track.times[0] * spec.rate))
            stop = max(first, min(ticks.stop, round(track.times[-1] * spec.rate) + 1))
            part = slice(first - ticks.start, stop - ticks.start)
            boxes = regions(track, np.arange(first, stop) / spec.rate, spec)
            rules = {"face": spec.face, "body": spec.body}
            arrays = {n: _greys(rule, frames[part], boxes[n]) for n, rule in rules.items() if rule}
            if spec.flow:
                pairs = zip(earlier[part], frames[part], boxes["face"], strict=True)
                fields = np.array([face_flow(*pair, spec.flow) for pair in pairs], np.float16)
                arrays["flow"] = fields.reshape(-1, spec.flow, spec.flow, 2)
            inputs.append(TrackInputs(track.id, first, arrays, boxes))
        yield Crops(ticks, inputs, events)


def _greys(rule: Crop, frames: list[Frame], boxes: np.ndarray) -> np.ndarray:
    crops = [f.grey(box, rule.size, rule.smooth) for f, box in zip(frames, boxes, strict=True)]
    return np.array(crops, np.uint8).reshape(-1, rule.size, rule.size)


def _region(rule: Crop, known: np.ndarray, boxes: np.ndarray, times: np.ndarray) -> np.ndarray:
    if rule.side is None:
        return interpolate(times, known, boxes)
    placed = np.column_stack([geometry.centres(boxes), geometry.sizes(boxes).max(-1)])
    nearby = interpolate(times[:, None] + _STEADY, known, placed)
    x, y, side = np.sort(nearby, axis=1)[:, len(_STEADY) // 2].T
    return geometry.around(np.column_stack([x, y + rule.drop * side]), rule.side * side[:, None])
