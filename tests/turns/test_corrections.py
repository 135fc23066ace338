"""Corrections: bringing them in, honouring them everywhere, and keeping them."""

import csv
import shutil

import numpy as np
import pytest
from conftest import SAMPLE
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from made_runs import make_run, track
from praatio import textgrid
from pympi import Elan

import asdcli
from asdcli import InputError
from asdcli.core import spans
from asdcli.core.clock import Offsets
from asdcli.formats.ava import read_rows
from asdcli.turns.changing import change_people
from asdcli.turns.timeline import load_timeline

FORMATS = ("eaf", "textgrid", "rttm", "turns")


@pytest.fixture
def run(tmp_path):
    tracks = [track(0, (0, 12), [(1, 3), (7, 8)]), track(1, (0, 6), [(2.5, 5)], (200, 40, 240, 90))]
    return make_run(tmp_path, SAMPLE, tracks, [[0], [1]], voice=[(1, 5), (7, 8), (10, 11.5)])


def turns(run):
    return {tier.name: tier.turns.round(3).tolist() for tier in load_timeline(run).tiers}


def table(folder, text, encoding="utf-8"):
    (path := folder / "mine.csv").write_text(text, encoding)
    return path


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("late", [0, 0.32])
def test_export_and_then_import_changes_nothing(run, format, late):
    change_people(run, names={"P1": '=Ada "L" <b>', "P2": "Zoë K"})
    Offsets.constant(late).write(run.folder / "offsets.json")
    before = (run.folder / "corrections.json").read_bytes()
    assert asdcli.import_turns(asdcli.export(run, format=format), run) == []
    assert (run.folder / "corrections.json").read_bytes() == before


@pytest.mark.parametrize("format", FORMATS)
def test_a_detected_and_transcribed_run_comes_back_unchanged(sample_run, tmp_path, format):
    (words := tmp_path / "a.srt").write_text("1\n00:00:01,000 --> 00:00:02,000\nHello\n")
    asdcli.transcribe(sample_run, source=words)
    assert asdcli.import_turns(asdcli.export(sample_run, format=format), sample_run) == []


EDGES = st.lists(st.integers(0, 1200), min_size=2, max_size=8, unique=True)


