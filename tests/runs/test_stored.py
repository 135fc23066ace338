"""A run that release 0.2.0 made opens whole in every command."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import SAMPLE, SAMPLE_LABELS

import asdcli
from asdcli.outputs.exports import FORMATS
from asdcli.outputs.review.session import Session
from asdcli.turns.changing import change_people

FORMAT_1 = Path(__file__).parent.with_name("format-1")


@pytest.fixture
def stored(tmp_path):
    folder = Path(shutil.copytree(FORMAT_1, tmp_path / "asd-out" / "sample"))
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
    assert (stored.folder / scores).read_bytes() == (FORMAT_1 / scores).read_bytes()
