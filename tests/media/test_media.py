"""Files as people really have them give the clean file's pictures, sound and answers."""

import http.server
import threading
from dataclasses import replace

import av
import cv2
import numpy as np
import pytest
from conftest import SAMPLE
from forms import FORMS, Form, agreement, pictures_of, resave, save, sound_of
from staging import make_video

from asdcli import InputError
from asdcli.media.sound import Soundtrack
from asdcli.media.sound_choice import find_sound
from asdcli.media.video import probe, read_frames

WIDTH, SECONDS = 480, 6


@pytest.fixture(scope="module")
def pictures():
    return list(pictures_of(SAMPLE, WIDTH, SECONDS))


@pytest.fixture(scope="module")
def saved(pictures, tmp_path_factory):
    folder = tmp_path_factory.mktemp("forms")

    def make(name, form):
        return save(
            folder / name, pictures, sound_of(SAMPLE, form.rate)[: SECONDS * form.rate], form
        )

    return make


@pytest.fixture(scope="module")
def clean(detector, saved):
    video = saved("clean", Form())
    return detector.detect(video, out=video.parent / "runs")


def heard(video, start=0.0, seconds=SECONDS, **choice):
    with Soundtrack(find_sound(probe(video), **choice), start) as sound:
        return sound.read(round(start * 16000), round(seconds * 16000))[0]


