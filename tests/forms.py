"""One video saved again in the ways that cameras, phones and editors save video."""

from dataclasses import dataclass, field
from fractions import Fraction

import av
import cv2
import numpy as np

from asdcli.media.sound import Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames

QUICK = {
    "libx264": {"preset": "ultrafast", "crf": "20", "g": "30"},
    "libx265": {"preset": "ultrafast", "crf": "20", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8", "crf": "25", "b": "0"},
    "libsvtav1": {"preset": "12", "crf": "25"},
    "mjpeg": {"qmin": "3", "qmax": "3"},
    "mpeg2video": {"qmin": "3", "qmax": "3"},
}
PQ, HLG = 16, 18


@dataclass(frozen=True)
class Form:
    suffix: str = ".mp4"
    codec: str = "libx264"
    pixels: str = "yuv420p"
    options: dict = field(default_factory=dict)
    fps: Fraction | int = 25
    variable: bool = False
    scale: float = 1
    odd: bool = False
    squeeze: Fraction = Fraction(1)  # the pixels' aspect
    turns: int = 0  # quarter turns anticlockwise that a player must make
    mirrored: bool = False
    transfer: int | None = None
    interlaced: bool = False
    origin: float = 0
    sound_codec: str = "aac"
    rate: int = 16000
    layout: str = "mono"
    channel: int = 0  # the only one that is not silent
    inverted: bool = False  # the last channel is its negative
    gain: float = 1
    delay: float = 0
    heard: tuple = ((0, np.inf),)  # the spans that have sound packets
    decoy: bool = False  # a silent audio stream comes first


FORMS = {
    "mov": Form(".mov", sound_codec="pcm_s16le", rate=96000),
    "mkv-30fps": Form(".mkv", fps=Fraction(30000, 1001), rate=44100),
    "webm-vp9": Form(".webm", "libvpx-vp9", sound_codec="libopus", rate=48000),
    "avi-mjpeg": Form(".avi", "mjpeg", "yuvj422p", sound_codec="pcm_s16le", rate=8000),
    "ts-late-clock": Form(".ts", origin=600, rate=48000),
    "av1": Form(".mkv", "libsvtav1"),
    "hevc-10-bit": Form(codec="libx265", pixels="yuv420p10le"),
    "hdr-pq": Form(codec="libx265", pixels="yuv420p10le", transfer=PQ),
    "hdr-hlg": Form(codec="libx265", pixels="yuv420p10le", transfer=HLG),
    "10fps": Form(fps=10),
    "120fps": Form(fps=120),
    "variable-rate": Form(".mkv", fps=60, variable=True),
    "rotated": Form(turns=1),
    "upside-down": Form(turns=2),
    "rotated-and-mirrored": Form(".mov", turns=3, mirrored=True),
    "wide-pixels": Form(squeeze=Fraction(4, 3)),
    "odd-size": Form(pixels="yuv444p", odd=True),
    "interlaced": Form(".ts", "mpeg2video", options={"flags": "+ildct+ilme"}, interlaced=True),
    "surround": Form(".mkv", sound_codec="ac3", rate=48000, layout="5.1(side)", channel=2),
    "right-channel-only": Form(layout="stereo", channel=1),
    "third-channel-only": Form(".mkv", sound_codec="pcm_s16le", layout="2.1", channel=2),
    "cancelling-channels": Form(".mov", sound_codec="pcm_s16le", layout="stereo", inverted=True),
    "very-quiet": Form(".mov", sound_codec="pcm_s16le", gain=0.01),
}


def pictures_of(video, width=None, end=None):
    """Times and RGB pictures."""
    info = probe(video)
    width = width or info.width
    for frame in read_frames(info, end=end):
        yield frame.time, frame.whole_rgb(width, round(info.height * width / info.width))


def sound_of(video, rate):
    info = probe(video)
    with Soundtrack(find_sound(info), rate=rate) as sound:
        return sound.read(0, round(info.duration * rate))[0]


def save(path, pictures, samples=None, form=Form()):
    """Write (time, RGB) pictures at 25 fps and mono samples at `form.rate` in the given form."""
    path = path.with_name(path.name + form.suffix)
    with av.open(str(path), "w") as file:
        stream = file.add_stream(form.codec, form.fps, QUICK[form.codec] | form.options)
        sounds = [] if samples is None else [0 * samples] * form.decoy + [samples]
        tracks = [file.add_stream(form.sound_codec, form.rate, layout=form.layout) for _ in sounds]
        waiting = None
        for tick, picture in _resampled(pictures, form):
            frame = av.VideoFrame.from_ndarray(_stored(picture, form), "rgb24")
            if waiting is None:
                _describe(stream, frame, form)
                pairs = zip(tracks, sounds, strict=True)
                waiting = sorted(
                    (p for pair in pairs for p in _sound_packets(*pair, form)), key=_seconds
                )
            frame.pts, frame.time_base = (
                tick + round(form.origin * form.fps),
                1 / Fraction(form.fps),
            )
            if form.transfer:
                frame = frame.reformat(format=form.pixels)
                frame.color_trc = form.transfer
            file.mux(stream.encode(frame))
            while waiting and _seconds(waiting[0]) < frame.time:
                file.mux(waiting.pop(0))
        file.mux([*stream.encode(), *waiting])
    return path


def _seconds(packet):
    return packet.pts * packet.time_base


def _describe(stream, frame, form):
    codec = stream.codec_context
    codec.width, codec.height, codec.pix_fmt = frame.width, frame.height, form.pixels
    codec.sample_aspect_ratio = form.squeeze
    if form.transfer:
        codec.color_trc = form.transfer
    if form.turns or form.mirrored:
        stream.set_display_rotation(90 * form.turns, hflip=form.mirrored)


def _resampled(pictures, form):
    random, tick, previous = np.random.default_rng(0), 0, None
    for time, picture in pictures:
        shown = picture
        if form.interlaced and previous is not None:
            shown = picture.copy()
            shown[::2] = previous[::2] // 2 + picture[::2] // 2
        while tick / form.fps < time + 0.02:
            yield tick, shown
            tick += int(random.integers(1, 5)) if form.variable else 1
        previous = picture


def _stored(picture, form):
    height, width = (round(side * form.scale / 2) * 2 - form.odd for side in picture.shape[:2])
    picture = cv2.resize(picture, (round(width / form.squeeze), height))
    if form.transfer:
        nits = 203 * (picture.astype(np.float32) / 255) ** 2.4
        if form.transfer == PQ:
            power = (nits / 1e4) ** 0.1593018
            signal = ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
        else:
            scene = (nits / 1000) ** (1 / 1.2)
            upper = 0.17883277 * np.log((12 * scene - 0.28466892).clip(1e-6)) + 0.55991073
            signal = np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)
        picture = (255 * signal).round().astype(np.uint8)
    return np.ascontiguousarray(
        np.rot90(picture[:, ::-1] if form.mirrored else picture, -form.turns)
    )


