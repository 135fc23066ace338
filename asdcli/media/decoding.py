"""From a file's packets to decoded pictures with increasing times."""

import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer
from av.video import VideoStream

from asdcli.media.container import RESTART, is_untimed, open_media, picture_stream
from asdcli.records import VideoInfo

_SKIPPED = 4096  # bytes between packets: more than a container's own headers take

Pictures = Generator[tuple[float, av.VideoFrame | None]]
"""Times and pictures, with None for the picture wherever data was lost."""


@contextmanager
def opened(
    path: Path, threads: int, hardware: HWAccel | None = None
) -> Iterator[tuple[InputContainer, VideoStream]]:
    with open_media(path, hardware) as container:
        stream = picture_stream(container, path)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = threads
        try:
            yield container, stream
        finally:
            # Idle the decoder's threads now; left to the collector, they can hang the process.
            stream.codec_context.flush_buffers()


def decode(container: InputContainer, stream: VideoStream) -> Iterator[av.VideoFrame | None]:
    """Decoded frames, with None wherever data was lost."""
    untimed = is_untimed(container)
    # Matroska's reader passes over damage in silence; only a jump in the file's bytes shows it.
    silent, read_to = "matroska" in container.format.name, 0
    try:
        for packet in container.demux() if silent else container.demux(stream):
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
            if packet.is_corrupt:
                yield None
    except av.FFmpegError:
        yield None


def timed(info: VideoInfo, start: float, threads: int, hardware: HWAccel | None = None) -> Pictures:
    """Frames with increasing times, beginning at or before `start`."""
    # Some containers seek past the target, so step further back until one does not.
    for target in (start, start - 2, start - 20, 0.0):
        with opened(info.path, threads, hardware) as (container, stream):
            if target > 0:
                try:
                    container.seek(int((target + info.origin) * av.time_base))
                except av.FFmpegError:
                    continue
            last, shift = None, -info.origin
            for frame in decode(container, stream):
                if frame is None:
                    if last is not None:
                        yield last, None
                    continue
                if last is None and target > 0 and (frame.time or math.inf) + shift > start:
                    break
                following = 0.0 if last is None else last + 1 / info.fps
                time = following if frame.time is None else frame.time + shift
                if last is not None and time <= last:
                    if time < last - RESTART:
                        shift += following - time
                    time = following
                last = time
                yield time, frame
            if last is not None or target <= 0:
                return
