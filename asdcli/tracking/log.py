"""Reporting what is worth keeping of each scene: boxes, poses and appearance, but no pixels."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from asdcli import geometry
from asdcli.events import Boxes, Event, Pose, Shot
from asdcli.media.frame import Frame
from asdcli.people.looks import Looks
from asdcli.records import Track
from asdcli.tracking.blocks import Block, Scene
from asdcli.tracking.faces import FaceFinder
from asdcli.tracking.given import entity_of


def described(scenes: Iterable[Scene], finder: FaceFinder, looks: Looks) -> Generator[Scene]:
    """The same scenes, with their events."""
    for block, tracks, _ in scenes:
        inside = [t.select(rows) for t in tracks if (rows := block.holds(t.times)).any()]
        events: list[Event] = [Shot(float(block.times[0]))] if block.opens_shot else []
        events += [Boxes(block.times, inside), *_look(block, inside, finder, looks)]
        yield Scene(block, tracks, events + looks.take(everything=block.closes_video))


def _look(block: Block, tracks: list[Track], finder: FaceFinder, looks: Looks) -> Iterator[Pose]:
    """One close look at each face of a block, for its pose and for telling people apart."""
    groups: dict[Frame, list[Track]] = defaultdict(list)
    middles = np.array([track.times[len(track.times) // 2] for track in tracks])
    for frame, track in zip(block.nearest(middles), tracks, strict=True):
        groups[frame].append(track.at(np.array([frame.time])))
    for frame, group in groups.items():
        boxes = np.concatenate([track.faces for track in group])
        faces = finder.follow(frame, boxes)
        found = (faces.scores >= finder.likely) & (geometry.iou(faces.boxes, boxes) > 0.3)
        for track, yaw in zip(group, np.where(found, faces.yaws(), np.nan), strict=True):
            looks.observe(frame, entity_of(track.id), track.faces[0])
            if not np.isnan(yaw):
                yield Pose(track.id, frame.time, float(yaw))
