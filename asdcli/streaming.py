"""One pass over a video: decoding, tracking and cropping run side by side."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial

from asdcli.background import ahead
from asdcli.cores import cores
from asdcli.features.clips import Clip, Crops, crop, with_sound
from asdcli.media.video import read_frames
from asdcli.meter import Meter
from asdcli.models.specs import Spec
from asdcli.records import SoundSource, Span, Track, VideoInfo
from asdcli.tracking.blocks import Block, Scene, blocks
from asdcli.tracking.given import replay, span_of

_LONGEST_SIDE = 1920  # larger frames add memory but no detail that a model sees
_MOST_DECODING_THREADS = 8
_LIGHT = 1280 * 720 * 31  # pixels a second that take less to decode than to track and score

People = Callable[[Iterable[Block]], Generator[Scene]]
"""Says who is in each block."""


@dataclass(frozen=True, slots=True)
class Reading:
    """What one pass reads."""

    info: VideoInfo
    sound: SoundSource | None
    start: float = 0.0
    end: float | None = None
    delay: float = 0.0  # seconds by which the sound is late
    missing: list[Span] = field(default_factory=list)  # filled in with what cannot be decoded


@contextmanager
def stream_crops(
    reading: Reading,
    spec: Spec,
    people: People,
    meter: Meter,
    tracking_thread: ThreadPoolExecutor | None = None,
    gpu: int | None = None,
) -> Iterator[Iterator[Crops]]:
    """Pictures for the model, scene by scene. Every stage has stopped when the block is left.

    `gpu` is the number of a CUDA device whose decoder may be used.
    """
    frames = read_frames(
        reading.info,
        reading.start,
        reading.end,
        longest_side=_LONGEST_SIDE,
        threads=_decoding_threads(reading.info),
        gpu=gpu,
        missing=reading.missing,
    )
    # Blocks and scenes hold whole frames, so few may wait. Crops are small.
    decoded = ahead(blocks(frames, spec.rate, reading.start), 2)
    tracked = meter.producing("tracking", people(decoded))
    if cores() > 2 or tracking_thread:  # else cropping shares its thread
        tracked = ahead(tracked, 1, tracking_thread)
    cropped = ahead(meter.producing("cropping", crop(tracked, spec)), 8)
    with closing(frames), closing(decoded), closing(tracked), closing(cropped):
        yield cropped


def _decoding_threads(info: VideoInfo) -> int:
    """Where decoding is the lesser work, a thread on every core only gets in tracking's way."""
    spared = info.width * info.height * info.fps <= _LIGHT
    return min(max(cores() - spared, 1), _MOST_DECODING_THREADS)


@contextmanager
def stream(reading: Reading, spec: Spec, people: People) -> Iterator[Iterator[list[Clip]]]:
    """Model inputs, scene by scene."""
    with (
        stream_crops(reading, spec, people, Meter()) as crops,
        closing(with_sound(crops, spec, reading.sound, reading.delay)) as clips,
    ):
        yield clips


@contextmanager
def stream_tracks(
    info: VideoInfo, sound: SoundSource | None, spec: Spec, tracks: list[Track], delay: float = 0.0
) -> Iterator[Iterator[list[Clip]]]:
    """Model inputs for known tracks, none of which has a gap."""
    reading = Reading(info, sound, *span_of(tracks), delay)
    with stream(reading, spec, partial(replay, tracks=tracks)) as inputs:
        yield inputs
