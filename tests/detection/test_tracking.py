"""The tracker, on scenes staged with the sample's two heads."""

import cv2
import numpy as np
import pytest
import torch
from conftest import SAMPLE
from forms import pictures_of

from asdcli import InputError
from asdcli.core import geometry
from asdcli.core.clock import Clock
from asdcli.core.records import VideoInfo
from asdcli.detection.tracking.blocks import blocks
from asdcli.detection.tracking.tracker import Tracker
from asdcli.media.colour import BT601
from asdcli.media.frame import Frame
from asdcli.models.appearance import AppearanceNetwork
from asdcli.models.faces.mtcnn import Mtcnn
from asdcli.models.faces.yunet import Yunet

PICTURE = next(pictures_of(SAMPLE))[1]
PEOPLE = PICTURE[:, :480], PICTURE[:, 480:]
FACES = np.array([[175, 89, 309, 260], [154, 95, 327, 310]])
HEADS = PEOPLE[0][20:320, 120:365], PEOPLE[1][40:360, 110:370]
RANDOM = np.random.default_rng(0)
WALLS = [cv2.resize(RANDOM.integers(40, 200, (9, 16, 3), np.uint8), (1280, 720)) for _ in range(2)]


@pytest.fixture(scope="module")
def finder():
    return Mtcnn(torch.device("cpu"))


