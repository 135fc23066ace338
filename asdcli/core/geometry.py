"""Arithmetic on arrays of x1 y1 x2 y2 boxes."""

import numpy as np


def centres(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def sizes(boxes: np.ndarray) -> np.ndarray:
    return boxes[..., 2:] - boxes[..., :2]


def areas(boxes: np.ndarray) -> np.ndarray:
    return sizes(boxes).clip(0).prod(-1)


def around(centre: np.ndarray, size: np.ndarray) -> np.ndarray:
    return np.concatenate([centre - size / 2, centre + size / 2], axis=-1)


def squares(boxes: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """Squares of `scale` times each box's longer side, about its centre."""
    return around(centres(boxes), scale * sizes(boxes).max(-1, keepdims=True))


def clip(boxes: np.ndarray, width: float, height: float) -> np.ndarray:
    return boxes.clip(0, [width, height, width, height])


def to_fractions(boxes: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Boxes in fractions of their windows."""
    return (boxes - np.tile(windows[..., :2], 2)) / np.tile(sizes(windows).clip(1), 2)


def intersection(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Shared area. Broadcasts: pass `a[:, None]` for every pair."""
    sides = np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])
    return sides.clip(0).prod(-1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Intersection over union. Broadcasts: pass `a[:, None]` for every pair."""
    shared = intersection(a, b)
    return shared / np.maximum(areas(a) + areas(b) - shared, 1e-12)
