"""Training pictures for the appearance network, gathered from videos without labels."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import numpy as np

from asdcli.core.geometry import iou
from asdcli.detection.tracking.shots import mark_cuts
from asdcli.formats.recordings import recording_of
from asdcli.media.video import probe, read_frames
from asdcli.models.appearance import HEIGHT, WIDTH, portrait_box
from asdcli.models.faces.finder import FaceFinder

MARGIN = 1.5  # of the network's view, so that training can shift and turn it

DRAMA = "tv-drama"

_SAMPLES = 12  # frames examined in each video


def person_of(video: Path) -> str:
    """In two of the sources, the same people recur in every clip."""
    return video.parent.name if video.parent.name in ("grid", DRAMA) else recording_of(video.stem)


def split_of(video: Path) -> Literal["train", "tune", "test"]:
    """By person; but the drama's clips are divided singly, and none is used for testing."""
    if video.parent.name == DRAMA:
        return "train" if hashlib.sha256(video.stem.encode()).digest()[0] % 3 else "tune"
    share = hashlib.sha256(person_of(video).encode()).digest()[0] % 8
    return "train" if share > 1 else "test" if share else "tune"


def portraits(video: Path, finder: FaceFinder) -> Iterator[np.ndarray]:
    """(N, H, W, 3) pictures of each face that stays in view for a while."""
    info = probe(video)
    size = round(WIDTH * MARGIN), round(HEIGHT * MARGIN)
    step, due = max(info.duration / _SAMPLES, 0.3), 0.0
    tracks: list[list[np.ndarray]] = []
    current: list[tuple[np.ndarray, list[np.ndarray]]] = []
    for frame, cut in mark_cuts(read_frames(info, threads=1)):
        current = [] if cut else current
        if frame.time < due:
            continue
        due, before, current = frame.time + step, current, []
        faces = finder.scan(frame, info.height / 10)
        for box in faces.boxes[faces.scores > 0.95]:
            pictures = next((own for last, own in before if iou(last, box) > 0.25), None)
            if pictures is None:
                tracks.append(pictures := [])
            pictures.append(frame.rgb(portrait_box(box, MARGIN), *size))
            current.append((box, pictures))
    yield from (np.stack(pictures) for pictures in tracks if len(pictures) >= 2)
