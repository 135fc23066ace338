"""Noticing that a followed face has become another person's, with no cut to say so.

That happens at a dissolve, a fade or a wipe, and when a call's tile changes its occupant. A cheap
comparison of colours raises the question, and the appearance network settles it.
"""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from asdcli.media.frame import Frame, shrink
from asdcli.models.appearance import HEIGHT, WIDTH, AppearanceNetwork, portrait_box

_SPACING = 0.15  # least seconds between portraits
_REMEMBERED, _COMPARED = 15, 3  # portraits: about three seconds of them, and those at each end
# Distances are one less a correlation. On held-out tracks, the second lies above 99% of the
# distances within a track, and below 98% of those between two people.
_OTHER_COLOURS, _OTHER_PERSON = 0.3, 0.5
_STEADIER = 1.5  # each end must be so much more like itself, as it is not under a moving camera


class Portrait(NamedTuple):
    time: float
    face: np.ndarray
    picture: np.ndarray  # at half of the network's size
    colours: np.ndarray  # a unit vector that ignores exposure

    @classmethod
    def of(cls, frame: Frame, face: np.ndarray) -> "Portrait":
        picture = frame.rgb(portrait_box(face), WIDTH // 2, HEIGHT // 2)
        colours = shrink(picture, WIDTH // 8, HEIGHT // 8).ravel().astype(np.float32)
        colours -= colours.mean()
        return cls(frame.time, face, picture, colours / (np.linalg.norm(colours) + 1e-3))

    def likeness(self, frame: Frame) -> float:
        """To the same place in another frame."""
        return float(self.colours @ Portrait.of(frame, self.face).colours)


class Occupant:
    """The latest portraits along one followed face."""

    def __init__(self) -> None:
        self._seen: deque[Portrait] = deque(maxlen=_REMEMBERED)

    def see(self, frame: Frame, face: np.ndarray) -> None:
        if not self._seen or frame.time >= self._seen[-1].time + _SPACING:
            self._seen.append(Portrait.of(frame, face))

    def change(self, embed: AppearanceNetwork) -> tuple[Portrait, Portrait] | None:
        """If someone else has come: the last portrait before that, and the first after."""
        if len(seen := list(self._seen)) < 2 * _COMPARED:
            return None
        colours = np.array([portrait.colours for portrait in seen])
        before, now = colours[:_COMPARED], colours[-_COMPARED:]
        unsteady = 1 - min((before @ before.T).min(), (now @ now.T).min())
        if _distance(before, now) < max(_OTHER_COLOURS, _STEADIER * unsteady):
            return None
        ends = seen[:_COMPARED] + seen[-_COMPARED:]
        looks = embed(np.stack([cv2.resize(one.picture, (WIDTH, HEIGHT)) for one in ends]))
        if _distance(*np.split(looks, 2)) < _OTHER_PERSON:
            return None
        first = np.flatnonzero(colours @ (now.mean(0) - before.mean(0)) <= 0)[-1] + 1
        self._seen = deque(seen[-_COMPARED:], _REMEMBERED)
        return seen[first - 1], seen[first]


def _distance(some: np.ndarray, others: np.ndarray) -> float:
    return 1 - float((some @ others.T).max())
