"""The default body boxes: each person's box, predicted from the picture around their face."""

from collections.abc import Sequence

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from asdcli.core import geometry
from asdcli.media.frame import Frame
from asdcli.models.layers import like
from asdcli.models.mobilenet import Residual, mobilenet
from asdcli.models.store import bundled
from asdcli.runtime import devices
from asdcli.runtime.batching import in_batches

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


SIDE = 112  # of the input picture
STAGES = 4  # of MobileNet's six: the rest would treble the cost
_WIDTH = 64
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # ImageNet's


class BodyNetwork(nn.Module):
    """Training passes a backbone that still has its norms."""

    def __init__(self, backbone: nn.Module | None = None) -> None:
        super().__init__()
        self.backbone = backbone or mobilenet(STAGES)
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.tensor(MEAN), persistent=False)
        self.register_buffer("deviation", torch.tensor(DEVIATION), persistent=False)
        self.look = nn.Conv2d(48, _WIDTH, 1)
        self.place = nn.Sequential(nn.Linear(6, _WIDTH), nn.ReLU(), nn.Linear(_WIDTH, _WIDTH))
        context = (
            Residual(nn.ReLU(), nn.Conv2d(_WIDTH, _WIDTH, 3, padding=reach, dilation=reach))
            for reach in (1, 2, 3, 1)
        )
        self.head = nn.Sequential(*context, nn.ReLU(), nn.Conv2d(_WIDTH, 8, 1))

    def forward(self, pictures: Tensor, faces: Tensor) -> Tensor:
        """(N, SIDE, SIDE, 3) RGB and (N, 4) faces to (N, 4) people, in fractions of the picture."""
        pixels = ((pictures / 255 - self.mean) / self.deviation).permute(0, 3, 1, 2)
        features = self.look(self.backbone(like(pixels, self.backbone)).float())
        side = features.shape[-1]
        steps = (torch.arange(side, device=faces.device) + 0.5) / side
        cells = torch.cartesian_prod(steps, steps).flip(1)
        # Each cell is told where it lies from the face, in face sizes, so as to ignore neighbours.
        centre, size = (faces[:, :2] + faces[:, 2:]) / 2, faces[:, 2:] - faces[:, :2]
        away = ((cells - centre[:, None]) / size[:, None].clamp(min=1e-3)).asinh()
        places = torch.cat(torch.broadcast_tensors(away, 2 * cells - 1, 4 * size[:, None]), -1)
        features = features + self.place(places).transpose(1, 2).unflatten(2, (side, side))
        # Each cell votes for each edge: how sure it is, and how far the edge lies from it.
        weights, offsets = self.head(features).float().flatten(2).chunk(2, 1)
        return (weights.softmax(-1) * (cells.T.repeat(2, 1) + offsets / side)).sum(-1)
