"""The picture and sound of a run, in forms that a browser plays and draws."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from asdcli.core.records import SoundSource, VideoInfo
from asdcli.media.container import open_media, picture_stream
from asdcli.media.encoder import HURRIED, VideoWriter
from asdcli.media.sound import SAMPLE_RATE, Soundtrack
from asdcli.media.survey import survey
from asdcli.media.video import read_frames

PIECE = 12  # seconds that are converted, or sent as boxes and peaks, at once
PEAKS = 50  # a second

_LONGEST_SIDE = 960


def plays_as_it_is(info: VideoInfo, sound: SoundSource | None) -> bool:
    """Whether any browser shows the file on the run's clock, with the sound that was scored."""
    if sound and (
        sound.path != info.path or sound.offered > 1 or any(sound.clock.sound.extremes())
    ):
        return False
    with open_media(info.path) as container:
        picture = picture_stream(container, info.path).codec_context
        return (
            "mp4" in container.format.name
            and (picture.name, picture.pix_fmt) == ("h264", "yuv420p")
            and all(
                s.codec_context and s.codec_context.name == "aac" for s in container.streams.audio
            )
            and not (info.clock.container or survey(info.path).decoding_order)
        )


def converted(info: VideoInfo, sound: SoundSource | None, piece: int) -> bytes:
    """One piece as a small MP4 whose sound is in step."""
    start, scale = piece * PIECE, min(_LONGEST_SIDE / max(info.width, info.height), 1)
    size = round(info.width * scale), round(info.height * scale)
    with TemporaryDirectory() as folder:
        path = Path(folder, "piece.mp4")
        with (
            VideoWriter(path, info, size, sound, start, HURRIED) as writer,
            closing(read_frames(info, start, start + PIECE, longest_side=_LONGEST_SIDE)) as frames,
        ):
            for number, frame in enumerate(frames):
                writer.write(frame.time if number else start, frame.y, frame.u, frame.v)
        return path.read_bytes()


def peaks(sound: SoundSource | None, piece: int) -> list[int]:
    """The waveform of one piece, from 0 to 100."""
    if not sound:
        return []
    start = piece * PIECE + float(sound.clock.sound.at(np.array([(piece + 0.5) * PIECE]))[0])
    with Soundtrack(sound, start) as track:
        samples = track.read(round(start * SAMPLE_RATE), PIECE * SAMPLE_RATE)
    highest = np.abs(samples).reshape(PIECE * PEAKS, -1).max(1).clip(0, 1)
    return (100 * np.sqrt(highest)).round().astype(int).tolist()
