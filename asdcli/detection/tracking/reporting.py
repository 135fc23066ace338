"""Reporting what is worth keeping of each scene: boxes, poses and appearance, but no pixels."""

from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator

import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Track
from asdcli.detection.events import Boxes, Event, Pose, Shot
from asdcli.detection.tracking.blocks import Block, Scene
from asdcli.detection.tracking.given import entity_of
from asdcli.media.frame import Frame
from asdcli.models.faces.finder import FaceFinder
from asdcli.people.appearance import Appearances


def described(
    scenes: Iterable[Scene], finder: FaceFinder, appearances: Appearances
) -> Generator[Scene]:
    """The same scenes, with their events."""
    for block, tracks, _ in scenes:
        inside = [t.select(rows) for t in tracks if (rows := block.holds(t.times)).any()]
        events: list[Event] = [Shot(float(block.times[0]))] if block.opens_shot else []
        events += [Boxes(block.times, inside), *_look(block, inside, finder, appearances)]
        yield Scene(block, tracks, events + appearances.take(everything=block.closes_video))


def _look(
    block: Block, tracks: list[Track], finder: FaceFinder, appearances: Appearances
) -> Iterator[Pose]:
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
            appearances.observe(frame, entity_of(track.id), track.faces[0])
            if not np.isnan(yaw):
                yield Pose(track.id, frame.time, float(yaw))
