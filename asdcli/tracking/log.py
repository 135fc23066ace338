"""Keeping what is worth keeping of scenes as they pass: boxes, poses and shots, but no pixels."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterable

import numpy as np

from asdcli import geometry
from asdcli.media.frame import Frame
from asdcli.records import Track
from asdcli.tracking.blocks import Block, Scene
from asdcli.tracking.faces import FaceFinder
from asdcli.tracking.given import entity_of

Observer = Callable[[Frame, str, np.ndarray], None]
"""Shown a frame, a track's id and its face box."""


class SceneLog:
    def __init__(
        self, finder: FaceFinder, observer: Observer, on_frames: Callable[[int], object]
    ) -> None:
        self.shots: list[float] = []
        self.frames = 0
        self.span = (0.0, 0.0)  # the times of the first and last frames
        self.poses: list[tuple[str, float, float]] = []  # track id, time, yaw
        self._rows: dict[str, list[np.ndarray]] = defaultdict(list)
        self._finder, self._observer, self._on_frames = finder, observer, on_frames

    def watch(self, scenes: Iterable[Scene]) -> Generator[Scene]:
        for scene in scenes:
            block = scene.block
            if block.opens_shot:
                self.shots.append(float(block.times[0]))
            self.span = self.shots[0], float(block.times[-1])
            self.frames += len(block.times)
            inside = [t.select(rows) for t in scene.tracks if (rows := block.holds(t.times)).any()]
            for track in inside:
                self._rows[track.id].append(
                    np.column_stack([track.times, track.faces, track.bodies])
                )
            self._look(block, inside)
            self._on_frames(self.frames)
            yield scene

    def tracks(self) -> list[Track]:
        tables = {name: np.concatenate(parts) for name, parts in self._rows.items()}
        return [
            Track(name, table[:, 0], table[:, 1:5], table[:, 5:]) for name, table in tables.items()
        ]

    def _look(self, block: Block, tracks: list[Track]) -> None:
        """One close look at each face of a block, for its pose and for telling people apart."""
        groups: dict[Frame, list[Track]] = defaultdict(list)
        middles = np.array([track.times[len(track.times) // 2] for track in tracks])
        for frame, track in zip(block.nearest(middles), tracks, strict=True):
            groups[frame].append(track.at(np.array([frame.time])))
        for frame, group in groups.items():
            boxes = np.concatenate([track.faces for track in group])
            faces = self._finder.follow(frame, boxes)
            found = (faces.scores >= self._finder.likely) & (geometry.iou(faces.boxes, boxes) > 0.3)
            for track, yaw in zip(group, np.where(found, faces.yaws(), np.nan), strict=True):
                self._observer(frame, entity_of(track.id), track.faces[0])
                if not np.isnan(yaw):
                    self.poses.append((track.id, frame.time, float(yaw)))
