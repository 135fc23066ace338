"""What the pipeline reports as a video passes. Times are seconds on the video's clock."""

from dataclasses import dataclass

import numpy as np

from asdcli.core.records import Track
from asdcli.core.spans import Span
from asdcli.people.appearance import Appearance


@dataclass(frozen=True, slots=True)
class Shot:
    """A shot begins."""

    time: float


@dataclass(frozen=True, slots=True, eq=False)
class Boxes:
    """The times of some consecutive frames, and where everyone is in them."""

    times: np.ndarray
    tracks: list[Track]


@dataclass(frozen=True, slots=True)
class Pose:
    track_id: str
    time: float
    yaw: float  # degrees from facing the camera


@dataclass(frozen=True, slots=True, eq=False)
class Scores:
    """A network's outputs for consecutive frames of one track, at the model's own rate.

    Where offsets are followed, "offset" holds the frames by which this track's sound is late.
    """

    track_id: str
    first: int  # the first frame's number
    values: dict[str, np.ndarray]
    # In a live source: the whole of the latest window, which is replaced by the next. It reaches
    # past the frames that are decided, and is a better guide to those before them.
    provisional: bool = False


@dataclass(frozen=True, slots=True)
class Voice:
    """Someone is heard. The span is as the sound plays, with no offset taken out."""

    span: Span


@dataclass(frozen=True, slots=True, eq=False)
class VoiceSamples:
    """What the voice is like around some times of the sound. It is never stored."""

    times: np.ndarray
    vectors: np.ndarray


@dataclass(frozen=True, slots=True)
class Picture:
    """A track whose face never changed, like a photograph's."""

    entity: str


@dataclass(frozen=True, slots=True)
class Missing:
    """Picture that could not be decoded."""

    span: Span


@dataclass(frozen=True, slots=True)
class Reached:
    """In a live source: every frame before this time has its scores."""

    time: float


type Event = (
    Reached | Shot | Boxes | Pose | Appearance | Scores | Voice | VoiceSamples | Picture | Missing
)
