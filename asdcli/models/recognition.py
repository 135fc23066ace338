"""dlib's face ResNet (Davis King, CC0), read from his own file, for `--recognize-faces`."""

import bz2
import io
import math
import re

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from asdcli.core import geometry
from asdcli.media.frame import Frame
from asdcli.models.catalog import DLIB
from asdcli.runtime.batching import in_batches

_SIDE = 150
_MEAN = (122.782, 117.001, 104.298)
_HALVING = (3, 7, 10, 13)  # the blocks that halve the picture
_LANDMARKS = [(0.226, 0.2158), (0.754, 0.2158), (0.49, 0.5156), (0.2541, 0.7802), (0.7261, 0.7802)]
_PLACES = (np.array(_LANDMARKS) + 0.25) / 1.5 * _SIDE


def aligned(frame: Frame, face: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """The face, turned and scaled so that its landmarks lie where the network expects them."""
    box, side = geometry.squares(face, 2), 2 * _SIDE
    ours, theirs = ((landmarks - box[:2]) * side / (box[2] - box[0])) @ [1, 1j], _PLACES @ [1, 1j]
    turn, shift = np.linalg.lstsq(np.column_stack([ours, np.ones(5)]), theirs)[0]
    matrix = np.array([[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag]])
    return cv2.warpAffine(frame.rgb(box, side, side), matrix, (_SIDE, _SIDE))


class FaceRecognizer:
    def __init__(self, device: torch.device) -> None:
        self._device, self._layers = device, []
        *pairs, last = _tensors(bz2.decompress(DLIB.fetch().read_bytes()))
        inputs = 3
        for number, (values, affine) in enumerate(zip(pairs[::2], pairs[1::2], strict=True)):
            (scale, shift), kernel = affine.view(2, -1), 3 if number else 7
            weight = values[: -len(scale)].view(-1, inputs, kernel, kernel)
            folded = weight * scale.view(-1, 1, 1, 1), values[-len(scale) :] * scale + shift
            self._layers.append([tensor.to(device) for tensor in folded])
            inputs = len(scale)
        self._head = last.view(inputs, -1).to(device)

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """(N, 128) descriptors of `aligned` faces."""
        return in_batches(self._describe, self._device, pictures)

    def _describe(self, pictures: Tensor) -> Tensor:
        x = ((pictures - self._head.new_tensor(_MEAN)) / 256).permute(0, 3, 1, 2)
        (weight, bias), *rest = self._layers
        x = F.max_pool2d(F.conv2d(x, weight, bias, 2).relu_(), 3, 2)
        for number, (first, second) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
            halves = number in _HALVING
            y = F.conv2d(x, first[0], first[1], 1 + halves, 1 - halves).relu_()
            y = F.conv2d(y, second[0], second[1], 1, 1)
            x = F.avg_pool2d(x, 2) if halves else x
            shape = list(map(max, x.shape, y.shape))
            x = (_padded(x, shape) + _padded(y, shape)).relu_()
        return x.mean((2, 3)) @ self._head


def _padded(maps: Tensor, shape: list[int]) -> Tensor:
    return F.pad(maps, [n for axis in (3, 2, 1) for n in (0, shape[axis] - maps.shape[axis])])


def _tensors(data: bytes) -> list[Tensor]:
    """The values that follow each layer's tag, from the input to the output."""
    file, found = io.BytesIO(data), []

    def integer() -> int:
        return int.from_bytes(file.read(file.read(1)[0] & 15), "little")

    tag = re.compile(rb"con_\d|affine_|fc_2")
    while match := tag.search(data, file.tell()):
        file.seek(match.end())
        _ = [integer() for _ in range(3 if match[0] == b"fc_2" else 1)]  # settings and a version
        size = math.prod(integer() for _ in range(4))
        found.append(torch.frombuffer(bytearray(file.read(4 * size)), dtype=torch.float32))
    return found
