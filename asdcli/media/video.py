"""Reading a video's frames on their true times."""

import math
import re
from collections.abc import Generator
from contextlib import closing, suppress
from pathlib import Path

import av

from asdcli.core.clock import Clock
from asdcli.core.errors import InputError
from asdcli.core.limits import MAX_HOURS, MAX_PIXELS
from asdcli.core.records import VideoInfo
from asdcli.core.spans import Span
from asdcli.media.colour import matrix_of
from asdcli.media.container import open_media
from asdcli.media.decoding import decode, opened, timed
from asdcli.media.frame import Frame
from asdcli.media.picture import Converter, Orientation
from asdcli.media.survey import SHORTFALL, survey

_SLACK = 1e-4  # seconds; a frame exactly at --start belongs to the span despite rounding


def probe(path: Path) -> VideoInfo:
    """Describe a video, or raise `InputError` if it cannot be used."""
    with opened(path, threads=1) as (container, stream):
        codec = stream.codec_context
        if codec.width * codec.height > MAX_PIXELS:
            raise InputError(
                f"{path} is {codec.width} x {codec.height}, beyond the 8K limit. Scale it down."
            )
        known = survey(path)
        first = next((frame for frame in decode(container, stream, known) if frame), None)
        if first is None:
            raise InputError(f"{path} has no frame that can be decoded. Check that it plays.")
        width, height = first.width, first.height
        width = round(width * (stream.sample_aspect_ratio or 1))
        if Orientation.of(first).transpose:
            width, height = height, width
        clock = Clock(first.time or 0.0)
        duration = max(clock.from_container(known.end), 0.0)
        if duration > MAX_HOURS * 3600:
            raise InputError(f"{path} is longer than the limit of {MAX_HOURS} hours. Split it.")
        sounds, matrix = len(container.streams.audio), matrix_of(first)
        return VideoInfo(path, width, height, known.fps, duration, clock, sounds, matrix)


def read_frames(
    info: VideoInfo,
    start: float = 0.0,
    end: float | None = None,
    *,
    longest_side: int | None = None,
    threads: int = 0,
    missing: list[Span] | None = None,
) -> Generator[Frame]:
    """Frames with `start <= time < end`, in order. Close the generator when leaving early.

    Planes are scaled down to `longest_side`. Spans that could not be decoded join `missing`.
    """
    scale = min(1.0, (longest_side or math.inf) / max(info.width, info.height))
    size = round(info.width * scale), round(info.height * scale)
    stop = math.inf if end is None else end
    missing = [] if missing is None else missing
    converter, reached, damaged = None, start, False
    with closing(timed(info, start, threads)) as decoded:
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
            yield Frame(time, y, u, v, info.width, info.height, info.matrix)
    expected = min(stop, info.duration)
    if damaged or (reached < expected - SHORTFALL and not _sound_reaches(info, expected)):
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
            return any(info.clock.from_container(float(at)) > time - SHORTFALL for at in times)
    return False


def _seconds(frame: av.VideoFrame) -> float:
    return float(frame.duration * frame.time_base) if frame.duration and frame.time_base else 0.0


def _add_span(spans: list[Span], start: float, end: float) -> None:
    if spans and start <= spans[-1][1] + SHORTFALL:
        start = spans.pop()[0]
    spans.append((start, end))


def start_timecode(path: Path) -> float:
    """Seconds on the recorder's own clock at which a file starts, by which editors address it."""
    with open_media(path) as container:
        for tags in (*(stream.metadata for stream in container.streams), container.metadata):
            text = tags.get("timecode") or tags.get("TIMECODE") or ""
            match = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.])(\d+)", text)
            if match and container.streams.video:
                hours, minutes, seconds, frames = map(int, match.group(1, 2, 3, 5))
                fps, minutes = survey(path).fps, 60 * hours + minutes
                frames += round(fps) * (60 * minutes + seconds)
                if match[4] != ":":  # drop-frame: nine minutes in ten skip some numbers
                    frames -= round(fps / 15) * (minutes - minutes // 10)
                return frames / fps
        samples = container.metadata.get("time_reference", "")  # a broadcast WAV's
        return int(samples) / container.streams.audio[0].rate if samples.isdecimal() else 0.0
