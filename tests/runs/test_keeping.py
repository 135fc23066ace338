"""One rule for every command: replace only what we wrote and the new result supersedes."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import SAMPLE, SAMPLE_LABELS
from forms import Form, resave

import asdcli
from asdcli import InputError, Run
from asdcli.detection.jobs import Job, weights_sha256
from asdcli.detection.options import DetectorOptions, VideoOptions
from asdcli.models.speaker import checkpoints
from asdcli.people import load_people
from asdcli.runs.run import list_runs


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return resave(SAMPLE, tmp_path_factory.mktemp("short") / "short", Form(), 320, 2)


def edit_json(path, change):
    stored = json.loads(path.read_text())
    change(stored)
    path.write_text(json.dumps(stored))


def test_detecting_a_part_keeps_the_whole_run(detector, short, tmp_path):
    whole = detector.detect(short, out=tmp_path)
    before = (whole.folder / "predictions.csv").read_bytes()
    part = detector.detect(short, out=tmp_path, end=1)
    assert (part.set_aside / "predictions.csv").read_bytes() == before
    assert detector.detect(short, out=tmp_path).set_aside is None


def test_outputs_outlive_a_new_detection(detector, short, tmp_path):
    turns = asdcli.export(detector.detect(short, out=tmp_path, end=1), format="turns")
    assert detector.detect(short, out=tmp_path, end=1).set_aside is None
    assert turns.exists()
    assert (detector.detect(short, out=tmp_path).set_aside / turns.name).exists()


@pytest.mark.parametrize(
    ("command", "name"),
    [("export", "a.csv"), ("render", "a.mp4"), ("explain", "a.html"), ("reframe", "a.mp4")],
)
def test_an_output_replaces_only_its_own_runs_file(detector, short, tmp_path, command, name):
    run, other = (detector.detect(short, out=tmp_path / out, end=0.5) for out in "ab")
    make, path = getattr(asdcli, command), tmp_path / name
    path.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        make(run, output=path)
    assert path.read_text() == "mine"
    make(run, output=path, force=True)
    make(run, output=path)
    with pytest.raises(InputError, match="other work"):
        make(other, output=path)


def test_clips_leave_another_videos_clips(detector, short, sample_run, tmp_path):
    made = asdcli.clips(sample_run, output=tmp_path / "set", size=32).files
    other = detector.detect(short, out=tmp_path)
    with pytest.raises(InputError, match="clips of another run"):
        asdcli.clips(other, output=tmp_path / "set")
    assert made
    assert all(path.exists() for path in made)


def test_a_plot_replaces_only_a_plot_of_the_same(sample_run, tmp_path):
    plot = tmp_path / "curves.svg"
    for _ in range(2):
        asdcli.evaluate(SAMPLE_LABELS, sample_run, plot=plot)
    plot.write_text(plot.read_text().replace("Recall", "My recall"))
    with pytest.raises(InputError, match="--force"):
        asdcli.evaluate(SAMPLE_LABELS, sample_run, plot=plot)


def test_checkpoints_of_one_name_keep_their_own_runs(tmp_path):
    network, labels = checkpoints.load().network, tmp_path / "labels.csv"
    labels.write_text("".join(SAMPLE_LABELS.read_text().splitlines(keepends=True)[:80]))
    for folder in "AB":
        network.calibration[0, 1] += 1
        checkpoints.save(network, weights := tmp_path / folder / "best.safetensors")
        asdcli.evaluate(labels, videos=SAMPLE, weights=weights, out=tmp_path)
    assert len(list(tmp_path.glob("labelled-*/sample/predictions.csv"))) == 2


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 1}', '{"tool": "other"}'])
def test_a_bad_run_json_blocks_no_other_run(sample_run, text, caplog):
    bad = Path(shutil.copytree(sample_run.folder, sample_run.folder.with_name("bad")))
    (bad / "run.json").write_text(text)
    assert asdcli.find_run(bad.parent).folder == sample_run.folder
    assert str(bad) in caplog.text
    assert asdcli.evaluate(SAMPLE_LABELS, bad.parent).ap > 0.9


def test_a_users_note_in_run_json_is_kept(sample_run):
    edit_json(sample_run.folder / "run.json", lambda stored: stored.update(checked_by="me"))
    (run,) = list_runs(sample_run.folder.parent)
    asdcli.export(run)
    assert json.loads((run.folder / "run.json").read_text())["checked_by"] == "me"


@pytest.mark.parametrize(
    ("change", "cause"), [({"tracks": ["sampel:0"]}, "no track 'sampel:0'"), ({"nme": "A"}, "nme")]
)
def test_a_slip_in_people_json_is_an_error(sample_run, change, cause):
    edit_json(sample_run.folder / "people.json", lambda stored: stored["people"][0].update(change))
    with pytest.raises(InputError, match=cause):
        load_people(sample_run)


def test_a_batch_redoes_an_older_releases_run(sample_run):
    job = Job(SAMPLE, sample_run.folder.parent, DetectorOptions(), VideoOptions())
    assert job.finished(weights_sha256(job.detector))
    edit_json(sample_run.folder / "run.json", lambda stored: stored.pop("release"))
    assert Run.open(sample_run.folder).manifest.release == ""
    assert not job.finished(weights_sha256(job.detector))


def test_a_run_that_cannot_be_read_back_is_not_published(detector, short, tmp_path, monkeypatch):
    from asdcli.formats.ava import concatenate, write_rows

    def twice(path, rows):
        write_rows(path, concatenate([rows, rows]))

    monkeypatch.setattr("asdcli.detection.run_writer.write_rows", twice)
    with pytest.raises(InputError, match="cannot be read back"):
        detector.detect(short, out=tmp_path)
    assert list_runs(tmp_path) == []
