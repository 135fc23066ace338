"""A small network that says where faces may be, far more cheaply than MTCNN's first stage."""

from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from asdcli.core import geometry
from asdcli.media.frame import Frame, shrink
from asdcli.models.layers import conv_unit, fold_norms, like
from asdcli.models.store import bundled
from asdcli.runtime import devices

STRIDE = 8  # pixels between the cells that answer
SIDES = 9, 48  # the longer sides of the faces that it learns to find

_NARROWEST = 12  # pixels to which the narrowest wanted face is brought
_STEP = 3  # between the sizes at which the picture is examined
_LEAST_LOGIT = -3.0  # with this and the size above, held-out faces are found as often as by MTCNN


class ProposerLayers(nn.Sequential):
    def __init__(self) -> None:
        shapes = (1, 16, 5, 2), (16, 24, 3, 2), (24, 48, 3, 2), (48, 48, 3, 1), (48, 48, 3, 1)
        super().__init__(*(conv_unit(*shape) for shape in shapes), nn.Conv2d(48, 4, 1))

    def forward(self, luma: Tensor) -> Tensor:
        """(N, H, W) to (N, h, w, 4): a logit, the shift to a face's centre, and its log side."""
        # After the logarithm, a change of exposure only adds a constant.
        levels = (luma.float() - 6).clamp_min(8).log()[:, None] - 4.3
        return super().forward(like(levels, self)).permute(0, 2, 3, 1)


class Proposer:
    def __init__(self, device: torch.device, path: Path | None = None) -> None:
        self._device, self._layers = device, ProposerLayers().eval()
        self._layers.load_state_dict(load_file(path or bundled("proposer.safetensors")))
        fold_norms(self._layers)
        precision = devices.tracking_precision(device)
        self._layers.to(device, precision, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @torch.inference_mode()
    def __call__(self, frame: Frame, min_face: float) -> tuple[np.ndarray, np.ndarray]:
        """(N, 4) squares in displayed pixels, and their chances of holding a face."""
        scale, picture, levels = _NARROWEST / min_face, frame.y, []
        while min(size := (round(frame.width * scale), round(frame.height * scale))) >= _NARROWEST:
            picture = np.ascontiguousarray(shrink(picture, *size))
            uploaded = devices.upload(torch.tensor(picture)[None], self._device)
            levels.append((self._layers(uploaded)[0], scale))
            scale /= _STEP
        found = [np.empty((0, 5))]
        for level, scale in levels:
            cells = level.cpu().float().numpy()
            logits = np.ascontiguousarray(cells[..., 0])
            # Only neighbours above and beside are compared, so that faces in a crowd survive.
            peaks = logits >= cv2.dilate(logits, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
            rows, columns = np.nonzero(peaks & (logits > _LEAST_LOGIT))
            own = cells[rows, columns]
            centres = STRIDE * (np.column_stack([columns, rows]) + own[:, 1:3])
            boxes = geometry.around(centres, STRIDE * np.exp(own[:, 3:].clip(max=3)))
            found.append(np.column_stack([boxes / scale, 1 / (1 + np.exp(-own[:, 0]))]))
        table = np.concatenate(found)
        return table[:, :4], table[:, 4]
