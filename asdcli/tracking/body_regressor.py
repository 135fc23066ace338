"""The default body boxes: each person's box, predicted from the picture around their face."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load_file

from asdcli import devices, geometry
from asdcli.batching import in_batches
from asdcli.media.frame import Frame
from asdcli.models.store import bundled
from asdcli.tracking.body_network import SIDE, BodyNetwork

_REACH = np.array([-3.6, -1.8, 3.6, 10.0])  # face sizes from the face's centre: a standing adult


def surroundings(faces: np.ndarray) -> np.ndarray:
    """The boxes within which each face's person is looked for."""
    size = np.sqrt(geometry.areas(faces))[..., None].clip(1)
    return np.tile(geometry.centres(faces), 2) + size * _REACH


class BodyRegressor:
    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._network = BodyNetwork().eval()
        self._network.load_state_dict(load_file(bundled("bodies.safetensors")))
        self._network.backbone.to(devices.tracking_precision(device))
        self._network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, frames: Sequence[Frame], faces: np.ndarray) -> np.ndarray:
        """(N, 4) person boxes for N faces, each in its own frame. All in displayed pixels."""
        if not len(faces):
            return np.empty((0, 4))
        limits = np.array([[frame.width, frame.height] * 2 for frame in frames])
        # Cut to the frame, a close-up fills the network's input as well as a long shot does.
        windows = surroundings(faces).clip(0, limits)
        pictures = [f.rgb(window, SIDE, SIDE) for f, window in zip(frames, windows, strict=True)]
        inside = geometry.to_fractions(faces, windows).astype(np.float32)
        fractions = in_batches(self._network, self._device, np.stack(pictures), inside)
        scale = np.tile(geometry.sizes(windows), 2)
        bodies = np.tile(windows[:, :2], 2) + fractions * scale
        return enclose(bodies, faces).clip(0, limits)


def enclose(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The smallest boxes that hold both."""
    return np.concatenate([np.minimum(a, b)[..., :2], np.maximum(a, b)[..., 2:]], axis=-1)
