"""Telling photographs and posters from people: a picture of a face only ever moves as a whole."""

from contextlib import suppress

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.media.frame import Frame

_SIDE, _MARGIN = 40, 8  # pixels of the face, and around it, in which it is looked for again
# The correlation after alignment above which nothing has changed. Nine in ten staged photographs
# stay above it, and for three seconds so does about one living face in thirty.
_RIGID = 0.99
_LOOKS = 4  # about a second apart, before a face can be called a picture
_STEPS = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4)


class Stillness:
    """One sign of life settles the matter, so most tracks cost a single comparison."""

    def __init__(self) -> None:
        self._still: dict[str, tuple[np.ndarray, int]] = {}  # the first look, and how many so far
        self._alive: set[str] = set()

    def observe(self, frame: Frame, entity: str, face: np.ndarray) -> None:
        if entity in self._alive:
            return
        if entity not in self._still:
            self._still[entity] = frame.grey(geometry.squares(face, 0.9), _SIDE), 1
            return
        first, looks = self._still.pop(entity)
        if rigidity(first, frame, face) < _RIGID:
            self._alive.add(entity)
        else:
            self._still[entity] = first, looks + 1

    def pictures(self) -> list[str]:
        """The tracks that have never changed."""
        return [entity for entity, (_, looks) in self._still.items() if looks >= _LOOKS]


def rigidity(first: np.ndarray, frame: Frame, face: np.ndarray) -> float:
    side = _SIDE + 2 * _MARGIN
    around = frame.grey(geometry.squares(face, 0.9 * side / _SIDE), side)
    warp = np.array([[1, 0, _MARGIN], [0, 1, _MARGIN]], np.float32)
    with suppress(cv2.error):  # they cannot be aligned at all
        return cv2.findTransformECC(first, around, warp, cv2.MOTION_AFFINE, _STEPS, None, 1)[0]  # type: ignore[call-overload]
    return 0.0
