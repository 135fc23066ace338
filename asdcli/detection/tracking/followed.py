"""One person's places so far, and the step that follows people to another frame."""

from collections import deque
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from asdcli.core import geometry
from asdcli.detection.tracking import patches
from asdcli.detection.tracking.occupants import Occupant
from asdcli.media.frame import Frame
from asdcli.models.faces.finder import FaceFinder

_SIGHTINGS = 3  # certain ones, before a person counts as a person
_LONGEST_HIDDEN = 10.0  # seconds for which a person is followed without their face
_STILL = 0.9  # likeness of a head that has barely changed
_TRUST_STILL = 0.7  # seconds for which such a head needs no new look
_SURE = 0.7  # likeness from which a head's match is as good a guide as the detector
_LOOKS = 9  # that are remembered
_SAME_PLACE = 0.3  # overlap at which two boxes are one face


@dataclass(frozen=True, eq=False)
class Place:
    frame: Frame
    box: np.ndarray
    score: float | None = None  # the detector's; None if it was not asked
    hidden: bool = False  # followed by head or shoulders

    @cached_property
    def colours(self) -> np.ndarray:
        return patches.colours(self.frame, self.box)


class FollowedFace:
    """Follows one face, forward or backward in time."""

    def __init__(self, place: Place) -> None:
        self.id: str | None = None
        self.boxes: dict[float, np.ndarray] = {}  # by time; old ones are dropped
        self.scores: dict[float, float] = {}  # of the first looks, until the person has an id
        self.last = self.seen = place
        self.origin = place.frame.time
        self.velocity = np.zeros(2)  # pixels a second
        self.lost = False
        self.replaced = False  # by another person, so that it cannot be found again
        self.occupant = Occupant()
        self._looks: deque[np.ndarray] = deque(maxlen=_LOOKS)
        self.add(place)

    def add(self, place: Place) -> None:
        time = place.frame.time
        if elapsed := time - self.last.frame.time:
            moved = geometry.centres(place.box) - geometry.centres(self.last.box)
            self.velocity += (moved / elapsed - self.velocity) * min(abs(elapsed) / 0.3, 1)
        self.last, self.lost, self.boxes[time] = place, False, place.box
        if not place.hidden:
            self.occupant.see(place.frame, place.box)
        if place.score is not None:
            if not place.hidden:
                self.seen = place
                self._looks.append(place.colours)
            if self.id is None:
                self.scores[time] = place.score

    def part(self, time: float) -> "FollowedFace":
        """Take away all that is before `time`, as a person that has ended."""
        earlier = copy(self)
        earlier.boxes = {t: box for t, box in self.boxes.items() if t < time}
        earlier.lost = earlier.replaced = True
        self.boxes = {t: box for t, box in self.boxes.items() if t >= time}
        self.origin, self._looks = time, deque([self.seen.colours], _LOOKS)
        return earlier

    def move_to(self, time: float) -> np.ndarray:
        return self.velocity * (time - self.last.frame.time)

    def expected(self, time: float) -> np.ndarray:
        return self.last.box + np.tile(self.move_to(time), 2)

    def unlikeness(self, place: Place) -> float:
        """Judged on several looks, since the last ones before a loss are often half covered."""
        return median(patches.difference(look, place.colours) for look in self._looks)

    def is_person(self, finder: FaceFinder, chances: int = _SIGHTINGS) -> bool:
        """Hands and wall patterns score well now and then; a face does so again and again."""
        if self.id is not None:
            return True
        certain = sum(score >= finder.certain for score in self.scores.values())
        return certain >= max(min(chances, _SIGHTINGS), len(self.scores) / 4)


