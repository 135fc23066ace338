"""Where the crop lies: still for as long as the face stays well inside it."""

from itertools import pairwise

import numpy as np

from asdcli.core.geometry import around, centres, clip, sizes

_FACES_HIGH = 7.0  # a crop's height in faces, unless the frame is lower
_SPLIT_FACES_HIGH = 3.5
_MOST_ZOOM = 2.0
_EYE_LINE = 0.38  # where the face's centre lies, from the top
_ROOM = 0.2  # of a face's size, kept clear around it
_MOVE = 1.0  # seconds that a change of position takes


def largest_crop(frame: tuple[int, int], shape: float) -> np.ndarray:
    """Width and height, even, for a width to height ratio."""
    height = min(frame[1], frame[0] / shape)
    return (np.array([height * shape, height]) / 2 + 1e-6).astype(int).clip(1) * 2


def frame_faces(
    times: np.ndarray, faces: np.ndarray, frame: tuple[int, int], pane: np.ndarray, split: bool
) -> np.ndarray:
    """(K, 5) keys of time and box for a pane of that size. The box never changes size."""
    faces = clip(faces, *frame)
    size = _crop_size(sizes(faces), frame, pane, split)
    room = np.minimum(_ROOM * sizes(faces), (size - sizes(faces)).clip(0) / 4)
    # The range of the crop's top left corner that keeps each face in it.
    most = np.subtract(frame, size)
    low, high = (faces[:, 2:] + room - size).clip(0, most), (faces[:, :2] - room).clip(0, most)
    low, high = np.minimum(low, high), np.maximum(low, high)
    wanted = centres(faces) - size * [0.5, _EYE_LINE]
    edges = _holds(low, high)
    keys = []
    for first, last in pairwise(edges):
        rows = slice(first, last)
        corner = np.median(wanted[rows], 0).clip(low[rows].max(0), high[rows].min(0))
        corner = np.minimum(np.round(corner / 2), most // 2) * 2
        box = around(corner + size / 2, size)
        start, end = times[first], times[last - 1]
        # A person who keeps moving gets one key per hold, and so one unbroken pan.
        moments = {min(start + _MOVE / 2, (start + end) / 2) if first else start}
        if last < len(times):
            moments.add(max(end - _MOVE / 2, (start + end) / 2))
        keys += [[moment, *box] for moment in sorted(moments)]
    return np.array(keys)


def _crop_size(
    faces: np.ndarray, frame: tuple[int, int], pane: np.ndarray, split: bool
) -> np.ndarray:
    shape = pane[0] / pane[1]
    largest = largest_crop(frame, shape)
    height = np.median(faces[:, 1]) * (_SPLIT_FACES_HIGH if split else _FACES_HIGH)
    height = np.clip(height, pane[1] / _MOST_ZOOM, largest[1])
    size = np.array([height * shape, height])
    # A slight zoom would cost sharpness for nothing.
    size = next((exact for exact in (pane, largest) if 0.8 < height / exact[1] <= 1), size)
    # A face too large for the pane's shape is shown whole, between bars.
    needed = np.quantile(faces, 0.98, axis=0) * 1.15
    if (needed > size).any():
        size = np.maximum(np.minimum(size * (needed / size).max(), largest), needed)
    return (np.minimum(size, frame) // 2 * 2).clip(2)


def _holds(low: np.ndarray, high: np.ndarray) -> list[int]:
    """The edges of the fewest runs of rows that one position each can serve."""
    edges, reach = [0], 256
    while (first := edges[-1]) < len(low):
        rows = slice(first, first + reach)
        broken = (np.maximum.accumulate(low[rows]) > np.minimum.accumulate(high[rows])).any(1)
        if broken.any():
            edges.append(first + int(broken.argmax()))
            reach = 256
        elif rows.stop >= len(low):
            edges.append(len(low))
        else:
            reach *= 4
    return edges
