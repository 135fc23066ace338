"""Reading a pipe, a camera or a stream's address into a live source."""

import logging
import re
import sys
from dataclasses import dataclass, field
from threading import Thread
from time import monotonic, sleep

import av

from asdcli.core.errors import AsdError, InputError, UsageError
from asdcli.detection.live.source import LiveSource
from asdcli.media.container import CONTAINERS

_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "rtp", "tcp", "http", "https")
_QUICK = {"probesize": "500000", "analyzeduration": "500000"}
_TRIES, _WAIT, _TIMEOUT = 3, 1.0, 5.0  # in a row; seconds before the next; seconds of silence
_STEADY = 30.0  # seconds of good stream after which failures are counted afresh
_JUMP = 5.0  # seconds by which a stream's clock may move before it is taken to have restarted

_log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Input:
    address: str = field(repr=False)
    shown: str  # with no password
    format: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    retried: bool = False


def inputs_of(source: str, microphone: str | None) -> list[Input]:
    kind, _, name = source.partition(":")
    if kind == "camera":
        return _camera(name, microphone)
    if microphone:
        raise UsageError("--microphone goes with a camera. Leave it out.")
    if source == "-":
        options = {"protocol_whitelist": "pipe", "format_whitelist": CONTAINERS}
        return [Input("pipe:0", "Standard input", None, _QUICK | options)]
    if kind.lower() not in _SCHEMES or not name.startswith("//"):
        raise UsageError(
            f"SOURCE must be -, camera, camera:NAME or an address ({', '.join(_SCHEMES)}). "
            "For a file, use asd detect."
        )
    # Paths and queries hold keys too, so only the host is ever named.
    host = re.split(r"[/?#]", name[2:].rpartition("@")[2])[0]
    options = {
        "protocol_whitelist": ",".join([*_SCHEMES, "tls", "crypto"]),
        "rtsp_flags": "prefer_tcp",
    }
    shown = f"The stream at {host}" if "@" not in name.partition("?")[2] else "The stream"
    return [Input(source, shown, None, _QUICK | options, retried=True)]


def _camera(name: str, microphone: str | None) -> list[Input]:
    if sys.platform == "darwin":
        address = f"{name or 'default'}:{microphone or 'default'}"
        return [Input(address, "The camera", "avfoundation", {"framerate": "30"})]
    if sys.platform == "win32":
        if not (name and microphone):
            raise UsageError("Name both devices, as in: asd live camera:NAME --microphone NAME")
        return [Input(f"video={name}:audio={microphone}", "The camera", "dshow")]
    device, clock = f"/dev/video{name or 0}", {"use_wallclock_as_timestamps": "1"}
    return [
        Input(name if name.startswith("/") else device, "The camera", "v4l2", clock),
        Input(microphone or "default", "The microphone", "alsa", clock),
    ]


def start_reading(inputs: list[Input], source: LiveSource) -> None:
    """Open the inputs now, and read them on threads of their own."""
    containers = [_open(one) for one in inputs]
    if not containers[0].streams.video:
        raise InputError(f"{inputs[0].shown} has no video. Give a source with a picture.")
    if source.has_sound and not containers[-1].streams.audio:
        raise InputError(f"{inputs[-1].shown} has no sound. Pass --no-audio to score motion alone.")
    for pair in zip(inputs, containers, strict=True):
        # A thread that waits for a pipe cannot be woken, and must not keep the program alive.
        Thread(target=_Reader(source).run, args=pair, daemon=True).start()


def _open(one: Input) -> av.container.InputContainer:
    try:
        timeout = _TIMEOUT if one.retried else None
        return av.open(one.address, "r", one.format, one.options, timeout=timeout)
    except (av.FFmpegError, ValueError) as error:
        # The error's own text holds the address.
        raise InputError(
            f"{one.shown} cannot be opened ({_cause(error)}). Check that it is there and sends "
            "video in a form that can be streamed, such as MPEG-TS or Matroska."
        ) from None


def _cause(error: Exception) -> str:
    if isinstance(error, av.ExitError):
        return f"nothing came for {_TIMEOUT:g} s"
    return getattr(error, "strerror", None) or "this build of FFmpeg cannot read it"


class _Reader:
    """Keeps one clock running through restarts and new connections."""

    def __init__(self, source: LiveSource) -> None:
        self._source, self._shift = source, 0.0
        self._last: tuple[float, float] | None = None  # the latest time, and when it came

    def run(self, one: Input, container: av.container.InputContainer | None) -> None:
        failures = 0
        while not self._source.closed:
            began = monotonic()
            try:
                with container or _open(one) as opened:
                    self._read(opened, fresh=container is None)
                return self._source.close()
            except (av.FFmpegError, AsdError) as error:
                lost = f"{one.shown} broke off ({_cause(error)})."
                failures = 1 if monotonic() - began > _STEADY else failures + 1
                if isinstance(error, AsdError) and container:
                    return self._source.close(error)
                if failures > _TRIES or not one.retried:
                    return self._source.close(InputError(f"{lost} Check it, and start again."))
                lost = f"{one.shown} cannot be reached." if isinstance(error, AsdError) else lost
                _log.warning("%s Trying again (%d of %d).", lost, failures, _TRIES)
            except Exception as error:
                return self._source.close(error)
            container = None
            sleep(_WAIT)
        return None

    def _read(self, container: av.container.InputContainer, fresh: bool) -> None:
        streams = *container.streams.video[:1], *container.streams.audio[:1]
        for packet in container.demux(streams):
            if self._source.closed:
                return
            try:
                frames = packet.decode()
            except av.FFmpegError:  # a stream may begin, or go on, in the middle of a picture
                continue
            for frame in frames:
                if not isinstance(frame, av.VideoFrame | av.AudioFrame) or frame.time is None:
                    continue
                time = self._continued(frame.time, fresh)
                fresh = False
                if isinstance(frame, av.VideoFrame):
                    self._source.add_picture(frame, time)
                else:
                    self._source.add_sound(frame, time)

    def _continued(self, time: float, fresh: bool) -> float:
        if self._last and (fresh or abs(time + self._shift - self._last[0]) > _JUMP):
            self._shift = self._last[0] + max(monotonic() - self._last[1], 0.04) - time
        self._last = time + self._shift, monotonic()
        return self._last[0]
