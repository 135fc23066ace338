"""Writing MP4 files that play anywhere, on the source's clock and with its sound."""

import math
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.container import OutputContainer
from av.video.reformatter import ColorRange

from asdcli.core.errors import InputError
from asdcli.core.records import SoundSource, VideoInfo
from asdcli.media.colour import BT709, HLG, PQ, UNSPECIFIED
from asdcli.media.container import open_media, picture_stream
from asdcli.media.sound import Soundtrack

# x264's settings: for video that is published, for video that is only looked at, and for video
# that someone waits for. The second takes 40% less time than the first, at much the same size.
CAREFUL = {"preset": "veryfast", "crf": "20"}
QUICK = {"preset": "superfast", "crf": "20", "x264-params": "mbtree=1:rc-lookahead=8"}
HURRIED = {"preset": "ultrafast", "crf": "26", "g": "25"}
_WAITING = 4  # frames that may wait for the encoder
_SOUND_RATE = 48_000
_SOUND_PIECE = 8192  # samples encoded at once
_FADE = 480  # samples over which the sound passes from one offset to the next


class VideoWriter:
    """H.264 and AAC with the index first. Encoding runs behind the caller, on its own thread.

    An odd `size` loses its last row or column. Time `start` becomes the file's time 0. The
    sound is moved into step, as its clock says.
    """

    def __init__(
        self,
        path: Path,
        source: VideoInfo,
        size: tuple[int, int],
        sound: SoundSource | None,
        start: float = 0.0,
        settings: dict[str, str] = CAREFUL,
    ) -> None:
        self._source, self._start, self._settings = source, start, dict(settings)
        self._width, self._height = (side // 2 * 2 for side in size)
        self.size = self._width, self._height
        if not self._width or not self._height:
            raise InputError(f"{source.path} gives a picture under 2 pixels across. Scale it up.")
        self._tick = _tick(source)
        self._duration = max(round(1 / (source.fps * self._tick)), 1)
        self._last: int | None = None
        self._waiting: deque[Future[None]] = deque()
        with ExitStack() as stack:
            target = f"file:{path.absolute()}"
            path.touch()  # so that an unwritable path fails now, and with the system's reason
            self._file = stack.enter_context(
                av.open(target, "w", "mp4", container_options={"movflags": "+faststart"})
            )
            self._stream = self._add_picture()
            self._sound = sound and _SoundWriter(self._file, sound, start, stack)
            self._worker = stack.enter_context(ThreadPoolExecutor(1))
            self._resources = stack.pop_all()

    def write(self, time: float, y: np.ndarray, u: np.ndarray, v: np.ndarray) -> None:
        """Add a frame at a time on the source clock. The planes are copied before this returns."""
        frame = av.VideoFrame(self._width, self._height, "yuv420p")
        for plane, pixels in zip(frame.planes, (y, u, v), strict=True):
            rows = np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)
            rows[:, : plane.width] = pixels[: plane.height, : plane.width]
        earliest = 0 if self._last is None else self._last + 1
        self._last = max(round((time - self._start) / self._tick), earliest)
        frame.pts, frame.time_base = self._last, self._tick
        self._waiting.append(self._worker.submit(self._encode, frame, self._last))
        if len(self._waiting) > _WAITING:
            self._waiting.popleft().result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            if failure:
                self._worker.shutdown(cancel_futures=True)
                return
            while self._waiting:
                self._waiting.popleft().result()
            if self._last is None:
                raise InputError(
                    f"{self._source.path} has no frame to write after {self._start:.2f} s. "
                    "Check that it plays there."
                )
            self._encode(None, self._last)
            if self._sound:
                self._sound.finish(float((self._last + self._duration) * self._tick))

    def _add_picture(self) -> av.VideoStream:
        rate = Fraction(self._source.fps).limit_denominator(1001)
        stream = self._file.add_stream("libx264", rate, self._settings)
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = self._width, self._height, "yuv420p"
        stream.time_base = codec.time_base = self._tick
        codec.thread_type = "FRAME"  # PyAV's default, slices, is slower and compresses worse
        codec.sample_aspect_ratio = Fraction(1)
        codec.color_range = ColorRange.MPEG
        codec.colorspace, codec.color_primaries, codec.color_trc = _colour_tags(self._source)
        return stream

    def _encode(self, frame: av.VideoFrame | None, pts: int) -> None:
        for packet in self._stream.encode(frame):
            packet.duration = self._duration  # MP4 takes the last one's, and times for the rest
            self._file.mux(packet)
        if self._sound:
            self._sound.reach(float(pts * self._tick))


