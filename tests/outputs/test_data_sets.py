"""Clips from many runs, and clips that truly have one speaker."""

import csv
import json
import shutil

import numpy as np
from conftest import SAMPLE
from forms import pictures_of, save, sound_of
from made_runs import make_ramps, make_run, track

import asdcli

FACE = (100, 40, 160, 110)


def manifest(done):
    with done.manifest.open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def test_a_folder_of_runs_adds_to_one_data_set_and_resumes(tmp_path):
    video, runs, out = make_ramps(tmp_path / "ramps.mov"), tmp_path / "runs", tmp_path / "set"

    def add(name, turns):
        made = make_run(tmp_path, video, [track(0, (0, 12), turns, FACE)], video_id=name)
        return shutil.move(made.folder, runs / name)

    runs.mkdir()
    add("first", [(1, 3)])
    (clip,) = asdcli.clips(runs, output=out, size=32).files
    written = clip.stat().st_mtime_ns
    second = add("second", [(1, 3), (6, 8)])
    done = asdcli.clips(runs, output=out, size=32)
    assert [out / row["file"] for row in manifest(done)] == done.files
    assert len(done.files) == 3
    assert clip.stat().st_mtime_ns == written
    done.files[-1].unlink()
    (second / "words.json").write_text(json.dumps({"words": [[6.5, 7, " =SUM(1)"]]}))
    done = asdcli.clips(second, output=out, size=32)
    assert all(path.is_file() for path in done.files)
    assert [row["words"] for row in manifest(done)] == ["", "", "'=SUM(1)"]


def test_the_manifest_has_the_head_angle_and_a_filter_for_it(sample_run):
    rows = manifest(asdcli.clips(sample_run, size=32))
    yaws = sorted(float(row["yaw"]) for row in rows)
    assert 0 < yaws[0] < yaws[-1] < 30
    assert all(abs(float(row["offset"])) < 0.1 for row in rows)
    done = asdcli.clips(sample_run, size=32, max_yaw=(yaws[0] + yaws[-1]) / 2)
    assert 0 < done.refused["--max-yaw"] == len(rows) - len(done.files)


def test_no_clip_holds_a_doubtful_second_speaker(tmp_path):
    tracks = [track(0, (0, 12), [(1, 9)], FACE), track(1, (0, 12), face=(200, 40, 260, 110))]
    tracks[1].scores[100:150] = 0.4
    run = make_run(tmp_path, make_ramps(tmp_path / "ramps.mov"), tracks)
    first, second = manifest(asdcli.clips(run, size=32))
    assert float(first["end"]) <= 4 and float(second["start"]) >= 6


def test_a_wrong_voice_is_refused_though_the_runs_model_could_not_tell(shared, tmp_path):
    pictures = [(time, picture[:, :240].copy()) for time, picture in pictures_of(SAMPLE, 480)][:90]
    sound, detector = sound_of(SAMPLE, 16000), asdcli.Detector("lr-asd")
    counts = {}
    for name, samples in (("own", sound), ("other", np.roll(sound, -68_000))):
        run = detector.detect(save(tmp_path / name, pictures, samples[:57_600]), out=tmp_path)
        counts[name] = len(asdcli.clips(run, size=32).files)
        assert asdcli.clips(run, size=32, min_sync=0).files
    assert counts == {"own": 1, "other": 0}
