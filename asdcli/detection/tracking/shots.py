"""Finding cuts.

PySceneDetect needs every frame converted to BGR, which costs more than decoding it; this works
on a few thousand luma samples.
"""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from asdcli.media.frame import Frame

_THUMBNAIL = (64, 36)
_LEAST_CHANGE = 0.25  # mean difference, in units of the pictures' contrast
_SUDDEN = 2.5  # times the change between neighbouring frames
_BAR = 20  # the highest luma of a black bar
_AROUND = 3  # frames examined on each side


def thumbnail(frame: Frame) -> np.ndarray:
    return cv2.resize(frame.y, _THUMBNAIL)


def mark_cuts(frames: Iterable[Frame]) -> Iterator[tuple[Frame, bool]]:
    """Each frame, and whether a new shot begins with it."""
    waiting: deque[Frame] = deque()
    pictures: deque[np.ndarray] = deque(maxlen=2 * _AROUND + 1)
    changes: deque[float] = deque(maxlen=2 * _AROUND + 1)

    def release() -> tuple[Frame, bool]:
        at = len(changes) - len(waiting)
        return waiting.popleft(), _is_cut(pictures, changes, at)

    for frame in frames:
        picture = thumbnail(frame)
        changes.append(_change(pictures[-1], picture) if pictures else 0.0)
        pictures.append(picture)
        waiting.append(frame)
        if len(waiting) > _AROUND:
            yield release()
    while waiting:
        yield release()


def _change(before: np.ndarray, after: np.ndarray) -> float:
    difference = cv2.norm(before, after, cv2.NORM_L1) / before.size
    if difference < 2:
        return difference / 50  # too small to be a cut, so spare measuring the contrast
    # Black bars would thin out the difference, and pass for contrast.
    lit = (np.maximum(before, after) > _BAR).view(np.uint8)
    left, top, width, height = cv2.boundingRect(lit)
    if before.size / 4 <= width * height < before.size:
        before, after = (p[top : top + height, left : left + width] for p in (before, after))
        difference = cv2.norm(before, after, cv2.NORM_L1) / before.size
    contrast = max(cv2.meanStdDev(picture)[1].item() for picture in (before, after))
    return difference / (contrast + 8)


def _is_cut(pictures: deque[np.ndarray], changes: deque[float], at: int) -> bool:
    if changes[at] < _LEAST_CHANGE:
        return False
    # The largest neighbour is passed over: it may be another cut.
    others = sorted(change for index, change in enumerate(changes) if index != at)
    if changes[at] < _SUDDEN * (others[-2] if len(others) > 1 else 0):
        return False
    # After a flash, the picture comes back.
    before, after = list(pictures)[:at], list(pictures)[at:]
    return all(_change(a, b) > changes[at] / 2 for a in before for b in after)