@settings(max_examples=20, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(EDGES, min_size=3, max_size=3))
def test_any_imported_turns_are_the_runs_turns(run, tmp_path, edges):
    own = [(np.sort(one)[: len(one) // 2 * 2] / 100).reshape(-1, 2).tolist() for one in edges]
    wanted = dict(zip(("P1", "P2", "Cy"), own, strict=True))
    rows = "".join(f"{who},{start},{end}\n" for who in wanted for start, end in wanted[who])
    asdcli.import_turns(table(tmp_path, "person,start,end\n" + rows), run)
    assert turns(run) == wanted


def test_a_file_edited_in_elans_form(run):
    document = Elan.Eaf(path := str(asdcli.export(run, format="eaf")))
    document.remove_annotation("P1", 7500)
    document.add_tier("Narrator")
    document.add_annotation("Narrator", 7000, 8000, "")
    document.to_file(path)
    changes = asdcli.import_turns(path, run)
    assert [(c.name, c.new, c.added, c.removed) for c in changes] == [
        ("P1", False, 0, 1),
        ("Narrator", True, 1, 0),
    ]


@pytest.mark.parametrize("form", ["short_textgrid", "long_textgrid"])
def test_praats_two_forms_in_its_own_encoding(run, form):
    grid = textgrid.openTextgrid(str(path := asdcli.export(run, format="textgrid")), False)
    grid.addTier(textgrid.IntervalTier("Zoë", [(9, 9.5, 'said "no"')], 0, grid.maxTimestamp))
    grid.addTier(textgrid.PointTier("marks", [(1, "cough")], 0, grid.maxTimestamp))
    grid.save(str(path), form, True)
    path.write_bytes(b"\xfe\xff" + path.read_text("utf-8").encode("utf-16-be"))
    assert [change.name for change in asdcli.import_turns(path, run)] == ["Zoë"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_table_as_a_spreadsheet_saves_it(run, tmp_path, encoding):
    text = "My turns;;;\r\n\r\nStart;END;Name;Person\r\n1,5;3;Zoë;p1\r\n;;;\r\n2,5;5;;P2\r\n"
    asdcli.import_turns(table(tmp_path, text, encoding), run)
    assert turns(run) == {"Zoë": [[1.5, 3]], "P2": [[2.5, 5]]}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("person,name,start,end\nP1,P2,1,2\n", "unclear whose"),
        ("person,start,end,end\nP1,1,2,3\n", "two columns"),
        ("person,start,end\nP1,1,2\nP2,4000,5000\n", "in seconds"),
        ("person,start,end\nP1,3,2\n", "later end"),
        ("person,start,end\n,1,2\n", "no person"),
        ("person,start,end\n", "no turns"),
        ("who,from,to\nP1,1,2\n", "no header"),
    ],
)
def test_an_ambiguous_file_changes_nothing(run, tmp_path, text, cause):
    with pytest.raises(InputError, match=rf"mine\.csv.*{cause}"):
        asdcli.import_turns(table(tmp_path, text), run)
    assert not (run.folder / "corrections.json").exists()


def test_the_command_says_what_changed_and_the_summary_follows(run, asd, tmp_path):
    mine = table(tmp_path, "name,start,end\nP1,1,4\nP2,2.5,5\nCy,10,12\n")
    assert "P3 Cy: new person, 2.00 s of speech added" in asd("import", mine).stdout
    assert asdcli.export(run, format="summary").read_text("utf-8-sig").splitlines() == [
        "person,name,talk_time,share,turns,overlap",
        "P1,P1,3.0,0.4,1,1.5",
        "P2,P2,2.5,0.3333,1,1.5",
        "P3,Cy,2.0,0.2667,1,0.0",
    ]


def test_corrected_labels_say_which_rows_were_reviewed(run, tmp_path):
    scores = (run.folder / "predictions.csv").read_bytes()
    asdcli.import_turns(table(tmp_path, "person,start,end\nP1,1,3\nP1,9,10\nP2,2.52,5\n"), run)
    rows = read_rows(path := asdcli.export(run, format="ava"))
    with path.open() as file:
        origins = np.array([row[-1] for row in csv.reader(file)][1:])
    first = rows.entity_ids == "talk:0"
    assert spans.runs_of(rows.labels[first] == 1).tolist() == [[25, 75], [225, 250]]
    assert spans.runs_of(origins[first] == "reviewed").tolist() == [[175, 200], [225, 250]]
    assert set(origins[~first]) == {"model-labelled"}
    assert asdcli.evaluate(path, run).figures["f1"] == 1
    assert (run.folder / "predictions.csv").read_bytes() == scores


def test_detecting_again_keeps_names_and_corrected_turns(detector, sample_run, tmp_path):
    mine = table(tmp_path, "person,name,start,end\nP1,Ada,1,2\nP2,Bo,4,9\nP3,Cy,10,11\n")
    asdcli.import_turns(mine, sample_run)
    again = detector.detect(SAMPLE, out=sample_run.folder.parent, end=12.5)
    assert turns(again) == {"Ada": [[1, 2]], "Bo": [[4, 9]], "Cy": [[10, 11]]}
    assert [len(tier.person.tracks) for tier in load_timeline(again).people] == [1, 1, 0]


def test_corrected_labels_fine_tune_a_model_as_the_manual_shows(asd, detector, tmp_path):
    (tmp_path / "videos").mkdir()
    for name in ("monday", "friday"):
        video = shutil.copy(SAMPLE, tmp_path / "videos" / f"{name}.mp4")
        with video.open("ab") as file:
            file.write(name.encode() * 8)  # or the two would count as copies of one video
        run = detector.detect(video, out=tmp_path / "asd-out", end=6)
        asdcli.import_turns(table(tmp_path, "person,start,end\nP1,0.4,3\nP2,3.5,6\n"), run)
        asdcli.export(run, format="ava", output=tmp_path / "labels" / f"{name}.csv")
    asd("train", "videos", "--gt", "labels", "--weights", "bias", "--epochs", 1)
    assert asdcli.Detector(weights=tmp_path / "asd-train" / "best.safetensors")
