"""Finding a person's own tile in a grid of pictures, as in a call or a news panel."""

import cv2
import numpy as np

from asdcli.core.geometry import centres, sizes

_STEP = 10  # grey levels across a border
_UNBROKEN = 0.9  # the share of a line that must be border


def find_tile(luma: np.ndarray, face: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The box of the tile around a face; the whole picture unless it shares that with other tiles.

    Furniture has straight edges too, so a border counts only on the way to another face, or
    above and below a face that is already known to have a tile.
    """
    tile, size = np.array([0, 0, *luma.shape[::-1]]), sizes(face)
    away = (centres(others) - centres(face)) / size
    for axis in (1, 0):
        for side in (-1, 1):
            beside = others[(side * away[:, axis] > 1) & (abs(away[:, 1 - axis]) < 2)]
            if len(beside):
                edges = beside[:, axis + 1 - side]
                limit = edges.min() if side > 0 else edges.max()
                _close_in(tile, luma, face, axis, side, limit)
    if (sizes(tile) < luma.shape[::-1]).any():
        for side in (-1, 1):
            _close_in(tile, luma, face, 1, side, float(tile[2 + side]))
    return tile


def _close_in(
    tile: np.ndarray, luma: np.ndarray, face: np.ndarray, axis: int, side: int, limit: float
) -> None:
    """Move one of the tile's sides to the nearest border between the face and `limit`."""
    lines = luma if axis else luma.T  # each row is a line that could be the border
    middle, reach = centres(face)[1 - axis], 2 * sizes(face)[1 - axis]
    # An upright border must run from well above the face to well below it, or through the tile.
    first = max(round(middle - reach), tile[1 - axis])
    stop = min(round(middle + reach), tile[3 - axis])
    low, high = sorted(np.clip([face[axis + 1 + side], limit], 0, len(lines)).astype(int))
    if high - low < 4 or stop - first < 4:
        return
    strip = np.ascontiguousarray(lines[low:high, first:stop])
    shares = (cv2.absdiff(strip[3:], strip[:-3]) > _STEP).mean(1)
    if len(found := np.flatnonzero(shares > _UNBROKEN)):
        tile[axis + 1 + side] = low + (found[0] if side > 0 else found[-1] + 4)
