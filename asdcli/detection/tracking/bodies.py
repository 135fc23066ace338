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
_TRUSTED, _IN_PLACE = 2.5, 0.6  # seconds for which an estimate holds, while faces overlap so much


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
    """Place each body where its track begins and as each block ends, and glide in between.

    While a face keeps its place, its body is only carried along with it for a time.
    """
    previous: dict[str, _Knot] = {}
    estimated: dict[str, _Knot] = {}
    for block, tracks, _ in scenes:
        asked: list[tuple[str, float, np.ndarray]] = []
        knots: dict[str, list[_Knot]] = {}
        for track in (track for track in tracks if np.isnan(track.bodies).any()):
            known = knots[track.id] = [previous[track.id]] if track.id in previous else []
            for time in track.times[[0, -1]].clip(block.times[0], block.times[-1])[len(known) :]:
                face, last = interpolate(time, track.times, track.faces), estimated.get(track.id)
                if last and time < last[0] + _TRUSTED and geometry.iou(face, last[2]) > _IN_PLACE:
                    known.append((time, _carried(known[-1], face), face))
                else:
                    asked.append((track.id, time, face))
        if asked:
            _, times, faces = map(np.array, zip(*asked, strict=True))
            for (name, time, face), body in zip(
                asked, estimate(block.nearest(times), faces), strict=True
            ):
                if knots[name]:  # the last place steadies this one
                    body = body + _STEADINESS * (_carried(knots[name][-1], face) - body)
                estimated[name] = time, body, face
                knots[name].append(estimated[name])
        previous = {name: known[-1] for name, known in knots.items()}
        estimated = {name: estimated[name] for name in knots}
        yield Scene(block, [_with_bodies(t, knots[t.id]) if t.id in knots else t for t in tracks])


def _carried(knot: _Knot, face: np.ndarray) -> np.ndarray:
    _, body, beside = knot
    return body + np.tile(geometry.centres(face) - geometry.centres(beside), 2)


def _with_bodies(track: Track, knots: list[_Knot]) -> Track:
    times, boxes, _ = map(np.array, zip(*knots, strict=True))
    return replace(track, bodies=interpolate(track.times, times, boxes))
