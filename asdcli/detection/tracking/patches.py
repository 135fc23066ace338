"""Following a head or a pair of shoulders by appearance, where no face can be detected."""

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.media.frame import Frame

_PATCH, _MARGIN = 24, 14  # the search reaches over half a patch each way
_FLAT = 4.0  # grey levels of contrast under which a patch matches anything


def head(face: np.ndarray) -> np.ndarray:
    return geometry.squares(face, 1.15)


def shoulders(face: np.ndarray, frame: Frame) -> np.ndarray | None:
    """The region under a face, if enough of it is in the picture."""
    width, height = geometry.sizes(face)
    box = np.array([face[0] - width, face[3], face[2] + width, face[3] + 1.2 * height])
    box = geometry.clip(box, frame.width, frame.height)
    return box if (geometry.sizes(box) > [width, 0.3 * height]).all() else None


def match(
    before: Frame, box: np.ndarray, after: Frame, expected: np.ndarray
) -> tuple[np.ndarray, float]:
    """How far what was in `box` has moved, looking about an `expected` move, and its likeness."""
    patch = before.grey(box, _PATCH)
    if cv2.meanStdDev(patch)[1].item() < _FLAT:
        return expected, 0.0
    size, side = geometry.sizes(box), _PATCH + 2 * _MARGIN
    field = after.grey(
        geometry.around(geometry.centres(box) + expected, size * side / _PATCH), side
    )
    _, likeness, _, place = cv2.minMaxLoc(cv2.matchTemplate(field, patch, cv2.TM_CCOEFF_NORMED))
    return expected + (np.array(place) - _MARGIN) * size / _PATCH, likeness


def colours(frame: Frame, face: np.ndarray) -> np.ndarray:
    return frame.rgb(head(face), 12, 12)


def difference(one: np.ndarray, other: np.ndarray) -> float:
    """Between two heads' colours, from 0 to 255."""
    return cv2.norm(one, other, cv2.NORM_L1) / one.size
