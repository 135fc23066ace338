"""The runs and checkpoints of release 0.2.0 open whole in every command."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT, SAMPLE, SAMPLE_LABELS

import asdcli
from asdcli.outputs.exports import FORMATS
from asdcli.outputs.review.session import Session
from asdcli.turns.changing import change_people

STORED = ROOT / "tests" / "release-0.2.0"  # the first seven seconds of the sample
RELEASED = "4c2ba25"


@pytest.fixture
def stored(tmp_path):
    folder = Path(shutil.copytree(STORED, tmp_path / "asd-out" / "sample"))
    manifest = json.loads((folder / "run.json").read_text()) | {"source": str(SAMPLE)}
    (folder / "run.json").write_text(json.dumps(manifest))
    return asdcli.find_run(folder)


def test_it_is_explained_with_newer_weights(stored, caplog):
    assert "newer weights than the scores" in asdcli.explain(stored).read_text(encoding="utf-8")
    caplog.clear()
    assert asdcli.render(stored, heatmaps=True).is_file()
    assert "newer weights than the scores" in caplog.text


def test_every_other_command_opens_it_and_leaves_its_scores(stored, asd, tmp_path):
    (words := tmp_path / "a.srt").write_text("1\n00:00:00,500 --> 00:00:01,500\nHello\n")
    asdcli.transcribe(stored, source=words)
    change_people(stored, names={"P1": "Ada"})
    assert "Ada" in asd("people").stdout
    made = {name: asdcli.export(stored, format=name) for name in FORMATS.keys() - {"captions"}}
    assert "Ada: Hello" in made["srt"].read_text()
    assert asdcli.import_turns(made["eaf"], stored) == []
    assert Session(stored).state()["lanes"][0]["turns"]
    assert asdcli.evaluate(SAMPLE_LABELS, stored).ap > 0.9
    assert asdcli.reframe(stored, height=64).video.is_file()
    assert asdcli.clips(stored, size=32).files
    scores = "predictions.csv"
    assert (stored.folder / scores).read_bytes() == (STORED / scores).read_bytes()


@pytest.mark.parametrize("model", ["bias", "flow"])
def test_its_checkpoints_detect_and_explain(tmp_path, model):
    command = ["git", "show", f"{RELEASED}:weights/{model}.safetensors"]
    if (
        not shutil.which("git")
        or (shown := subprocess.run(command, cwd=ROOT, capture_output=True)).returncode
    ):
        pytest.skip("needs the project's git history")
    (weights := tmp_path / "old.safetensors").write_bytes(shown.stdout)
    run = asdcli.detect(SAMPLE, weights=weights, out=tmp_path, start=2, end=5)
    assert asdcli.evaluate(SAMPLE_LABELS, run).ap > 0.8
    assert asdcli.explain(run).is_file()
