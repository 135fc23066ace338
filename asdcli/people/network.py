"""The appearance network: a head-and-shoulders picture to a unit vector."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional as F

from asdcli.batching import in_batches
from asdcli.devices import tracking_precision
from asdcli.geometry import around, centres, sizes
from asdcli.models.store import bundled

WEIGHTS = "looks.safetensors"
WIDTH, HEIGHT = 80, 112
FACE, FACE_ROW = 48, 40  # the face's longer side, and the row of its centre
OUTSIDE = 109  # the grey that `Frame.rgb` gives beyond the frame's edge

_STRIDED = ("0.0", "1.0", "2.0", "4.0")


def portrait_box(face: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """What the network sees: hair, face and collar."""
    pixel = sizes(face).max() / FACE
    centre = centres(face) + pixel * np.array([0, HEIGHT / 2 - FACE_ROW])
    return around(centre, scale * pixel * np.array([WIDTH, HEIGHT]))


def normalise(pictures: Tensor) -> Tensor:
    """(N, H, W, 3) RGB from 0 to 255, as the network takes it."""
    return pictures.permute(0, 3, 1, 2) / 58.0 - 2


class Embedder:
    """MobileNetV3-Small with its norms folded in. timm, which trains it, is too slow to import."""

    def __init__(self, path: Path | None = None, device: torch.device | str = "cpu") -> None:
        self._device = torch.device(device)
        self._precision = tracking_precision(self._device)
        stored = load_file(path or bundled(WEIGHTS))
        self._weights = {key: tensor.to(device, self._precision) for key, tensor in stored.items()}
        self._blocks = sorted({k.rsplit(".", 2)[0] for k in self._weights if k[0].isdigit()})

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        return in_batches(self._embed, self._device, pictures)

    def _embed(self, pictures: Tensor) -> Tensor:
        x = normalise(pictures).to(self._precision)
        x = F.hardswish(self._convolve(x, "stem", stride=2))
        for block in self._blocks:
            x = self._block(x, block)
        x = F.hardswish(self._convolve(x, "last")).mean((2, 3), keepdim=True)
        return F.normalize(self._convolve(x, "head").flatten(1).float())

    def _block(self, x: Tensor, name: str) -> Tensor:
        activate = F.relu if name < "2" else F.hardswish
        y = x if name == "0.0" else activate(self._convolve(x, f"{name}.widen"))
        y = activate(self._convolve(y, f"{name}.depthwise", stride=1 + (name in _STRIDED)))
        if f"{name}.squeeze.bias" in self._weights:
            gate = self._convolve(y.mean((2, 3), keepdim=True), f"{name}.squeeze").relu()
            y = y * F.hardsigmoid(self._convolve(gate, f"{name}.excite"))
        y = self._convolve(y, f"{name}.narrow")
        return x + y if x.shape == y.shape else y

    def _convolve(self, x: Tensor, name: str, stride: int = 1) -> Tensor:
        weight, bias = self._weights[f"{name}.weight"], self._weights[f"{name}.bias"]
        groups = x.shape[1] // weight.shape[1]
        return F.conv2d(x, weight, bias, stride, weight.shape[-1] // 2, groups=groups)
