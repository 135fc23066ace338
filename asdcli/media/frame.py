"""One picture, kept as the decoder's planes so that only the pixels needed are converted."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from asdcli.media.colour import BT601, yuv_to_rgb

_OUTSIDE = 110  # the grey that the published models saw beyond the frame's edge
_MOST_ROWS = 8192  # sampled at once; OpenCV's remap takes fewer than 32,767
_FULL_RANGE = ((np.arange(256) - 16) * 255 / 219).clip(0, 255).round().astype(np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """Upright 8-bit limited-range YUV 4:2:0. The planes may be the decoder's: never write to them.

    Boxes are in displayed pixels, whatever size the planes are.
    """

    time: float
    y: np.ndarray
    u: np.ndarray
    v: np.ndarray
    width: int
    height: int
    matrix: int = BT601

    def grey(self, box: np.ndarray, size: int, smooth: bool = True) -> np.ndarray:
        """A box stretched to a full-range square. Without `smooth`, plain bilinear sampling."""
        return cv2.LUT(self._sample(self.y, box, size, size, smooth, _OUTSIDE), _FULL_RANGE)

    def rgb(self, box: np.ndarray, width: int, height: int) -> np.ndarray:
        """A box stretched to (height, width, 3)."""
        planes = [self._sample(self.y, box, width, height, True, _OUTSIDE)]
        planes += [self._sample(p, box, width, height, False, 128) for p in (self.u, self.v)]
        return cv2.transform(cv2.merge(planes), yuv_to_rgb(self.matrix))

    def tiles(self, boxes: np.ndarray, size: int) -> np.ndarray:
        """Many boxes as (N, size, size, 3), at a third of the cost of `rgb` on each."""
        scale = np.array([self.y.shape[1] / self.width, self.y.shape[0] / self.height] * 2)
        boxes, step = (boxes * scale).astype(np.float32), _MOST_ROWS // (2 * size)
        strips = []
        for some in (boxes[first : first + step] for first in range(0, len(boxes), step)):
            fine, coarse = _grid(some, 2 * size), _grid(some / 2, size)
            luma = cv2.remap(self.y, *fine, cv2.INTER_LINEAR, borderValue=(_OUTSIDE,))
            planes = [shrink(luma, size, len(some) * size)]
            for plane in (self.u, self.v):
                planes.append(cv2.remap(plane, *coarse, cv2.INTER_LINEAR, borderValue=(128,)))
            strips.append(cv2.transform(cv2.merge(planes), yuv_to_rgb(self.matrix)))
        return np.concatenate(strips).reshape(-1, size, size, 3)

    def whole_rgb(self, width: int, height: int) -> np.ndarray:
        """The whole picture as (height, width, 3)."""
        planes = [shrink(plane, width, height) for plane in (self.y, self.u, self.v)]
        return cv2.transform(cv2.merge(planes), yuv_to_rgb(self.matrix))

    def _sample(
        self, plane: np.ndarray, box: np.ndarray, width: int, height: int, smooth: bool, fill: int
    ) -> np.ndarray:
        scale = plane.shape[1] / self.width, plane.shape[0] / self.height
        # Sampling at twice the size and averaging removes most aliasing at a fixed cost.
        over = 2 if smooth and (box[2] - box[0]) * scale[0] > 1.4 * width else 1
        return resample(plane, box.tolist(), scale, (width, height), over, fill)


def resample(
    plane: np.ndarray,
    box: Sequence[float],
    scale: tuple[float, float],
    size: tuple[int, int],
    over: int,
    fill: int | None,
) -> np.ndarray:
    """A box of a plane at a new size, as the mean of `over` by `over` samples for each pixel.

    `scale` turns the box into the plane's pixels. Beyond the plane lies `fill`, or else its edge.
    """
    (x1, y1, x2, y2), (across, down), (width, height) = box, scale, size
    dx, dy = (x2 - x1) * across / (width * over), (y2 - y1) * down / (height * over)
    large = cv2.warpAffine(
        plane,
        np.array([[dx, 0, x1 * across + (dx - 1) / 2], [0, dy, y1 * down + (dy - 1) / 2]]),
        (width * over, height * over),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if fill is None else cv2.BORDER_CONSTANT,
        borderValue=(fill or 0,),
    )
    return large if over == 1 else shrink(large, width, height)


def _grid(boxes: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Where to sample, across and down, for squares of `size` stacked one above another."""
    steps = np.arange(0.5, size, dtype=np.float32) / size
    places = boxes[:, :2, None] - 0.5 + (boxes[:, 2:] - boxes[:, :2])[..., None] * steps
    return places[:, 0].repeat(size, 0), places[:, 1].repeat(size).reshape(-1, size)


def shrink(image: np.ndarray, width: int, height: int) -> np.ndarray:
    """Resize without aliasing. Halving is OpenCV's fast case; its general area filter is slow."""
    while image.shape[1] >= 2 * width and image.shape[0] >= 2 * height:
        rows, columns = image.shape[0] // 2, image.shape[1] // 2
        image = image[: 2 * rows, : 2 * columns]
        image = cv2.resize(image, (columns, rows), interpolation=cv2.INTER_AREA)
    return image if image.shape[:2] == (height, width) else cv2.resize(image, (width, height))
