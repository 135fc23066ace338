"""Reading sound on the picture's clock, a little at a time."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from typing import Protocol, Self

import av
import numpy as np
from av.audio import AudioStream
from av.container import InputContainer

from asdcli.core.records import SoundSource
from asdcli.media.container import RESTART, has_picture, open_media
from asdcli.media.survey import Survey, survey

SAMPLE_RATE = 16_000
_JITTER = 0.02  # seconds by which timestamps may wander before they count as a gap or overlap
_PIECE = 0.25  # seconds resampled at once; per-packet calls cost more than the work

Pieces = Generator[tuple[int, np.ndarray]]
"""Positions, and the (channels, count) samples that begin at each."""


class Sound(Protocol):
    """Sound by sample position, which need not come from a file."""

    def read(self, first: int, count: int) -> np.ndarray:
        """(channels, count) samples from position `first`."""

    def forget(self, before: int) -> None:
        """Nothing before this position will be read again."""


class Soundtrack:
    """Float samples by position, where sample 0 plays with the first frame.

    Silence stands wherever the file has no sound. Reads move forward: call `forget` behind them.
    """

    def __init__(
        self, source: SoundSource, start: float = 0.0, rate: int = SAMPLE_RATE, channels: int = 1
    ) -> None:
        self._channels = channels
        self._tracks = [
            _Held(read_track(source, track, start, rate, channels)) for track in source.tracks
        ]

    def read(self, first: int, count: int) -> np.ndarray:
        """(channels, count) samples from position `first`."""
        samples = np.zeros((len(self._tracks), self._channels, count), np.float32)
        for track, own in zip(self._tracks, samples, strict=True):
            track.fill(own, first)
        return samples[0] if len(samples) == 1 else samples.sum(0).clip(-1, 1)

    def forget(self, before: int) -> None:
        for track in self._tracks:
            track.forget(before)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for track in self._tracks:
            track.pieces.close()


class _Held:
    """The pieces of one track that have been decoded and may still be read."""

    def __init__(self, pieces: Pieces) -> None:
        self.pieces = pieces
        self._held: list[tuple[int, np.ndarray]] = []
        self._floor = -np.inf

    def fill(self, samples: np.ndarray, first: int) -> None:
        stop = first + samples.shape[1]
        while not self._held or self._held[-1][0] < stop:
            if (piece := next(self.pieces, None)) is None:
                break
            if piece[0] + piece[1].shape[1] > self._floor:
                self._held.append(piece)
        fill(samples, first, self._held)

    def forget(self, before: int) -> None:
        self._floor = before
        self._held = [(at, held) for at, held in self._held if at + held.shape[1] > before]


def fill(samples: np.ndarray, first: int, pieces: Iterable[tuple[int, np.ndarray]]) -> None:
    """Copy into samples that begin at position `first` whatever the pieces hold of them."""
    for position, held in pieces:
        low, high = max(position, first), min(position + held.shape[1], first + samples.shape[1])
        if low < high:
            samples[:, low - first : high - first] = held[:, low - position : high - position]


def read_track(
    source: SoundSource, track: int, start: float = 0.0, rate: int = SAMPLE_RATE, channels: int = 1
) -> Pieces:
    """One track from before `start` to its end. Timestamps, not sample counts, place each run."""
    with open_media(source.path) as container:
        stream = container.streams.audio[track]
        known = survey(source.path) if has_picture(container) else Survey()
        if start > 3:
            with suppress(av.FFmpegError):  # then it is read from its beginning
                known.seek(container, source.clock.to_container(start - 3))
        layout = None if channels == 1 else "stereo"  # None keeps every channel, for `mono`
        resampler: av.AudioResampler | None = None
        position, expected, form, shift = 0, 0.0, None, source.clock.from_container(0)

        def convert(frame: av.AudioFrame | None) -> Iterator[tuple[int, np.ndarray]]:
            nonlocal position
            for piece in resampler.resample(frame) if resampler else []:
                samples = np.nan_to_num(planes_of(piece), posinf=0, neginf=0)
                yield position, mono(samples) if channels == 1 else samples
                position += piece.samples

        for frame in _decode(container, stream, known):
            time = expected if frame.time is None else frame.time + shift
            if resampler and time < expected - RESTART:
                shift, time = shift + expected - time, expected
            new_form = (frame.format.name, frame.layout.name, frame.sample_rate)
            if new_form != form or abs(time - expected) > _JITTER:
                yield from convert(None)
                resampler = av.AudioResampler("flt", layout, rate, frame_size=int(_PIECE * rate))
                position, expected, form = round(time * rate), time, new_form
            expected += frame.samples / frame.sample_rate
            frame.pts = None
            yield from convert(frame)
        yield from convert(None)


def planes_of(piece: av.AudioFrame) -> np.ndarray:
    return np.ascontiguousarray(piece.to_ndarray().reshape(piece.samples, -1).T)


def mono(planes: np.ndarray) -> np.ndarray:
    """The channels' mean; or the loudest, where a cable wired backward makes them cancel.

    FFmpeg's own mix would also drop a recorder's third channel, taking it for a subwoofer's.
    """
    if len(planes) == 1:
        return planes
    mean, powers = planes.mean(0, keepdims=True), np.square(planes).sum(1)
    cancels = np.square(len(planes) * mean).sum() < powers.max() / 4
    return planes[None, powers.argmax()] if cancels else mean


def _decode(
    container: InputContainer, stream: AudioStream, known: Survey
) -> Iterator[av.AudioFrame]:
    for other in container.streams:
        if other is not stream:
            other.discard = av.stream.Discard.all  # its bytes need not even be read
    with suppress(av.FFmpegError):
        for packet in known.mended(container.demux(stream)):
            with suppress(av.FFmpegError):
                yield from stream.decode(packet)
