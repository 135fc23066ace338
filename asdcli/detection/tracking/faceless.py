"""Tracking people whose face does not show, from a person detector's boxes.

As in the face tracker, each scene is held back until the next has been seen, so that a person can
be confirmed and a miss bridged within one pass.
"""

from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass, field
from itertools import count

import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Track, interpolate
from asdcli.detection.tracking.blocks import Block, Scene
from asdcli.detection.tracking.pairing import assign, pair_faces
from asdcli.media.frame import Frame

PersonFinder = Callable[[Frame], np.ndarray]
"""From a frame to (N, 4) boxes of people, in displayed pixels."""

_SIGHTINGS = 3  # before a box counts as a person
_SAME_PERSON = 0.3  # overlap of one person's boxes from one look to the next
_NESTED = 0.8  # the share of one box within another at which it counts as inside
_SMALLEST_HEAD = 1 / 24  # of the frame's shorter side; leaves distant crowds out


def heads(bodies: np.ndarray) -> np.ndarray:
    """Where the face would be in each body: proportions are medians over the training corpus."""
    width, height = geometry.sizes(bodies).T
    tall = np.minimum(0.37 * width, 0.55 * height)
    centre = np.column_stack([geometry.centres(bodies)[:, 0], bodies[:, 1] + 0.7 * tall])
    return geometry.around(centre, tall[:, None] * [0.74, 1])


@dataclass(slots=True, eq=False)
class _Figure:
    """One body's places so far."""

    times: list[float] = field(default_factory=list)
    boxes: list[np.ndarray] = field(default_factory=list)
    id: str | None = None
    ended: bool = False  # a face track has taken this person over


class FacelessTracker:
    def __init__(self, find: PersonFinder) -> None:
        self._find = find
        self._numbers = count()
        self._figures: list[_Figure] = []

    def scenes(self, scenes: Iterable[Scene]) -> Generator[Scene]:
        """The same scenes, with a track added for each person whom no face accounts for."""
        held: Scene | None = None
        for scene in scenes:
            for frame in _looks(scene.block):
                self._look(frame, scene.tracks)
            if held:
                yield self._release(held, scene.block.times)
            held = scene
            if scene.block.closes_shot:
                yield self._release(scene, np.empty(0))
                held, self._figures = None, []

    def _look(self, frame: Frame, tracks: list[Track]) -> None:
        people = self._find(frame)
        taken = _taken(people, tracks, frame.time)
        active = [figure for figure in self._figures if not figure.ended]
        last = np.array([figure.boxes[-1] for figure in active]).reshape(-1, 4)
        overlap = geometry.iou(people[:, None], last)
        owners = dict(zip(*assign(-overlap, overlap >= _SAME_PERSON), strict=True))
        smallest = _SMALLEST_HEAD * min(frame.width, frame.height)
        large = geometry.sizes(heads(people))[:, 0] >= smallest
        for index in np.argsort(people[:, 0]):
            if index in owners:
                figure = active[owners[index]]
            elif large[index] and not taken[index]:
                self._figures.append(figure := _Figure())
            else:
                continue
            figure.ended = taken[index]
            if not figure.ended:
                figure.times.append(frame.time)
                figure.boxes.append(people[index])

    def _release(self, scene: Scene, later: np.ndarray) -> Scene:
        block, added = scene.block, []
        times = np.concatenate([block.times, later])
        for figure in self._figures:
            if (figure.id or len(figure.times) >= _SIGHTINGS) and figure.times[0] < block.end:
                figure.id = figure.id or f"body:{next(self._numbers)}"
                own = times[(times >= figure.times[0]) & (times <= figure.times[-1])]
                # The last place before the block keeps the track unbroken across its start.
                own = np.union1d(figure.times[:1], own)
                bodies = interpolate(own, np.array(figure.times), np.array(figure.boxes))
                added.append(Track(figure.id, own, heads(bodies), bodies))
        # Whoever is not seen after this block by now has a gap here, so their track ends.
        self._figures = [figure for figure in self._figures if figure.times[-1] >= block.end]
        for figure in self._figures:
            old = max(int(np.searchsorted(figure.times, block.end)) - 1, 0)
            del figure.times[:old], figure.boxes[:old]
        return Scene(block, [*scene.tracks, *added])


def _looks(block: Block) -> list[Frame]:
    """A shot's first frame, and each block's middle and last."""
    first, last = block.times[[0, -1]]
    times = np.array([first, (first + last) / 2, last])
    return list(dict.fromkeys(block.nearest(times if block.opens_shot else times[1:])))


def _taken(people: np.ndarray, tracks: list[Track], time: float) -> np.ndarray:
    """Which of the people belong to a tracked face."""
    here = [
        track.at(np.array([time])) for track in tracks if track.times[0] <= time <= track.times[-1]
    ]
    faces = np.array([track.faces[0] for track in here]).reshape(-1, 4)
    bodies = np.array([track.bodies[0] for track in here]).reshape(-1, 4)
    # A second box around a tracked face would put a phantom head on the same moving lips.
    twice = np.minimum(_nesting(people, faces), _nesting(people, bodies)) > _NESTED
    taken = np.array(twice.any(1))
    taken[pair_faces(faces, people)[1]] = True
    return taken


def _nesting(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For every pair of boxes, the share of the smaller that lies in the larger."""
    smaller = np.minimum(geometry.areas(a)[:, None], geometry.areas(b))
    return geometry.intersection(a[:, None], b) / smaller.clip(1)
