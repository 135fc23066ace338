"""Reporting what is worth keeping of each scene: boxes, poses and appearance, but no pixels."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from itertools import repeat

import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Track
from asdcli.detection.events import Boxes, Event, Picture, Pose, Shot
from asdcli.detection.tracking.blocks import Block, Scene
from asdcli.detection.tracking.given import entity_of
from asdcli.detection.tracking.stillness import Stillness
from asdcli.media.frame import Frame
from asdcli.models.faces.finder import FaceFinder
from asdcli.people.appearance import Appearances

_SPACING = 0.9  # seconds between close looks at one face
_MOST_TURNED = 60  # degrees from the camera beyond which a face cannot be recognised


def described(
    scenes: Iterable[Scene], finder: FaceFinder, appearances: Appearances, prompt: bool = False
) -> Generator[Scene]:
    """The same scenes, with their events."""
    stillness, looked = Stillness(), dict[str, float]()
    for block, tracks, _ in scenes:
        inside = [t.select(rows) for t in tracks if (rows := block.holds(t.times)).any()]
        events: list[Event] = [Shot(float(block.times[0]))] if block.opens_shot else []
        events.append(Boxes(block.times, inside))
        looked = {
            t.id: looked[t.id] for t in inside if block.start - looked.get(t.id, -9) < _SPACING
        }
        due = [track for track in inside if track.id not in looked or block.opens_shot]
        looked |= {track.id: block.start for track in due}
        for frame, track, yaw, landmarks in _look(block, due, finder):
            entity, face = entity_of(track.id), track.faces[0]
            appearances.observe(frame, entity, face, landmarks if yaw < _MOST_TURNED else None)
            stillness.observe(frame, entity, face)
            events += [] if np.isnan(yaw) else [Pose(track.id, frame.time, yaw)]
        if block.closes_shot:
            events += map(Picture, stillness.pictures())
            stillness = Stillness()
        yield Scene(
            block, tracks, events + appearances.take(everything=prompt or block.closes_video)
        )


def _look(
    block: Block, tracks: list[Track], finder: FaceFinder
) -> Iterator[tuple[Frame, Track, float, np.ndarray]]:
    """One close look at each face of a block: its yaw, NaN if it is hidden, and its landmarks."""
    groups: dict[Frame, list[Track]] = defaultdict(list)
    middles = np.array([track.times[len(track.times) // 2] for track in tracks])
    for frame, track in zip(block.nearest(middles), tracks, strict=True):
        groups[frame].append(track.at(np.array([frame.time])))
    for frame, group in groups.items():
        boxes = np.concatenate([track.faces for track in group])
        faces = finder.follow(frame, boxes)
        found = (faces.scores >= finder.likely) & (geometry.iou(faces.boxes, boxes) > 0.3)
        yaws = np.where(found, faces.yaws(), np.nan).tolist()
        yield from zip(repeat(frame), group, yaws, faces.landmarks)
