"""Deciding when, and where, the picture is worth scanning for new faces."""

from functools import partial

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.media.frame import Frame
from asdcli.models.faces.finder import Where, everywhere

_SIZE = (128, 72)
_CHANGED = 14  # grey levels
_FACE_CELLS = 5  # changed cells of one 3 x 3 patch, about the smallest face that is looked for
_FACE_SHARE = 0.25  # of a box that must have changed for a new face to be in it
_FIRST_WAIT, _LONGEST_WAIT = 0.9, 7.9  # seconds between scans of everything
_RESTLESS_WAIT = 1.5  # and of places that keep changing, such as hands and subtitles


class ScanPlan:
    """Within one shot: scan what has changed away from the known people.

    Everything is scanned too, ever more rarely, for faces that earlier scans missed.
    """

    def __init__(self) -> None:
        self._picture: np.ndarray | None = None
        self._restless = np.zeros(_SIZE[::-1], np.uint8)  # for how many more scans
        self._scanned, self._next_whole, self._wait = 0.0, -np.inf, _FIRST_WAIT

    def due(self, frame: Frame, faces: np.ndarray, urgent: bool) -> Where | None:
        """Where to look in this frame, if anywhere. Nothing is put off when `urgent`."""
        picture = cv2.resize(frame.y, _SIZE)
        where: Where = everywhere
        scale = np.tile([_SIZE[0] / frame.width, _SIZE[1] / frame.height], 2)
        if self._picture is None or frame.time >= self._next_whole:
            self._next_whole = frame.time + self._wait
            self._wait = min(3 * self._wait, _LONGEST_WAIT)
        else:
            changed = (cv2.absdiff(self._picture, picture) > _CHANGED).astype(np.uint8)
            for x1, y1, x2, y2 in _cells(faces * scale):
                changed[y1:y2, x1:x2] = 0
            patient = not urgent and frame.time - self._scanned < _RESTLESS_WAIT
            watched = changed * (self._restless == 0) if patient else changed
            if cv2.boxFilter(watched, -1, (3, 3), normalize=False).max() < _FACE_CELLS:
                return None
            around = cv2.dilate(changed, np.ones((7, 7), np.uint8))
            self._restless = np.maximum(
                cv2.subtract(self._restless, np.ones_like(around)), 4 * around
            )
            where = partial(_mostly_changed, cv2.integral(changed), scale)
        self._picture, self._scanned = picture, frame.time
        return where


def _cells(boxes: np.ndarray) -> np.ndarray:
    return geometry.clip(boxes, *_SIZE).round().astype(int)


def _mostly_changed(sums: np.ndarray, scale: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    cells = _cells(boxes * scale)
    x1, y1, x2, y2 = cells.T
    changed = sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]
    return changed >= _FACE_SHARE * geometry.areas(cells)
