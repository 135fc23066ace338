"""`--bodies yolo`: scripted boxes test the logic, and real detectors the whole stage."""

import os
import subprocess
import sys
from collections import defaultdict
from importlib.util import find_spec
from unittest.mock import Mock

import numpy as np
import pytest
import torch
from conftest import SAMPLE

from asdcli.core import geometry
from asdcli.core.errors import ModelError
from asdcli.core.records import Track
from asdcli.detection.tracking.blocks import blocks
from asdcli.detection.tracking.bodies import detector_stage
from asdcli.detection.tracking.given import replay
from asdcli.media.frame import Frame
from asdcli.media.video import probe, read_frames
from asdcli.models.yolo import YOLO, Yolo
from weights.recipes.body_labels import DETR, Labeller

CPU = torch.device("cpu")
TIMES = np.arange(150) / 25
FACE, BODY = np.array([160.0, 60, 240, 160]), np.array([60.0, 40, 340, 540])
OTHER, GUESS = np.array([500.0, 60, 800, 540]), np.array([100.0, 50, 300, 400])


def frames(cut_at=np.inf):
    one, other = np.random.default_rng(0).integers(16, 235, (2, 36, 64), np.uint8)
    return [Frame(t, one if t < cut_at else other, one, one, 960, 540) for t in TIMES.tolist()]


def face_track(times=TIMES, face=FACE):
    return Track.of_faces("face", times, np.tile(face, (len(times), 1)))


def run(find, tracks, pictures=None, may_add=True):
    """Each track as the run folder would hold it."""
    stage = detector_stage(find, lambda _, faces: np.tile(GUESS, (len(faces), 1)))
    parts = defaultdict(list)
    for block, present, _ in stage(replay(blocks(pictures or frames(), 25), tracks), may_add):
        for track in present:
            rows = np.column_stack([track.times, track.faces, track.bodies])
            parts[track.id].append(rows[block.holds(track.times)])
    tables = {name: np.concatenate(rows) for name, rows in parts.items()}
    found = {name: Track(name, t[:, 0], t[:, 1:5], t[:, 5:]) for name, t in tables.items()}
    for track in found.values():
        assert np.diff(track.times) == pytest.approx(0.04), "a track has a gap"
    return found


def script(*people):
    """A detector that sees each (box, start, end) for that while."""

    def find(frame):
        seen = [box for box, start, end in people if start <= frame.time < end]
        return np.array(seen).reshape(-1, 4)

    return find


def test_a_face_gets_its_persons_box_and_the_rest_get_tracks():
    tracks = run(script((OTHER, 0, 9), (BODY, 0, 9), (BODY + 10, 0, 9)), [face_track()])
    assert list(tracks) == ["face", "body:0"]
    assert (geometry.iou(tracks["face"].bodies, BODY) > 0.85).all()
    faceless = tracks["body:0"]
    assert (faceless.times == TIMES).all() and (faceless.bodies == OTHER).all()
    assert geometry.intersection(faceless.faces, OTHER) == pytest.approx(
        geometry.areas(faceless.faces)
    )
    assert (faceless.faces[:, 3] < geometry.centres(OTHER)[1]).all()


def test_a_second_box_around_a_tracked_face_is_not_a_second_person():
    bust = np.array([80.0, 45, 330, 260])
    assert list(run(script((BODY, 0, 9), (bust, 0, 9)), [face_track()])) == ["face"]


def test_a_face_that_the_detector_misses_keeps_its_estimate():
    assert (run(script(), [face_track()])["face"].bodies == GUESS).all()


def test_nobody_is_added_to_given_boxes():
    assert list(run(script((OTHER, 0, 9)), [face_track()], may_add=False)) == ["face"]


def test_flickers_and_distant_crowds_are_not_tracked():
    assert not run(script((OTHER, 2.2, 2.8), (np.array([10.0, 10, 40, 90]), 0, 9)), [])


