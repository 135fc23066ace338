"""A label file's rows as the boxes to score, and the same rows back with their scores."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from asdcli.core.clock import Clock
from asdcli.core.errors import InputError
from asdcli.core.records import Rows, ScoredTrack, Track, VideoInfo
from asdcli.formats.ava import read_rows
from asdcli.formats.keys import rows_by
from asdcli.formats.tracks import entity_rows, to_rows, to_tracks


def read_by_video(path: Path | None) -> dict[str, Rows]:
    if path is None:
        return {}
    rows = read_rows(path)
    return {name: rows.select(own) for name, own in rows_by(rows.video_ids).items()}


def rows_of(rows: Rows, video: Path, source: Path) -> Rows:
    """The rows whose video id is the video's name; or all of them, if they are of one video."""
    own = rows.video_ids == video.stem
    names = sorted(set(rows.video_ids.tolist()))
    if own.any() or len(names) == 1:
        return rows.select(own) if own.any() else rows
    found = f"It has {', '.join(names[:3])}{', ...' * (len(names) > 3)}" if names else "It is empty"
    raise InputError(
        f"{source} has no rows with the video id '{video.stem}'. {found}. "
        f"Name {video} after its id."
    )


@dataclass(frozen=True, slots=True, eq=False)
class GivenBoxes:
    info: VideoInfo
    rows: Rows
    bodies: Rows | None
    clock: Clock

    @classmethod
    def within(
        cls, info: VideoInfo, rows: Rows, bodies: Rows | None, start: float, end: float | None
    ) -> "GivenBoxes":
        """One video's rows from `start` to `end` of that video."""
        clock = Clock.of_labels(rows.times, info.duration)
        times = clock.from_labels(rows.times)
        inside = (times >= (start or -np.inf)) & (times < (end or np.inf))
        if not inside.any():
            raise InputError(
                f"The boxes for {info.path} run from {times.min():g} to {times.max():g} s, "
                "outside --start and --end. Widen the span."
            )
        return cls(info, rows.select(inside), bodies, clock)

    def tracks(self) -> list[Track]:
        """One per entity, on the video's clock."""
        found = to_tracks(self.rows, self.info.width, self.info.height, self.bodies)
        return [Track(t.id, self.clock.from_labels(t.times), t.faces, t.bodies) for t in found]

    def scored(self, tracks: list[ScoredTrack]) -> tuple[Rows, Rows]:
        """The face rows as given, and body rows in the same order, from the entities' tracks."""
        numbers = entity_rows(self.rows)
        counts = {track.id: len(track.times) for track in tracks}
        for entity, own in numbers.items():
            if counts.get(entity) != len(own):
                first, last = self.rows.times[own[[0, -1]]]
                raise InputError(
                    f"The boxes of {entity} run from {first:g} to {last:g} s, beyond the frames of "
                    f"{self.info.path}. Check that the video is whole and the boxes are its own."
                )
        order = np.concatenate([numbers[track.id] for track in tracks]).argsort()
        bodies = to_rows(tracks, "", self.info.width, self.info.height, bodies=True).select(order)
        faces = replace(self.rows, labels=bodies.labels, scores=bodies.scores)
        return faces, replace(faces, boxes=bodies.boxes)
