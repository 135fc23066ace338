import json
from itertools import combinations

import cv2
import numpy as np
import pytest
from conftest import SAMPLE
from hypothesis import given
from hypothesis import strategies as st
from made_runs import make_run, track

from asdcli.core.errors import InputError, UsageError
from asdcli.media.frame import Frame
from asdcli.media.video import probe, read_frames
from asdcli.outputs.contact_sheet import write_sheet
from asdcli.people import load_people
from asdcli.people.linking import cluster, link, together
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


def random_vectors(seed):
    vectors = np.random.default_rng(seed).normal(0.5, 1, (12, 4))
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@given(st.integers(0, 1000), st.floats(0, 0.95))
def test_clustering_is_average_linkage(seed, same):
    from scipy.cluster.hierarchy import fcluster, linkage

    vectors = random_vectors(seed)
    labels = fcluster(linkage(vectors, "average", "cosine"), 1 - same, "distance")
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    assert cluster(vectors, np.eye(12, dtype=bool), same=same) == sorted(expected)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_count_is_met_unless_it_would_join_people_seen_together(seed, count):
    apart = np.random.default_rng(seed).random((12, 12)) < 0.1
    apart |= apart.T | np.eye(12, dtype=bool)
    groups = cluster(random_vectors(seed), apart, count)
    assert sorted(row for group in groups for row in group) == list(range(12))
    assert not any(apart[pair] for group in groups for pair in combinations(group, 2))
    blocked = all(apart[np.ix_(a, b)].any() for a, b in combinations(groups, 2))
    assert len(groups) == count or (len(groups) > count and blocked)


def test_a_track_in_anothers_gap_is_not_on_screen_with_it():
    broken = track(0, None, times=np.r_[0:25, 100:125] / 25)
    assert together([broken, track(1, (2, 3)), track(2, (2.5, 4.5))]).tolist() == [
        [True, False, True],
        [False, True, True],
        [True, True, True],
    ]


def test_looks_link_a_person_across_framings_but_never_with_a_double():
    from asdcli.models.appearance import AppearanceNetwork
    from asdcli.people.appearance import Appearances, summed

    frames = list(read_frames(probe(SAMPLE), 0, 8, threads=1))[::40]
    looks, tracks = Appearances(AppearanceNetwork()), []
    shots = [[LEFT], [RIGHT], [LEFT], [RIGHT, RIGHT]]
    for number, (frame, faces) in enumerate(zip(frames, shots, strict=False)):
        if number == 2:  # from further off, darker and mirrored
            y, u, v = (
                cv2.resize(p[:, ::-1], None, fx=0.4, fy=0.4) for p in (frame.y, frame.u, frame.v)
            )
            frame = Frame(frame.time, (y * 0.8).astype(np.uint8), u, v, 384, 216)
            faces = [0.4 * np.array([960 - LEFT[2], LEFT[1], 960 - LEFT[0], LEFT[3]])]
        for face in faces:
            tracks.append(track(len(tracks), (number, number + 1)))
            looks.observe(frame, tracks[-1].id, face.astype(float))
    tracks.append(track("unseen", (5, 6)))
    vectors = summed(looks.take(everything=True))
    groups = [[id.removeprefix("talk:") for id in group] for group in link(vectors, tracks)]
    assert [groups[0], groups[-1]] == [["0", "2"], ["unseen"]]
    assert groups[1:-1] in ([["1", "3"], ["4"]], [["1", "4"], ["3"]])
    assert len(link(vectors, tracks, 1)) == 2
    assert link(vectors, []) == []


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
    assert is_edited(run, run.folder / "people.json")  # so detecting again keeps it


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
