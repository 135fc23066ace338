"""The appearance network: a head-and-shoulders picture to a unit vector."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from asdcli.core.geometry import around, centres, sizes
from asdcli.models.mobilenet import mobilenet
from asdcli.models.store import bundled
from asdcli.runtime.batching import in_batches
from asdcli.runtime.devices import tracking_precision

WEIGHTS = "appearance.safetensors"
WIDTH, HEIGHT = 80, 112
FACE, FACE_ROW = 48, 40  # the face's longer side, and the row of its centre
OUTSIDE = 109  # the grey that `Frame.rgb` gives beyond the frame's edge
SIZE = 128  # of a vector


def portrait_box(face: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """What the network sees: hair, face and collar."""
    pixel = sizes(face).max() / FACE
    centre = centres(face) + pixel * np.array([0, HEIGHT / 2 - FACE_ROW])
    return around(centre, scale * pixel * np.array([WIDTH, HEIGHT]))


def normalise(pictures: Tensor) -> Tensor:
    """(N, H, W, 3) RGB from 0 to 255, as the network takes it."""
    return pictures.permute(0, 3, 1, 2) / 58.0 - 2


def appearance_layers() -> nn.Sequential:
    pooled = nn.Conv2d(96, 576, 1), nn.Hardswish(True), nn.AdaptiveAvgPool2d(1)
    return nn.Sequential(*mobilenet(), *pooled, nn.Conv2d(576, SIZE, 1), nn.Flatten())


class AppearanceNetwork:
    def __init__(self, path: Path | None = None, device: torch.device | str = "cpu") -> None:
        self._device = torch.device(device)
        self._precision = tracking_precision(self._device)
        self._layers = appearance_layers()
        self._layers.load_state_dict(load_file(path or bundled(WEIGHTS)))
        self._layers.to(device, self._precision, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, pictures: np.ndarray) -> np.ndarray:
        """From (N, HEIGHT, WIDTH, 3) portraits."""
        return in_batches(self._embed, self._device, pictures)

    def _embed(self, pictures: Tensor) -> Tensor:
        return F.normalize(self._layers(normalise(pictures).to(self._precision)).float())