def lag(samples, reference):
    """Seconds by which the samples are late."""
    size = 2 * len(reference)
    match = np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(reference, size).conj())
    return ((match.argmax() + size // 2) % size - size // 2) / 16000


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_picture_sound_and_turns(name, saved, pictures, detector, clean):
    video = saved(name, FORMS[name])
    time, picture = next(pictures_of(video, WIDTH))
    assert time == pytest.approx(0, abs=1e-6)
    greys = [
        cv2.resize(cv2.cvtColor(p, cv2.COLOR_RGB2GRAY), (96, 54)) for p in (picture, pictures[0][1])
    ]
    assert picture.shape[0] == pytest.approx(270, abs=1)
    assert cv2.absdiff(*greys).mean() < 8
    assert abs(lag(heard(video), heard(SAMPLE))) < 0.015
    run = detector.detect(video, out=video.parent / "runs")
    assert (run.manifest.tracks, run.manifest.missing) == (2, [])
    assert agreement(clean, run) >= 0.93


def test_4k_is_scored_as_the_small_file_is(pictures, detector, tmp_path):
    runs = [
        detector.detect(
            save(tmp_path / f"x{scale}", pictures[:50], heard(SAMPLE, 0, 2), Form(scale=scale)),
            out=tmp_path,
        )
        for scale in (1, 8)
    ]
    assert runs[1].manifest.width == 3840
    assert agreement(*runs) >= 0.93


@pytest.mark.parametrize("name", ["mkv-30fps", "ts-late-clock", "avi-mjpeg", "variable-rate"])
def test_seeking_gives_the_same_frames_and_sound_as_reading_through(name, saved):
    video = saved(name, FORMS[name])
    info = probe(video)
    whole = [frame.time for frame in read_frames(info) if 4.31 <= frame.time < 5.51]
    assert [frame.time for frame in read_frames(info, 4.31, 5.51)] == whole
    assert abs(lag(heard(video, 4.5, 1), heard(video)[72000:88000])) < 0.002


def test_sound_that_starts_late_has_gaps_or_ends_early_stays_in_place(saved):
    video = saved("gaps", Form(".mkv", heard=((1, 2), (4, 5))))
    samples, reference = heard(video).reshape(6, -1), heard(SAMPLE).reshape(6, -1)
    assert not samples[[0, 2, 3, 5], 3000:-3000].any()
    assert max(abs(lag(samples[n], reference[n])) for n in (1, 4)) < 0.015


def test_choosing_the_sound(saved, detector, clean, tmp_path):
    video = saved("two-streams", Form(".mkv", decoy=True))
    with pytest.raises(InputError, match="only silence"):
        heard(video, track=0)
    assert agreement(clean, detector.detect(video, out=tmp_path, audio_stream=1)) >= 0.93
    with pytest.raises(InputError, match="no audio stream 2"):
        detector.detect(video, out=tmp_path, audio_stream=2)
    mute = save(tmp_path / "mute", pictures_of(SAMPLE, WIDTH, SECONDS))
    assert agreement(clean, detector.detect(mute, out=tmp_path, audio=SAMPLE)) >= 0.93


def test_a_change_of_resolution_and_a_restarted_clock(saved, detector, tmp_path):
    parts = [saved(f"part{scale}", Form(".ts", scale=scale, origin=1)) for scale in (1, 0.75)]
    joined = tmp_path / "joined.ts"
    joined.write_bytes(b"".join(part.read_bytes() for part in parts))
    frames = list(read_frames(probe(joined)))
    assert {frame.y.shape for frame in frames} == {(270, 480)}
    assert frames[-1].time == pytest.approx(2 * SECONDS - 0.04, abs=0.05)
    assert abs(lag(heard(joined, 0, 12)[96000:], heard(SAMPLE))) < 0.05


def test_cover_art_is_not_the_picture(tmp_path):
    def with_cover(name, kinds):
        with av.open(SAMPLE) as source, av.open(tmp_path / name, "w") as file:
            cover = file.add_stream("png", width=1200, height=1200, pix_fmt="rgb24")
            cover.disposition = av.stream.Disposition.attached_pic
            copies = {
                s: file.add_stream_from_template(s) for s in source.streams if s.type in kinds
            }
            file.mux([*cover.encode(av.VideoFrame(1200, 1200, "rgb24")), *cover.encode()])
            for packet in source.demux(list(copies)):
                if packet.dts is not None:
                    packet.stream = copies[packet.stream]
                    file.mux(packet)
        return tmp_path / name

    assert probe(with_cover("film.mp4", ("video", "audio"))).width == 960
    with pytest.raises(InputError, match="no video stream"):
        probe(with_cover("song.mp4", ("audio",)))


@pytest.mark.parametrize(
    "form",
    [Form(".mkv"), Form(".mov"), FORMS["avi-mjpeg"], Form(".ts")],
    ids=lambda form: form.suffix,
)
@pytest.mark.parametrize("harm", ["cut", "hole"])
def test_damage_is_reported_and_the_rest_is_kept(form, harm, saved, tmp_path):
    video = saved("whole", form)
    data = bytearray(video.read_bytes())
    if form.suffix == ".mov":  # as cameras and the web have it: the index first
        data = bytearray(SAMPLE.read_bytes())
    middle, tenth = len(data) // 2, len(data) // 10
    data[middle : len(data) if harm == "cut" else middle + tenth] = bytes(tenth * (harm == "hole"))
    broken = tmp_path / f"broken{form.suffix}"
    broken.write_bytes(data)
    missing = []
    times = [frame.time for frame in read_frames(probe(broken), missing=missing)]
    assert times[-1] > 1.5
    assert missing
    assert missing[0][0] > 1


def test_the_terminal_and_run_json_name_the_missing_span(asd, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(SAMPLE.read_bytes()[:300_000])
    assert "13.28 s is missing" in asd("detect", "cut.mp4").stderr
    assert "13.28" in (tmp_path / "asd-out/cut/run.json").read_text()


def test_sound_that_outlasts_the_picture_is_not_damage(pictures, tmp_path):
    missing = []
    video = save(tmp_path / "long", pictures[:25], heard(SAMPLE), Form(".flv"))
    assert len(list(read_frames(probe(video), missing=missing))) == 25
    assert missing == []


def test_avi_with_reordered_frames_keeps_a_steady_clock(saved):
    video = saved("reordered", Form(".avi", options={"bf": "3"}, sound_codec="pcm_s16le"))
    times = [frame.time for frame in read_frames(probe(video))]
    np.testing.assert_allclose(times, np.arange(150) / 25, atol=1e-6)


def test_nothing_is_fetched(tmp_path):
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/a.ts"
        (tmp_path / "a.mp4").write_bytes(SAMPLE.read_bytes())
        playlists = {
            "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n#EXT-X-ENDLIST\n",
            "concat.mp4": "ffconcat version 1.0\nfile a.mp4\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(InputError, match="not a video"):
                probe(tmp_path / name)
        with pytest.raises(InputError, match="local file"):
            probe(type(tmp_path)(url))
        server.shutdown()
    assert not requests


def test_limits_are_refused(tmp_path):
    huge = save(
        tmp_path / "huge", [(0, np.zeros((4400, 8400, 3), np.uint8))], form=FORMS["avi-mjpeg"]
    )
    with pytest.raises(InputError, match="8K"):
        probe(huge)
    still = np.zeros((16, 16, 3), np.uint8)
    days = replace(Form(".mkv"), fps=type(Form.squeeze)(1, 3600))
    with pytest.raises(InputError, match="24 hours"):
        probe(save(tmp_path / "days", [(0, still), (26 * 3600, still)], form=days))


def test_a_few_frames_are_enough(detector, tmp_path):
    for frames in (1, 2, 5):
        video = resave(SAMPLE, tmp_path / f"f{frames}", Form(), WIDTH, frames / 25)
        assert len(detector.detect(video, out=tmp_path).rows()) == 2 * frames


def test_tags_need_not_be_utf8(tmp_path):
    video = make_video(tmp_path / "a.mp4")
    whole, data = probe(video), video.read_bytes()
    assert b"VideoHandler" in data
    video.write_bytes(data.replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert probe(video) == whole
