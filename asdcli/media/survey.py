"""What a file's packets say about its clock, where its header cannot be trusted."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice, pairwise
from pathlib import Path
from statistics import median

import av
from av.container import InputContainer
from av.video import VideoStream

from asdcli.media.container import RESTART, is_untimed, open_media, picture_stream

SHORTFALL = 0.5  # seconds by which a whole file may end before or after its declared end
_JUMP = 10.0  # seconds: where every stream skips more, the clock has jumped, as FFmpeg has it
_FIRST_PACKETS = 100
_TICK_RATE = 1000  # a declared rate of this or more counts the clock's ticks, not frames


@dataclass(slots=True)
class Survey:
    """Times are seconds on the container's clock, carried on evenly wherever that breaks."""

    fps: float = 25.0
    end: float = 0.0  # of the picture; 0 if unknown
    decoding_order: bool = False  # frames may be stamped in that order, and not as they are shown
    # For each stream: byte positions, and the seconds to add to its timestamps from each one on.
    shifts: dict[int, list[tuple[int, float]]] = field(default_factory=dict)
    keyframes: list[tuple[float, int]] = field(default_factory=list)  # times and byte positions
    joins: list[float] = field(default_factory=list)  # where one recording follows another

    def is_damaged(self, packet: av.Packet) -> bool:
        """A join restarts the packets' count too, which FFmpeg takes for a loss."""
        if not packet.is_corrupt:
            return False
        time = float((packet.pts or 0) * (packet.time_base or 0))
        return not any(abs(time - join) < SHORTFALL for join in self.joins)

    def seek(self, container: InputContainer, time: float) -> None:
        """Where the clock breaks, timestamps cannot lead to a place, so its bytes do."""
        if self.shifts:
            earlier = max(bisect_right(self.keyframes, (time, math.inf)) - 1, 0)
            container.seek(
                self.keyframes[earlier][1] if earlier else 0, unsupported_byte_offset=True
            )
        else:
            container.seek(int(time * av.time_base))

    def mended(self, packets: Iterable[av.Packet]) -> Iterator[av.Packet]:
        """The packets, stamped on the unbroken clock."""
        ticks: dict[int, int] = {}
        for packet in packets:
            if (shifts := self.shifts.get(packet.stream_index)) and packet.time_base:
                if packet.pos is not None:
                    shift = shifts[bisect_right(shifts, (packet.pos, math.inf)) - 1][1]
                    ticks[packet.stream_index] = round(shift / packet.time_base)
                if packet.pts is not None:
                    packet.pts += ticks.get(packet.stream_index, 0)
            yield packet


def survey(path: Path) -> Survey:
    """Remembered while the file stays as it is, since it may take reading the whole of it."""
    status = path.stat()
    return _survey(path.absolute(), status.st_size, status.st_mtime_ns)


@lru_cache(16)
def _survey(path: Path, size: int, modified: int) -> Survey:
    found = Survey()
    with open_media(path) as container:
        stream = picture_stream(container, path)
        flags = av.format.Flags(container.format.flags)
        times = [start for start, _ in islice(_spans(container, stream), _FIRST_PACKETS)]
        found.decoding_order = stream.codec_context.has_b_frames and times == sorted(times)
        counted = is_untimed(container) or av.format.Flags.no_timestamps in flags
        found.fps = _frame_rate(stream, counted, sorted(set(times)))
        declared = _declared_end(container, stream)
    with open_media(path) as container:
        stream = picture_stream(container, path)
        if av.format.Flags.ts_discont in flags:
            _find_breaks(container, stream, found)
        else:  # only the end is read, unless the header understates the length
            with suppress(av.FFmpegError):
                container.seek(int(declared * av.time_base))
            found.end = max((end for _, end in _spans(container, stream)), default=0.0)
    if not found.shifts and found.end < declared + SHORTFALL:
        found.end = declared
    return found


def _frame_rate(stream: VideoStream, counted: bool, times: list[float]) -> float:
    """`counted`: the file has no times of its own, so FFmpeg's average is only its default."""
    rates = [stream.guessed_rate] if counted else [stream.average_rate, stream.guessed_rate]
    for rate in rates:
        if rate and rate < _TICK_RATE:
            return float(rate)
    steps = [later - earlier for earlier, later in pairwise(times)]
    usual = [step for step in steps if step < 2 * median(steps)]  # without pauses
    return len(usual) / sum(usual) if usual else Survey().fps


def _declared_end(container: InputContainer, stream: VideoStream) -> float:
    if stream.duration and stream.time_base:
        return float(((stream.start_time or 0) + stream.duration) * stream.time_base)
    if tag := stream.metadata.get("DURATION"):  # Matroska's, as HH:MM:SS.nnn
        hours, minutes, seconds = map(float, tag.split(":"))
        return 3600 * hours + 60 * minutes + seconds
    return (container.duration or 0) / av.time_base


def _find_breaks(container: InputContainer, picture: VideoStream, found: Survey) -> None:
    """The picture decides each shift, and the sound takes the one that puts it beside that."""
    shifts = {stream.index: [(-1, 0.0)] for stream in (picture, *container.streams.audio)}
    ends: dict[int, float] = {}  # how far each stream has come
    now = -math.inf  # and the furthest of them
    for packet, start, end in _timed(container, picture, *container.streams.audio):
        index, own = packet.stream_index, shifts[packet.stream_index]
        time, reached = start + own[-1][1], ends.get(index)
        if packet.pos is not None and index == picture.index:
            if reached is not None and not reached - RESTART <= time <= now + _JUMP:
                own.append((packet.pos, reached - start))
                found.joins.append(reached)
            if packet.is_keyframe:
                found.keyframes.append((start + own[-1][1], packet.pos))
        elif packet.pos is not None and (reached is None or abs(time - reached) > RESTART / 2):
            # Only a guess so far, since the picture's break may be yet to come.
            own.append((packet.pos, (now if ends else start) - start))
        ends[index] = end + own[-1][1]
        if index == picture.index:
            found.end = ends[index] = max(ends[index], found.end)
        now = max(now, ends[index])
    if len(choices := [shift for _, shift in shifts[picture.index]]) > 1 and found.keyframes:
        found.shifts = {
            index: [(at, min(choices, key=lambda c: abs(c - shift))) for at, shift in own]
            for index, own in shifts.items()
        }


def _spans(container: InputContainer, stream: VideoStream) -> Iterator[tuple[float, float]]:
    return ((start, end) for _, start, end in _timed(container, stream))


def _timed(
    container: InputContainer, *streams: av.stream.Stream
) -> Iterator[tuple[av.Packet, float, float]]:
    """The packets that are shown or heard, with their starts and ends, up to any damage."""
    with suppress(av.FFmpegError):
        for packet in container.demux(streams):
            if packet.pts is not None and packet.time_base and not packet.is_discard:
                tick = float(packet.time_base)
                yield packet, packet.pts * tick, (packet.pts + (packet.duration or 0)) * tick