class _SoundWriter:
    """Keeps the sound level with the picture. Times are the output's."""

    def __init__(
        self,
        file: OutputContainer,
        source: SoundSource,
        start: float,
        stack: ExitStack,
    ) -> None:
        with open_media(source.path) as container:
            originals = (container.streams.audio[track] for track in source.tracks)
            channels = 1 if all(one.codec_context.channels == 1 for one in originals) else 2
        self._file, self._layout = file, "mono" if channels == 1 else "stereo"
        # The default coder takes several times as long, for no audible gain at this bit rate.
        stream = file.add_stream("aac", _SOUND_RATE, {"aac_coder": "fast"}, layout=self._layout)
        assert isinstance(stream, av.AudioStream)
        stream.codec_context.bit_rate = 96_000 * channels
        self._stream = stream
        offsets = source.clock.sound
        earliest = offsets.extremes()[0]
        track = Soundtrack(source, start + earliest, _SOUND_RATE, channels)
        self._track, self._offsets = stack.enter_context(track), offsets
        self._start, self._earliest = round(start * _SOUND_RATE), round(earliest * _SOUND_RATE)
        self._shift: int | None = None
        self._position: int | None = None

    def reach(self, time: float, piece: int = _SOUND_PIECE) -> None:
        end = round(time * _SOUND_RATE)
        if self._position is None:
            self._position = end
        while end - self._position >= piece:
            first, count = self._start + self._position, min(end - self._position, _SOUND_PIECE)
            frame = av.AudioFrame.from_ndarray(self._read(first, count), "fltp", self._layout)
            frame.sample_rate, frame.time_base = _SOUND_RATE, Fraction(1, _SOUND_RATE)
            frame.pts = self._position
            self._file.mux(self._stream.encode(frame))
            self._position += count

    def _read(self, first: int, count: int) -> np.ndarray:
        late = self._offsets.at(np.array([(first + count / 2) / _SOUND_RATE]))[0]
        before, self._shift = self._shift, round(late * _SOUND_RATE)
        self._track.forget(first + self._earliest)
        samples = self._track.read(first + self._shift, count)
        if before is not None and before != self._shift:  # a sudden change would click
            old = self._track.read(first + before, min(_FADE, count))
            new = samples[:, : old.shape[1]]
            new += np.linspace(1, 0, old.shape[1]) * (old - new)
        return samples

    def finish(self, time: float) -> None:
        self.reach(time, piece=1)
        self._file.mux(self._stream.encode(None))


def _tick(source: VideoInfo) -> Fraction:
    """A unit of time that holds the source's times exactly and is fine enough for any start."""
    with open_media(source.path) as container:
        per_second = (picture_stream(container, source.path).time_base or Fraction(1)).denominator
    if per_second > 1_000_000:  # MP4 keeps differences of time in 32 bits
        per_second = 120_000
    return Fraction(1, per_second * math.ceil(10_000 / per_second))


def _colour_tags(source: VideoInfo) -> tuple[int, int, int]:
    """Matrix, primaries and transfer of the planes that `read_frames` gives for this source."""
    with open_media(source.path) as container:
        codec = picture_stream(container, source.path).codec_context
        tags = codec.color_primaries, codec.color_trc
    # Players guess a missing tag from the size, which reframing changes, so none is left out.
    mapped = tags[1] in (PQ, HLG)
    primaries, transfer = (BT709 if mapped or tag in (0, UNSPECIFIED) else tag for tag in tags)
    return source.matrix, primaries, transfer
