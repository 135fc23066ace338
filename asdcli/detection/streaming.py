"""One pass over a video: decoding, tracking and cropping run side by side."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from asdcli.core.clock import IN_STEP, Offsets
from asdcli.core.records import SoundSource, Track, VideoInfo
from asdcli.detection.crops import Crops, TrackInputs, crop
from asdcli.detection.pace import WHOLE, Pace
from asdcli.detection.sound import SoundFrames
from asdcli.detection.tracking.blocks import Block, Scene, blocks
from asdcli.detection.tracking.given import replay, span_of
from asdcli.media.source import FileSource, Source
from asdcli.models.speaker.specs import Spec
from asdcli.runtime.threads import ahead, cores
from asdcli.runtime.timing import StageTimer

People = Callable[[Iterable[Block]], Generator[Scene]]
"""Says who is in each block."""


@contextmanager
def stream_crops(
    source: Source,
    spec: Spec,
    people: People,
    timer: StageTimer,
    tracking_thread: ThreadPoolExecutor | None = None,
    pace: Pace = WHOLE,
) -> Iterator[Iterator[Crops]]:
    """Pictures for the model, scene by scene. Every stage has stopped when the block is left."""
    frames = source.frames()
    # Blocks and scenes hold whole frames, so few may wait. Crops are small, but in a live
    # source whatever waits is late.
    decoded = ahead(blocks(frames, spec.rate, source.start, pace), 1 if pace.is_live else 2)
    tracked = timer.producing("tracking", people(decoded))
    if cores() > 2 or tracking_thread:  # else cropping shares its thread
        tracked = ahead(tracked, 1, tracking_thread)
    cropped = ahead(timer.producing("cropping", crop(tracked, spec)), 1 if pace.is_live else 12)
    with closing(frames), closing(decoded), closing(tracked), closing(cropped):
        yield cropped


@contextmanager
def stream(
    source: Source, spec: Spec, people: People, offsets: Offsets = IN_STEP
) -> Iterator[Iterator[list[TrackInputs]]]:
    """Model inputs with their sound, scene by scene."""

    def with_sound(scenes: Iterable[Crops], sound: SoundFrames) -> Iterator[list[TrackInputs]]:
        for ticks, inputs, _ in scenes:
            sound.forget(ticks.start)
            yield [sound.add_to(own) for own in inputs]

    with (
        stream_crops(source, spec, people, StageTimer()) as scenes,
        source.sound(offsets.extremes()[0]) as sound,
    ):
        yield with_sound(scenes, SoundFrames(sound, spec.rate, offsets))


@contextmanager
def stream_tracks(
    info: VideoInfo,
    sound: SoundSource | None,
    spec: Spec,
    tracks: list[Track],
    source: Source | None = None,
) -> Iterator[Iterator[list[TrackInputs]]]:
    """Model inputs for known tracks without gaps. By default, only their time is read."""
    offsets = sound.clock.sound if sound else IN_STEP
    source = source or FileSource(info, sound, *span_of(tracks))
    with stream(source, spec, partial(replay, tracks=tracks), offsets) as inputs:
        yield inputs
