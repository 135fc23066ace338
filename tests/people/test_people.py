import json

import cv2
import numpy as np
import pytest
from conftest import SAMPLE
from made_runs import make_run, track

from asdcli.core.errors import InputError, UsageError
from asdcli.outputs.contact_sheet import write_sheet
from asdcli.people import load_people
from asdcli.runs.outputs import is_edited
from asdcli.turns.changing import change_people

LEFT, RIGHT = np.array([175, 89, 309, 260]), np.array([650, 100, 790, 270])


@pytest.fixture
def run(tmp_path):
    """Tracks 0 and 1 are on screen together."""
    seen = [(0, 3), (0, 3), (3, 6), (6, 9), (9, 12)]
    tracks = [track(n, span, [span], (LEFT, RIGHT)[n % 2]) for n, span in enumerate(seen)]
    return make_run(tmp_path, SAMPLE, tracks, [[0, 2], [1, 3]])


def roster(run):
    return {p.name: [int(t.id.split(":")[1]) for t in p.tracks] for p in load_people(run)}


def test_a_track_that_the_file_does_not_mention_is_its_own_person(run):
    assert roster(run) == {"P1": [0, 2], "P2": [1, 3], "P3": [4]}
    (run.folder / "people.json").unlink()
    assert len(roster(run)) == 5


def test_name_merge_and_split(run):
    change_people(run, names={"P3": "Ada", "P2": "Bo"})
    change_people(run, merge=[["P1", "Ada"]])
    assert roster(run) == {"Ada": [0, 2, 4], "Bo": [1, 3]}
    change_people(run, split=[["2", "talk:3"]], names={"Ada": "Bo", "Bo": "Ada"})
    assert roster(run) == {"Bo": [0, 4], "Ada": [1], "P3": [2, 3]}
    change_people(run, split=[["Bo"]], names={"Ada": ""})
    assert roster(run) == {"Bo": [0], "P2": [1], "P3": [2, 3], "P4": [4]}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"merge": [["P1", "P2"]]}, "on screen together"),
        ({"split": [["0", "1"]]}, "on screen together"),
        ({"merge": [["P1", "P1"]]}, "two or more"),
        ({"split": [["9"]]}, "not one track"),
        ({"merge": [["P1", "P3"]], "names": {"P9": "Cy"}}, "no person 'P9'"),
        ({"names": {"P1": "Cy", "P2": "Cy"}}, "already taken"),
        ({"names": {"P1": "off-screen"}}, "already taken"),
        ({"names": {"P1": "two\nlines"}}, "one line"),
    ],
)
def test_a_refused_change_changes_nothing(run, change, message):
    with pytest.raises(UsageError, match=message):
        change_people(run, **change)
    assert not is_edited(run, run.folder / "people.json")
    assert not (run.folder / "corrections.json").exists()


@pytest.mark.parametrize(
    "people", [3, [{"id": "P1"}], [{"id": 1, "tracks": []}], [{"id": "a", "tracks": ["t", "t"]}]]
)
def test_a_broken_file_is_explained(run, people):
    (run.folder / "people.json").write_text(json.dumps({"people": people}))
    with pytest.raises(InputError, match=r"people\.json cannot be used"):
        load_people(run)


def test_the_sheet_shows_each_persons_faces_together(run):
    sheet = cv2.imread(str(write_sheet(run, load_people(run)[:2])))
    first, second = np.array_split(sheet.astype(float), 2, axis=1)
    a, again, b = (box[38:134, x : x + 96] for box, x in ((first, 14), (first, 118), (second, 14)))
    assert np.abs(a - again).mean() < np.abs(a - b).mean() / 3


def test_command_line(run, asd, tmp_path):
    done = asd("people", "--merge", "P1, P3", "--name", "P1 = [red]A=b")
    assert " ".join(done.stdout.splitlines()[1].split()) == "P1 [red]A=b 0:09.0 2 0:03.0 0:09.0 3"
    assert (tmp_path / done.stdout.splitlines()[-1]).is_file()
    assert "P1=Ada" in asd("people", "--name", "Ada", status=2).stderr
