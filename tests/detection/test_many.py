"""Many videos: serially, in processes and on Ray."""

import json
import multiprocessing
import os
import shutil
import signal
import sys
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import pytest
from conftest import SAMPLE, SAMPLE_LABELS
from forms import Form, resave

from asdcli import InputError, ModelError, detect_many
from asdcli.detection.cluster import _distribute
from asdcli.detection.jobs import Job
from asdcli.detection.options import DetectorOptions, VideoOptions
from asdcli.media.listing import list_videos


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    (folder / "deeper").mkdir()
    for number, name in enumerate(("a", "b", "deeper/c", "deeper/d")):
        resave(SAMPLE, folder / name, Form(), 320, 1 + number / 2)
    (folder / "bad.mp4").write_bytes(os.urandom(4) + bytes(4000))
    (folder / "empty.MOV").touch()
    (folder / "notes.txt").touch()
    return folder


def predictions(out):
    return {path.parent.name: path.read_text() for path in out.glob("*/predictions.csv")}


@pytest.fixture(scope="module")
def serial(videos, tmp_path_factory):
    out = tmp_path_factory.mktemp("serial")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OMP_NUM_THREADS", "2")  # more threads may round differently
        detect_many(videos, out=out, device="cpu")
    return predictions(out)


def test_bad_files_are_named_and_finished_ones_skipped(asd, videos, serial, tmp_path):
    def detect(*flags):
        done = asd("detect", videos, "--device", "cpu", *flags, status=1, OMP_NUM_THREADS="2")
        assert "bad.mp4 is not a video" in done.stderr
        summary = json.loads((tmp_path / "asd-out/asd-summary.json").read_text())
        return summary["done"], summary["skipped"], summary["failed"]

    assert detect("--jobs", "2") == (4, 0, 2)
    assert sorted(serial) == list("abcd")
    assert predictions(tmp_path / "asd-out") == serial
    assert detect() == (0, 4, 2)
    assert detect("--end", "0.5") == (4, 0, 2)


def test_a_list_file_and_one_label_file_for_all(asd, videos, tmp_path):
    shutil.copy(SAMPLE, tmp_path)
    (tmp_path / "list.txt").write_text(f"\ufeffsample.mp4\r\n\r\n{videos / 'a.mp4'}\r\n")
    done = asd("detect", "--list", "list.txt", "--boxes", SAMPLE_LABELS, "--end", "1", status=1)
    assert "no rows for" in done.stderr
    assert list(predictions(tmp_path / "asd-out")) == ["sample"]


def test_a_dead_process_costs_at_most_its_own_video(videos, tmp_path):
    def kill_after_the_first(outcome):
        if outcome.video.endswith("a.mp4"):
            for child in multiprocessing.active_children():
                child.kill()
                child.join()

    files = [videos / name for name in ("a.mp4", "b.mp4", "deeper/c.mp4")]
    outcomes = detect_many(files, out=tmp_path, report=kill_after_the_first)
    assert [outcome.status for outcome in outcomes] == ["done", "failed", "done"]
    assert "b.mp4 crashed" in outcomes[1].error


def test_a_model_that_cannot_load_stops_the_batch(videos, tmp_path):
    with pytest.raises(ModelError, match="not a checkpoint"):
        detect_many(videos, out=tmp_path, weights=SAMPLE_LABELS)


def test_missing_weights_and_an_unwritable_output_stop_the_batch_at_once(videos, tmp_path):
    with pytest.raises(ModelError, match=r"absent\.pt is not a file"):
        detect_many(videos, out=tmp_path, weights=tmp_path / "absent.pt")
    reported = []
    with pytest.raises(InputError, match="Cannot write"):
        detect_many(videos, out=videos / "notes.txt", report=reported.append)
    assert reported == []


@pytest.mark.parametrize(
    ("before", "now", "finished"),
    [
        ("lr-asd", "lr-asd", True),
        ("lr-asd", "lr-asd-talkset", False),
        ("lr-asd", None, False),
        ("bias", None, True),
        (None, "bias", True),
    ],
)
def test_the_same_weights_under_another_name_are_not_finished(sample_run, before, now, finished):
    made = sample_run.manifest
    made = replace(made, model=before or "bias", options=made.options | {"model": before})
    (sample_run.folder / "run.json").write_text(made.to_json())
    job = Job(SAMPLE, sample_run.folder.parent, DetectorOptions(now), VideoOptions())
    assert bool(job.finished(made.weights_sha256)) == finished


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_and_a_loop_of_links_fail_alone(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    (tmp_path / "loop.mp4").symlink_to("loop.mp4")
    outcomes = detect_many(tmp_path, out=tmp_path / "out")
    assert [(Path(o.video).stem, o.status) for o in outcomes] == [
        ("loop", "failed"),
        ("pipe", "failed"),
    ]


def test_only_our_own_runs_are_passed_over(sample_run, tmp_path):
    (tmp_path / "take").mkdir()
    for file in ("take/run.json", "take/a.mp4", "take/.b.mp4", sample_run.folder / "overlay.mp4"):
        (tmp_path / file).touch()
    assert list_videos([tmp_path]) == [tmp_path / "take/a.mp4"]


def test_a_closed_folder_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "iterdir", Mock(side_effect=PermissionError(13, "Permission denied")))
    with pytest.raises(InputError, match=f"{tmp_path.name} cannot be searched"):
        list_videos([tmp_path])


def test_an_actor_that_ray_kills_for_memory_costs_only_its_video(tmp_path):
    errors = pytest.importorskip("ray.exceptions", reason="needs the 'ray' extra")
    ray = Mock(exceptions=errors, wait=lambda busy: (busy, []))
    ray.get.side_effect = [*[errors.OutOfMemoryError("killed")] * 4, "the next outcome"]
    jobs = [Job(SAMPLE, tmp_path, DetectorOptions(), VideoOptions()) for _ in range(2)]
    first, second = _distribute(ray, Mock, 1, jobs)
    assert (first.status, second) == ("failed", "the next outcome")


def test_ray_survives_a_killed_worker(videos, serial, tmp_path, monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    ray = pytest.importorskip("ray", reason="needs the 'ray' extra")
    killed = []

    def kill_one(_):
        actors = ray._private.state.actors().values()
        if not killed:
            killed.append(next(actor["Pid"] for actor in actors if actor["State"] == "ALIVE"))
            os.kill(killed[0], signal.SIGKILL)

    outcomes = detect_many(videos, out=tmp_path, ray="local", jobs=1, device="cpu", report=kill_one)
    assert killed
    assert sum(outcome.status == "failed" for outcome in outcomes) == 2
    assert predictions(tmp_path) == serial


def test_ray_says_why_it_cannot_run_on_python_3_15(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    for version, cause in (((3, 14), "needs the 'ray' extra"), ((3, 15), "no build for Python")):
        monkeypatch.setattr("asdcli.detection.cluster.sys", Mock(version_info=version))
        with pytest.raises(ModelError, match=cause):
            detect_many(SAMPLE, out=tmp_path, ray="local")
