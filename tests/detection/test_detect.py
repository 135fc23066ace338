"""asd detect on one video, and its run folder."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from conftest import ROOT, SAMPLE, SAMPLE_LABELS
from forms import Form, agreement, pictures_of, resave, save, sound_of

import asdcli
from asdcli import Detector, InputError, ModelError, Run, UsageError
from asdcli.detection.options import DetectorOptions
from asdcli.formats.ava import read_rows, write_rows

HEADER = (
    "video_id,frame_timestamp,entity_box_x1,entity_box_y1,entity_box_x2,entity_box_y2,"
    "label,entity_id,score\n"
)


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return resave(SAMPLE, tmp_path_factory.mktemp("short") / "short", Form(), 480, 2)


def visible(folder):
    return sorted(path.name for path in folder.iterdir() if path.name != ".lock")


@pytest.mark.parametrize("model", ["bias", "flow"])
def test_the_bundled_models_name_the_samples_speakers(model, tmp_path):
    run = asdcli.detect(SAMPLE, model, out=tmp_path)
    assert [(track.id, len(track.times)) for track in run.tracks()] == [
        ("sample:0", 332),
        ("sample:1", 332),
    ]
    assert asdcli.evaluate(SAMPLE_LABELS, run).ap > 0.9
    truth = read_rows(SAMPLE_LABELS)
    for track in run.tracks():
        assert (track.speaking == truth.labels[truth.entity_ids == track.id]).mean() > 0.8


def test_the_run_folder(sample_run):
    assert (sample_run.folder / "predictions.csv").read_text().startswith(HEADER)
    faces, bodies = sample_run.rows(), read_rows(sample_run.folder / "bodies.csv")
    assert list(zip(faces.entity_ids, faces.times, strict=True)) == list(
        zip(bodies.entity_ids, bodies.times, strict=True)
    )
    assert (bodies.boxes[:, 3] > faces.boxes[:, 3] + 0.2).all()
    assert (faces.labels == (faces.scores >= 0.5)).all()
    stored = json.loads((sample_run.folder / "run.json").read_text())
    assert (stored["format"], stored["model"], stored["shots"]) == (1, "bias", [0.0])


def test_a_run_of_format_1_opens_whole():
    run = Run.open(ROOT / "tests" / "format-1")
    assert (run.manifest.frames, run.manifest.span) == (10, (1.0, 1.4))
    assert [track.bodies.shape for track in run.tracks()] == [(10, 4), (10, 4)]


def test_given_rows_come_back_exactly_in_their_order(detector, tmp_path):
    rows = read_rows(SAMPLE_LABELS)
    gap = (rows.times > 4) & (rows.times < 8) & (rows.entity_ids == "sample:0")
    kept = np.random.default_rng(0).permutation(np.flatnonzero(~gap)[::3])
    rows = rows.select(kept)
    rows = replace(
        rows, times=rows.times + 0.013, entity_ids=np.where(rows.times == 0, "007", rows.entity_ids)
    )
    write_rows(tmp_path / "faces.csv", rows)
    write_rows(
        tmp_path / "bodies.csv",
        replace(rows, boxes=(rows.boxes + np.array([-0.1, 0, 0.1, 0.3])).round(4)),
    )
    run = detector.detect(
        SAMPLE, out=tmp_path, boxes=tmp_path / "faces.csv", body_boxes=tmp_path / "bodies.csv"
    )
    for column in ("video_ids", "times", "boxes", "entity_ids"):
        assert np.array_equal(getattr(run.rows(), column), getattr(rows, column))
    assert np.array_equal(
        read_rows(run.folder / "bodies.csv").boxes, read_rows(tmp_path / "bodies.csv").boxes
    )
    assert asdcli.evaluate(tmp_path / "faces.csv", run).ap > 0.9


def test_boxes_past_the_videos_end_are_an_error(detector, short, tmp_path):
    with pytest.raises(InputError, match="beyond the frames"):
        detector.detect(short, out=tmp_path, boxes=SAMPLE_LABELS)
    assert visible(tmp_path) == []


def test_start_and_end_keep_the_sources_clock(detector, sample_run, tmp_path):
    part = detector.detect(SAMPLE, out=tmp_path, start=4.2, end=9)
    assert (part.rows().times.min(), part.rows().times.max()) == (4.2, 8.96)
    assert agreement(part, sample_run) > 0.9
    given = detector.detect(SAMPLE, out=tmp_path, start=4.2, end=9, boxes=SAMPLE_LABELS)
    assert given.manifest.span == pytest.approx((4.2, 9))
    with pytest.raises(InputError, match="past its end"):
        detector.detect(SAMPLE, out=tmp_path, start=99)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("missing.mp4", "does not exist"),
        ("empty.mp4", "is empty"),
        ("text.mp4", "not a video"),
        ("mute.mp4", "no audio stream"),
    ],
)
def test_bad_input_gets_one_line_and_no_run(asd, tmp_path, name, cause):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video\n" * 50)
    save(tmp_path / "mute", pictures_of(SAMPLE, 160, 0.2))
    (line,) = asd("detect", name, status=1).stderr.splitlines()
    assert name in line
    assert cause in line
    assert not (tmp_path / "asd-out").exists()


@pytest.mark.parametrize(
    "flags", [["--model", "none"], ["--start", "-1"], ["--min-face", "2"], ["--nothing"]]
)
def test_wrong_usage_exits_with_2(asd, flags):
    asd("detect", SAMPLE, *flags, status=2)


def test_a_missing_device_is_an_error():
    with pytest.raises(ModelError, match="not available"):
        Detector(device=f"cuda:{torch.cuda.device_count()}")
    with pytest.raises(UsageError, match="no device"):
        Detector(device="gpu")


def test_no_faces_and_an_awkward_name(asd, tmp_path):
    name = "-a \"b\", [c] 'д' 話"
    save(
        tmp_path / name,
        [(n / 25, np.full((90, 160, 3), 99, np.uint8)) for n in range(9)],
        sound_of(SAMPLE, 16000)[16000:22000],
    )
    assert "No faces" in asd("detect", f"{name}.mp4").stdout
    assert (tmp_path / "asd-out" / name / "predictions.csv").read_text() == HEADER


def test_no_audio_scores_motion_alone(tmp_path):
    mute = save(tmp_path / "sample", pictures_of(SAMPLE, 480))
    assert (
        asdcli.evaluate(SAMPLE_LABELS, asdcli.detect(mute, out=tmp_path, no_audio=True)).ap > 0.85
    )


def test_a_run_made_without_its_undecodable_sound_can_be_rendered(tmp_path):
    video = resave(SAMPLE, tmp_path / "odd", Form(".mkv"), 320, 1)
    video.write_bytes(video.read_bytes().replace(b"A_AAC", b"A_XYZ"))
    with pytest.raises(InputError, match="--no-audio"):
        asdcli.detect(video, out=tmp_path)
    assert asdcli.render(asdcli.detect(video, out=tmp_path, no_audio=True)).is_file()


def test_a_moved_sound_file_is_named(detector, short, tmp_path):
    sound = Path(shutil.copy(short, tmp_path / "sound.mp4"))
    run = detector.detect(short, out=tmp_path, audio=sound)
    sound.unlink()
    with pytest.raises(InputError, match=r"sound\.mp4, the sound of .* has moved"):
        asdcli.render(run)


def test_dubbing_is_noticed_and_can_be_ignored(detector, sample_run, tmp_path):
    other = np.roll(sound_of(SAMPLE, 16000), 56000)
    video = save(tmp_path / "dubbed", pictures_of(SAMPLE, 480), other)
    run = detector.detect(video, out=tmp_path)
    assert run.manifest.looks_dubbed
    assert not sample_run.manifest.looks_dubbed
    talking = sample_run.rows().labels.mean()
    assert run.rows().labels.mean() < 0.5 * talking
    assert (
        asdcli.detect(video, out=tmp_path, ignore_sync=True).rows().labels.mean() > 0.75 * talking
    )


def test_detecting_again_replaces_our_files_but_keeps_the_users(detector, short, tmp_path):
    first = detector.detect(short, out=tmp_path)
    asdcli.render(first)
    assert detector.detect(short, out=tmp_path).set_aside is None
    assert visible(tmp_path) == ["short"]
    for name in ("predictions.csv", "notes.txt"):
        (first.folder / name).write_text("mine")
        kept = detector.detect(short, out=tmp_path).set_aside
        assert (kept / name).read_text() == "mine"


@pytest.mark.parametrize("command", ["render", "explain"])
def test_a_changed_overlay_or_report_is_not_replaced(detector, short, tmp_path, command):
    run, make = detector.detect(short, out=tmp_path), getattr(asdcli, command)
    path = make(run)
    assert make(run) == path
    path.write_text("mine")
    with pytest.raises(InputError, match="changes that asd did not make"):
        make(run)
    assert path.read_text() == "mine"


@pytest.mark.skipif(os.name != "posix", reason="needs named pipes")
def test_a_pipe_is_not_replaced_by_an_output(sample_run, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with pytest.raises(UsageError, match="not an ordinary file"):
        asdcli.export(sample_run, output=pipe)
    assert pipe.is_fifo()


def test_an_earlier_run_that_is_an_input_is_kept(detector, short, tmp_path):
    boxes = detector.detect(short, out=tmp_path).folder / "predictions.csv"
    before = boxes.read_bytes()
    kept = detector.detect(short, out=tmp_path, boxes=boxes).set_aside
    assert (kept / "predictions.csv").read_bytes() == before


def test_empty_boxes_and_boxes_off_the_frame_get_scores(detector, tmp_path):
    rows = read_rows(SAMPLE_LABELS).select(slice(4))
    boxes = np.array([[0.5, 0.5, 0.5, 0.5], [0, 0, 1, 1], [-0.1, -0.1, 0, 0], [1, 1, 1, 1]])
    rows = replace(rows, boxes=boxes, entity_ids=np.array(list("abcd"), object))
    write_rows(tmp_path / "odd.csv", rows)
    run = detector.detect(SAMPLE, out=tmp_path, boxes=tmp_path / "odd.csv")
    assert np.isfinite(run.rows().scores).all()
    assert len(read_rows(run.folder / "bodies.csv")) == 4


def test_videos_with_one_stem_never_share_a_run(detector, short, tmp_path):
    videos = []
    for folder in "ab":
        (tmp_path / folder).mkdir()
        videos.append(Path(shutil.copy(short, tmp_path / folder)))
    runs = [detector.detect(video, out=tmp_path / "out") for video in (*videos, *videos)]
    assert [run.folder for run in runs[:2]] == [run.folder for run in runs[2:]]
    assert [Run.open(run.folder).manifest.source for run in runs[:2]] == list(map(str, videos))


def test_a_linked_video_has_its_links_name(detector, short, tmp_path):
    (link := tmp_path / "interview.mp4").symlink_to(short)
    run = detector.detect(link, out=tmp_path)
    assert (run.folder.name, run.manifest.video_id) == ("interview", "interview")


def test_a_folder_that_is_not_a_run_is_left_alone(detector, short, tmp_path):
    (tmp_path / "short").mkdir()
    (tmp_path / "short" / "thesis.txt").write_text("mine")
    assert detector.detect(short, out=tmp_path).folder.name != "short"
    assert visible(tmp_path / "short") == ["thesis.txt"]


def test_detections_at_once_leave_one_whole_run(detector, short, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda _: detector.detect(short, out=tmp_path), range(3)))
    assert visible(tmp_path) == ["short"]
    assert len(Run.open(tmp_path / "short").rows()) == 100


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX limits")
def test_a_full_disk_loses_nothing(detector, short, tmp_path):
    import resource

    before = (detector.detect(short, out=tmp_path).folder / "predictions.csv").read_bytes()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(InputError, match="Cannot write"):
            detector.detect(short, out=tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert visible(tmp_path) == ["short"]
    assert (tmp_path / "short" / "predictions.csv").read_bytes() == before


def test_an_interruption_ends_every_thread_and_writes_nothing(detector, tmp_path):
    import threading

    def interrupt(done, total):
        if done > 50:
            raise KeyboardInterrupt

    threads = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        detector.detect(SAMPLE, out=tmp_path, progress=interrupt)
    assert threading.active_count() <= threads
    assert visible(tmp_path) == []


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")
def test_ctrl_c_stops_a_batch_and_keeps_what_is_done(short, tmp_path):
    for number in range(40):
        shutil.copy(short, tmp_path / f"{number:02}.mp4")
    command = [sys.executable, "-m", "asdcli", "detect", "."]
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        while process.poll() is None and not (tmp_path / "asd-out/00").exists():
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        assert b"Traceback" not in process.communicate()[1]
    assert process.returncode == 130
    runs = list((tmp_path / "asd-out").glob("[0-9]*"))
    assert 0 < len(runs) < 40
    assert all(len(Run.open(folder).rows()) == 100 for folder in runs)


def test_wildcards_are_expanded_on_windows(tmp_path, monkeypatch):
    from asdcli.cli import app

    for name in ("a[1].mp4", "b[1].mp4", "c.mp4"):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(app, "build_app", lambda _: lambda arguments, **_: given.extend(arguments))
    monkeypatch.setattr(
        app, "sys", Mock(platform="win32", argv=["asd", "detect", "*[1].mp4"], modules={})
    )
    monkeypatch.setattr(app, "show_log", Mock())
    monkeypatch.setattr(app, "gc", Mock())
    given = []
    app.main()
    assert given == ["detect", "a[1].mp4", "b[1].mp4"]


def test_weights_may_name_a_bundled_model():
    from asdcli.models.store import bundled
    from asdcli.training.options import TrainOptions

    assert DetectorOptions(weights=Path("flow")) == DetectorOptions("flow")
    assert TrainOptions(weights=Path("bias")).weights == bundled("bias.safetensors")
