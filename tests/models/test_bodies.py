"""The body regressor, its training, and pairing faces with people."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import SAMPLE

from asdcli.core import geometry
from asdcli.detection.tracking.pairing import pair_faces
from asdcli.media.frame import Frame
from asdcli.media.video import probe, read_frames
from asdcli.models.bodies import SIDE, BodyRegressor
from weights.recipes.body_fitting import fit, folded, trainable
from weights.recipes.body_labels import Example, label_video
from weights.recipes.body_views import random_view

FACES = np.array([[176.0, 90, 310, 261], [636, 95, 809, 310]])
PEOPLE = np.array([[0.0, 18, 450, 540], [490, 14, 960, 540]])  # read off the sample's first frame


@pytest.fixture(scope="module")
def frame():
    return next(iter(list(read_frames(probe(SAMPLE), end=0.01))))


@pytest.fixture(scope="module")
def regressor():
    return BodyRegressor(torch.device("cpu"))


def test_finds_the_samples_people(regressor, frame):
    assert (geometry.iou(regressor([frame] * 2, FACES), PEOPLE) > 0.75).all()


def test_a_body_ends_where_its_pane_ends(regressor, frame):
    """Only the picture can tell this: the faces are where they were."""
    planes = [
        np.vstack([plane, np.full_like(plane, black)])
        for plane, black in ((frame.y, 16), (frame.u, 128), (frame.v, 128))
    ]
    bodies = regressor([Frame(0, *planes, frame.width, 2 * frame.height)] * 2, FACES)
    assert bodies[:, 3] == pytest.approx([540, 540], abs=50)


def test_a_box_does_not_depend_on_its_batch(regressor, frame):
    assert regressor([frame], FACES[1:]) == pytest.approx(
        regressor([frame] * 2, FACES)[1:], abs=0.1
    )
    assert regressor([], np.empty((0, 4))).shape == (0, 4)


@pytest.mark.parametrize(
    "face",
    [(-40, -40, 60, 80), (900, 500, 1000, 620), (-99, -99, 999, 999), (5, 5, 5, 5), (-9, 0, -8, 1)],
)
def test_a_body_is_in_the_frame_and_holds_the_visible_face(regressor, frame, face):
    (body,) = regressor([frame], np.array([face], float))
    visible = geometry.clip(np.array(face), frame.width, frame.height)
    assert (body == geometry.clip(body, frame.width, frame.height)).all()
    assert (body[:2] <= visible[:2]).all() and (body[2:] >= visible[2:]).all()


def test_loading_imports_nothing_heavy():
    code = (
        "import sys, torch; from asdcli.detection.tracking.bodies import body_stage;"
        "body_stage('regressor', torch.device('cpu'));"
        "assert not {'timm', 'torchvision', 'ultralytics'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_face_inside_two_boxes_goes_to_the_one_that_it_tops():
    adult, child = [100, 0, 400, 600], [180, 200, 330, 600]
    faces = np.array([[225.0, 215, 285, 290], [600, 0, 660, 80], [215, 20, 285, 110]])
    rows, columns = pair_faces(faces, np.array([adult, child], float))
    assert dict(zip(rows.tolist(), columns.tolist(), strict=True)) == {0: 1, 2: 0}
    assert not len(pair_faces(faces[:1], np.array([adult], float))[0])


def pillar(x1, x2):
    """A white body on black."""
    y = np.full((200, 320), 16, np.uint8)
    y[30:170, x1:x2] = 235
    grey, middle = np.full((100, 160), 128, np.uint8), (x1 + x2) / 2
    face = np.array([middle - 12, 36, middle + 12, 66])
    return Example(Frame(0, y, grey, grey, 320, 200), face, np.array([x1, 30.0, x2, 170]))


def test_augmented_boxes_stay_on_the_body():
    random, example = np.random.default_rng(0), pillar(10, 90)
    for _ in range(100):
        picture, face, body = random_view(example, [example], random)
        x1, y1, x2, y2 = (body * SIDE).round().astype(int)
        inside = picture[y1 + 2 : y2 - 2, x1 + 2 : x2 - 2].mean(-1)
        assert inside.min() > 60 and np.ptp(inside) < 4
        assert body[0] < geometry.centres(face)[0] < body[2]


def test_training_learns_and_folding_keeps_what_it_learned():
    pytest.importorskip("timm", reason="needs the 'train' extra")
    torch.manual_seed(0)
    network, random = trainable(pretrained=False), np.random.default_rng(0)
    examples = [pillar(x, x + 80) for x in range(0, 240, 30)]
    checks = [iou for _, iou in fit(network, examples, examples[:2], 12, random, lambda *_: None)]
    assert checks[-1] > checks[0] + 0.2
    inputs = torch.rand(2, SIDE, SIDE, 3) * 255, torch.tensor([[0.4, 0.1, 0.6, 0.3]] * 2)
    assert torch.allclose(folded(network)(*inputs), network.eval()(*inputs), atol=1e-4)


def test_labels_are_cached(tmp_path):
    def labeller(_):
        return np.stack([FACES, PEOPLE], axis=1)

    first = label_video(SAMPLE, labeller, tmp_path)
    again = label_video(SAMPLE, lambda _: pytest.fail("labelled twice"), tmp_path)
    assert len(first) == len(again) >= 2
    assert (again[1].face == FACES[1]).all() and (again[1].body == PEOPLE[1]).all()
