"""The report's thumbnails, heatmap strips and preview, all from one pass over the video."""

import base64
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Track, VideoInfo
from asdcli.media.encoder import VideoWriter
from asdcli.media.frame import Frame
from asdcli.outputs.overlay.figures import Figures
from asdcli.outputs.overlay.heat import Sample, coloured
from asdcli.outputs.overlay.painter import Painter
from asdcli.outputs.report.findings import Findings, strip_times
from asdcli.people import Person

_PREVIEW_AREA = 640 * 360
_THUMBNAIL, _TILE = 96, 128  # pixels

Regions = Callable[[Track, np.ndarray], dict[str, np.ndarray]]


class Face(NamedTuple):
    track: str
    time: float
    box: np.ndarray


class Tile(NamedTuple):
    time: float
    images: dict[str, str]  # a data URL for each stream


@dataclass(slots=True)
class Pictures:
    """By track id."""

    thumbnails: dict[str, str] = field(default_factory=dict)
    strips: dict[str, list[Tile]] = field(default_factory=lambda: defaultdict(list))


def middle_faces(tracks: Iterable[Track]) -> deque[Face]:
    """Each track's middle row, in time order."""
    rows = ((track, len(track.times) // 2) for track in tracks)
    faces = (Face(track.id, float(track.times[row]), track.faces[row]) for track, row in rows)
    return deque(sorted(faces, key=lambda face: face.time))


class Photographer:
    """Show it the run's frames in order. `regions` gives the boxes that a track's maps cover."""

    def __init__(
        self, people: Sequence[Person], fps: float, preview: VideoWriter, regions: Regions | None
    ) -> None:
        self.frames, self._fps, self._preview, self._regions = 0, fps, preview, regions
        self._painter, self._pictures = Painter(preview.size, Figures(people, fps)), Pictures()
        self._faces = middle_faces(track for person in people for track in person.tracks)
        wanted = ((time, track) for track, times in strip_times(people) for time in times)
        self._wanted = deque(sorted(wanted, key=lambda pair: pair[0]))
        self._crops: dict[str, list[dict[str, np.ndarray]]] = defaultdict(list)

    def take(self, frame: Frame) -> None:
        self.frames += 1
        self._preview.write(frame.time, *self._painter.paint(frame))
        while self._faces and self._faces[0].time <= frame.time + 0.5 / self._fps:
            face = self._faces.popleft()
            image = frame.rgb(geometry.squares(face.box, 1.25), _THUMBNAIL, _THUMBNAIL)
            self._pictures.thumbnails[face.track] = _data_url(image)
        while self._regions and self._wanted and self._wanted[0][0] <= frame.time:
            track = self._wanted.popleft()[1]
            boxes = self._regions(track, np.array([frame.time]))
            crops = {name: frame.rgb(box[0], _TILE, _TILE) for name, box in boxes.items()}
            self._crops[track.id].append(crops)

    def pictures(self, findings: Mapping[str, Findings]) -> Pictures:
        """The crops were taken before the model had spoken, and get their heat now."""
        for id, crops in self._crops.items():
            self._pictures.strips[id] = list(map(_tile, crops, findings[id].strip))
        return self._pictures


def preview_size(info: VideoInfo) -> tuple[int, int]:
    scale = min((_PREVIEW_AREA / (info.width * info.height)) ** 0.5, 1)
    return int(info.width * scale), int(info.height * scale)


def _tile(crops: Mapping[str, np.ndarray], sample: Sample) -> Tile:
    """Each crop as the model takes it, stretched to a square, under its heatmap."""
    images: dict[str, str] = {}
    for stream in (name for name in ("evidence", "face", "body") if name in sample.maps):
        crop = crops[stream].astype(np.float32)
        crop *= 0.55 if stream == "evidence" else 1  # dimmed, so that no evidence looks dark
        heat = coloured(sample, stream, _TILE)
        crop += (heat[..., :3] - crop) * heat[..., 3:] / 255
        images[stream] = _data_url(crop.astype(np.uint8))
    return Tile(sample.time, images)


def _data_url(rgb: np.ndarray) -> str:
    _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
