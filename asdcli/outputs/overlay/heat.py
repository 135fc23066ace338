"""From a model's small raw maps to colour that is steady from frame to frame."""

import math
from collections import defaultdict, deque
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import cv2
import numpy as np

from asdcli.models.catalog import MODELS
from asdcli.outputs.overlay.canvas import Canvas, Sprite

if TYPE_CHECKING:
    from asdcli.detection.inspector import Explanation

STREAMS = ("audio", "face", "body")
HEATMAPS = {name: f"{name}_heatmap" for name in ("body", "face", "evidence")}  # in drawing order

_BLUR = 0.12  # seconds over which maps and gates are averaged
_HELD = 0.08  # seconds for which one picture of a map is shown
_MEMORY = 1.5  # seconds over which the scale forgets a strong map
_DETAIL = 64  # pixels across a bicubic enlargement, which is smooth enough to stretch further
_NEAR = 0.3  # seconds within which a sample can stand for a frame
_LAG = 60  # seconds by which one track's pieces may trail another's


def _colours() -> np.ndarray:
    """Viridis, which is unlike skin and needs no colour vision, fading out where it is cold."""
    levels = np.arange(256, dtype=np.uint8)
    rgb = cv2.applyColorMap(levels, cv2.COLORMAP_VIRIDIS).reshape(256, 3)[:, ::-1]
    opacity = 255 * np.interp(levels / 255, (0.15, 0.55, 1), (0, 0.5, 0.68))
    return np.column_stack([rgb, opacity]).astype(np.uint8)


_COLOURS = _colours()


@dataclass(frozen=True, slots=True, eq=False)
class Sample:
    """What the model saw in one track at one time."""

    track: str
    time: float
    maps: dict[str, np.ndarray]  # by stream; small, from 0 to 1
    regions: dict[str, np.ndarray]
    importance: np.ndarray | None


def models_offering(value: str) -> str:
    names = [name for name, entry in MODELS.items() if value in entry.spec.explains]
    return " or ".join(f"--model {name}" for name in names)


def enlarge(heatmap: np.ndarray, side: int) -> np.ndarray:
    """Bicubic, with corners not aligned, as in the paper."""
    return cv2.resize(heatmap.astype(np.float32), (side, side), interpolation=cv2.INTER_CUBIC)


def coloured(sample: Sample, stream: str, side: int = _DETAIL) -> np.ndarray:
    """(side, side, 4) colour and opacity. Of face and body, the one with lower gates is fainter."""
    colours = _COLOURS.copy()
    if sample.importance is not None and stream in STREAMS:
        gates = dict(zip(STREAMS, sample.importance.tolist(), strict=True))
        colours[:, 3] = _COLOURS[:, 3] * (gates[stream] / max(gates["face"], gates["body"], 1e-9))
    levels = 255 * enlarge(sample.maps[stream], side).clip(0, 1)
    return colours.take(levels.astype(np.uint8), axis=0)


class Heat:
    """Draws one frame after another. Maps change slowly, so each picture serves a few frames."""

    def __init__(self) -> None:
        self._sprites: dict[tuple[str, str, int], Sprite] = {}

    def draw(self, canvas: Canvas, samples: list[Sample]) -> None:
        """Evidence, where a sample has it, takes the place of the SE maps."""
        earlier, self._sprites = self._sprites, {}
        for stream in HEATMAPS:
            for sample in (s for s in samples if stream == "evidence" or "evidence" not in s.maps):
                if stream in sample.maps and (rect := canvas.place(sample.regions[stream])):
                    if stream == "face":
                        canvas.erase(rect)  # colour on a face is never the body's
                    if rect.width and rect.height:
                        key = sample.track, stream, math.floor(sample.time / _HELD + 0.01)
                        self._sprites[key] = earlier.get(key) or Sprite.of(
                            coloured(sample, stream), canvas.matrix, (rect.width, rect.height)
                        )
                        canvas.blend(self._sprites[key], rect.left, rect.top)


def steady(pieces: Iterable["Explanation"]) -> Generator[list[Sample]]:
    """Each piece's samples, averaged over a moment and scaled between its own and recent peaks.

    By its own peak alone, noise in a flat map would flicker like a finding. By the track's alone,
    one sharp movement would blank the maps that follow.
    """
    tracks: dict[str, _Steadier] = defaultdict(_Steadier)
    for piece in pieces:
        yield [tracks[piece.track_id].next(piece, row) for row in range(len(piece.times))]


class _Steadier:
    def __init__(self) -> None:
        self._time = -math.inf
        self._means: dict[str, np.ndarray] = {}
        self._peaks: dict[str, float] = defaultdict(float)

    def next(self, piece: "Explanation", row: int) -> Sample:
        time = float(piece.times[row])
        step, self._time = abs(time - self._time), time
        for name in piece.values.keys() & {*HEATMAPS.values(), "importance", "score"}:
            value = np.nan_to_num(piece.values[name][row].astype(np.float32), posinf=0, neginf=0)
            past = self._means.get(name, value)
            self._means[name] = value + math.exp(-step / _BLUR) * (past - value)
        maps = {}
        for stream, name in HEATMAPS.items():
            if name in self._means:
                above = self._means[name] - self._means[name].min()
                own = max(float(above.max()), 1e-9)
                self._peaks[name] = max(own, self._peaks[name] * math.exp(-step / _MEMORY))
                maps[stream] = above / math.sqrt(own * self._peaks[name])
        if "evidence" in maps:  # so that a listener's is dark
            maps["evidence"] *= self._means["score"]
        regions = {stream: piece.regions[stream][row] for stream in maps}
        return Sample(piece.track_id, time, maps, regions, self._means.get("importance"))


class Feed:
    """Samples by track and time, from a stream in rough time order. Ask for times in order."""

    def __init__(self, pieces: Iterator[list[Sample]]) -> None:
        self._pieces = pieces
        self._held: dict[str, deque[Sample]] = {}
        self._reached = -math.inf

    def at(self, track: str, time: float) -> Sample | None:
        # The limit keeps a track that has no more samples from pulling in the whole video's.
        while not self._covers(track, time) and self._reached < time + _LAG:
            if (piece := next(self._pieces, None)) is None:
                break
            if piece:
                self._held = {id: s for id, s in self._held.items() if s[-1].time > time - _NEAR}
                self._held.setdefault(piece[0].track, deque()).extend(piece)
                self._reached = piece[0].time
        if not (held := self._held.get(track)):
            return None
        while len(held) > 1 and held[0].time + held[1].time <= 2 * time:
            held.popleft()
        return held[0] if abs(held[0].time - time) <= _NEAR else None

    def _covers(self, track: str, time: float) -> bool:
        # A track's last sample may lie a little before its last frame.
        return track in self._held and self._held[track][-1].time > time - 0.06