def step(followed: list[FollowedFace], frame: Frame, finder: FaceFinder) -> None:
    """Add each person's place in `frame`, or mark it lost."""
    moves = [_head_move(person, frame) for person in followed]
    guesses = [t.last.box + np.tile(move, 2) for t, (move, _) in zip(followed, moves, strict=True)]
    places: list[Place | None] = [Place(frame, guess) for guess in guesses]
    unsure = [n for n, person in enumerate(followed) if not _is_still(person, frame, moves[n][1])]
    for n, box, score in zip(
        unsure, *_look(finder, frame, [guesses[n] for n in unsure]), strict=True
    ):
        person, likeness = followed[n], moves[n][1]
        if score >= finder.likely:
            if likeness > _SURE:  # a detector's box jitters, which models take for movement
                box = (box + guesses[n]) / 2
            place = Place(frame, box, score)
            places[n] = None if _is_stranger(person, place, likeness) else place
        elif person.is_person(finder) and (box := _hidden(person, frame, *moves[n])) is not None:
            places[n] = Place(frame, box, score, hidden=True)
        else:
            places[n] = None
    _settle_crossings(followed, places)
    for person, found in zip(followed, places, strict=True):
        if found and _in_view(found):
            person.add(found)
        else:
            person.lost = True


def _look(
    finder: FaceFinder, frame: Frame, guesses: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """The face at each guess and its score, with a second try from a first one's doubtful box."""
    faces = finder.follow(frame, np.reshape(guesses, (-1, 4)))
    boxes, scores = faces.boxes, faces.scores
    if (doubtful := np.flatnonzero(scores < finder.likely)).size:
        again = finder.follow(frame, boxes[doubtful])
        boxes[doubtful], scores[doubtful] = again.boxes, again.scores
    return boxes, scores * (geometry.iou(boxes, np.reshape(guesses, (-1, 4))) > _SAME_PLACE)


def _head_move(person: FollowedFace, frame: Frame) -> tuple[np.ndarray, float]:
    expected = person.move_to(frame.time)
    move, likeness = patches.match(
        person.last.frame, patches.head(person.last.box), frame, expected
    )
    return move if likeness > 0.5 else expected, likeness


def _is_still(person: FollowedFace, frame: Frame, likeness: float) -> bool:
    recent = abs(frame.time - person.seen.frame.time) < _TRUST_STILL
    return person.id is not None and likeness > _STILL and recent and not person.last.hidden


def _shoulders_move(
    person: FollowedFace, frame: Frame, move: np.ndarray
) -> tuple[np.ndarray, float] | None:
    """Compared with when the face was last seen, so that errors cannot add up."""
    box = patches.shoulders(person.seen.box, person.seen.frame)
    if box is None:
        return None
    since = geometry.centres(person.last.box) - geometry.centres(person.seen.box)
    found, likeness = patches.match(person.seen.frame, box, frame, since + move)
    return found - since, likeness


def _hidden(
    person: FollowedFace, frame: Frame, move: np.ndarray, likeness: float
) -> np.ndarray | None:
    """Where a person is whose face is turned away or covered, if they are still there."""
    seen = person.seen.frame.time
    if abs(frame.time - seen) > min(_LONGEST_HIDDEN, 1 + 4 * abs(seen - person.origin)):
        return None
    below = _shoulders_move(person, frame, move)
    turned = Place(frame, person.last.box + np.tile(move, 2))
    steady = likeness > _SURE and (below is None or below[1] > 0.6)
    # Step by step, a patch can slide off a head onto anything; its colours give that away.
    if steady and patches.difference(person.seen.colours, turned.colours) < 32:
        return turned.box
    if below and below[1] > 0.85:
        return person.last.box + np.tile(below[0], 2)
    return None


def _is_stranger(person: FollowedFace, place: Place, likeness: float) -> bool:
    """Another face in the same spot, as when one pane of a split screen cuts."""
    return likeness <= 0.5 and patches.difference(person.last.colours, place.colours) > 45


def _settle_crossings(followed: list[FollowedFace], places: list[Place | None]) -> None:
    """Where two followed arrive at one face, it goes to the one that it resembles."""
    found = [(n, place) for n, place in enumerate(places) if place]
    if len(found) < 2:
        return
    boxes = np.array([place.box for _, place in found])

    def unlike(n: int, place: Place) -> tuple[bool, float]:
        return followed[n].id is None, followed[n].unlikeness(place)

    for a, b in np.argwhere(np.triu(geometry.iou(boxes[:, None], boxes) > _SAME_PLACE, 1)):
        places[max(found[a], found[b], key=lambda pair: unlike(*pair))[0]] = None


def _in_view(place: Place) -> bool:
    inside = geometry.clip(place.box, place.frame.width, place.frame.height)
    return bool(geometry.areas(inside) > (0.7 if place.hidden else 0.4) * geometry.areas(place.box))
