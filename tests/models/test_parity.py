"""The networks and features against the outputs of their authors' code."""

import runpy

import numpy as np
import pytest
import torch
from conftest import SAMPLE
from torch.nn import functional as F

from asdcli.media.video import probe, read_frames
from asdcli.models.faces import mtcnn
from asdcli.models.recognition import FaceRecognizer
from asdcli.models.speaker import checkpoints
from asdcli.models.speaker.audio import mfcc


@pytest.fixture(scope="module")
def parity(shared):
    with np.load(shared / "reference" / "parity.npz") as arrays:
        return {name: torch.from_numpy(array).float() for name, array in arrays.items()}


@pytest.fixture(scope="module")
def inputs(parity):
    audio = parity["mfcc"].view(1, 50, 4, 13)
    return {"face": parity["face"][None], "body": parity["body"][None], "audio": audio}


def loaded(name, weights=None):
    return checkpoints.load(name, weights).network.for_inference(torch.device("cpu"), torch.float32)


def close(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=0)


def test_mfcc(parity):
    close(mfcc(parity["pcm"]), parity["mfcc"])


@pytest.mark.parametrize(
    ("name", "key"), [("lr-asd", "lr_asd_ava"), ("lr-asd-talkset", "lr_asd_talkset")]
)
def test_lr_asd(parity, inputs, name, key):
    network = loaded(name)
    close(network.logits(network.encode(inputs))[0], parity[key])


def test_full_size_bias(shared, parity, inputs, tmp_path):
    seeded = runpy.run_path(str(shared / "reference" / "seeded_checkpoint.py"))["seeded_checkpoint"]
    torch.save(seeded(shared / "reference" / "bias-layout.tsv"), tmp_path / "bias.model")
    network = loaded("bias", tmp_path / "bias.model")
    codes = network.encode(inputs)
    logits, gates = network.fuse(network.embed(codes), torch.ones(1, 3))
    close(logits[0], parity["bias_logits"])
    close(gates[0, 0], parity["bias_fusion_gate"])
    close(network.face.gate(codes["face"].mean(1))[0], parity["bias_face_gate"])
    heatmap = network.explain(codes)["face_heatmap"][:, 25:26]
    close(F.interpolate(heatmap, 112, mode="bicubic")[0, 0], parity["bias_face_heatmap"])


@pytest.mark.parametrize(("name", "size"), [("RNet", 24), ("ONet", 48)])
def test_mtcnn(name, size):
    from facenet_pytorch.models import mtcnn as theirs

    network = getattr(theirs, name)(pretrained=False).eval()
    network.load_state_dict(mtcnn._weights(f"{name.lower()}.pt"))
    (frame,) = read_frames(probe(SAMPLE), 0, 0.01)
    boxes = np.array([[150.0, 80, 340, 270], [630, 90, 820, 280], [400, 300, 500, 400]])
    pictures = torch.from_numpy(frame.tiles(boxes, size))
    with torch.no_grad():
        *shifts, chances = network((pictures.permute(0, 3, 1, 2).contiguous() - 127.5) / 128)
    finder = mtcnn.Mtcnn(torch.device("cpu"))
    stage = {"RNet": finder._refine, "ONet": finder._output}[name]
    ours = stage(pictures).permute(0, 3, 1, 2).squeeze((2, 3))
    close(ours[:, :2].softmax(1), chances)
    close(ours[:, 2:], torch.cat(shifts, 1))


def test_dlibs_face_recogniser(shared):
    with np.load(shared / "reference" / "dlib-parity.npz") as arrays:
        descriptor, picture = sorted(arrays.values(), key=np.ndim)
    ours = FaceRecognizer(torch.device("cpu"))(picture[None])[0]
    np.testing.assert_allclose(ours, descriptor, atol=1e-4)
