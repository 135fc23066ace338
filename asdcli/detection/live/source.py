"""A source whose frames and sound are pushed in as they happen."""

import logging
import math
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Condition
from time import monotonic

import av
import numpy as np

from asdcli.core.clock import Clock
from asdcli.core.errors import InputError, UsageError
from asdcli.core.limits import MAX_PIXELS
from asdcli.core.records import VideoInfo
from asdcli.core.spans import Span
from asdcli.detection.live.recording import Recorder
from asdcli.media.colour import matrix_of
from asdcli.media.frame import Frame
from asdcli.media.picture import Converter, Orientation
from asdcli.media.sound import SAMPLE_RATE, Sound, fill, mono, planes_of

_WAITING, _MOST_FRAMES = 3.0, 200  # seconds and frames that may wait; sound can be 2 s late
_SOUND_LAG = 1.0  # seconds by which sound may trail the picture before it is taken to be silent
_KEPT_SOUND = 30 * SAMPLE_RATE
_LEAST_DROP = 0.6  # seconds; dropping single frames would save almost no work
_JITTER = 0.05  # seconds by which the sound's times may wander before they count as a gap
_STALLED = 5.0  # seconds without a frame that are worth a warning
_LONGEST_SIDE = 1920

_log = logging.getLogger(__name__)


class LiveSource:
    """Push from one thread, and give this to `asdcli.live` on another. Times are seconds.

    Pushing faster than real time waits for the pipeline. If the pipeline is slower than real time,
    frames are dropped.
    """

    start = 0.0

    def __init__(self) -> None:
        self.info: VideoInfo
        self.name, self.has_sound, self.patience = "live", True, 1.0
        self.recorder: Recorder | None = None
        self.dropped: deque[Span] = deque()  # until the consumer takes them
        self.closed = False
        self.error: Exception | None = None
        self._changed, self._frames = Condition(), deque[Frame]()
        self._begun, self._newest = False, -math.inf
        self._converter: Converter | None = None
        self._clock: Clock | None = None
        self._pieces = deque[tuple[int, np.ndarray]]()
        self._form: tuple = ()
        self._resampler, self._position = av.AudioResampler(), 0

    def push_frame(self, rgb: np.ndarray, time: float) -> None:
        """Add (height, width, 3) bytes."""
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
            raise UsageError("A frame must be an array of (height, width, 3) RGB bytes.")
        self.add_picture(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24"), time)

    def push_sound(self, samples: np.ndarray, time: float, rate: int = SAMPLE_RATE) -> None:
        """Add mono samples from -1 to 1, the first of which is at `time`."""
        if samples.ndim != 1 or samples.dtype.kind != "f":
            raise UsageError("Sound must be one row of floating-point samples from -1 to 1.")
        if len(samples):
            frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), "flt", "mono")
            frame.sample_rate = rate
            self.add_sound(frame, time)

    def close(self, error: Exception | None = None) -> None:
        """No more will come. What has been pushed is still answered."""
        with self._changed:
            self.error = self.error if self.closed else error
            self.closed = True
            self._changed.notify_all()

    def add_picture(self, picture: av.VideoFrame, time: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.closed or (self._begun and not self._is_full()))
            self._clock = self._clock or Clock(time)
            time = round(self._clock.from_container(time), 3)
            if self.closed or time <= self._newest:
                return
            converter = self._converter or self._describe(picture)
            y, u, v = converter.planes(picture)
            frame = Frame(time, y, u, v, self.info.width, self.info.height, self.info.matrix)
            self._frames.append(frame)
            self._newest = time
            self._changed.notify_all()
        if self.recorder:
            self.recorder.add_frame(frame)

    def add_sound(self, sound: av.AudioFrame, time: float) -> None:
        """Sound from before the first frame is left out."""
        if self.closed or not self._clock:
            return
        time = self._clock.from_container(time)
        form = sound.format.name, sound.layout.name, sound.sample_rate
        if form != self._form or abs(time - self._position / SAMPLE_RATE) > _JITTER:
            self._form, self._position = form, round(time * SAMPLE_RATE)
            self._resampler = av.AudioResampler("flt", None, SAMPLE_RATE)
        sound.pts = None
        pieces = [mono(np.nan_to_num(planes_of(p))) for p in self._resampler.resample(sound)]
        with self._changed:
            for samples in pieces:
                self._pieces.append((self._position, samples))
                self._position += samples.shape[1]
            self.forget(self._position - _KEPT_SOUND)
            self._changed.notify_all()
        if self.recorder:
            self.recorder.add_sound(sound, time)

    def begin(self) -> bool:
        """Take frames from now on, and wait for the first. False if none ever comes."""
        with self._changed:
            self._begun = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._frames or self.closed)
            return bool(self._frames)

    def frames(self) -> Generator[Frame]:
        zero, dropping = None, None  # when time 0 would have been answered; where a drop began
        while True:
            with self._changed:
                waited = not self._frames
                if not self._changed.wait_for(lambda: self._frames or self.closed, _STALLED):
                    _log.warning("No frame has come for %g s.", _STALLED)
                    self._changed.wait_for(lambda: self._frames or self.closed)
                if not self._frames:
                    self.dropped += [] if dropping is None else [(dropping, self._newest)]
                    return
                frame = self._frames.popleft()
                self._changed.notify_all()
            if waited or zero is None:  # whatever delay there is, it is not ours
                zero = monotonic() - frame.time
            behind = monotonic() - zero - frame.time
            if dropping is None and behind > self.patience:
                dropping = frame.time
            if dropping is not None and behind < 0.1 and frame.time > dropping + _LEAST_DROP:
                self.dropped.append((dropping, frame.time))
                dropping = None
            if dropping is None:
                yield frame

    @contextmanager
    def sound(self, offset: float) -> Iterator[Sound | None]:
        try:
            yield self if self.has_sound else None
        finally:
            self.close()  # so that no stage is left waiting for a frame

    def missing(self) -> list[Span]:
        return []  # they are reported as they happen

    def read(self, first: int, count: int) -> np.ndarray:
        stop, samples = first + count, np.zeros((1, count), np.float32)

        def has_come() -> bool:
            overdue = self._newest > stop / SAMPLE_RATE + _SOUND_LAG or self._is_full()
            return self._position >= stop or overdue or self.closed

        with self._changed:
            self._changed.wait_for(has_come)
            fill(samples, first, self._pieces)
        return samples

    def forget(self, before: int) -> None:
        with self._changed:
            while self._pieces and self._pieces[0][0] + self._pieces[0][1].shape[1] <= before:
                self._pieces.popleft()

    def _is_full(self) -> bool:
        waiting = self._newest - self._frames[0].time if self._frames else 0
        return waiting >= _WAITING or len(self._frames) >= _MOST_FRAMES

    def _describe(self, picture: av.VideoFrame) -> Converter:
        if picture.width * picture.height > MAX_PIXELS:
            raise InputError("The source's frames are beyond the 8K limit. Scale them down.")
        turned, scale = (
            Orientation.of(picture),
            min(_LONGEST_SIDE / max(picture.width, picture.height), 1),
        )
        width, height = (
            max(int(side * scale) // 2 * 2, 2) for side in (picture.width, picture.height)
        )
        size = (height, width) if turned.transpose else (width, height)
        self.info = VideoInfo(Path(self.name), *size, 25, 0, Clock(), 1, matrix_of(picture))
        self._converter = Converter(*size, turned)
        return self._converter
