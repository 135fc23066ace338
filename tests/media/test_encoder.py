import threading

import av
import numpy as np
import pytest
from staging import STEADY, flash_and_beep, frames_of, make_video

from asdcli.core.errors import InputError
from asdcli.core.files import whole_file
from asdcli.media.encoder import VideoWriter
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames

# Bursts and stalls, with the longest stall before the last frame.
VARIABLE = np.cumsum([0, *[0.02] * 20, 0.5, *[0.033, 0.05] * 12, 0.9]).round(3)


def copy(source, target, start=0.0, end=None):
    info = probe(source)
    sound = find_sound(info) if info.audio_streams else None
    with VideoWriter(target, info, (info.width, info.height), sound, start) as writer:
        for frame in read_frames(info, start, end):
            writer.write(frame.time, frame.y, frame.u, frame.v)
    return target


@pytest.mark.parametrize("name, origin", [("a.mp4", 0), ("a.mkv", 0), ("a.ts", 7.3)])
def test_variable_times_and_sync_are_kept(tmp_path, name, origin):
    source = make_video(tmp_path / name, VARIABLE, flash=VARIABLE[30], origin=origin)
    written = copy(source, tmp_path / "out.mp4")
    assert [frame.time for frame in frames_of(written)] == pytest.approx(VARIABLE, abs=1e-6)
    flash, beep = flash_and_beep(written)
    assert flash == pytest.approx(VARIABLE[30])
    assert beep == pytest.approx(flash, abs=0.005)


@pytest.mark.parametrize("start", [0.8, 0.81])
def test_a_part_starts_at_zero_with_its_own_sound(tmp_path, start):
    written = copy(make_video(tmp_path / "a.mp4", flash=1.2), tmp_path / "out.mp4", start, 1.6)
    flash, beep = flash_and_beep(written)
    assert flash + probe(written).clock.container == pytest.approx(1.2 - start, abs=0.002)
    assert beep == pytest.approx(flash, abs=0.005)
    with av.open(written) as file:
        picture, sound = (float((s.start_time + s.duration) * s.time_base) for s in file.streams)
        *_, last = file.decode(audio=0)
    # PyAV 18 leaves AAC's padding out of the declared duration, and 19 out of the decoded sound.
    sound = min(sound, last.time + last.samples / last.sample_rate)
    assert [picture, sound] == pytest.approx([1.6 - start] * 2, abs=0.003)


def test_the_file_plays_anywhere(tmp_path):
    source = make_video(tmp_path / "a.mp4", STEADY[:5], size=(161, 91), sound=False)
    written = copy(source, tmp_path / "rtmp:no suffix")
    with av.open(f"file:{written}") as file:
        (codec,) = (stream.codec_context for stream in file.streams)
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == (
            *("h264", "yuv420p", 160, 90),
        )
    data = written.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")


@pytest.mark.parametrize(
    "size, tags, expected",
    [
        ((320, 180), {}, (6, 1)),
        ((1280, 720), {}, (1, 1)),
        ((320, 180), {"colorspace": 1}, (1, 1)),
        ((320, 180), {"colorspace": 9, "color_trc": 16}, (1, 1)),  # HDR is read as standard range
    ],
)
def test_colour_tags_describe_the_planes(tmp_path, size, tags, expected):
    source = make_video(tmp_path / "a.mp4", STEADY[:2], size, sound=False, **tags)
    with av.open(copy(source, tmp_path / "out.mp4")) as file:
        codec = file.streams.video[0].codec_context
        assert (codec.colorspace, codec.color_trc, codec.color_range) == (*expected, 1)


def test_the_caller_may_reuse_its_planes(tmp_path):
    info = probe(make_video(tmp_path / "a.mp4", STEADY[:2]))
    y, chroma = np.empty((180, 320), np.uint8), np.full((90, 160), 128, np.uint8)
    with VideoWriter(tmp_path / "out.mp4", info, (320, 180), None) as writer:
        for index in range(20):
            y[:] = 20 + 10 * index
            writer.write(index / 25, y, chroma, chroma)
    levels = [frame.y.mean() for frame in frames_of(tmp_path / "out.mp4")]
    assert levels == pytest.approx(range(20, 220, 10), abs=2)


def test_a_failure_leaves_no_file_and_no_thread(tmp_path):
    info, threads = probe(make_video(tmp_path / "a.mp4", flash=1)), threading.active_count()
    with (
        pytest.raises(KeyboardInterrupt),
        whole_file(tmp_path / "out.mp4") as scratch,
        VideoWriter(scratch, info, (320, 180), find_sound(info)) as writer,
    ):
        for frame in frames_of(info.path):
            writer.write(frame.time, frame.y, frame.u, frame.v)
        raise KeyboardInterrupt
    assert [path.name for path in tmp_path.iterdir()] == ["a.mp4"]
    assert threading.active_count() == threads


def test_no_frames_is_an_error(tmp_path):
    with pytest.raises(InputError, match="no frame to write"):
        copy(make_video(tmp_path / "a.mp4", flash=1), tmp_path / "out.mp4", start=9)
