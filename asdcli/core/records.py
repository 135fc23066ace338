"""The records that pass between stages."""

import os
from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Self

import numpy as np

from asdcli.core.clock import Clock, Offsets

Progress = Callable[[float, float], None]
"""Called now and then with the work done and the total, in one unit (frames, where it fits)."""


@dataclass(frozen=True, slots=True)
class VideoInfo:
    """A video as it is displayed: rotation and pixel aspect applied, first frame at time 0."""

    path: Path
    width: int
    height: int
    fps: float  # average; frames carry their true times
    duration: float  # 0 when it is unknown
    clock: Clock
    audio_streams: int
    matrix: int  # from YUV to RGB, as ITU-T H.273 numbers them

    @property
    def id(self) -> str:
        """The file's stem as valid text, whatever bytes the name holds."""
        return os.fsencode(self.path.stem).decode(errors="replace")


@dataclass(frozen=True, slots=True)
class SoundSource:
    """Where a video's sound comes from."""

    path: Path
    tracks: tuple[int, ...]  # which of its audio streams are mixed, counted from 0
    clock: Clock
    offered: int = 1  # how many audio streams the file has

    def late_by(self, offsets: Offsets) -> Self:
        return replace(self, clock=replace(self.clock, sound=offsets))


def sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -logits))


def interpolate(at: np.ndarray, times: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Rows of `values` (T, N) at other times, held constant beyond the ends."""
    return np.stack([np.interp(at, times, column) for column in values.T], axis=-1)


@dataclass(frozen=True, slots=True, eq=False)
class Track:
    """One person while they stay in view."""

    id: str
    times: np.ndarray  # (T,) seconds on the source clock, increasing
    faces: np.ndarray  # (T, 4) x1 y1 x2 y2 in displayed pixels
    bodies: np.ndarray  # as faces; NaN until known

    def __post_init__(self) -> None:
        count = len(self.times)
        if not count or not self.faces.shape == self.bodies.shape == (count, 4):
            raise ValueError(f"track {self.id} needs one face and one body box for each time")

    @classmethod
    def of_faces(cls, id: str, times: np.ndarray, faces: np.ndarray) -> "Track":
        return Track(id, times, faces, np.full(faces.shape, np.nan))

    def at(self, times: np.ndarray) -> "Track":
        """The boxes at other times."""
        faces, bodies = (interpolate(times, self.times, b) for b in (self.faces, self.bodies))
        return Track(self.id, times, faces, bodies)

    def select(self, rows: slice | np.ndarray) -> Self:
        columns = {f.name: getattr(self, f.name)[rows] for f in fields(self) if f.name != "id"}
        return replace(self, **columns)


@dataclass(frozen=True, slots=True, eq=False)
class ScoredTrack(Track):
    """A track with the model's answer, or the user's correction of it."""

    scores: np.ndarray  # (T,) probability of speaking
    speaking: np.ndarray  # (T,) bool: the decision


@dataclass(frozen=True, slots=True, eq=False)
class Rows:
    """The rows of an AVA CSV, by column."""

    video_ids: np.ndarray  # (N,) str
    times: np.ndarray  # (N,) float64 seconds
    boxes: np.ndarray  # (N, 4) float64 x1 y1 x2 y2, as fractions of the frame
    labels: np.ndarray  # (N,) int8 index into LABELS
    entity_ids: np.ndarray  # (N,) str
    scores: np.ndarray  # (N,) float; NaN in a file without scores

    def __len__(self) -> int:
        return len(self.times)

    def select(self, rows: slice | np.ndarray) -> "Rows":
        return Rows(*(getattr(self, f.name)[rows] for f in fields(self)))


LABELS = ("NOT_SPEAKING", "SPEAKING_AUDIBLE", "SPEAKING_NOT_AUDIBLE")
NOT_SPEAKING, SPEAKING_AUDIBLE, SPEAKING_NOT_AUDIBLE = range(3)
