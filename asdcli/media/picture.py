"""Turning whatever a decoder gives into upright 8-bit standard-range planes."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from av import VideoFrame
from av.video.reformatter import ColorRange, VideoReformatter

from asdcli.media.colour import BT601, HLG, PQ, unusual_to_bt709


@dataclass(frozen=True, slots=True)
class Orientation:
    """A display matrix as a transposition followed by flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        # `frame.rotation` cannot tell a mirrored picture from a turned one.
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def apply(self, plane: np.ndarray) -> np.ndarray:
        if self.transpose:
            plane = cv2.transpose(plane)
        if self.flip_x or self.flip_y:
            plane = cv2.flip(plane, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return plane


class Converter:
    """Gives Y, U and V at one upright size. Ordinary video passes through without a copy."""

    def __init__(self, width: int, height: int, orientation: Orientation) -> None:
        self._size = (height, width) if orientation.transpose else (width, height)
        self._orientation = orientation
        self._scaler = VideoReformatter()

    def planes(self, frame: VideoFrame) -> list[np.ndarray]:
        transfer, interlaced = int(frame.color_trc), frame.interlaced_frame
        full = frame.color_range == ColorRange.JPEG
        stored, recolour = (frame.width, frame.height), unusual_to_bt709(frame)
        # One field is dropped before any scaling: mixed, the two would blur movement and cuts.
        size = stored if interlaced else self._size
        if full or frame.format.name != "yuv420p" or stored != size:
            # The scaler is to leave the matrix as it is, but refuses those that it does not know.
            frame.colorspace = BT601
            frame = self._scaler.reformat(
                frame,
                *size,
                format="yuv420p",
                src_color_range=ColorRange.JPEG if full else ColorRange.MPEG,
                dst_color_range=ColorRange.MPEG,
            )
        planes: list[np.ndarray] = [
            np.ndarray((p.height, p.width), np.uint8, memoryview(p), strides=(p.line_size, 1))
            for p in frame.planes
        ]
        if interlaced:
            halves = [(self._size[0] + 1) // 2, (self._size[1] + 1) // 2]
            planes = [
                cv2.resize(plane[::2], target)
                for plane, target in zip(planes, (self._size, halves, halves), strict=True)
            ]
        if recolour is not None:
            planes = _recoloured(planes, recolour)
        if transfer in (PQ, HLG):
            luma, chroma = _tone_curves(transfer)
            planes = [cv2.LUT(p, t) for p, t in zip(planes, (luma, chroma, chroma), strict=True)]
        return [self._orientation.apply(plane) for plane in planes]


def _recoloured(planes: list[np.ndarray], change: np.ndarray) -> list[np.ndarray]:
    y, *chromas = planes
    lighter, u, v = cv2.split(cv2.transform(cv2.merge(chromas).astype(np.int16), change))
    y = cv2.add(y, cv2.resize(lighter, y.shape[::-1]), dtype=cv2.CV_8U)
    return [y, *(chroma.clip(0, 255).astype(np.uint8) for chroma in (u, v))]


@cache
def _tone_curves(transfer: int) -> tuple[np.ndarray, np.ndarray]:
    """Look-up tables that bring HDR close to standard range (curves from ITU-R BT.2100)."""
    signal = ((np.arange(256) - 16) / 219).clip(0, 1)
    if transfer == PQ:
        root = signal ** (1 / 78.84375)
        nits = 1e4 * ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (1 / 0.1593018)
    else:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = 1000 * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2
    light = nits / 203  # reference white
    light /= (1 + light**2) ** 0.5  # highlights roll off
    chroma = 128 + (np.arange(256) - 128) * (2.2 if transfer == PQ else 1.5)
    luma = 16 + 219 * light ** (1 / 2.4)
    return luma.round().astype(np.uint8), chroma.clip(16, 240).round().astype(np.uint8)
