"""Optical flow as colour: hue for direction and strength for distance."""

from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.detection.optical_flow import FLOW_LAG, face_flow
from asdcli.media.frame import Frame
from asdcli.models.speaker.specs import FLOW

_FULL = 0.05  # the movement, as a share of the face, that gets the strongest colour


def flow_colours(field: np.ndarray) -> np.ndarray:
    """(size, size, 4) bytes: white when still, red to the right, and round the wheel from there."""
    right, down = cv2.split(field)
    distance, degrees = cv2.cartToPolar(right, down, angleInDegrees=True)
    strength = np.minimum(distance / (_FULL * len(field)), 1)
    rgb = cv2.cvtColor(cv2.merge([degrees, strength, np.ones_like(strength)]), cv2.COLOR_HSV2RGB)
    return cv2.cvtColor((255 * rgb).astype(np.uint8), cv2.COLOR_RGB2RGBA)


class Motion:
    """Flow over the same time as the flow model sees it, and never across a cut."""

    def __init__(self, cuts: Sequence[float]) -> None:
        self._cuts = deque(cuts)
        self._recent: deque[Frame] = deque()

    def advance(self, frame: Frame) -> None:
        while self._cuts and self._cuts[0] <= frame.time + 1e-4:
            self._cuts.popleft()
            self._recent.clear()
        self._recent.append(frame)
        while len(self._recent) > 2 and frame.time - self._recent[1].time >= FLOW_LAG / FLOW.rate:
            self._recent.popleft()

    def picture(self, face: np.ndarray) -> np.ndarray:
        before, after = self._recent[0], self._recent[-1]
        return flow_colours(face_flow(before, after, geometry.squares(face), FLOW.flow))
