"""MTCNN's two later stages, on the weights that ship in facenet-pytorch, after our own proposer.

That package's own classes import torchvision, which doubles start-up time, and cannot refine
known boxes without a scan.
"""

import hashlib
import io
from importlib.util import find_spec
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from asdcli.core import geometry
from asdcli.core.errors import ModelError
from asdcli.media.frame import Frame
from asdcli.models.faces.finder import Faces, Where, everywhere
from asdcli.models.faces.proposer import Proposer
from asdcli.runtime import devices
from asdcli.runtime.batching import in_batches

_MOST_PROPOSALS = 1500
_BRIGHT = 80  # the mean level to which darker pictures are raised
_SHA256 = {
    "rnet.pt": "bbb937de72efc9ef83b186c49f5f558467a1d7e3453a8ece0d71a886633f6a86",
    "onet.pt": "165bfbe42940416ccfb977545cf0e976d5bf321f67083ae2aaaa5c764280118d",
}


def _weights(name: str) -> dict[str, Tensor]:
    """These files predate the format that torch can load safely, so only known bytes are loaded."""
    package = find_spec("facenet_pytorch")
    path = Path(package.origin if package and package.origin else "").parent / "data" / name
    data = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(data).hexdigest() != _SHA256[name]:
        raise ModelError(
            f"MTCNN's weights, {path}, are missing or not the published file. "
            "Run: pip install --force-reinstall --no-deps facenet-pytorch==2.5.3"
        )
    stored = torch.load(io.BytesIO(data), "cpu", weights_only=False)
    return {key: tensor.detach() for key, tensor in stored.items()}


class _Stage:
    """One network of the cascade, shaped by its checkpoint."""

    def __init__(self, name: str, pools: tuple[int, ...], device: torch.device) -> None:
        stored = _weights(name)
        _streamline(stored)
        stored = {k: v.to(device, devices.tracking_precision(device)) for k, v in stored.items()}
        layers = [key.removesuffix(".bias") for key in stored if key.endswith(".bias")]
        self._layers: list[tuple[Tensor, Tensor, Tensor, int]] = []
        for index, layer in enumerate(layer for layer in layers if "_" not in layer):
            weight = stored[f"{layer}.weight"]
            if weight.ndim == 2:  # a dense layer over a 3 x 3 map, which was stored transposed
                weight = weight.reshape(len(weight), 3, 3, -1).permute(0, 3, 2, 1)
            weight = weight.contiguous(memory_format=torch.channels_last)
            slope, pool = stored[f"prelu{index + 1}.weight"], (*pools, 0, 0)[index]
            self._layers.append((weight, stored[f"{layer}.bias"], slope, pool))
        heads = [layer for layer in layers if "_" in layer]
        self._head = torch.cat([stored[f"{layer}.weight"].flatten(1) for layer in heads])
        self._head_bias = torch.cat([stored[f"{layer}.bias"] for layer in heads])

    def __call__(self, pictures: Tensor) -> Tensor:
        """(N, H, W, 3) RGB to (N, h, w, outputs): two logits, four box shifts, landmarks."""
        features = pictures.permute(0, 3, 1, 2).to(self._head.dtype)
        for weight, bias, slope, pool in self._layers:
            features = F.prelu(F.conv2d(features, weight, bias), slope)
            if pool:
                features = F.max_pool2d(features, pool, 2, ceil_mode=True)
        return F.linear(features.permute(0, 2, 3, 1), self._head, self._head_bias)


def _streamline(stored: dict[str, Tensor]) -> None:
    """Fold the pixel scaling into the first layer, and pad it with idle channels for SIMD."""
    weight = stored["conv1.weight"] / 128
    bias, idle = stored["conv1.bias"] - 127.5 * weight.sum((1, 2, 3)), -len(weight) % 16
    stored["conv1.weight"] = F.pad(weight, (0, 0, 0, 0, 0, 0, 0, idle))
    stored["conv1.bias"] = F.pad(bias, (0, idle))
    stored["prelu1.weight"] = F.pad(stored["prelu1.weight"], (0, idle))
    stored["conv2.weight"] = F.pad(stored["conv2.weight"], (0, 0, 0, 0, 0, idle))


class Mtcnn:
    likely, certain = 0.75, 0.98

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._propose = Proposer(device)
        self._refine = _Stage("rnet.pt", (3, 3), device)
        self._output = _Stage("onet.pt", (3, 3, 2), device)

    @torch.inference_mode()
    def scan(self, frame: Frame, min_face: float, where: Where = everywhere) -> Faces:
        boxes, scores = self._propose(frame, min_face)
        boxes = boxes[_suppress(boxes, scores, 0.0, 0.6)]
        boxes = boxes[where(boxes)][:_MOST_PROPOSALS]
        if not len(boxes):
            return Faces.none()
        boxes, scores, _ = self._judge(self._refine, 24, frame, boxes)
        boxes = boxes[_suppress(boxes, scores, 0.4, 0.5)]
        faces = self.follow(frame, boxes)
        faces = faces.select(_suppress(faces.boxes, faces.scores, self.likely, 0.3))
        # A small box inside a face's is an ear or a mouth.
        shared = geometry.intersection(faces.boxes[:, None], faces.boxes)
        area = geometry.areas(faces.boxes)
        return faces.select(~np.tril(shared > 0.6 * np.minimum(area[:, None], area), -1).any(1))

    @torch.inference_mode()
    def follow(self, frame: Frame, boxes: np.ndarray) -> Faces:
        return Faces(*self._judge(self._output, 48, frame, boxes)) if len(boxes) else Faces.none()

    def _judge(
        self, stage: _Stage, size: int, frame: Frame, boxes: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        squares = geometry.squares(boxes)
        crops = _brighten(frame.tiles(squares, size))
        outputs = in_batches(stage, self._device, crops)[:, 0, 0].astype(float)
        side = geometry.sizes(squares)[:, :1]
        landmarks = outputs[:, 6:].reshape(len(boxes), 2, -1).transpose(0, 2, 1)
        scores = 1 / (1 + np.exp(outputs[:, 0] - outputs[:, 1]))
        return (
            squares + side * outputs[:, 2:6],
            scores,
            squares[:, None, :2] + side[:, None] * landmarks,
        )


def _brighten(pictures: np.ndarray) -> np.ndarray:
    """The networks miss dark faces. Changes (N, H, W, 3) pictures in place."""
    gains = _BRIGHT / (pictures.mean((1, 2, 3), np.float32) + 1)
    for index in np.flatnonzero(gains > 1):
        cv2.convertScaleAbs(pictures[index], pictures[index], min(float(gains[index]), 4))
    return pictures


def _suppress(boxes: np.ndarray, scores: np.ndarray, least: float, overlap: float) -> np.ndarray:
    """The indices that non-maximum suppression keeps, best first."""
    rectangles = np.column_stack([boxes[:, :2], geometry.sizes(boxes)])
    return np.array(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), least, overlap), int)
