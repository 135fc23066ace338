"""What each track appearances like, gathered from a few of its frames."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

from asdcli.media.frame import Frame
from asdcli.models.appearance import (
    FACE,
    FACE_ROW,
    HEIGHT,
    OUTSIDE,
    WIDTH,
    AppearanceNetwork,
    portrait_box,
)

_BATCH = 24  # pictures embedded at once, at a fifth of the cost of one at a time
_CLOTHES = 1.4  # the length of their part of a vector, to the network's 1


@dataclass(frozen=True, slots=True, eq=False)
class Appearance:
    """One look at a person, by which their tracks can be linked."""

    entity: str
    head: np.ndarray
    clothes: np.ndarray


class Appearances:
    """Takes portraits of one video's tracks, and embeds them in batches."""

    def __init__(self, embed: AppearanceNetwork) -> None:
        self._embed = embed
        self._calls = Counter[str]()
        self._waiting: list[tuple[str, np.ndarray]] = []

    def observe(self, frame: Frame, entity: str, face: np.ndarray) -> None:
        """Call about once a second for each track. Only its calls 1, 2, 4, 8... do any work."""
        self._calls[entity] += 1
        if self._calls[entity].bit_count() == 1:
            self._waiting.append((entity, frame.rgb(portrait_box(face), WIDTH, HEIGHT)))

    def take(self, everything: bool) -> list[Appearance]:
        """The portraits so far, once they fill a batch."""
        if len(self._waiting) < (1 if everything else _BATCH):
            return []
        entities, pictures = zip(*self._waiting, strict=True)
        self._waiting.clear()
        heads = self._embed(np.stack(pictures))
        return list(map(Appearance, entities, heads, map(colours, pictures)))


def summed(appearances: Iterable[Appearance]) -> dict[str, np.ndarray]:
    """One unit vector for each entity."""
    sums: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    for look in appearances:
        head, clothes = sums.get(look.entity, (0, 0))
        sums[look.entity] = head + look.head, clothes + look.clothes
    return {
        entity: _unit(np.append(_unit(head), _CLOTHES * _unit(clothes)))
        for entity, (head, clothes) in sums.items()
    }


def _unit(vector: np.ndarray) -> np.ndarray:
    return vector / max(float(np.linalg.norm(vector)), 1e-9)


_BINS = (8, 10, 10)  # of luma and the two chromas
_RANGES = (0, 256, 96, 160, 96, 160)
_LEVELS = np.arange(256)
_TONES = np.dstack([np.sqrt(_LEVELS * 255), *[_LEVELS.clip(96, 159)] * 2]).astype(np.uint8)
# A colour counts a little in the bins next to its own, so that a change of light matters less.
_SPREADS = [0.136 ** (np.subtract.outer(np.arange(n), np.arange(n)) ** 2) for n in _BINS]


def colours(portrait: np.ndarray) -> np.ndarray:
    """A vector whose product with another is their histograms' overlap. Zero if out of frame."""
    chest = np.ascontiguousarray(portrait[FACE_ROW + FACE // 2 :, 8:-8])
    outside = cv2.inRange(chest, np.full(3, OUTSIDE - 1), np.full(3, OUTSIDE + 1))
    tones = cv2.LUT(cv2.cvtColor(chest, cv2.COLOR_RGB2YCrCb), _TONES)
    counts = cv2.calcHist([tones], [0, 1, 2], 255 - outside, _BINS, _RANGES).reshape(_BINS)
    for spread in _SPREADS:
        counts = np.tensordot(counts, spread, (0, 0))
    return np.sqrt(counts.ravel() / max(counts.sum(), 1)).astype(np.float32)
