"""One pass over a video: decoding, tracking and cropping run side by side."""

from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

from asdcli.background import ahead
from asdcli.cores import cores
from asdcli.features.clips import Clip, Crops, crop
from asdcli.features.sound import SoundFrames
from asdcli.media.source import FileSource, Source
from asdcli.meter import Meter
from asdcli.models.specs import Spec
from asdcli.offsets import IN_STEP, Offsets
from asdcli.records import SoundSource, Track, VideoInfo
from asdcli.tracking.blocks import Block, Scene, blocks
from asdcli.tracking.given import replay, span_of

People = Callable[[Iterable[Block]], Generator[Scene]]
"""Says who is in each block."""


@contextmanager
def stream_crops(
    source: Source,
    spec: Spec,
    people: People,
    meter: Meter,
    tracking_thread: ThreadPoolExecutor | None = None,
) -> Iterator[Iterator[Crops]]:
    """Pictures for the model, scene by scene. Every stage has stopped when the block is left."""
    frames = source.frames()
    # Blocks and scenes hold whole frames, so few may wait. Crops are small.
    decoded = ahead(blocks(frames, spec.rate, source.start), 2)
    tracked = meter.producing("tracking", people(decoded))
    if cores() > 2 or tracking_thread:  # else cropping shares its thread
        tracked = ahead(tracked, 1, tracking_thread)
    cropped = ahead(meter.producing("cropping", crop(tracked, spec)), 8)
    with closing(frames), closing(decoded), closing(tracked), closing(cropped):
        yield cropped


@contextmanager
def stream(
    source: Source, spec: Spec, people: People, offsets: Offsets = IN_STEP
) -> Iterator[Iterator[list[Clip]]]:
    """Model inputs with their sound, scene by scene."""

    def with_sound(scenes: Iterable[Crops], sound: SoundFrames) -> Iterator[list[Clip]]:
        for ticks, clips, _ in scenes:
            sound.forget(ticks.start)
            yield [sound.add_to(clip) for clip in clips]

    with (
        stream_crops(source, spec, people, Meter()) as scenes,
        source.sound(offsets.extremes()[0]) as sound,
    ):
        yield with_sound(scenes, SoundFrames(sound, spec.rate, offsets))


@contextmanager
def stream_tracks(
    info: VideoInfo,
    sound: SoundSource | None,
    spec: Spec,
    tracks: list[Track],
    offsets: Offsets = IN_STEP,
) -> Iterator[Iterator[list[Clip]]]:
    """Model inputs for known tracks, none of which has a gap."""
    source = FileSource(info, sound, *span_of(tracks))
    with stream(source, spec, partial(replay, tracks=tracks), offsets) as inputs:
        yield inputs
