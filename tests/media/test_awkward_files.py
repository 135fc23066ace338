"""Broken clocks, several sound tracks and unusual colours, made from the sample."""

import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from conftest import SAMPLE
from forms import Form, agreement, pictures_of, save, sound_of

import asdcli
from asdcli import InputError
from asdcli.media.listing import list_videos
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames

SECONDS, RATE = 8, 16000
STEADY = np.arange(25 * SECONDS) / 25


@pytest.fixture(scope="module")
def pictures():
    return list(pictures_of(SAMPLE, 480, SECONDS))


@pytest.fixture(scope="module")
def talk():
    return sound_of(SAMPLE, RATE)[: SECONDS * RATE]


@pytest.fixture(scope="module")
def clean(detector, pictures, talk, tmp_path_factory):
    folder = tmp_path_factory.mktemp("clean")
    return detector.detect(save(folder / "clean", pictures, talk), out=folder)


def times_of(video, start=0.0):
    return [frame.time for frame in read_frames(probe(video), start)]


def copied(video, path, change=lambda packet: None, sounds=()):
    """The picture's packets, changed, with (samples, attributes) for each sound track."""
    with av.open(video) as source, av.open(path, "w") as file:
        picture = file.add_stream_from_template(source.streams.video[0])
        tracks = [file.add_stream("flac", RATE, layout="mono") for _ in sounds]
        for track, (_, tags) in zip(tracks, sounds, strict=True):
            track.metadata.update(tags)
        for packet in source.demux(video=0):
            if packet.size:
                change(packet)
                packet.stream = picture
                file.mux(packet)
        for track, (samples, _) in zip(tracks, sounds, strict=True):
            frame = av.AudioFrame.from_ndarray(np.float32([samples]), "fltp", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            file.mux(track.encode(frame) + track.encode())
    return path


def test_frames_stamped_in_decoding_order(pictures, tmp_path):
    video = save(tmp_path / "reordered", pictures, form=Form(options={"bf": "3"}))
    wrong = copied(video, tmp_path / "wrong.mp4", lambda p: setattr(p, "pts", p.dts))
    np.testing.assert_allclose(np.diff(times_of(wrong)), 0.04, atol=1e-6)


@pytest.mark.parametrize("origin", [1, 5000], ids=["restarts", "jumps"])
def test_a_clock_that_breaks(detector, clean, pictures, talk, tmp_path, origin):
    later = [(time - 4, picture) for time, picture in pictures[100:]]
    parts = (
        save(tmp_path / "1", pictures[:100], talk[: 4 * RATE], Form(".ts", origin=1)),
        save(tmp_path / "2", later, talk[4 * RATE :], Form(".ts", origin=origin)),
    )
    (video := tmp_path / "joined.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    np.testing.assert_allclose(times_of(video), STEADY, atol=1e-3)
    np.testing.assert_allclose(times_of(video, 6), STEADY[150:], atol=1e-3)
    run = detector.detect(video, out=tmp_path)
    assert run.manifest.missing == []
    assert agreement(clean, run) > 0.93


def test_a_header_that_understates_the_length(clean, tmp_path):
    data = bytearray(clean.video().path.read_bytes())
    at = data.find(b"mdhd", data.rfind(b"moov")) + 16
    scale, length = struct.unpack_from(">II", data, at)
    struct.pack_into(">I", data, at + 4, length * 1000 // scale)
    (video := tmp_path / "short.mp4").write_bytes(data)
    assert probe(video).duration == pytest.approx(SECONDS, abs=0.1)
    np.testing.assert_allclose(times_of(video, 6), STEADY[150:], atol=1e-3)


@pytest.mark.parametrize(
    ("suffix", "codec", "fps"),
    [(".dv", "dvvideo", 25), (".h264", "libx264", 30), (".m2v", "mpeg2video", 30)],
)
def test_a_raw_stream_has_its_own_frame_rate(tmp_path, suffix, codec, fps):
    with av.open(video := tmp_path / f"raw{suffix}", "w") as file:
        stream = file.add_stream(codec, fps, width=720, height=576, pix_fmt="yuv420p")
        for number in range(10):
            frame = av.VideoFrame.from_ndarray(np.full((864, 720), 99, np.uint8), "yuv420p")
            frame.pts, frame.time_base = number, Fraction(1, fps)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    assert probe(video).fps == fps
    np.testing.assert_allclose(times_of(video), np.arange(10) / fps, atol=1e-3)


def test_a_cut_between_the_fields_of_a_frame_is_found(detector, pictures, talk, tmp_path):
    before, after = pictures[0][1], pictures[0][1][::-1]
    woven = before.copy()
    woven[1::2] = after[1::2]
    shown = [before] * 12 + [woven] + [after] * 12
    form = Form(".vob", "mpeg2video", options={"flags": "+ildct+ilme"}, sound_codec="mp2")
    video = save(tmp_path / "dvd", zip(STEADY, shown, strict=False), talk[:RATE], form)
    assert list_videos([tmp_path]) == [video]
    assert len(detector.detect(video, out=tmp_path).manifest.shots) == 2
    assert all(
        np.abs(np.diff(f.y.astype(int), axis=0)).mean() < 8 for f in read_frames(probe(video))
    )


def test_a_folder_search_names_the_media_that_it_passes_over(tmp_path, caplog):
    for name in ("a.mp4", "b.h264", "c.wav", "notes.txt"):
        (tmp_path / name).touch()
    assert list_videos([tmp_path]) == [tmp_path / "a.mp4"]
    assert [name in caplog.text for name in ("b.h264", "c.wav", "notes")] == [True, True, False]


def test_one_microphone_on_each_track(detector, clean, talk, tmp_path):
    first = np.arange(len(talk)) < len(talk) // 2
    sounds = [(0 * talk, {}), (talk * first, {}), (talk * ~first, {})]
    video = copied(clean.video().path, tmp_path / "two.mkv", sounds=sounds)
    run = detector.detect(video, out=tmp_path)
    assert run.manifest.sound_tracks == [1, 2]
    assert agreement(clean, run) > 0.97
    run = detector.detect(video, out=tmp_path, audio_offset=0)
    heard = sound_of(asdcli.reframe(run).video, RATE)[: len(talk)]
    assert np.corrcoef(heard, talk[: len(heard)])[0, 1] > 0.9


@pytest.mark.parametrize(
    ("tags", "delay"), [({"language": "fra"}, 2), ({"title": "Commentary"}, 2), ({}, 0)]
)
def test_a_dub_a_commentary_or_another_mix_is_left_out(clean, talk, tmp_path, tags, delay):
    sounds = [(talk, {"language": "eng"}), (np.roll(talk, delay * RATE) / 2, tags)]
    video = copied(clean.video().path, tmp_path / "film.mkv", sounds=sounds)
    assert find_sound(probe(video)).tracks == (0,)


def test_silence_is_no_sound(detector, clean, talk, tmp_path):
    video = copied(clean.video().path, tmp_path / "silent.mkv", sounds=[(0 * talk, {})])
    with pytest.raises(InputError, match=r"only silence\. Pass --no-audio"):
        detector.detect(video, out=tmp_path)


COLOURS = np.array([[200, 60, 50], [60, 180, 70], [70, 80, 200], [220, 170, 140]])


@pytest.mark.parametrize("full", [False, True])
@pytest.mark.parametrize(
    ("matrix", "rows"),
    [
        (1, [[0.2126, 0.7152, 0.0722], [-0.1146, -0.3854, 0.5], [0.5, -0.4542, -0.0458]]),
        (6, [[0.299, 0.587, 0.114], [-0.1687, -0.3313, 0.5], [0.5, -0.4187, -0.0813]]),
        (8, [[0.25, 0.5, 0.25], [-0.25, 0.5, -0.25], [0.5, 0, -0.5]]),
        (9, [[0.2627, 0.678, 0.0593], [-0.1396, -0.3604, 0.5], [0.5, -0.4598, -0.0402]]),
    ],
    ids=["BT.709", "BT.601", "YCgCo", "BT.2020"],
)
def test_colours_follow_the_matrix_and_range(tmp_path, matrix, rows, full):
    levels, black = ([255] * 3, 0) if full else ([219, 224, 224], 16)
    stored = COLOURS / 255 @ np.transpose(rows) * levels + [black, 128, 128]
    (frame,) = read_frames(probe(stripes(tmp_path, stored, matrix, full)))
    np.testing.assert_allclose(frame.whole_rgb(64, 16)[8, 8::16], COLOURS, atol=4)


def test_grey_in_ictcp_stays_grey(tmp_path):
    (frame,) = read_frames(probe(stripes(tmp_path, np.full((4, 3), 128.0), 14, False)))
    assert np.ptp(frame.whole_rgb(64, 16)) <= 2


def stripes(folder, colours, matrix, full):
    planes = colours.round().astype(np.uint8).T.repeat(16, 1)[:, None].repeat(16, 1)
    with av.open(path := folder / "stripes.mkv", "w") as file:
        stream = file.add_stream("ffv1", 25, width=64, height=16, pix_fmt="yuv444p")
        frame = av.VideoFrame.from_ndarray(planes, "yuv444p")
        for tagged in (frame, stream.codec_context):
            tagged.colorspace, tagged.color_range = matrix, 1 + full
        file.mux(stream.encode(frame) + stream.encode())
    return path
