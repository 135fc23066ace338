"""Hiding the mouth, as a microphone, a hand or a mask does."""

import numpy as np
import torch
from torch import Tensor

from asdcli.models.speaker.specs import Crop

_MOUTH = 0.25  # below the face box's centre, in lengths of its longer side


def random_cover(random: np.random.Generator, crop: Crop) -> np.ndarray:
    """A box from above the mouth to below the chin, within the face crop's -1 to 1."""
    centre, half = random.uniform(-0.04, 0.04), random.uniform(0.2, 0.45)
    top = _MOUTH - random.uniform(0.15, 0.3)
    box = np.array([centre - half, top - crop.drop, centre + half, 1.0], np.float32)
    return 2 * box / (crop.side or 1)


def within(boxes: Tensor, windows: Tensor) -> Tensor:
    """(..., 4) boxes, taken from their windows' -1 to 1 to the windows' own scale."""
    low, high = windows[..., :2].tile(2), windows[..., 2:].tile(2)
    return torch.lerp(low, high, (boxes + 1) / 2)


def inside(boxes: Tensor, size: int) -> Tensor:
    """Which pixels of (B, T, size, size) pictures lie in their (B, T, 4) boxes."""
    line = (torch.arange(size, device=boxes.device) + 0.5) * 2 / size - 1
    between = (line > boxes[..., :2, None]) & (line < boxes[..., 2:, None])
    return between[..., 1, :, None] & between[..., 0, None, :]
