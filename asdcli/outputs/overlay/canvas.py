"""Drawing straight onto YUV 4:2:0 planes, so that untouched pixels are never converted."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from asdcli.media.colour import rgb_to_yuv
from asdcli.media.frame import Frame, shrink
from asdcli.outputs.overlay.lettering import letter
from asdcli.outputs.overlay.palette import Colour


class Rect(NamedTuple):
    """Whole pixels of the canvas. It may reach beyond the edges."""

    left: int
    top: int
    right: int
    bottom: int

    @classmethod
    def at(cls, left: int, top: int, width: int, height: int) -> "Rect":
        return cls(left, top, left + width, top + height)

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    def grown(self, by: int) -> "Rect":
        return Rect(self.left - by, self.top - by, self.right + by, self.bottom + by)

    def moved_into(self, other: "Rect") -> "Rect":
        """Shifted as little as possible. If it is too large, it keeps its top left in `other`."""
        left = max(min(self.left, other.right - self.width), other.left)
        top = max(min(self.top, other.bottom - self.height), other.top)
        return Rect.at(left, top, self.width, self.height)

    def overlaps(self, other: "Rect") -> bool:
        across = self.left < other.right and other.left < self.right
        return across and self.top < other.bottom and other.top < self.bottom

    def within(self, other: "Rect") -> "Rect | None":
        """The part that both cover."""
        left, top = max(self.left, other.left), max(self.top, other.top)
        right, bottom = min(self.right, other.right), min(self.bottom, other.bottom)
        return Rect(left, top, right, bottom) if left < right and top < bottom else None


def even(length: float) -> int:
    """Colour comes in blocks of two by two pixels; edges that follow them stay sharp."""
    return 2 * round(length / 2)


@dataclass(frozen=True, slots=True, eq=False)
class Sprite:
    """A picture ready to blend: each plane becomes `plane * keep / 255 + add`."""

    keep: tuple[np.ndarray, ...]
    add: tuple[np.ndarray, ...]

    @classmethod
    def of(cls, rgba: np.ndarray, matrix: int, size: tuple[int, int] | None = None) -> "Sprite":
        """From (height, width, 4) bytes, stretched to an even `size` or padded to one."""
        if size is None:
            rgba = np.pad(rgba, [(0, rgba.shape[0] % 2), (0, rgba.shape[1] % 2), (0, 0)])
            size = rgba.shape[1], rgba.shape[0]
        # Given colours multiplied by their opacity, this gives planes multiplied likewise.
        to_yuv = rgb_to_yuv(matrix) / [1, 1, 1, 255]
        y, u, v = cv2.split(cv2.transform(cv2.cvtColor(rgba, cv2.COLOR_RGBA2mRGBA), to_yuv))
        keep, half = 255 - rgba[..., 3], (size[0] // 2, size[1] // 2)
        colour_keep = cv2.resize(keep, half)
        return cls(
            (cv2.resize(keep, size), colour_keep, colour_keep),
            (cv2.resize(y, size), cv2.resize(u, half), cv2.resize(v, half)),
        )

    @classmethod
    def of_mask(cls, mask: np.ndarray, colour: Colour, matrix: int) -> "Sprite":
        return cls.of(np.dstack([np.full((*mask.shape, 3), colour, np.uint8), mask]), matrix)


class Canvas:
    """A copy of a frame to draw on, of an even `size`."""

    def __init__(self, frame: Frame, size: tuple[int, int]) -> None:
        width, height = size
        self.bounds, self.matrix = Rect(0, 0, width, height), frame.matrix
        planes = [frame.y, frame.u, frame.v]
        if frame.y.shape[1] - width > 1:
            sizes = [size, *[(width // 2, height // 2)] * 2]
            planes = [shrink(plane, *to) for plane, to in zip(planes, sizes, strict=True)]
        self._clean = planes
        self.planes = [view.copy() for view in _views(planes, self.bounds)]
        self._scale = np.array(
            [planes[0].shape[1] / frame.width, planes[0].shape[0] / frame.height]
        )

    def place(self, box: np.ndarray) -> Rect | None:
        """Where a box in displayed pixels lies, or None if it is unknown or out of view."""
        corners = (box.reshape(2, 2) * self._scale).ravel()
        if not np.isfinite(corners).all():
            return None
        rect = Rect(*map(even, corners.tolist()))
        return rect if rect.within(self.bounds) else None

    def fill(self, rect: Rect, colour: Colour, opacity: float = 1.0) -> None:
        for view, value in zip(self._views(rect), _yuv(colour, self.matrix), strict=False):
            if opacity == 1:
                view[:] = value
            elif view.size:
                cv2.convertScaleAbs(view, view, 1 - opacity, value * opacity)

    def outline(self, rect: Rect, thickness: int, colour: Colour, opacity: float = 1.0) -> None:
        """A border just inside `rect`."""
        left, top, right, bottom = rect
        inner = rect.grown(-thickness)
        self.fill(Rect(left, top, right, inner.top), colour, opacity)
        self.fill(Rect(left, inner.bottom, right, bottom), colour, opacity)
        self.fill(Rect(left, inner.top, inner.left, inner.bottom), colour, opacity)
        self.fill(Rect(inner.right, inner.top, right, inner.bottom), colour, opacity)

    def blend(self, sprite: Sprite, left: int, top: int) -> None:
        left, top = even(left), even(top)
        height, width = sprite.keep[0].shape
        if not (shown := Rect.at(left, top, width, height).within(self.bounds)):
            return
        part = Rect(shown.left - left, shown.top - top, shown.right - left, shown.bottom - top)
        layers = self._views(shown), _views(sprite.keep, part), _views(sprite.add, part)
        for view, keep, add in zip(*layers, strict=True):
            cv2.add(cv2.multiply(view, keep, scale=1 / 255), add, view)

    def write(self, text: str, size: int, colour: Colour, left: int, top: int) -> None:
        self.blend(_text(text, size, colour, self.matrix), left, top)

    def erase(self, rect: Rect) -> None:
        """Undo all drawing within `rect`."""
        if shown := rect.within(self.bounds):
            for view, clean in zip(self._views(shown), _views(self._clean, shown), strict=True):
                view[:] = clean

    @contextmanager
    def sparing(self, rects: Iterable[Rect]) -> Iterator[None]:
        """What is drawn in this block leaves `rects` as they are."""
        kept = [(view, view.copy()) for rect in rects for view in self._views(rect)]
        yield
        for view, before in kept:
            view[:] = before

    def _views(self, rect: Rect) -> list[np.ndarray]:
        shown = rect.within(self.bounds)
        return _views(self.planes, shown) if shown else []


def _views(planes: Sequence[np.ndarray], rect: Rect) -> list[np.ndarray]:
    left, top, right, bottom = rect
    half = np.s_[top // 2 : bottom // 2, left // 2 : right // 2]
    return [planes[0][top:bottom, left:right], planes[1][half], planes[2][half]]


@cache
def _yuv(colour: Colour, matrix: int) -> list[int]:
    return (rgb_to_yuv(matrix) @ [*colour, 1]).round().astype(int).tolist()


@lru_cache(maxsize=1024)
def _text(text: str, size: int, colour: Colour, matrix: int) -> Sprite:
    return Sprite.of_mask(letter(text, size), colour, matrix)
