"""From a file's packets to decoded pictures with increasing times."""

import heapq
import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoStream

from asdcli.core.records import VideoInfo
from asdcli.media.container import RESTART, is_untimed, open_media, picture_stream
from asdcli.media.survey import Survey, survey

_SKIPPED = 4096  # bytes between packets: more than a container's own headers take
_REORDERED = 16  # frames: the furthest that a codec may move one
_SAME_TIME = 2e-4  # seconds within which two frames cannot be told apart

Pictures = Generator[tuple[float, av.VideoFrame | None]]
"""Times and pictures, with None for the picture wherever data was lost."""


@contextmanager
def opened(path: Path, threads: int) -> Iterator[tuple[InputContainer, VideoStream]]:
    # Always in software: a GPU's decoder conceals damage without a word.
    with open_media(path) as container:
        stream = picture_stream(container, path)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = threads
        try:
            yield container, stream
        finally:
            # Idle the decoder's threads now; left to the collector, they can hang the process.
            stream.codec_context.flush_buffers()


def decode(
    container: InputContainer, stream: VideoStream, known: Survey
) -> Iterator[av.VideoFrame | None]:
    """Decoded frames, with None wherever data was lost."""
    frames = _decode(container, stream, known)
    return _sorted_times(frames) if known.decoding_order else frames


def _sorted_times(frames: Iterator[av.VideoFrame | None]) -> Iterator[av.VideoFrame | None]:
    """The decoder has put the pictures in order; this puts their stamps in order too."""
    waiting, stamps = deque[av.VideoFrame | None](), list[int]()

    def release(keep: int) -> Iterator[av.VideoFrame | None]:
        while len(waiting) > keep:
            if (frame := waiting.popleft()) and frame.pts is not None:
                frame.pts = heapq.heappop(stamps)
            yield frame

    for frame in frames:
        if frame and frame.pts is not None:
            if stamps and (max(stamps) - frame.pts) * (frame.time_base or 0) > RESTART:
                yield from release(0)
            heapq.heappush(stamps, frame.pts)
        waiting.append(frame)
        yield from release(_REORDERED)
    yield from release(0)


def _decode(
    container: InputContainer, stream: VideoStream, known: Survey
) -> Iterator[av.VideoFrame | None]:
    untimed = is_untimed(container)
    # Matroska's reader passes over damage in silence; only a jump in the file's bytes shows it.
    silent, read_to = "matroska" in container.format.name, 0
    try:
        for packet in known.mended(container.demux() if silent else container.demux(stream)):
            if silent and packet.pos:
                if read_to and packet.pos > read_to + _SKIPPED:
                    yield None
                read_to = max(read_to, packet.pos) + packet.size
            if packet.stream is not stream:
                continue
            try:
                for frame in stream.decode(packet):
                    if untimed:
                        frame.pts = frame.dts
                    yield frame
            except av.FFmpegError:
                yield None
            if known.is_damaged(packet):
                yield None
    except av.FFmpegError:
        yield None


def timed(info: VideoInfo, start: float, threads: int) -> Pictures:
    """Frames with increasing times, beginning at or before `start`."""
    # Some containers seek past the target, so step further back until one does not.
    for target in (start, start - 2, start - 20, 0.0):
        with opened(info.path, threads) as (container, stream):
            known = survey(info.path)
            if target > 0:
                try:
                    known.seek(container, info.clock.to_container(target))
                except av.FFmpegError:
                    continue
            last, shift = None, info.clock.from_container(0)
            for frame in decode(container, stream, known):
                if frame is None:
                    if last is not None:
                        yield last, None
                    continue
                if last is None and target > 0 and (frame.time or math.inf) + shift > start:
                    break
                following = 0.0 if last is None else last + 1 / info.fps
                time = following if frame.time is None else frame.time + shift
                if last is not None and time < last - RESTART:
                    shift, time = shift + following - time, following
                elif last is not None and time < last + _SAME_TIME:
                    time = last + 0.25 / info.fps  # a short step lets later frames keep their times
                last = time
                yield time, frame
            if last is not None or target <= 0:
                return
