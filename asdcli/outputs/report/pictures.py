"""The report's thumbnails, heatmap strips and preview, all from one pass over the video."""

import base64
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from asdcli.core import geometry
from asdcli.core.records import Progress, Track, VideoInfo
from asdcli.media.encoder import VideoWriter
from asdcli.media.frame import Frame
from asdcli.outputs.overlay.figures import Figures
from asdcli.outputs.overlay.heat import Sample, coloured
from asdcli.outputs.overlay.painter import Painter
from asdcli.outputs.overlay.rendering import run_frames
from asdcli.people import Person
from asdcli.runs.run import Run

_PREVIEW_AREA = 640 * 360
_THUMBNAIL, _TILE = 96, 128  # pixels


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


def take_pictures(
    run: Run,
    info: VideoInfo,
    people: Sequence[Person],
    samples: Iterable[Sample],
    preview: Path,
    progress: Progress | None,
) -> Pictures:
    """Also writes `preview`: small, with names, and playable in a browser whatever the source."""
    scale = min((_PREVIEW_AREA / (info.width * info.height)) ** 0.5, 1)
    size = int(info.width * scale) // 2 * 2, int(info.height * scale) // 2 * 2
    painter, pictures = Painter(size, Figures(people, info.fps)), Pictures()
    faces = middle_faces(track for person in people for track in person.tracks)
    heats = deque(sorted(samples, key=lambda sample: sample.time))
    with (
        closing(run_frames(run, info, progress)) as frames,
        VideoWriter(preview, info, size, run.sound(), run.manifest.span[0]) as writer,
    ):
        for frame in frames:
            writer.write(frame.time, *painter.paint(frame))
            reached = frame.time + 0.5 / info.fps
            while faces and faces[0].time <= reached:
                face = faces.popleft()
                image = frame.rgb(geometry.squares(face.box, 1.25), _THUMBNAIL, _THUMBNAIL)
                pictures.thumbnails[face.track] = _data_url(image)
            while heats and heats[0].time <= reached:
                sample = heats.popleft()
                pictures.strips[sample.track].append(_tile(frame, sample))
    return pictures


def _tile(frame: Frame, sample: Sample) -> Tile:
    """Each crop as the model takes it, stretched to a square, under its heatmap."""
    images = {}
    for stream in (name for name in ("evidence", "face", "body") if name in sample.maps):
        crop = frame.rgb(sample.regions[stream], _TILE, _TILE).astype(np.float32)
        crop *= 0.55 if stream == "evidence" else 1  # dimmed, so that no evidence looks dark
        heat = coloured(sample, stream, _TILE)
        crop += (heat[..., :3] - crop) * heat[..., 3:] / 255
        images[stream] = _data_url(crop.astype(np.uint8))
    return Tile(sample.time, images)


def _data_url(rgb: np.ndarray) -> str:
    _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, 82])
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg.tobytes()).decode()}"