def _sound_packets(track, samples, form):
    late = round(form.delay * form.rate)
    samples = np.pad(samples, (max(late, 0), max(-late, 0)))[max(-late, 0) :][: len(samples)]
    planes = np.zeros((len(track.codec_context.layout.channels), len(samples)), np.float32)
    planes[form.channel] = samples * form.gain
    planes[-1] -= planes[form.channel] * form.inverted
    packets = []
    for first in range(0, len(samples), 1024):
        frame = av.AudioFrame.from_ndarray(
            planes[:, first : first + 1024].copy(), "fltp", form.layout
        )
        frame.sample_rate, frame.time_base = form.rate, Fraction(1, form.rate)
        frame.pts = first + round(form.origin * form.rate)
        packets += track.encode(frame)
    packets += track.encode()
    return [
        p for p in packets if any(a - 0.1 <= _seconds(p) - form.origin < b for a, b in form.heard)
    ]


def resave(video, path, form, width=None, end=None):
    samples = sound_of(video, form.rate)[: end and round(end * form.rate)]
    return save(path, pictures_of(video, width, end), samples, form)


def agreement(clean, other):
    """The share of one run's person-frames on which another has that person, decided alike."""
    from asdcli.core.geometry import iou

    size = np.tile([clean.manifest.width, clean.manifest.height], 2)
    scale = size / np.tile([other.manifest.width, other.manifest.height], 2)
    same = []
    for track in clean.tracks():
        agreed = np.zeros(len(track.times), bool)
        for theirs in other.tracks():
            rows = np.searchsorted((theirs.times[1:] + theirs.times[:-1]) / 2, track.times)
            there = np.abs(theirs.times[rows] - track.times) < 0.11
            there &= iou(theirs.faces[rows] * scale, track.faces) > 0.4
            agreed |= there & (theirs.speaking[rows] == track.speaking)
        same.append(agreed)
    return np.concatenate(same).mean()