def paste(canvas, image, x, y, width):
    image = cv2.resize(image, (width, image.shape[0] * width // image.shape[1]), interpolation=3)
    x, y = round(x), round(y)
    left, right = max(-x, 0), min(width, canvas.shape[1] - x)
    if left < right:
        canvas[y : y + len(image), x + left : x + right] = image[: len(canvas) - y, left:right]
    return canvas


def follow(finder, draw, seconds, fps=25, min_face=None):
    """Each track's frame numbers and face boxes, and the frames on which shots begin."""

    def frames():
        for number in range(round(seconds * fps)):
            planes = cv2.cvtColor(draw(number / fps), cv2.COLOR_RGB2YUV_I420)
            u, v = planes[720:].reshape(2, 360, 640)
            yield Frame(number / fps, planes[:720], u, v, 1280, 720)

    info = VideoInfo(SAMPLE, 1280, 720, fps, seconds, Clock(), 0, BT601)
    tracker = Tracker(info, finder, AppearanceNetwork(), min_face)
    found, shots = {}, []
    for block, tracks, _ in tracker.scenes(blocks(frames(), 25)):
        shots += [round(block.times[0] * fps)] * block.opens_shot
        for track in tracks:
            rows = block.holds(track.times)
            found.setdefault(track.id, []).append(np.c_[track.times * fps, track.faces][rows])
    tables = [np.concatenate(parts) for parts in found.values()]
    return [(table[:, 0].round().astype(int), table[:, 1:]) for table in tables], shots


def test_someone_who_enters_between_scans_has_boxes_from_their_first_frame(finder):
    def draw(time):
        canvas = paste(WALLS[0].copy(), HEADS[0], 100, 100, 160)
        return paste(canvas, HEADS[1], 800, 200, 120) if 2.3 < time < 4.5 else canvas

    (first, second), shots = follow(finder, draw, 6)
    assert list(first[0]) == list(range(150))
    assert list(second[0]) == list(range(58, 113))
    assert shots == [0]


def test_people_who_cross_keep_their_tracks(finder):
    def draw(time):
        canvas = paste(WALLS[0].copy(), HEADS[0], 100 + 220 * time, 200, 150)
        return paste(canvas, HEADS[1], 1000 - 220 * time, 210, 150)

    tracks, _ = follow(finder, draw, 4)
    assert [len(frames) for frames, _ in tracks] == [100, 100]
    for (frames, boxes), (start, speed) in zip(tracks, ((175, 220), (1075, -220)), strict=True):
        assert np.abs(geometry.centres(boxes)[:, 0] - start - speed * frames / 25).max() < 40


def test_a_short_miss_is_bridged(finder):
    def draw(time):
        canvas = WALLS[0].copy()
        return canvas if 1.8 < time < 2.2 else paste(canvas, HEADS[0], 500, 200, 150)

    ((frames, _),), _ = follow(finder, draw, 4)
    assert list(frames) == list(range(100))


def test_a_covered_face_keeps_its_track_until_the_person_leaves(finder):
    def draw(time):
        canvas = WALLS[0].copy()
        if time < 6:
            paste(canvas, PEOPLE[0], 400, 200, 240)
        if 2 < time < 5:
            canvas[235:335, 480:565] = 60
        return canvas

    ((frames, boxes),), _ = follow(finder, draw, 8)
    assert list(frames) == list(range(150))
    assert geometry.iou(boxes, FACES[0] / 2 + [400, 200, 400, 200]).min() > 0.5


@pytest.mark.parametrize("fps", [25, 60])
def test_tracks_end_at_rapid_cuts_but_not_at_a_flash(finder, fps):
    def draw(time):
        shot = int(min(time + 1e-6, 2) / 0.4) % 2
        canvas = paste(WALLS[shot].copy(), HEADS[shot], 500, 200, 200)
        return cv2.add(canvas, (120,) * 3) if abs(time - 3) < 0.01 else canvas

    tracks, shots = follow(finder, draw, 4, fps)
    assert shots == [round(0.4 * fps * n) for n in range(6)]
    assert [frames[0] for frames, _ in tracks] == shots
    assert sum(len(frames) for frames, _ in tracks) == 4 * fps


def test_a_new_person_in_one_pane_gets_a_new_track(finder):
    def draw(time):
        return paste(WALLS[0].copy(), HEADS[time > 1.5], 500, 200, 150)

    tracks, _ = follow(finder, draw, 3)
    assert [(frames[0], frames[-1]) for frames, _ in tracks] == [(0, 37), (38, 74)]


def full_shot(person):
    return paste(WALLS[person].copy(), PEOPLE[person], 400, 100, 480)


TRANSITIONS = {
    "dissolve": lambda a, b, share: cv2.addWeighted(a, 1 - share, b, share, 0),
    "fade": lambda a, b, share: cv2.convertScaleAbs((a, b)[share > 0.5], alpha=abs(2 * share - 1)),
    "wipe": lambda a, b, share: np.where(np.arange(1280)[:, None] < 1280 * share, b, a),
}


@pytest.mark.parametrize("name", TRANSITIONS)
def test_a_track_ends_where_one_person_turns_into_another(finder, name):
    shots = full_shot(0), full_shot(1)
    tracks, _ = follow(finder, lambda t: TRANSITIONS[name](*shots, min(max(t - 2, 0), 1)), 5)
    (first, _), (second, _) = tracks
    assert (first[0], second[-1]) == (0, 124)
    assert 50 <= first[-1] < second[0] <= 75


def test_a_track_outlasts_a_change_of_light(finder):
    shot = full_shot(0)
    tracks, _ = follow(finder, lambda t: cv2.convertScaleAbs(shot, alpha=1 - t / 6), 4)
    assert [len(frames) for frames, _ in tracks] == [100]


def test_a_cut_is_found_behind_black_bars(finder):
    def draw(time):
        canvas = np.zeros((720, 1280, 3), np.uint8)
        canvas[180:540] = 150 + WALLS[time > 0.5][180:540] // 4
        return canvas

    assert follow(finder, draw, 1)[1] == [0, 13]


def crowd(count, width, columns):
    canvas = WALLS[0].copy()
    for n in range(count):
        x, y = n % columns * (1280 // columns), n // columns * width * 1.3
        paste(canvas, HEADS[0], x, y, width)
    return lambda time: canvas


def test_a_crowd_of_faces_thirty_pixels_wide(finder):
    tracks, _ = follow(finder, crowd(30, 55, 10), 1.2)
    assert len(tracks) == 30
    assert np.median([geometry.sizes(boxes)[:, 0].mean() for _, boxes in tracks]) < 33


def test_smaller_faces_need_min_face(finder):
    assert len(follow(finder, crowd(4, 30, 4), 0.5)[0]) == 0
    assert len(follow(finder, crowd(4, 30, 4), 0.5, min_face=14)[0]) == 4


def test_too_many_faces_are_refused(finder):
    with pytest.raises(InputError, match="limit of 200"):
        follow(finder, crowd(220, 55, 22), 0.2)


def test_patterns_are_not_people(finder):
    noise = cv2.resize(RANDOM.integers(0, 255, (90, 200, 3), np.uint8), (1600, 720))
    assert follow(finder, lambda time: noise[:, round(time * 50) :][:, :1280].copy(), 3)[0] == []


def test_yunet_follows_the_same_faces(shared):
    tracks, _ = follow(Yunet(), lambda time: paste(WALLS[0].copy(), PICTURE, 60 * time, 0, 960), 2)
    assert [len(frames) for frames, _ in tracks] == [50, 50]
    assert geometry.iou(tracks[0][1][-1], FACES[0] + [118, 0, 118, 0]) > 0.6


def test_a_distant_face_that_looks_away_is_tracked_from_the_start(shared, detector, tmp_path):
    run = detector.detect(shared / "eval" / "wild" / "small-faces.mp4", out=tmp_path, end=3)
    assert [track.times[0] for track in run.tracks()] == [0, 0]
