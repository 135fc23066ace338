"""Deciding which person's box belongs to which face."""

import numpy as np

from asdcli.core import geometry

_INSIDE = 0.7  # the share of a face that its person's box must hold
_HEADROOM = 1.5  # face heights by which the box may rise above the face: hair, a hat, a raised hand
_NEVER = 1e6


def pair_faces(faces: np.ndarray, people: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Indices of faces and of their people, one to one. Some of either may be left out."""
    faces = faces[:, None]
    inside = geometry.intersection(faces, people) / geometry.areas(faces).clip(1e-9)
    headroom = (faces[..., 1] - people[:, 1]) / geometry.sizes(faces)[..., 1].clip(1e-9)
    aside = geometry.centres(faces)[..., 0] - geometry.centres(people)[:, 0]
    # A face sits at the top of its own box, under the hair, and near the middle.
    cost = abs(headroom - 0.25) + 2 * abs(aside) / geometry.sizes(people)[:, 0].clip(1e-9)
    return assign(cost - 3 * inside, (inside >= _INSIDE) & (headroom <= _HEADROOM))


def assign(cost: np.ndarray, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns of the cheapest one-to-one pairing among those allowed."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and seldom needed

    rows, columns = linear_sum_assignment(np.where(allowed, cost, _NEVER))
    kept = allowed[rows, columns]
    return rows[kept], columns[kept]