def test_a_short_miss_is_bridged_and_a_long_one_is_not():
    assert len(run(script((OTHER, 0, 2.2), (OTHER, 2.8, 9)), [])) == 1
    first, second = run(script((OTHER, 0, 2), (OTHER, 4, 9)), []).values()
    assert first.times[-1] < 2 and second.times[0] >= 4


def test_tracks_end_at_cuts():
    first, second = run(script((OTHER, 0, 9)), [], frames(cut_at=2.5)).values()
    assert (first.times[-1], second.times[0]) == pytest.approx((2.48, 2.52))


def test_a_walker_keeps_one_track():
    (track,) = run(lambda frame: BODY[None] + frame.time * np.array([100, 0] * 2), []).values()
    assert track.bodies[:, 0] == pytest.approx(60 + 100 * TIMES)


def test_a_person_is_not_tracked_twice_while_their_face_shows():
    tracks = run(script((BODY, 0, 9)), [face_track(TIMES[50:90])])
    assert tracks["body:0"].times[-1] < 2 and tracks["body:1"].times[0] > TIMES[89]


def detr():
    hub = pytest.importorskip("huggingface_hub", reason="needs the 'train' extra")
    try:
        hub.hf_hub_download(DETR, "model.safetensors")
    except OSError:
        pytest.skip(f"needs {DETR} from the Hugging Face hub")
    return Labeller(320 * 180).people


def yolo():
    if not find_spec("ultralytics") or not YOLO.find():
        pytest.skip("needs the 'yolo' extra, and yolo11n.pt in ASD_MODEL_DIR")
    return Yolo(CPU)


@pytest.mark.parametrize("detector", [detr, yolo])
def test_real_boxes_pair_with_the_one_face_and_reveal_the_other_person(detector):
    pictures = list(read_frames(probe(SAMPLE), end=1))
    left, right = np.array([[176.0, 90, 310, 261], [636, 95, 809, 310]])
    face, faceless = run(detector(), [face_track(TIMES[:25], left)], pictures).values()
    assert (geometry.iou(face.bodies, np.array([0, 18, 450, 540])) > 0.75).all()
    assert (geometry.iou(faceless.faces, right) > 0.3).all()


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setattr(os, "environ", os.environ.copy())
    monkeypatch.setitem(sys.modules, "ultralytics.nn.tasks", None)
    with pytest.raises(ModelError, match=r"pip install '\.\[yolo\]'"):
        Yolo(CPU)


@pytest.mark.skipif(not find_spec("ultralytics"), reason="needs the 'yolo' extra")
def test_importing_ultralytics_is_silent_and_offline(tmp_path):
    code = """
import os, sys
def forbid(event, _):  # raised before the call is made, so nothing leaves this process
    if event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.connect"):
        raise SystemExit(event)
sys.addaudithook(forbid)
from asdcli.models.yolo import import_ultralytics
import_ultralytics()
from ultralytics import utils
assert not utils.ONLINE and not utils.AUTOINSTALL and "OMP_NUM_THREADS" not in os.environ
"""
    environment = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    environment |= {"YOLO_CONFIG_DIR": str(tmp_path), "YOLO_AUTOINSTALL": "true"}
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


@pytest.mark.skipif(not find_spec("ultralytics"), reason="needs the 'yolo' extra")
def test_an_apostrophe_in_the_weights_path_is_kept(tmp_path, monkeypatch):
    from asdcli.models import yolo

    class Opened(Exception):
        pass

    def stop(path, *_, **__):
        raise Opened(path)

    monkeypatch.setattr(os, "environ", os.environ.copy())
    yolo.import_ultralytics()
    (weights := tmp_path / "o'brien" / "yolo11n.pt").parent.mkdir()
    weights.touch()
    monkeypatch.setattr(yolo, "YOLO", Mock(fetch=lambda: weights))
    monkeypatch.setattr("ultralytics.utils.downloads.safe_download", stop)
    monkeypatch.setattr("ultralytics.nn.tasks.torch_load", stop)
    with pytest.raises(Opened, match="o'brien"):
        Yolo(CPU)
