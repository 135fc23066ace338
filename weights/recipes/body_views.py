"""Random views of labelled people: re-framed, tiled beside strangers, recoloured."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.random import Generator

from asdcli.core import geometry
from asdcli.models.bodies import SIDE, surroundings
from weights.recipes.body_labels import Example

View = tuple[np.ndarray, np.ndarray, np.ndarray]
"""A picture, and the face and the body in fractions of it."""

_OUTWARD = np.array([-1, -1, 1, 1])
# Face sizes between the face and a new edge of the frame, at the left, top, right and bottom.
# Never tight below: cutting the shoulders off would change the box's width, unknown to us.
_LEAST_ROOM, _MOST_ROOM = np.array([-0.1, -0.1, -0.1, 0.7]), np.array([2.0, 0.8, 2.0, 4.0])


def random_view(example: Example, others: Sequence[Example], random: Generator) -> View:
    frame, face, body = example
    size = np.sqrt(geometry.areas(face))
    tile = np.array([0.0, 0.0, frame.width, frame.height])
    cuts = face + _OUTWARD * size * random.uniform(_LEAST_ROOM, _MOST_ROOM)
    tile = _within(np.where(random.random(4) < 0.3, cuts, tile), tile)
    # In a split screen, or above a caption, the picture goes on where the person's tile ends.
    beyond = (random.random(4) < 0.55) * (random.random() < 0.45) * random.exponential(3, 4)
    canvas = tile + _OUTWARD * size * beyond

    # Detectors and annotators draw different boxes around one face.
    centre = geometry.centres(face) + size * random.normal(0, 0.05, 2)
    stretch = np.exp(random.normal(0, 0.1) + random.normal(0, 0.06, 2))
    face = geometry.around(centre, geometry.sizes(face) * stretch)

    window = _within(surroundings(face), canvas)
    picture = frame.rgb(window, SIDE, SIDE)
    x1, y1, x2, y2 = (geometry.to_fractions(tile, window).clip(0, 1) * SIDE).round().astype(int)
    for part in (picture[:, :x1], picture[:, x2:], picture[:y1], picture[y2:]):
        if part.size:
            _fill(part, others[int(random.integers(len(others)))], random)

    boxes = geometry.to_fractions(np.stack([face, _within(_within(body, tile), window)]), window)
    if random.random() < 0.5:
        picture, boxes = cv2.flip(picture, 1), boxes[:, [2, 1, 0, 3]] * [-1, 1, -1, 1] + [1, 0] * 2
    return _recolour(picture, random), boxes[0], boxes[1]


def _within(box: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    return box.clip(np.tile(bounds[:2], 2), np.tile(bounds[2:], 2))


def _fill(part: np.ndarray, other: Example, random: Generator) -> None:
    """Cover part of a picture with a plain bar, a piece of scenery or a stranger's tile."""
    height, width = part.shape[:2]
    kind = random.random()
    if kind < 0.2:
        part[:] = random.integers(256, size=3) * (random.random() < 0.6)
        if random.random() < 0.5:
            ink = random.integers(256, size=3).tolist()
            text = "".join(map(chr, random.integers(65, 91, 24)))
            part[:] = cv2.putText(part.copy(), text, (2, 9), cv2.FONT_HERSHEY_SIMPLEX, 0.3, ink)
    elif kind < 0.6:  # below a person, this stands for a desk
        whole = np.array([other.frame.width, other.frame.height])
        size = np.array([width, height]) / SIDE * whole.min() * random.uniform(0.4, 1)
        box = geometry.around(random.uniform(size / 2, whole - size / 2), size)
        part[:] = other.frame.rgb(box, width, height)
    else:
        room = _OUTWARD * np.sqrt(geometry.areas(other.face)) * random.uniform(0.5, [3, 1, 3, 5])
        box = geometry.clip(other.face + room, other.frame.width, other.frame.height)
        part[:] = other.frame.rgb(box, width, height)


def _recolour(picture: np.ndarray, random: Generator) -> np.ndarray:
    """Few people and rooms recur, so colour must not give them away."""
    saturation = random.uniform(0, 1.4)
    mix = saturation * np.eye(3) + (1 - saturation) / 3
    if random.random() < 0.3:
        mix = mix[random.permutation(3)]
    mix *= np.exp(random.normal(0, 0.2) + random.normal(0, 0.06, (3, 1)))
    curve = 255 * np.linspace(0, 1, 256) ** np.exp(random.normal(0, 0.25))
    return cv2.LUT(cv2.transform(picture, mix), curve.astype(np.uint8))
