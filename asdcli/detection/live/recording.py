"""Recording a live source. Matroska still plays if the program is killed."""

from fractions import Fraction
from pathlib import Path
from threading import Lock

import av
import numpy as np

from asdcli.core.files import cannot_write
from asdcli.media.encoder import HURRIED
from asdcli.media.frame import Frame

_TICK, _RATE = Fraction(1, 1000), 48_000


class Recorder:
    """The file is made when the first frame comes. Times are on the source's clock."""

    def __init__(self, path: Path, with_sound: bool) -> None:
        self.path, self._with_sound, self._lock = path, with_sound, Lock()
        self._file: av.container.OutputContainer | None = None
        self._closed, self._form, self._position = False, tuple[object, ...](), 0

    def add_frame(self, frame: Frame) -> None:
        planes = np.concatenate([plane.ravel() for plane in (frame.y, frame.u, frame.v)])
        picture = av.VideoFrame.from_ndarray(planes.reshape(-1, frame.width), "yuv420p")
        picture.pts, picture.time_base = round(frame.time / _TICK), _TICK
        with self._lock:
            if not self._closed:
                file = self._file or self._open(frame)
                self._write(file.streams.video[0].encode(picture))

    def add_sound(self, sound: av.AudioFrame, time: float) -> None:
        with self._lock:
            if self._closed or not (self._file and self._with_sound):
                return
            if (form := (sound.format.name, sound.layout.name, sound.sample_rate)) != self._form:
                self._form, self._resampler = form, av.AudioResampler("s16", "stereo", _RATE)
            if (ahead := time - self._position / _RATE) < -0.05 or time < 0:
                return
            self._position += round(ahead * _RATE) if ahead > 0.05 or not self._position else 0
            for piece in self._resampler.resample(sound):
                piece.pts, piece.time_base = self._position, Fraction(1, _RATE)
                self._position += piece.samples
                self._write(self._file.streams.audio[0].encode(piece))

    def close(self) -> None:
        with self._lock:
            self._closed = True
            if self._file:
                with self._file as file:
                    self._write(file.streams.video[0].encode(None))

    def _open(self, frame: Frame) -> av.container.OutputContainer:
        self._file = file = av.open(f"file:{self.path.absolute()}", "w", "matroska")
        stream = file.add_stream("libx264", 25, HURRIED | {"crf": "20"})
        assert isinstance(stream, av.VideoStream)
        codec = stream.codec_context
        codec.width, codec.height, codec.colorspace = frame.width, frame.height, frame.matrix
        stream.time_base = codec.time_base = _TICK
        if self._with_sound:  # uncompressed, as a coder's delay would shift it
            file.add_stream("pcm_s16le", _RATE, layout="stereo")
        return file

    def _write(self, packets: list[av.Packet]) -> None:
        assert self._file
        try:
            self._file.mux(packets)
        except OSError as error:
            raise cannot_write(self.path, error) from error
