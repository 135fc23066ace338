"""Reading sound on the picture's clock, a little at a time."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.audio import AudioStream
from av.container import InputContainer

from asdcli.errors import InputError
from asdcli.media.container import RESTART, is_untimed, open_media
from asdcli.records import SoundSource, VideoInfo

SAMPLE_RATE = 16_000
_JITTER = 0.02  # seconds by which timestamps may wander before they count as a gap or overlap
_HELD = 32  # packets
_PIECE = 0.25  # seconds resampled at once; per-packet calls cost more than the work


def find_sound(info: VideoInfo, file: Path | None = None, index: int | None = None) -> SoundSource:
    """The video's own sound, or that of `file`, which starts with the first frame."""
    path = file or info.path
    with open_media(path) as container:
        streams = container.streams.audio
        if not streams:
            raise InputError(
                f"{path} has no audio stream. Pass --no-audio to score lip and body motion alone."
            )
        if index is not None and not 0 <= index < len(streams):
            raise InputError(
                f"{path} has no audio stream {index}. "
                f"Pass --audio-stream with a number from 0 to {len(streams) - 1}."
            )
        default = av.stream.Disposition.default
        preferred = next((s for s in streams if s.disposition & default), streams[0])
        stream = preferred if index is None else streams[index]
        if not stream.codec_context:
            raise InputError(
                f"The sound of {path} is in a format that cannot be decoded. "
                "Pass --audio-stream, --audio or --no-audio."
            )
        own_start = float((stream.start_time or 0) * (stream.time_base or 0))
        return SoundSource(
            path, stream.index, own_start if file or is_untimed(container) else info.origin
        )


class Soundtrack:
    """Float samples by position, where sample 0 plays with the first frame.

    Silence stands wherever the file has no sound. Reads move forward: call `forget` behind them.
    """

    def __init__(
        self, source: SoundSource, start: float = 0.0, rate: int = SAMPLE_RATE, channels: int = 1
    ) -> None:
        self._pieces = _pieces(source, start, rate, channels)
        self._held: list[tuple[int, np.ndarray]] = []
        self._channels = channels
        self._floor = -np.inf

    def read(self, first: int, count: int) -> np.ndarray:
        """(channels, count) samples from position `first`."""
        while not self._held or self._held[-1][0] < first + count:
            if (piece := next(self._pieces, None)) is None:
                break
            if piece[0] + piece[1].shape[1] > self._floor:
                self._held.append(piece)
        samples = np.zeros((self._channels, count), np.float32)
        for position, held in self._held:
            low, high = max(position, first), min(position + held.shape[1], first + count)
            if low < high:
                samples[:, low - first : high - first] = held[:, low - position : high - position]
        return samples

    def forget(self, before: int) -> None:
        self._floor = before
        self._held = [(at, held) for at, held in self._held if at + held.shape[1] > before]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pieces.close()


def _pieces(
    source: SoundSource, start: float, rate: int, channels: int
) -> Generator[tuple[int, np.ndarray]]:
    """Resampled pieces and their positions. Timestamps, not sample counts, place each run."""
    with open_media(source.path) as container:
        stream = container.streams[source.stream]
        assert isinstance(stream, AudioStream)
        if start > 3:
            with suppress(av.FFmpegError):  # then it is read from its beginning
                container.seek(int((start - 3 + source.origin) * av.time_base))
        layout = None if channels == 1 else "stereo"  # None keeps every channel, for `_mono`
        resampler: av.AudioResampler | None = None
        position, expected, form, shift = 0, 0.0, None, -source.origin

        def convert(frame: av.AudioFrame | None) -> Iterator[tuple[int, np.ndarray]]:
            nonlocal position
            for piece in resampler.resample(frame) if resampler else []:
                samples = np.nan_to_num(_planes(piece), posinf=0, neginf=0)
                yield position, _mono(samples) if channels == 1 else samples
                position += piece.samples

        restarts: list[float] = []
        for frame in _decode(container, stream, restarts):
            time = expected if frame.time is None else frame.time + shift
            if resampler and time < expected - RESTART:
                fallen = restarts.pop(0) if restarts else expected - time
                shift, time = shift + fallen, time + fallen
            new_form = (frame.format.name, frame.layout.name, frame.sample_rate)
            if new_form != form or abs(time - expected) > _JITTER:
                yield from convert(None)
                resampler = av.AudioResampler("flt", layout, rate, frame_size=int(_PIECE * rate))
                position, expected, form = round(time * rate), time, new_form
            expected += frame.samples / frame.sample_rate
            frame.pts = None
            yield from convert(frame)
        yield from convert(None)


def _planes(piece: av.AudioFrame) -> np.ndarray:
    return np.ascontiguousarray(piece.to_ndarray().reshape(piece.samples, -1).T)


def _mono(planes: np.ndarray) -> np.ndarray:
    """The channels' mean; or the loudest, where a cable wired backward makes them cancel.

    FFmpeg's own mix would also drop a recorder's third channel, taking it for a subwoofer's.
    """
    if len(planes) == 1:
        return planes
    mean, powers = planes.mean(0, keepdims=True), np.square(planes).sum(1)
    cancels = np.square(len(planes) * mean).sum() < powers.max() / 4
    return planes[None, powers.argmax()] if cancels else mean


def _decode(
    container: InputContainer, stream: AudioStream, restarts: list[float]
) -> Iterator[av.AudioFrame]:
    for packet in _packets(container, stream, restarts):
        with suppress(av.FFmpegError):
            yield from stream.decode(packet)


def _packets(
    container: InputContainer, stream: AudioStream, restarts: list[float]
) -> Iterator[av.Packet]:
    """The sound's packets. How far the picture's clock falls back each time joins `restarts`.

    They are held back a little, so that a restart is known before its sound arrives.
    """
    held: deque[av.Packet] = deque()
    end = -np.inf
    may_restart = av.format.Flags.ts_discont in av.format.Flags(container.format.flags)
    wanted = (stream, *container.streams.video[: 1 if may_restart else 0])
    for other in container.streams:
        if other not in wanted:
            other.discard = av.stream.Discard.all  # its bytes need not even be read
    with suppress(av.FFmpegError):
        for packet in container.demux(wanted):
            if packet.stream is stream:
                held.append(packet)
                if len(held) > _HELD:
                    yield held.popleft()
            elif packet.pts is not None and packet.time_base:
                time = float(packet.pts * packet.time_base)
                if time < end - RESTART:
                    restarts.append(end - time)
                    end = time
                end = max(end, time + float((packet.duration or 0) * packet.time_base))
    yield from held
