"""Where the pipeline's frames and sound come from."""

from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Protocol

from asdcli.core.records import SoundSource, VideoInfo
from asdcli.core.spans import Span
from asdcli.media.frame import Frame
from asdcli.media.sound import Sound, Soundtrack
from asdcli.media.video import read_frames
from asdcli.runtime.threads import cores

_LONGEST_SIDE = 1920  # larger frames add memory but no detail that a model sees
_MOST_THREADS = 8
_LIGHT = 1280 * 720 * 31  # pixels a second that take less to decode than to track and score


class Source(Protocol):
    """Frames and sound on one clock. Each is read once, forward, so neither need be a file."""

    info: VideoInfo
    start: float  # no frame is earlier

    def frames(self) -> Generator[Frame]: ...

    def sound(self, offset: float) -> AbstractContextManager[Sound | None]:
        """The sound from `offset` seconds after `start`, or None if there is none to hear."""

    def missing(self) -> list[Span]:
        """Once the frames are read: the spans that were lost."""


class FileSource:
    """Part of a video file."""

    def __init__(
        self,
        info: VideoInfo,
        sound: SoundSource | None,
        start: float = 0.0,
        end: float | None = None,
    ) -> None:
        self.info, self.start, self.end = info, start, end
        self._sound, self._missing = sound, list[Span]()

    def frames(self) -> Generator[Frame]:
        # Where decoding is the lesser work, a thread on every core only gets in tracking's way.
        spared = self.info.width * self.info.height * self.info.fps <= _LIGHT
        return read_frames(
            self.info,
            self.start,
            self.end,
            longest_side=_LONGEST_SIDE,
            threads=min(max(cores() - spared, 1), _MOST_THREADS),
            missing=self._missing,
        )

    def sound(self, offset: float) -> AbstractContextManager[Sound | None]:
        return Soundtrack(self._sound, self.start + offset) if self._sound else nullcontext()

    def missing(self) -> list[Span]:
        return self._missing


class WatchedSource(FileSource):
    """Shows each frame to `watch` as it passes, which saves decoding it a second time."""

    def __init__(
        self, info: VideoInfo, sound: SoundSource | None, span: Span, watch: Callable[[Frame], None]
    ) -> None:
        super().__init__(info, sound, *span)
        self._watch = watch

    def frames(self) -> Generator[Frame]:
        with closing(super().frames()) as frames:
            for frame in frames:
                self._watch(frame)
                yield frame
