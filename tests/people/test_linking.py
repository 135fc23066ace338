"""Grouping tracks into people."""

import tracemalloc
from itertools import combinations

import cv2
import numpy as np
import torch
from conftest import SAMPLE
from forms import pictures_of, save, sound_of
from hypothesis import given
from hypothesis import strategies as st
from made_runs import track

import asdcli
from asdcli.media.frame import Frame
from asdcli.media.video import probe, read_frames
from asdcli.models.appearance import AppearanceNetwork
from asdcli.models.faces.mtcnn import Mtcnn
from asdcli.models.recognition import FaceRecognizer
from asdcli.people import load_people
from asdcli.people.appearance import Appearances
from asdcli.people.grouping import Doubts, group
from asdcli.people.linking import link, together, unit

CPU = torch.device("cpu")
LEFT, RIGHT = np.array([175, 89, 309, 260]), np.array([650, 100, 790, 270])


def random_vectors(seed):
    return unit(np.random.default_rng(seed).normal(0.5, 1, (12, 4)))


def numbers(groups):
    return [[id.removeprefix("talk:") for id in own] for own in groups]


@given(st.integers(0, 1000), st.floats(0, 0.95))
def test_grouping_is_average_linkage(seed, same):
    from scipy.cluster.hierarchy import fcluster, linkage

    vectors = random_vectors(seed)
    labels = fcluster(linkage(vectors, "average", "cosine"), 1 - same, "distance")
    expected = [np.flatnonzero(labels == label).tolist() for label in set(labels)]
    assert group(vectors, same, Doubts.apart()) == sorted(expected)


@given(st.integers(0, 1000), st.integers(1, 12))
def test_a_count_is_met_unless_it_would_join_people_seen_together(seed, count):
    apart = np.triu(np.random.default_rng(seed).random((12, 12)) < 0.2, 1)
    groups = group(random_vectors(seed), np.inf, Doubts.apart(np.argwhere(apart)), count=count)
    apart |= apart.T
    assert sorted(row for own in groups for row in own) == list(range(12))
    assert not any(apart[pair] for own in groups for pair in combinations(own, 2))
    blocked = all(apart[np.ix_(a, b)].any() for a, b in combinations(groups, 2))
    assert len(groups) == count or (len(groups) > count and blocked)


def test_thousands_of_tracks_are_linked_without_a_table_of_all_pairs():
    random, count = np.random.default_rng(0), 4000
    owners, people = random.integers(30, size=count), unit(random.normal(size=(30, 128)))
    tracks = [track(n, (n, n + 0.2)) for n in range(count)]
    vectors = unit(people[owners] + random.normal(0, 0.02, (count, 128)))
    tracemalloc.start()
    groups = link(tracks, {one.id: vector for one, vector in zip(tracks, vectors, strict=True)})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [len({owners[int(n)] for n in own}) for own in numbers(groups)] == [1] * 30
    assert peak < count**2


def test_a_track_in_anothers_gap_is_not_on_screen_with_it():
    broken = track(0, None, times=np.r_[0:25, 100:125] / 25)
    assert together([broken, track(1, (2, 3)), track(2, (2.5, 4.5))]).tolist() == [[0, 2], [1, 2]]


def test_one_voice_joins_tracks_whose_looks_alone_would_not():
    tracks = [track(n, (n, n + 1)) for n in range(3)]
    ids = [one.id for one in tracks]
    looks = dict(zip(ids, unit(np.eye(3) + 0.15), strict=True))
    voices = dict(zip(ids, 0.9 * np.eye(2)[[0, 1, 0]], strict=True))
    assert len(link(tracks, looks)) == 3
    assert numbers(link(tracks, looks, voices=voices)) == [["0", "2"], ["1"]]


def staged(face=None):
    """The sample's people in four shots. The third is far off, dark and mirrored."""
    frames = list(read_frames(probe(SAMPLE), 0, 8, threads=1))[::40]
    appearances, finder, tracks = Appearances(AppearanceNetwork(), face), Mtcnn(CPU), []
    for number, boxes in enumerate([[LEFT], [RIGHT], [LEFT], [RIGHT, RIGHT]]):
        frame = frames[number]
        if number == 2:
            y, u, v = (
                cv2.resize(p[:, ::-1], None, fx=0.4, fy=0.4) for p in (frame.y, frame.u, frame.v)
            )
            frame = Frame(frame.time, (y * 0.8).astype(np.uint8), u, v, 384, 216)
            boxes = [0.4 * np.array([960 - LEFT[2], LEFT[1], 960 - LEFT[0], LEFT[3]])]
        for box in np.array(boxes, float):
            tracks.append(track(len(tracks), (number, number + 1)))
            appearances.observe(
                frame, tracks[-1].id, box, finder.follow(frame, box[None]).landmarks[0]
            )
    found = appearances.take(everything=True)
    kinds = ({a.entity: unit(a.vector) for a in found if a.kind == k} for k in ("look", "face"))
    return tracks, *kinds


def test_looks_link_a_person_across_framings_but_never_with_a_double():
    tracks, looks, _ = staged()
    tracks.append(track("unseen", (5, 6)))
    groups = numbers(link(tracks, looks))
    assert [groups[0], groups[-1]] == [["0", "2"], ["unseen"]]
    assert groups[1:-1] in ([["1", "3"], ["4"]], [["1", "4"], ["3"]])
    assert len(link(tracks, looks, count=1)) == 2
    assert link([], looks) == []


def test_the_face_recogniser_overrules_looks(shared):
    tracks, looks, faces = staged(FaceRecognizer(CPU))
    alike = dict.fromkeys(looks, looks["talk:0"])
    assert numbers(link(tracks[:4], alike, faces)) == [["0", "2"], ["1", "3"]]


def test_a_photograph_is_not_a_person(detector, tmp_path):
    pictures = list(pictures_of(SAMPLE, 480))[:100]
    frozen = [(t, np.hstack([p[:, :240], pictures[0][1][:, 240:]])) for t, p in pictures]
    video = save(tmp_path / "photo", frozen, sound_of(SAMPLE, 16000)[:48000])
    run = detector.detect(video, out=tmp_path)
    assert len(run.tracks()) == 2
    assert [[t.id for t in person.tracks] for person in load_people(run)] == [["photo:0"]]
    assert "photo:1" not in asdcli.explain(run).read_text("utf-8")
