"""The paths that only a GPU takes, as far as a CPU can rehearse them."""

import threading
from collections import defaultdict
from contextlib import ExitStack
from unittest.mock import Mock

import cv2
import numpy as np
import pytest
import torch
from conftest import SAMPLE
from forms import agreement
from torch.nn import functional as F

from asdcli import Detector, ModelError
from asdcli.core import geometry
from asdcli.detection.many import _spread
from asdcli.detection.options import DetectorOptions
from asdcli.models.bodies import BodyRegressor
from asdcli.models.speaker import checkpoints
from asdcli.models.speaker.audio import audio_features
from asdcli.runtime import devices
from asdcli.runtime.batching import in_batches


def act_as_gpu(monkeypatch):
    """The CPU takes a GPU's precision, batch sizes and threads."""
    monkeypatch.setattr(devices, "is_gpu", lambda device: True)


@pytest.mark.parametrize("count", [1, 32, 33, 600])
@pytest.mark.parametrize(("room", "sizes"), [(256, {32, 256}), (20, {16})])
def test_batches_are_padded_and_halved_until_they_fit(monkeypatch, count, room, sizes):
    act_as_gpu(monkeypatch)
    seen, first, second = set(), np.arange(count), np.arange(count) * 10

    def network(a, b):
        if len(a) > room:
            raise torch.OutOfMemoryError
        seen.add(len(a))
        return a + b

    assert list(in_batches(network, torch.device("cpu"), first, second)) == list(first + second)
    assert seen <= sizes


@pytest.mark.parametrize(
    ("driver", "devices_taken"), [(True, ["cuda:1", "cuda:1"]), (False, ["auto", "auto"])]
)
def test_cards_that_torch_cannot_use_are_passed_over(monkeypatch, driver, devices_taken):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 0)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_80", "sm_90", "compute_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(6, 1), (8, 6)].__getitem__)
    assert [options.device for options in _spread(DetectorOptions(), 2)] == devices_taken
    with pytest.raises(ModelError, match="too old"):
        devices.find_device("cuda:0")


def test_emulated_bfloat16_is_not_trained_in(monkeypatch):
    def supported(including_emulation=True):
        return including_emulation

    monkeypatch.setattr(torch.cuda, "is_bf16_supported", supported)
    assert not devices.trains_in_bfloat16(torch.device("cuda"))


def test_uploads_to_mps_wait():
    devices.upload(tensor := Mock(), torch.device("mps"))
    assert tensor.to.call_args.kwargs == {"non_blocking": False}


def test_overlapping_detections_restore_the_thread_counts():
    before = cv2.getNumThreads()
    cv2.setNumThreads(3)
    first, second = ExitStack(), ExitStack()
    for block in (first, second):
        block.enter_context(devices.shared_cores(torch.device("cpu")))
    first.close()
    assert cv2.getNumThreads() == 1
    second.close()
    assert cv2.getNumThreads() == 3
    cv2.setNumThreads(before)


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError(), RuntimeError("MPS backend out of memory")]
)
def test_a_device_with_no_room_at_all_is_a_clear_error(detector, tmp_path, monkeypatch, error):
    def full(*_):
        raise error

    monkeypatch.setattr(BodyRegressor, "__call__", full)
    with pytest.raises(ModelError, match=r"out of memory on .*sample\.mp4"):
        detector.detect(SAMPLE, out=tmp_path)


def test_a_gpus_way_gives_the_cpus_answers_with_few_waits(detector, tmp_path, monkeypatch):
    usual = detector.detect(SAMPLE, out=tmp_path / "cpu", end=3)
    given = {"boxes": usual.folder / "predictions.csv", "body_boxes": usual.folder / "bodies.csv"}
    scores = detector.detect(SAMPLE, out=tmp_path / "given", **given).rows().scores

    waits, batches, fetch, convolve = [], defaultdict(set), torch.Tensor.cpu, F.conv2d

    def noted(pictures, *settings, **named):
        if pictures.dtype == torch.float16:
            batches[threading.current_thread()].add(len(pictures))
        return convolve(pictures, *settings, **named)

    act_as_gpu(monkeypatch)
    monkeypatch.setattr(F, "conv2d", noted)
    monkeypatch.setattr(torch.Tensor, "cpu", lambda tensor: waits.append(1) or fetch(tensor))
    rehearsal = Detector(device="cpu")
    run = rehearsal.detect(SAMPLE, out=tmp_path / "gpu", end=3)
    assert 0 < len(waits) < run.manifest.frames
    overlaps = geometry.iou(run.rows().boxes, usual.rows().boxes)
    assert overlaps.min() > 0.8  # rounding can change which frames get a new look
    assert np.median(overlaps) > 0.95
    assert agreement(usual, run) > 0.97
    again = rehearsal.detect(SAMPLE, out=tmp_path / "given", **given)
    np.testing.assert_allclose(again.rows().scores, scores, atol=0.02)
    # One thread tracked both videos: whole pictures alone, and crops in padded batches.
    assert {size % 16 for size in batches.pop(threading.current_thread())} == {0}
    (tracking,) = batches.values()
    assert {1, 32} <= tracking <= {1, 32, 256}


@pytest.mark.parametrize("model", ["bias", "flow", "lr-asd"])
def test_networks_keep_to_their_device_in_half_precision(model, request):
    """The meta device computes nothing, but refuses tensors that were left on the CPU."""
    if model == "lr-asd":
        request.getfixturevalue("shared")
    meta = torch.device("meta")
    network = checkpoints.load(model).network.for_inference(meta, torch.float16)
    spec = network.spec
    shapes = {"face": (spec.face.size,) * 2, "body": (64, 64), "flow": (64, 64, 2)}
    inputs = {name: torch.zeros(2, 12, *shape, device=meta) for name, shape in shapes.items()}
    sound = torch.zeros(2, 12, 16000 // spec.rate, device=meta)
    codes = network.encode(inputs | {"audio": audio_features(sound, spec)})
    outputs = network.calibrated(network.decide(codes)) | network.explain(codes)
    assert {(t.device, t.dtype) for t in outputs.values()} == {(meta, torch.float32)}


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu(sample_run, tmp_path):
    run = Detector(device="cuda").detect(SAMPLE, out=tmp_path / "cuda")
    assert agreement(sample_run, run) > 0.97
