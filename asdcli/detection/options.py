"""Detection's options, defaults and limits, shared by the command line and the Python API."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from asdcli.core.errors import UsageError
from asdcli.core.limits import MAX_OFFSET
from asdcli.models.catalog import FACE_DETECTORS, own_weights

SMALLEST_FACE = 10

BodyMethod = Literal["regressor", "yolo"]


@dataclass(frozen=True, slots=True)
class DetectorOptions:
    """What a detector loads, and how it treats every video."""

    model: str | None = None  # None: the model that `weights` holds, else MODEL
    weights: Path | None = None
    device: str = "auto"
    faces: str = "mtcnn"
    bodies: BodyMethod = "regressor"
    min_face: int | None = None  # width in pixels; None: 30 at 720p, in proportion elsewhere
    no_audio: bool = False
    ignore_sync: bool = False
    captions: bool = False
    caption_model: str | None = None  # a hub name or a folder; None: the paper's base model
    raw_scores: bool = False  # the network's own, with no regard to the other faces
    recognize_faces: bool = False

    def __post_init__(self) -> None:
        for name, choices in (("faces", FACE_DETECTORS), ("bodies", get_args(BodyMethod))):
            if getattr(self, name) not in choices:
                raise UsageError(f"--{name} must be one of: {', '.join(choices)}.")
        if self.min_face is not None and self.min_face < SMALLEST_FACE:
            raise UsageError(f"--min-face must be at least {SMALLEST_FACE} pixels.")
        if self.caption_model and not self.captions:
            raise UsageError("--caption-model needs --captions.")
        if own := own_weights(self.weights, self.model):
            object.__setattr__(self, "model", own)
            object.__setattr__(self, "weights", None)


@dataclass(frozen=True, slots=True)
class VideoOptions:
    """Which part of one video to score, and with which sound and boxes."""

    start: float = 0.0
    end: float | None = None
    boxes: Path | None = None
    body_boxes: Path | None = None
    audio: Path | None = None
    audio_stream: int | None = None  # counted from 0 among audio streams; None: chosen
    people: int | None = None  # how many different people there are, if known
    audio_offset: float | None = None  # seconds by which the sound is late; None: find out

    def __post_init__(self) -> None:
        if not 0 <= self.start < math.inf:
            raise UsageError("--start must be zero or more seconds.")
        if self.end is not None and not self.start < self.end < math.inf:
            raise UsageError("--end must be later than --start.")
        if self.audio_offset is not None and not abs(self.audio_offset) <= MAX_OFFSET:
            raise UsageError(f"--audio-offset must be within {MAX_OFFSET} seconds of zero.")
        if self.people is not None and self.people < 1:
            raise UsageError("--people must be at least 1.")
        if self.body_boxes and not self.boxes:
            raise UsageError("--body-boxes needs --boxes with the same times and entity ids.")
