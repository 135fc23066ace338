"""What every face detector offers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from asdcli.media.frame import Frame

Where = Callable[[np.ndarray], np.ndarray]
"""Says which of (N, 4) boxes could hold a new face."""


def everywhere(boxes: np.ndarray) -> np.ndarray:
    return np.ones(len(boxes), bool)


@dataclass(frozen=True, slots=True, eq=False)
class Faces:
    boxes: np.ndarray  # (N, 4) displayed pixels
    scores: np.ndarray  # (N,)
    landmarks: np.ndarray  # (N, 5, 2): the eyes, the nose, the mouth's corners

    @classmethod
    def none(cls) -> "Faces":
        return cls(np.empty((0, 4)), np.empty(0), np.empty((0, 5, 2)))

    def select(self, rows: np.ndarray) -> "Faces":
        return Faces(self.boxes[rows], self.scores[rows], self.landmarks[rows])

    def yaws(self) -> np.ndarray:
        """Roughly how far each face is turned, in degrees, from the nose's place between the eyes.

        A nose's tip stands about 0.4 eye distances in front of the eyes and mouth.
        """
        left, right, nose = (self.landmarks[:, index] for index in range(3))
        eyes, mouth = (left + right) / 2, self.landmarks[:, 3:].mean(1)
        across = (mouth - eyes)[:, ::-1] * [1, -1]
        aside = np.abs(((nose - eyes) * across).sum(-1))
        return np.degrees(np.arctan2(aside, 0.4 * np.abs(((right - left) * across).sum(-1))))


class FaceFinder(Protocol):
    likely: float  # a known face is still there at this score
    certain: float  # a new track needs several sightings at this score

    def scan(self, frame: Frame, min_face: float, where: Where = everywhere) -> Faces:
        """Every likely face at least `min_face` pixels wide. `where` may save work."""

    def follow(self, frame: Frame, boxes: np.ndarray) -> Faces:
        """The best face near each box, however unlikely. Much cheaper than a scan."""
