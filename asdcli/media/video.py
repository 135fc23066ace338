"""Reading a video's frames on their true times."""

import math
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import av
from av.container import InputContainer
from av.video import VideoStream

from asdcli.errors import InputError
from asdcli.media.container import is_untimed
from asdcli.media.decoding import decode, opened, timed
from asdcli.media.frame import Frame
from asdcli.media.hardware import is_worthwhile, on_gpu
from asdcli.media.picture import Converter, Orientation
from asdcli.options import MAX_HOURS, MAX_PIXELS
from asdcli.records import Span, VideoInfo

_SLACK = 1e-4  # seconds; a frame exactly at --start belongs to the span despite rounding
_SHORTFALL = 0.5  # seconds by which a whole file may end before its declared duration


def probe(path: Path) -> VideoInfo:
    """Describe a video, or raise `InputError` if it cannot be used."""
    with opened(path, threads=1) as (container, stream):
        codec = stream.codec_context
        if codec.width * codec.height > MAX_PIXELS:
            raise InputError(
                f"{path} is {codec.width} x {codec.height}, beyond the 8K limit. Scale it down."
            )
        first = next((frame for frame in decode(container, stream) if frame), None)
        if first is None:
            raise InputError(f"{path} has no frame that can be decoded. Check that it plays.")
        width, height = first.width, first.height
        width = round(width * (stream.sample_aspect_ratio or 1))
        if Orientation.of(first).transpose:
            width, height = height, width
        origin = first.time or 0.0
        duration = max(_declared_end(container, stream) - origin, 0.0)
        if duration > MAX_HOURS * 3600:
            raise InputError(f"{path} is longer than the limit of {MAX_HOURS} hours. Split it.")
        rates = stream.average_rate, stream.guessed_rate
        fps = float(rates[is_untimed(container)] or rates[1] or 25)
        return VideoInfo(path, width, height, fps, duration, origin, len(container.streams.audio))


def read_frames(
    info: VideoInfo,
    start: float = 0.0,
    end: float | None = None,
    *,
    longest_side: int | None = None,
    threads: int = 0,
    gpu: int | None = None,
    missing: list[Span] | None = None,
) -> Generator[Frame]:
    """Frames with `start <= time < end`, in order. Close the generator when leaving early.

    Planes are scaled down to `longest_side`. Spans that could not be decoded join `missing`.
    `gpu` is the number of a CUDA device whose decoder may be used.
    """
    scale = min(1.0, (longest_side or math.inf) / max(info.width, info.height))
    size = round(info.width * scale), round(info.height * scale)
    stop = math.inf if end is None else end
    missing = [] if missing is None else missing
    converter, reached, damaged = None, start, False
    if gpu is not None and is_worthwhile(info, min(stop, info.duration) - start, threads):
        decoded = on_gpu(info, start, threads, gpu)
    else:
        decoded = timed(info, start, threads)
    with closing(decoded):
        for time, picture in decoded:
            if picture is None:
                damaged = True
                continue
            converter = converter or Converter(*size, Orientation.of(picture))
            if time < start - _SLACK:
                damaged = False
                continue
            if damaged or picture.is_corrupt:
                _add_span(missing, min(reached, time), min(time + 1 / info.fps, stop))
            if time >= stop - _SLACK:
                return
            damaged, reached = False, time + max(_seconds(picture), 1 / info.fps)
            y, u, v = converter.planes(picture)
            yield Frame(time, y, u, v, info.width, info.height)
    expected = min(stop, info.duration)
    if damaged or (reached < expected - _SHORTFALL and not _sound_reaches(info, expected)):
        _add_span(missing, reached, max(expected, reached + 1 / info.fps))


def _sound_reaches(info: VideoInfo, time: float) -> bool:
    """Some containers declare only one duration, which is the sound's if that lasts longer."""
    with opened(info.path, threads=1) as (container, stream), suppress(av.FFmpegError):
        if container.streams.audio and not (stream.duration or "DURATION" in stream.metadata):
            packets = container.demux(container.streams.audio[0])
            times = (
                packet.pts * packet.time_base
                for packet in packets
                if packet.pts and packet.time_base
            )
            return any(at - info.origin > time - _SHORTFALL for at in times)
    return False


def _seconds(frame: av.VideoFrame) -> float:
    return float(frame.duration * frame.time_base) if frame.duration and frame.time_base else 0.0


def _declared_end(container: InputContainer, stream: VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if tag := stream.metadata.get("DURATION"):  # Matroska's, as HH:MM:SS.nnn
        hours, minutes, seconds = map(float, tag.split(":"))
        return 3600 * hours + 60 * minutes + seconds
    return (container.duration or 0) / av.time_base


def _add_span(spans: list[Span], start: float, end: float) -> None:
    if spans and start <= spans[-1][1] + _SHORTFALL:
        start = spans.pop()[0]
    spans.append((start, end))
