"""Cutting a box out of a frame's planes, for the encoder."""

from collections.abc import Sequence

import cv2
import numpy as np

from asdcli.core.geometry import around, centres, sizes
from asdcli.media.frame import Frame, resample, shrink

_BLACK = (16, 128, 128)


def crop(frame: Frame, box: np.ndarray, width: int, height: int) -> list[np.ndarray]:
    """Y, U and V of the box, as large as fits in an even size. The rest is black."""
    size = np.array([width, height])
    scale = (size / sizes(box)).min()
    fitted = (np.round(sizes(box) * scale / 2).astype(int) * 2).clip(2)
    fitted = np.where(size - fitted <= 4, size, fitted)  # no hairline bars from rounding
    box = around(centres(box), fitted / scale)
    before = (size - fitted) // 4 * 2
    planes = []
    for plane, step, black in zip((frame.y, frame.u, frame.v), (1, 2, 2), _BLACK, strict=True):
        part = _part(plane, (box / step).tolist(), (fitted // step).tolist(), black)
        if (fitted != size).any():
            left, top, right, bottom = (np.append(before, size - fitted - before) // step).tolist()
            part = cv2.copyMakeBorder(
                part, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(black,)
            )
        planes.append(part)
    return planes


def _part(plane: np.ndarray, box: Sequence[float], size: Sequence[int], black: int) -> np.ndarray:
    width, height = size
    whole = [round(edge) for edge in box]
    inside = min(whole) >= 0 and whole[2] <= plane.shape[1] and whole[3] <= plane.shape[0]
    if inside and whole == list(box):  # a still crop, which is most of them
        return shrink(plane[whole[1] : whole[3], whole[0] : whole[2]], width, height)
    # A moving crop lies between pixels, or it would judder. Halving afterwards avoids aliasing.
    over = 2 ** max(round(np.log2((box[2] - box[0]) / width)), 0)
    return resample(plane, box, (1, 1), (width, height), over, None if inside else black)
