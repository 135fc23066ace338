"""Giving each tracked face its body."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
import torch

from asdcli.core import geometry
from asdcli.core.records import Track, interpolate
from asdcli.detection.options import BodyMethod
from asdcli.detection.tracking.blocks import Scene
from asdcli.detection.tracking.faceless import FacelessTracker, PersonFinder
from asdcli.detection.tracking.pairing import pair_faces
from asdcli.media.frame import Frame
from asdcli.models.bodies import BodyRegressor, enclose
from asdcli.models.yolo import Yolo

BodyStage = Callable[[Iterable[Scene], bool], Generator[Scene]]
"""Fills in the bodies that tracks lack. It may add people only if its second argument is true."""

Estimator = Callable[[Sequence[Frame], np.ndarray], np.ndarray]
"""From N frames and a face box in each to N body boxes."""

_Knot = tuple[float, np.ndarray, np.ndarray]  # a time, with the body and face boxes then

_STEADINESS = 0.5  # the share of the previous estimate that is kept


def body_stage(method: BodyMethod, device: torch.device) -> BodyStage:
    regressor = BodyRegressor(device)
    if method == "yolo":
        return detector_stage(Yolo(device), regressor)
    return lambda scenes, _: add_bodies(scenes, regressor)


def detector_stage(find: PersonFinder, estimate: Estimator) -> BodyStage:
    """Bodies from a person detector, and from `estimate` for the faces whose person it misses."""

    def stage(scenes: Iterable[Scene], may_add: bool) -> Generator[Scene]:
        remembered = lru_cache(maxsize=4)(find)  # both steps look at each block's last frame
        scenes = add_bodies(scenes, partial(_detected, remembered, estimate))
        return FacelessTracker(remembered).scenes(scenes) if may_add else scenes

    return stage


def _detected(
    find: PersonFinder, estimate: Estimator, frames: Sequence[Frame], faces: np.ndarray
) -> np.ndarray:
    bodies = estimate(frames, faces)
    for frame in dict.fromkeys(frames):
        here, people = np.flatnonzero([other is frame for other in frames]), find(frame)
        rows, columns = pair_faces(faces[here], people)
        boxes = enclose(people[columns], faces[here[rows]])
        bodies[here[rows]] = geometry.clip(boxes, frame.width, frame.height)
    return bodies


def add_bodies(scenes: Iterable[Scene], estimate: Estimator) -> Generator[Scene]:
    """Estimate each body where its track begins and as each block ends, and glide in between."""
    previous: dict[str, _Knot] = {}
    for block, tracks, _ in scenes:
        asked: list[tuple[Track, float]] = []
        for track in tracks:
            if np.isnan(track.bodies).any():
                first, last = track.times[[0, -1]].clip(block.times[0], block.times[-1])
                asked += (
                    [(track, last)] if track.id in previous else [(track, first), (track, last)]
                )
        knots = {
            track.id: [previous[track.id]] if track.id in previous else [] for track, _ in asked
        }
        if asked:
            faces = np.array([interpolate(np.array(time), t.times, t.faces) for t, time in asked])
            bodies = estimate(block.nearest(np.array([time for _, time in asked])), faces)
            for (track, time), face, body in zip(asked, faces, bodies, strict=True):
                known = knots[track.id]
                if known:  # the last estimate, carried along with the face, steadies this one
                    _, was, beside = known[-1]
                    carried = was + np.tile(geometry.centres(face) - geometry.centres(beside), 2)
                    body = body + _STEADINESS * (carried - body)
                known.append((time, body, face))
        previous = {name: known[-1] for name, known in knots.items()}
        yield Scene(block, [_with_bodies(t, knots[t.id]) if t.id in knots else t for t in tracks])


def _with_bodies(track: Track, knots: list[_Knot]) -> Track:
    times, boxes, _ = map(np.array, zip(*knots, strict=True))
    return replace(track, bodies=interpolate(track.times, times, boxes))
